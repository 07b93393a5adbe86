from typing import Any

from pydantic import Field

from aide import sdk
from aide.sdk import Context, Flow, Json, Node, names, place, quoted


class Knowledge(Node):
    """Finds passages that the user may read, and cites them."""

    name, label = "knowledge", "Knowledge"
    stored = False

    class Config(sdk.Config):
        knowledge: list[str] = Field(min_length=1, json_schema_extra=names("knowledge"))
        query: str
        top_k: int = Field(5, ge=1, le=50)
        threshold: float | None = None
        neighbours: int = Field(0, ge=0, le=5)
        filters: dict[str, str] = Field({}, description="Metadata that documents must have.")

    def outputs(self) -> list[str]:
        return ["text", "results"]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        options: Any = self.config.model_dump(exclude={"query", "top_k"}) | {"k": self.config.top_k}
        options["filters"] = ctx.fill(self.config.filters, flow.variables)
        cited = ctx.cite((await ctx.search(ctx.render(self.config.query, flow.variables), options))["results"])
        return {
            "text": quoted("passages", "\n\n".join(f"[{c['n']}] {place(c)}\n{c['text']}" for c in cited)),
            "results": cited,
        }
