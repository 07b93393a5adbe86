from pydantic import Field

from aide.sdk import Context, Failure, Flow, Json, Node
from aide_tools.http import Request, parsed, send


class Http(Node):
    """Calls a web address. For one that needs a secret, use a tool."""

    name, label = "http", "HTTP request"

    class Config(Request):
        any_status: bool = Field(False, description="Go on whatever its status, instead of failing outside 2xx.")

    def outputs(self) -> list[str]:
        return ["body", "text", "status", "headers"]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        async def call(inner: Context) -> Json:
            status, headers, text = await send(inner, self.config, flow.variables, {}, {})
            if not (200 <= status < 300 or self.config.any_status):
                raise Failure(f"It answered HTTP {status}: {text[:500]}", "http_error")
            shown = {name.lower(): value for name, value in headers.items() if name.lower() != "set-cookie"}
            return {"status": status, "headers": shown, "body": parsed(headers, text), "text": text}

        reads = self.config.method.upper() in ("GET", "HEAD")
        unsent = {"status": 200, "headers": {}, "body": "", "text": ""}
        return await ctx.step("request", call, effect="idempotent" if reads else "once", instead=unsent)
