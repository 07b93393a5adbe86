from typing import Any

from pydantic import Field

from aide import sdk
from aide.sdk import LONG, Context, Flow, Json, Node, ask_json, names, quoted
from aide_nodes._fields import Fields, schema_of, typed


class Extract(Node):
    """Has a model fill in typed fields from a text."""

    name, label = "extract", "Extract"

    class Config(sdk.Config):
        text: str
        fields: Fields = {}
        instructions: str = Field("", json_schema_extra=LONG)
        model: str | None = Field(None, json_schema_extra=names("model"))

    def outputs(self) -> list[str]:
        return list(self.config.fields)

    def templates(self) -> Any:
        return [self.config.text, self.config.instructions]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        def mend(found: Any) -> Json:
            return typed(c.fields, found if isinstance(found, dict) else dict.fromkeys(list(c.fields)[:1], found))

        c, schema = self.config, schema_of(self.config.fields)
        text, more = (ctx.render(template, flow.variables) for template in self.templates())
        return await ask_json(ctx, c.model, f"Extract from the text. {more}", quoted("text", text), schema, mend)
