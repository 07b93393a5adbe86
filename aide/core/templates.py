"""Jinja templates, which reach no Python but their values' methods, expanded once and within a budget of steps."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import minijinja
import orjson
from django.core.exceptions import ValidationError
from django.utils import timezone

from aide.core.access import current
from aide.sdk import Failure, Json, as_text, from_json

# Where it is not called, such a name is an input that was left out.
FUNCTIONS = {"range", "dict", "namespace", "debug"}
BUILT_IN = {*FUNCTIONS, "loop", "super", "self", "today", "user"}
SINGLE = re.compile(r"\s*\{\{[-+]?((?:(?!\{\{|\}\}).)+?)[-+]?\}\}\s*", re.S)
TAG = re.compile(r"\{[{%].*?(?:[%}]\}|\Z)", re.S)
SLICE = re.compile(r"""\[([^][{}'":]*:[^][{}'"]*)\]""")
# The parser recurses along a chain of operators or branches, and a long one overflows the process's stack.
MAX_TAG, MAX_BRANCHES = 5000, 1000


def _as_json(value: Any) -> Any:
    """A mapping's keys are a list. Its method, which stands in for a missing key such as `items`, is nothing."""
    try:
        made = orjson.dumps(value, lambda odd: None if callable(odd) else list(odd), orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise Failure(f"A template gave a value that is not JSON: {error}.", "template") from None
    return orjson.loads(made)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else "" if (value := _as_json(value)) is None else as_text(value)


def _truncate(text: Any, length: int = 255, killwords: bool = False, end: str = "...", leeway: int = 5) -> str:
    """The library's own takes no length by position, as Jinja's does."""
    kept = (text := _shown(text))[: max(length - len(end), 0)]
    return text if len(text) <= length + leeway else (kept if killwords else kept.rsplit(" ", 1)[0]) + end


def _parsed(value: Any) -> Any:
    with suppress(ValueError):
        return from_json(value) if isinstance(value, str) else value
    return value


def _environment(**options: Any) -> minijinja.Environment:
    options["filters"] = {"truncate": _truncate, "parsed": _parsed}
    return minijinja.Environment(
        fuel=1_000_000, debug=False, keep_trailing_newline=True, undefined_behavior="chainable", **options
    )


_text = _environment(finalizer=_shown)
_url = _environment(finalizer=lambda value: quote(_shown(value), safe=""))


def _parseable(template: str) -> str:
    tags = TAG.findall(template)
    if any(len(tag) > MAX_TAG for tag in tags) or sum("elif" in tag for tag in tags) > MAX_BRANCHES:
        limits = f"{MAX_BRANCHES:,} `elif`s, and each tag must close within {MAX_TAG:,} characters"
        raise Failure(f"A template may have {limits}.", "template")
    return template


@lru_cache(10_000)
def _names(template: str) -> frozenset[str]:
    """Every word from its first tag to its last. The library's own list lacks what is sliced, or set from itself."""
    return frozenset(re.findall(r"\w+", _parseable(template)[template.find("{") : template.rfind("}")])) - {"self"}


def _scope(template: str, variables: Json) -> Json:
    """Only what the template may name. A request's inputs cannot stand in for `user`."""
    scope = dict.fromkeys(name for name in FUNCTIONS & _names(template) if not re.search(rf"{name}\s*\(", template))
    scope |= {name: variables[name] for name in _names(template) if name in variables}
    if "today" in _names(template):
        scope.setdefault("today", timezone.localdate().isoformat())
    return scope | {"user": dict(current().profile)} if "user" in _names(template) else scope


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except minijinja.TemplateError as error:
        cause = "it takes too many steps or makes too much text" if error.kind == "OutOfFuel" else error.detail
        raise Failure(f"Template error at line {error.line}: {cause or error.kind}.", "template") from None


def render(template: str, variables: Json, url: bool = False, parents: Sequence[str] = ()) -> str:
    """With `url`, values are percent-encoded. `parents` are the templates that it extends, the nearest first."""
    if "{" not in template and not parents:
        return template
    with _failures():
        if not parents:
            return (_url if url else _text).render_str(template, None, **_scope(template, variables))
        line = [template, *parents]
        sources = {str(i): f'{{% extends "{i + 1}" %}}' * (i < len(parents)) + body for i, body in enumerate(line)}
        scope = {name: value for body in line for name, value in _scope(body, variables).items()}
        return _environment(finalizer=_shown, templates=sources).render_template("0", **scope)


def evaluate(expression: str, variables: Json) -> Any:
    with _failures():
        return _as_json(_text.eval_expr(expression, **_scope(f"{{{{ {expression} }}}}", variables)))


def fill(value: Any, variables: Json) -> Any:
    """Expands the templates inside a structure. One that is a single `{{ expression }}` keeps its value's type."""
    if isinstance(value, dict):
        return {name: fill(each, variables) for name, each in value.items()}
    if isinstance(value, list):
        return [fill(each, variables) for each in value]
    if isinstance(value, str):
        return evaluate(single[1], variables) if (single := SINGLE.fullmatch(value)) else render(value, variables)
    return value


def _as_index(bounds: re.Match) -> str:
    return "[0" + "".join(f"+({bound})" for bound in bounds[1].split(":") if bound.strip()) + "]"


def paths_in(value: Any) -> set[str]:
    """The variables that a structure's templates use, such as `start.amount`. Raises if one does not parse."""
    if isinstance(value, dict | list | tuple):
        return set().union(*map(paths_in, value.values() if isinstance(value, dict) else value))
    if not isinstance(value, str) or "{" not in value:
        return set()
    with _failures():
        paths = _text.undeclared_variables_in_str(SLICE.sub(_as_index, _parseable(value)), nested=True)
    return {path for path in paths if path.partition(".")[0] not in BUILT_IN}


def valid_template(template: Any) -> None:
    try:
        paths_in(template)
    except Failure as failure:
        raise ValidationError(failure.message) from None
