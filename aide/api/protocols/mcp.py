"""An MCP server whose tools are the apps, tools and knowledge bases that the token may use."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import Field
from starlette.requests import Request

from aide.api import runtime, schemas
from aide.api.protocols.shared import apps, checked, unseen
from aide.core.access import can, current
from aide.core.cache import per_generation
from aide.knowledge.models import Knowledge
from aide.knowledge.runners import find
from aide.publishing.runners import runnable
from aide.runs import lifecycle, reading
from aide.runs.execution import Execution, as_failure
from aide.sdk import Denied, Json, answer_of, as_text
from aide.tools import offers

Result = types.CallToolResult
logging.getLogger("mcp.server").setLevel(logging.WARNING)  # it would announce a server for each request


class Ask(schemas.Request):
    message: schemas.Message
    conversation: UUID | None = Field(None, description="From an earlier answer, to continue it.")
    inputs: schemas.Values = Field({}, description="The app's variables, if it has any.")


class Search(schemas.Request):
    query: schemas.Message
    k: int = Field(10, ge=1, le=200, description="The most passages to give.")


class Read(schemas.Request):
    run: UUID


@dataclass
class Offer:
    description: str
    schema: Json
    call: Callable[[ServerRequestContext, Json], Awaitable[Result]]


ASK, SEARCH, READ = (shape.model_json_schema() for shape in (Ask, Search, Read))


def _result(text: str, data: Json | None = None, is_error: bool = False) -> Result:
    return Result(content=[types.TextContent(type="text", text=text)], structured_content=data, is_error=is_error)


def _outcome(run: Json) -> Result:
    """A model reads this, so it gets no pause's token: it must not approve its own call."""
    if pause := run["pause"]:
        text = f"Run {run['id']} waits for a person to answer in Fusion AIDE. Then run__read gives its outcome."
        return _result(f"{text}\n\n{pause['prompt']}", run | {"pause": pause | {"token": None}}, True)
    if run["status"] != "succeeded":
        return _result(run["error"]["message"] if run["error"] else f"Run {run['id']} is {run['status']}.", run, True)
    return _result(answer_of(run["text"], run["outputs"]), run)


async def _follow(ctx: ServerRequestContext, execution: Execution) -> Result:
    steps = 0
    async for event in unseen(reading.events(execution)):
        if event["type"] == "step.started":
            await ctx.session.report_progress(steps := steps + 1, message=event["name"])
    return _outcome(event["run"])


async def _ask(ref: str, ctx: ServerRequestContext, arguments: Json) -> Result:
    return await _follow(ctx, await runtime.ask(ref, schemas.Question(**dict(checked(Ask, arguments)))))


async def _use(ref: str, ctx: ServerRequestContext, arguments: Json) -> Result:
    input = {"inputs": checked(schemas.Values, arguments)}
    return await _follow(ctx, await lifecycle.start(await runnable.get(ref), input))


async def _search(key: str, ctx: ServerRequestContext, arguments: Json) -> Result:
    search = checked(Search, arguments)
    found = dict(await find(search.query, {"knowledge": [key], "k": search.k}))
    return _result(as_text(found), found)


async def _read(ctx: ServerRequestContext, arguments: Json) -> Result:
    return _outcome(await reading.look(checked(Read, arguments).run))


@per_generation
def _bases() -> list[Knowledge]:
    return list(Knowledge.objects.all())


async def _offered() -> dict[str, Offer]:
    allowed, made = partial(can, current(), "run"), {}
    for ref, tool in (await offers.live.get()).items():
        if tool.KIND == "tool" and allowed(ref) and offers.is_granted(tool):
            made[tool.key] = Offer(tool.description, tool.input_schema | {"type": "object"}, partial(_use, ref))
    for app in (await apps.get()).values():
        if allowed(app.ref):
            made[f"app__{app.key}"] = Offer(f"Asks {app.title}. {app.description}", ASK, partial(_ask, app.ref))
    for base in await _bases.get():
        if allowed(base.ref):
            about = f"Searches the knowledge base {base.key}. {base.description}"
            made[f"knowledge__{base.key}"] = Offer(about, SEARCH, partial(_search, base.key))
    return made | {"run__read": Offer("Gives the outcome of a run that was waiting for a person.", READ, _read)}


async def _list(ctx: ServerRequestContext, params: Any) -> types.ListToolsResult:
    tools = [
        types.Tool(name=name, description=offer.description.strip() or name, input_schema=offer.schema)
        for name, offer in sorted((await _offered()).items())
    ]
    return types.ListToolsResult(tools=tools)


async def _call(ctx: ServerRequestContext, params: types.CallToolRequestParams) -> Result:
    if (offer := (await _offered()).get(params.name)) is None:
        raise MCPError(types.INVALID_PARAMS, f"This token has no tool '{params.name[:200]}'.")
    try:
        return await offer.call(ctx, params.arguments or {})
    except Exception as error:
        return _result(as_failure(error).message, is_error=True)


server = Server("Fusion AIDE", version=version("fusion-aide"), on_list_tools=_list, on_call_tool=_call)


async def serve(request: Request, send: Any) -> None:
    origin = request.headers.get("Origin")
    if origin and not validate_host(split_domain_port(origin.partition("://")[2])[0], settings.ALLOWED_HOSTS):
        raise Denied("AIDE_ALLOWED_HOSTS does not list this page's origin.")
    unread = [{"type": "http.request", "body": await request.body()}]

    async def receive() -> Any:
        return unread.pop() if unread else await request.receive()

    # One for each request, so that its tasks act as this request's token.
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=limit)
    async with manager.run():
        await manager.handle_request(request.scope, receive, send)
