"""Serves plugins' extensions, each behind the permission that it names."""

from typing import Any

from django.http import HttpRequest
from ninja import Router

from aide import registry
from aide.api.errors import json_response, read_json
from aide.core import db
from aide.core.access import can, current
from aide.core.http import Client
from aide.core.models import Tenant
from aide.registry import missing
from aide.sdk import Caller, Denied, Extension, NotFound, Request

router = Router()


def _admits(extension: type[Extension]) -> bool:
    """Never an app's token, which any visitor may hold."""
    return not current().app and can(current(), *extension.permission.split(":", 1))


def with_pages() -> dict[str, type[Extension]]:
    """Those that have a page for the actor."""
    installed = registry.extensions.all().items()
    return {name: each for name, each in installed if each.page is not Extension.page and _admits(each)}


def request_for(request: HttpRequest, body: Any = None) -> Request:
    actor = current()
    caller = Caller(Tenant.objects.get(pk=actor.tenant_id).key, actor.owner, dict(actor.profile))
    return Request(caller, {name: str(value) for name, value in request.GET.items()}, body, Client())


@router.get("/missing-plugins")
async def missing_plugins(request: HttpRequest) -> Any:
    """The objects that you may view whose plugin is not installed, each with what it lacks."""
    return json_response(await db.view(missing.everywhere))


@router.api_operation(
    ["GET", "POST", "PUT", "PATCH", "DELETE"], "/plugins/{plugin}/{path:route}", include_in_schema=False
)
async def plugin_route(request: HttpRequest, plugin: str, route: str) -> Any:
    if (extension := registry.extensions.all().get(plugin)) is None:
        raise NotFound(request.path)
    if not _admits(extension):
        raise Denied(f"This needs a user's token with the permission {extension.permission}.")
    if (handler := extension().routes().get(f"{request.method} {route}")) is None:
        raise NotFound(f"{request.method} {request.path}")
    body = read_json(request.body) if request.body else None
    return json_response(await handler(await db.read(request_for, request, body)))
