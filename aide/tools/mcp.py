"""Connections to MCP servers, through the official SDK. A session is reused until it fails or falls idle."""

import asyncio
import contextvars
import shlex
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import Any

from pydantic import Field, SecretStr

from aide import registry, sdk
from aide.core import loop
from aide.sdk import Configured, Failure, Http, Json

IDLE_SECONDS, CONNECT_SECONDS, MAX_TOOLS = 600, 30, 2000


class Remote(Configured):
    """A server at an address."""

    name, label, addresses = "http", "Streamable HTTP", ("url", "issuer")

    class Config(sdk.Config):
        url: str = Field(pattern=r"^https?://\S+$")
        header: str = Field("Authorization", pattern=r"^[\w-]+$", description="The header that carries the token.")
        token: SecretStr | None = Field(None, description="In Authorization, it goes as a bearer token.")
        issuer: str = Field("", description="For OAuth client credentials: the authorization server.")
        client_id: str = ""
        client_secret: SecretStr | None = None
        scopes: list[str] = []

    def options(self) -> Json:
        from mcp.client.oauth import ClientCredentialsAuth

        c, token = self.config, self.config.token and self.config.token.get_secret_value()
        headers = {c.header: f"Bearer {token}" if c.header.lower() == "authorization" else token} if token else {}
        if not c.client_secret:
            return {"headers": headers}
        client = {"issuer": c.issuer, "client_id": c.client_id, "client_secret": c.client_secret.get_secret_value()}
        auth = ClientCredentialsAuth(c.url, scopes=c.scopes, http_client_factory=self.client, **client)
        return {"headers": headers, "auth": auth}

    def client(self, **options: Any) -> Any:
        import httpx2

        options["timeout"] = httpx2.Timeout(CONNECT_SECONDS, read=3600)
        return httpx2.AsyncClient(**options, transport=_guarded(self.http))

    async def transport(self, stack: AsyncExitStack) -> Any:
        from mcp.client.streamable_http import streamable_http_client

        client = await stack.enter_async_context(self.client(**self.options()))
        return streamable_http_client(self.config.url, http_client=client)


class Events(Remote):
    """A server that speaks the older protocol of server-sent events."""

    name, label = "sse", "SSE"

    async def transport(self, stack: AsyncExitStack) -> Any:
        from mcp.client.sse import sse_client

        factory: Any = self.client
        return sse_client(self.config.url, httpx_client_factory=factory, **self.options())


class Program(Configured):
    """A program on this machine."""

    name, label, privileged = "stdio", "Standard input and output", True

    class Config(sdk.Config):
        command: str
        args: list[str] = []
        env: SecretStr | None = Field(None, description="NAME=value pairs, with spaces between. It gets none of ours.")

    async def transport(self, stack: AsyncExitStack) -> Any:
        from mcp import StdioServerParameters

        pairs = shlex.split(self.config.env.get_secret_value()) if self.config.env else []
        env = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        return StdioServerParameters(command=self.config.command, args=self.config.args, env=env)


Transports = registry.Classes[Configured]("", "MCP transport", Remote, Events, Program)


def _guarded(http: Http) -> Any:
    """The SDK needs its own HTTP library, so that is made to dial only an address that the guard has passed."""
    import httpx2

    from aide.core.http import proxy_for

    class Transport(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
            if proxy := await proxy_for(request.url.host):
                once = httpx2.AsyncHTTPTransport(proxy=proxy, limits=httpx2.Limits(max_keepalive_connections=0))
                return await once.handle_async_request(request)
            url, extensions = request.url, {**request.extensions, "sni_hostname": request.url.host}
            pinned = url.copy_with(host=await http.resolve(url.host))
            sent = httpx2.Request(
                request.method, pinned, headers=request.headers, stream=request.stream, extensions=extensions
            )
            return await super().handle_async_request(sent)

    return Transport()


def _failure(error: BaseException) -> Failure:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    cause: BaseException | None = error
    while cause and not isinstance(cause, Failure):  # the SDK wraps the guard's refusal
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, Failure):
        return cause
    return Failure(f"The MCP server failed: {str(error)[:300] or type(error).__name__}", "unreachable", 502)


class Session:
    """One task opens and closes the client, as its library requires."""

    def __init__(self, plugin: Any) -> None:
        self.config, self.users, self.used = plugin.config, 0, asyncio.Event()
        self.ready: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        # What it offers, until it says that this changed.
        self.tools: list[Json] | None = None
        self.task = loop.spawn(self._keep(plugin), contextvars.Context())

    async def _keep(self, plugin: Any) -> None:
        async def on_message(message: Any) -> None:
            if isinstance(message, Exception) or "ToolListChanged" in type(message).__name__:
                self.tools = None

        try:
            client = (await asyncio.to_thread(import_module, "mcp")).Client
            async with AsyncExitStack() as stack:
                opened = client(await plugin.transport(stack), message_handler=on_message)
                self.ready.set_result(await stack.enter_async_context(opened))
                while self.users or self.used.is_set():
                    self.used.clear()
                    await asyncio.sleep(IDLE_SECONDS)
        except Exception as error:
            if not self.ready.done():
                self.ready.set_exception(_failure(error))

    async def list_tools(self, client: Any, afresh: bool) -> list[Json]:
        if self.tools is None or afresh:
            page = await client.list_tools(cache_mode="bypass")
            tools = list(page.tools)
            while page.next_cursor and len(tools) < MAX_TOOLS:
                tools += (page := await client.list_tools(cursor=page.next_cursor, cache_mode="bypass")).tools
            rows = [{"name": t.name, "description": t.description or "", "input_schema": t.input_schema} for t in tools]
            self.tools = sorted(rows, key=lambda row: row["name"])
        return self.tools


_sessions: dict[int, Session] = {}


@asynccontextmanager
async def connected(server: Any) -> AsyncIterator[tuple[Session, Any]]:
    from mcp import MCPError

    plugin, session = server.plugin(), _sessions.get(server.pk)
    if session is None or session.task.done() or session.config != plugin.config:
        session = _sessions[server.pk] = Session(plugin)
    session.users += 1
    session.used.set()
    try:
        yield session, await asyncio.wait_for(asyncio.shield(session.ready), CONNECT_SECONDS)
    except Exception as error:
        if isinstance(error, MCPError) and error.code in (-32602, -32601):  # it answered, and the session is sound
            raise Failure(f"The MCP server refused: {error}", "tool_error") from None
        session.task.cancel()
        if _sessions.get(server.pk) is session:
            del _sessions[server.pk]
        raise _failure(error) from None
    finally:
        session.users -= 1
