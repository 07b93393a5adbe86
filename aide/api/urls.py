"""The routes that skip Django's middleware: see aide.api.asgi."""

from typing import Any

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


class Bearer(HttpBearer):
    async def authenticate(self, request: HttpRequest, token: str) -> Actor:
        become(actor := await db.read(tokens.authenticate, request.headers))
        return actor


class Json(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return errors.read_json(request.body)


api = NinjaAPI(title="Fusion AIDE", auth=Bearer(), parser=Json(), openapi_url=None, docs_url=None)
for module in (runtime, apps, personal, governance, evals, workflows, channels, relays, plugins):
    api.add_router("/api", module.router)
api.add_router("/v1", openai.router)


@api.get("/metrics")
async def read_metrics(request: HttpRequest) -> HttpResponse:
    """The tenant's, for Prometheus."""
    return HttpResponse(await db.view(metrics.exposition), "text/plain; version=0.0.4; charset=utf-8")


def on_error(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, ValidationError):
        error = errors.invalid([(e["loc"][2 if e["loc"][0] == "body" else 1 :], e["msg"]) for e in error.errors])
    elif isinstance(error, HttpError):  # no token, or else what the parser raised
        error = error.__cause__ or tokens.unauthorized()
    return errors.respond(request.path, errors.explained(error))


for kind in (Exception, HttpError, ValidationError):
    api.add_exception_handler(kind, on_error)


async def health(request: HttpRequest) -> HttpResponse:
    try:
        await db.read(db.query, "SELECT 1 FROM core_tenant LIMIT 1", [])
    except Error:
        return errors.respond(request.path, Failure("The database does not answer.", "unavailable", 503))
    return errors.json_response({"status": "ok"})


urlpatterns = [path("healthz", health), path("", api.urls), path("api/", include(rest.router.urls))]
