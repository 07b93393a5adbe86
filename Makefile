VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
PORT ?= 8000
BIN := .venv/bin
COMPILE := uv pip compile --quiet --universal --python-version $(VERSION) --generate-hashes --no-header --no-annotate

.PHONY: run test suite lint lock

run: .venv/base static/dist
	$(BIN)/aide up --demo --port $(PORT)

test: lint suite

suite: .venv/dev static/dist
	$(BIN)/pytest -n 3

# mypy loads the settings, which would otherwise make the user's data folder.
lint: .venv/dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	AIDE_HOME=.venv/home $(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent check

lock:
	echo "hatchling\neditables" | $(COMPILE) pyproject.toml - -o requirements/base.txt
	echo "hatchling" | $(COMPILE) pyproject.toml - --extra lambda -c requirements/base.txt -o requirements/image.txt
	$(COMPILE) pyproject.toml --all-extras --group dev -c requirements/base.txt -o requirements/dev.txt

$(BIN)/python:
	@$(PYTHON) -V | grep -qF ' $(VERSION).' || { echo 'Python $(VERSION) is needed: make PYTHON=...'; exit 1; }
	$(PYTHON) -m venv .venv

.venv/base .venv/dev: .venv/%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --require-hashes --no-deps -r $<
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

static/dist: node_modules $(wildcard static/*.po static/src/* static/src/*/*)
	npm run --silent build
	touch $@
