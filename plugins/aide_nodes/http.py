from pydantic import Field

from aide.sdk import Context, Failure, Flow, Json, Node, as_text
from aide_tools.http import Request, send


class Http(Node):
    """Calls a web address. For one that needs a secret, use a tool."""

    name, label = "http", "HTTP request"

    class Config(Request):
        any_status: bool = Field(False, description="Go on whatever its status, instead of failing outside 2xx.")

    def outputs(self) -> list[str]:
        return ["body", "text", "status", "headers"]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        async def call(inner: Context) -> Json:
            status, headers, body = await send(inner, self.config, flow.variables, {}, {})
            if not (200 <= status < 300 or self.config.any_status):
                raise Failure(f"It answered HTTP {status}: {as_text(body)[:500]}", "http_error")
            shown = {name.lower(): value for name, value in headers.items() if name.lower() != "set-cookie"}
            return {"status": status, "headers": shown, "body": body}

        reads, unsent = self.config.method.upper() in ("GET", "HEAD"), {"status": 200, "headers": {}, "body": ""}
        answer = await ctx.step("request", call, effect="idempotent" if reads else "once", instead=unsent)
        return answer | {"text": as_text(answer["body"])}
