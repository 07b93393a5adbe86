"""The routes that skip Django's middleware: see aide.api.asgi."""

import logging
from typing import Any

import orjson
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser
from ninja.security import HttpBearer

from aide.api import (
    apps,
    channels,
    errors,
    evals,
    governance,
    openai,
    personal,
    plugins,
    relays,
    rest,
    runtime,
    tokens,
    workflows,
)
from aide.core import db
from aide.core.access import Actor, become
from aide.observing import metrics
from aide.sdk import Failure

log = logging.getLogger(__name__)


class Bearer(HttpBearer):
    async def authenticate(self, request: HttpRequest, token: str) -> Actor:
        become(actor := await db.read(tokens.authenticate, request.headers))
        return actor


class Json(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return orjson.loads(request.body)


api = NinjaAPI(title="Fusion AIDE", auth=Bearer(), parser=Json(), openapi_url=None, docs_url=None)
api.add_router("/api", runtime.router)
api.add_router("/api", apps.router)
api.add_router("/api", personal.router)
api.add_router("/api", governance.router)
api.add_router("/api", evals.router)
api.add_router("/api", workflows.router)
api.add_router("/api", channels.router)
api.add_router("/api", relays.router)
api.add_router("/api", plugins.router)
api.add_router("/v1", openai.router)


@api.get("/metrics")
async def read_metrics(request: HttpRequest) -> HttpResponse:
    """The tenant's, for Prometheus."""
    return HttpResponse(await db.view(metrics.exposition), "text/plain; version=0.0.4; charset=utf-8")


def on_error(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, ValidationError):
        error = errors.invalid([(e["loc"][2 if e["loc"][0] == "body" else 1 :], e["msg"]) for e in error.errors])
    elif isinstance(error, HttpError) and error.status_code == 401:
        error = tokens.unauthorized()
    elif isinstance(error, HttpError):
        error = Failure(f"The body is not JSON: {error.__cause__ or error}.", status=error.status_code)
    elif not isinstance(error, Failure):
        log.error("%s failed", request.path, exc_info=error)
        error = errors.UNEXPECTED
    return errors.respond(request.path, error)


for kind in (Exception, HttpError, ValidationError):
    api.add_exception_handler(kind, on_error)


async def health(request: HttpRequest) -> HttpResponse:
    try:
        await db.read(db.query, "SELECT 1 FROM core_tenant LIMIT 1", [])
    except Error:
        return errors.respond(request.path, Failure("The database does not answer.", "unavailable", 503))
    return errors.json_response({"status": "ok"})


urlpatterns = [path("healthz", health), path("", api.urls), path("api/", include(rest.router.urls))]
