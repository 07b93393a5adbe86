# One image for containers and Lambda. From the repository's root: docker build -f infra/Dockerfile -t fusion-aide .
FROM node:26-slim AS front
WORKDIR /src
COPY .npmrc package.json package-lock.json tsconfig.json ./
RUN npm ci --no-audit --no-fund
COPY static static
RUN npm run build

FROM python:3.14-slim AS base
ENV PATH=/opt/aide/bin:$PATH PYTHONUNBUFFERED=1

FROM base AS build
WORKDIR /src
COPY requirements/image.txt requirements/
RUN python -m venv /opt/aide \
 && /opt/aide/bin/pip install --no-cache-dir --no-compile --require-hashes --no-deps -r requirements/image.txt
COPY . .
COPY --from=front /src/static/dist static/dist
# An sdist carries the front end, so it installs without Node. Hashed bytecode stays valid whatever the files' times.
# Lambda runs as a user of its own, so everyone must be able to read.
RUN hatchling build -t sdist \
 && pip install --no-cache-dir --no-compile --no-deps --no-build-isolation dist/*.tar.gz \
 && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/aide/lib \
 && chmod -R a+rX /opt/aide

FROM base
# The base image ships the standard library without bytecode.
RUN apt-get update \
 && apt-get install -y --no-install-recommends tini \
 && rm -rf /var/lib/apt/lists/* \
 && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash -x '/tests?/' /usr/local/lib/python3.* \
 && useradd --uid 10001 --user-group --home-dir /data --no-create-home aide \
 && install -d -o aide -g aide -m 700 /data
COPY --from=build /opt/aide /opt/aide
ENV AIDE_HOME=/data
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["tini", "--"]
CMD ["aide", "up", "--host", "0.0.0.0"]
