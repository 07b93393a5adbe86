"""Sends each connection to the socket, the APIs or Django's usual stack, within the limits on size."""

import asyncio
import re
from importlib import import_module
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.conf import settings
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.http import HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.urls import Resolver404, get_resolver

from aide.api import errors
from aide.api.socket import ChatSocket
from aide.core import db, logs, loop
from aide.publishing import visitors
from aide.sdk import Failure, NotFound

UPLOADS = ("/api/document/", "/api/app-runtime/files", "/api/benchmark/dataset/", "/admin/")
APIS, REFERENCE = ("/api/", "/v1/", "/healthz", "/metrics"), ("/api/docs", "/api/openapi.json")
PROTOCOLS = ("/mcp", "/a2a/", "/agui/")
CROSS_ORIGIN = ("/api/app-runtime/", "/api/run/")
PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Last-Event-ID",
    "Access-Control-Max-Age": "7200",
}
TRACEPARENT = re.compile(rb"[0-9a-e][0-9a-f]-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


class Application:
    def __init__(self, pages: ASGIHandler) -> None:
        self.pages, self.socket, self.routes = pages, ChatSocket.as_asgi(), get_resolver("aide.api.urls")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        loop.adopt()  # under any server
        if scope["type"] == "websocket":
            if scope["path"] != "/ws/chat":
                return await send({"type": "websocket.close"})
            return await self.socket(scope, receive, send)
        path, headers = scope["path"], dict(scope["headers"])
        sent = TRACEPARENT.match(headers.get(b"traceparent", b""))
        logs.parent.set(sent[0].decode() if sent else "")
        upload = path.startswith(UPLOADS) and headers.get(b"content-type", b"").startswith(b"multipart/form-data")
        limit = settings.MAX_UPLOAD_BYTES + (1 << 20) if upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if path.startswith(CROSS_ORIGIN) and (origin := headers.get(b"origin")):
            send = _shared(scope, send, origin)
            if scope["method"] == "OPTIONS":
                return await self.pages.send_response(HttpResponse(status=204, headers=PREFLIGHT), send)
        handler = self.run if path.startswith(APIS) and path not in REFERENCE else self.pages
        if path.startswith(PROTOCOLS):  # their SDKs are slow to import
            handler = (await asyncio.to_thread(import_module, "aide.api.protocols")).application
        try:
            await handler(scope, _limited(scope, receive, limit), send)
        except Failure as failure:
            await self.pages.send_response(errors.respond(path, failure), send)

    async def run(self, scope: Any, receive: Any, send: Any) -> None:
        """Django's own handler starts a thread for each request, and hops to it for each middleware."""
        try:
            request = ASGIRequest(scope, await self.pages.read_body(receive))
            match = self.routes.resolve(scope["path"])
        except RequestAborted:
            return
        except Resolver404:
            raise NotFound(scope["path"]) from None

        def rendered() -> HttpResponseBase:
            try:
                response = match.func(request, **match.kwargs)
                return response.render() if hasattr(response, "render") else response
            except Exception as error:
                return errors.respond(request.path, errors.explained(error))
            finally:
                request.close()

        async def answer() -> None:
            response = await (
                match.func(request, **match.kwargs) if iscoroutinefunction(match.func) else db.view(rendered)
            )
            if isinstance(response, HttpResponseNotAllowed):
                raise Failure(f"Use {response['Allow']}.", "method_not_allowed", 405)
            await self.pages.send_response(response, send)

        answering, hanging_up = asyncio.create_task(answer()), asyncio.create_task(receive())
        try:
            await asyncio.wait([answering, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hanging_up.cancel()
            if not answering.cancel():
                answering.result()


def _shared(scope: Any, send: Any, origin: bytes) -> Any:
    """Lets the origin's page read what is answered to a visitor. A public token refuses origins that it lacks."""
    visitor = visitors.PREFIX.encode() in dict(scope["headers"]).get(b"authorization", b"")
    open_to_ask = visitor or scope["method"] == "OPTIONS" or scope["path"] == "/api/app-runtime/visitor"

    async def sharing(message: Any) -> None:
        if message["type"] == "http.response.start" and message["status"] != 403:
            message["headers"] = [*message["headers"], (b"access-control-allow-origin", origin), (b"vary", b"Origin")]
        await send(message)

    return sharing if open_to_ask else send


def _limited(scope: Any, receive: Any, limit: int) -> Any:
    too_large, size = Failure(f"A request may hold {limit >> 20} MB.", "too_large", 413), 0
    if any(name == b"content-length" and int(value) > limit for name, value in scope["headers"]):
        raise too_large

    async def counting() -> Any:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise too_large
        return message

    return counting
