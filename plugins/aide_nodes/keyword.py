import re

from pydantic import Field

from aide import sdk
from aide.sdk import ChatMessage, Context, Flow, Json, Node, names, quoted


class Keyword(Node):
    """Finds your words in a text, or has a model pick its keywords."""

    name, label = "keyword", "Keywords"

    class Config(sdk.Config):
        text: str
        words: list[str] = Field(
            [], description="If given, it looks for these, in any letter case, and needs no model."
        )
        model: str | None = Field(None, json_schema_extra=names("model"))
        count: int = Field(5, ge=1, le=50, description="How many a model picks.")

    def outputs(self) -> list[str]:
        return ["keywords"]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        c, text = self.config, ctx.render(self.config.text, flow.variables)
        if c.words:
            return {"keywords": [word for word in c.words if word.casefold() in text.casefold()]}
        asked = [
            ChatMessage("system", f"Give the text's {c.count} main keywords, one a line, and nothing else."),
            ChatMessage("user", quoted("text", text), {}),
        ]
        return {"keywords": _listed((await ctx.model(c.model, asked, say=False)).text)[: c.count]}


def _listed(reply: str) -> list[str]:
    """Less the heading, fence, numbers and marks that models add."""
    lines = [line for line in map(str.strip, reply.splitlines()) if not re.search(r"^```|[:：]\W*$", line)]
    bare = (re.sub(r"^([-*•]\s+|\d+[.)、](?!\d)\s*)", "", line) for line in lines)
    words = (word.strip(" *`\"'[]。") for line in bare for word in re.split("[,，、;；]", line))
    return list(filter(None, words))
