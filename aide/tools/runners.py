from typing import Any

from aide.runs import targets
from aide.runs.context import RunContext
from aide.sdk import Denied, Failure, Json, NotFound
from aide.tools import discovery, gateway, mcp, offers
from aide.tools.models import Server, Tool

targets.services["toolbox"] = offers


@targets.runner("tool")
async def run_tool(ctx: RunContext, spec: Json, input: Json) -> Json:
    async def prepare(tool: Tool) -> gateway.Call:
        if tool.type != spec["type"]:
            raise Denied(f"{tool.ref} is now of another type. Publish again to use it.")
        plugin = tool.plugin(spec)
        return gateway.Call(tool, tool.key, spec, plugin.effect(), plugin.call)

    return await gateway.through(ctx, f"tool/{spec['key']}", input.get("inputs", {}), prepare)


def _text(part: Any) -> str:
    """A link or a binary resource shows as its address, and an image or audio as its type."""
    inner = getattr(part, "resource", part)
    return getattr(inner, "text", f"[{getattr(inner, 'uri', part.type)}]")


@targets.runner("mcp")
async def run_server(ctx: RunContext, spec: Json, input: Json) -> Json:
    """Calls the server's tool that `tool`, or else the message, names."""
    name = input.get("tool") or input.get("message", "")

    async def prepare(server: Server) -> gateway.Call:
        async def execute(inner: RunContext, arguments: Json) -> Any:
            meta: Any = {"aide/identity": inner.identity(server.config.get("url", server.key))}
            async with mcp.connected(server) as (_, client):
                result = await client.call_tool(name, arguments, meta=meta)
            text = "\n".join(map(_text, result.content))
            if result.is_error:
                raise Failure(text[:2000], "tool_error")
            return text if result.structured_content is None else result.structured_content

        try:
            health = await discovery.look(server)
        except Failure:
            health = await discovery.look(server)  # on a new session, in case the server restarted
        if health.changed is not None:
            raise Denied(f"The tools of {server.ref} changed, and need approving again.")
        if (tool := next((tool for tool in health.approved if tool["name"] == name), None)) is None:
            raise NotFound(f"The tool '{name}' of {server.ref}")
        return gateway.Call(server, name, tool, "once", execute)

    return await gateway.through(ctx, f"mcp/{spec['key']}", input.get("inputs", {}), prepare)
