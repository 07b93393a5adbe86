"""Against the protocol's reference server, and one built with the official SDK."""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager

import httpx2
import pytest
import uvicorn
from aiohttp import web
from harness import ROOT, free_port, until
from mcp.server import MCPServer
from pydantic import BaseModel
from starlette.responses import Response

from aide.core import loop
from aide.core.http import Client
from aide.tools import mcp as connections

EVERYTHING = ROOT / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def reference(transport):
    if transport == "stdio":
        yield {"command": "node", "args": [str(EVERYTHING), "stdio"], "env": "GREETING='hello there'"}
        return
    port, mode, path = free_port(), *{"http": ("streamableHttp", "mcp"), "sse": ("sse", "sse")}[transport]
    process = subprocess.Popen(["node", EVERYTHING, mode], env={"PATH": os.environ["PATH"], "PORT": str(port)})
    try:
        until(lambda: listening(port))
        yield {"url": f"http://localhost:{port}/{path}"}
    finally:
        process.terminate()
        process.wait()


def call(company, provider, name, **arguments):
    provider.once("chat", provider.calls((name, arguments)))
    company.api.chat(name, agent="bot")
    return provider.sent("chat")[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_an_agent_calls_the_reference_server(company, provider, transport):
    with reference(transport) as settings:
        company.apply(mcp={"all": {"type": transport, **settings}}, agents={"bot": {"mcp": ["all"]}})
        assert "Echo: 你好" in call(company, provider, "echo", message="你好")
        environment = call(company, provider, "get-env")
        assert ("AIDE_" in environment, "hello there" in environment) == (False, transport == "stdio")
        assert company.api.ok("POST", "/api/mcp/all/check/")["status"] == "healthy"
    if transport == "stdio":
        assert company.member("administrator").patch("/api/mcp/all/", json={"command": "other"}).status_code == 422
    else:
        assert company.api.ok("POST", "/api/mcp/all/check/")["status"] == "down"


class Address(BaseModel):
    city: str


@pytest.fixture
def own():
    """A server whose tools a test can change, and which keeps each request's headers."""
    mcp, port = MCPServer("own"), free_port()

    @mcp.tool()
    def ship(to: Address, days: int | None = None) -> str:
        return f"{to.city} {days!r}"

    app, mcp.headers, mcp.url = mcp.streamable_http_app(), [], f"http://localhost:{port}/mcp"

    async def watched(scope, receive, send):
        mcp.headers.append(dict(scope.get("headers", ())))
        refused = scope["type"] == "http" and b"authorization" not in mcp.headers[-1]
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(watched, port=port, log_level="critical", timeout_graceful_shutdown=1))
    threading.Thread(target=server.run, daemon=True).start()
    until(lambda: server.started)
    yield mcp
    server.should_exit = True


def test_schemas_stay_whole_and_changed_tools_need_approving(company, provider, own):
    company.apply(mcp={"own": {"type": "http", "url": own.url, "token": "t0ken"}}, agents={"bot": {"mcp": ["own"]}})
    assert "Oslo 3" in call(company, provider, "ship", to={"city": "Oslo"}, days=3)
    schema = json.dumps(provider.requests[-1]["tools"])
    assert ("$ref" in schema, "anyOf" in schema, own.headers[-1][b"authorization"]) == (True, True, b"Bearer t0ken")
    before = len(own.headers)
    call(company, provider, "ship", to={"city": "Oslo"})
    assert len(own.headers) - before <= 3  # one call on the open session, and perhaps the worker's check

    own.add_tool(lambda: "x", name="extra")
    seen = company.api.ok("POST", "/api/mcp/own/check/")
    company.api.chat(agent="bot")
    assert (seen["status"], "tools" in provider.requests[-1]) == ("changed", False)
    assert company.api.post("/api/mcp/own/approve/", json={"fingerprint": "other"}).status_code == 409
    company.api.ok("POST", "/api/mcp/own/approve/", {"fingerprint": seen["fingerprint"]})
    assert "x" in call(company, provider, "extra")


def test_an_outside_server_is_reached_through_the_proxy(provider, own, monkeypatch):
    async def outside(host):
        return provider.origin

    async def ask():
        async with httpx2.AsyncClient(transport=connections._guarded(Client())) as client:
            await client.get(own.url)

    monkeypatch.setattr("aide.core.http.proxy_for", outside)
    loop.wait(ask())
    assert [request["headers"]["Host"] for request in provider.requests] == [httpx2.URL(own.url).netloc.decode()]


def test_client_credentials_and_the_address_guard(company, provider, own):
    issuer = provider.allowed

    async def metadata(request):
        endpoints = {"token_endpoint": f"{issuer}/token", "authorization_endpoint": f"{issuer}/authorize"}
        return web.json_response({"issuer": issuer, "response_types_supported": ["code"], **endpoints})

    async def token(request):
        assert (await request.post())["grant_type"] == "client_credentials"
        return web.json_response({"access_token": "granted", "token_type": "Bearer", "expires_in": 3600})

    provider.routes |= {"/.well-known/oauth-authorization-server": metadata, "/token": token}
    company.apply(
        mcp={"own": {"type": "http", "url": own.url, "issuer": issuer, "client_id": "id", "client_secret": "s"}}
    )
    checked = company.api.ok("POST", "/api/mcp/own/check/")
    assert checked["error"] == ""
    assert b"Bearer granted" in [headers.get(b"authorization") for headers in own.headers]
    company.apply(mcp={"own": {"url": own.url.replace("localhost", "127.0.0.1"), "client_secret": ""}})
    assert "private address" in company.api.ok("POST", "/api/mcp/own/check/")["error"]
