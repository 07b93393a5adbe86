import re

from pydantic import Field

from aide import sdk
from aide.sdk import LONG, ChatMessage, Context, Flow, Json, Node, folded, names, quoted


class Classify(Node):
    """Has a model choose a branch. If it names none, takes `else`."""

    name, label = "classify", "Classify"

    class Config(sdk.Config):
        text: str
        classes: dict[str, str] = Field({}, description="Each branch's name, and what belongs there.")
        instructions: str = Field("", json_schema_extra=LONG)
        model: str | None = Field(None, json_schema_extra=names("model"))

    def branches(self) -> list[str]:
        return [*self.config.classes, "else"]

    def outputs(self) -> list[str]:
        return ["branch"]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        c = self.config
        menu = "\n".join(f"{i}. {name}: {about}" for i, (name, about) in enumerate(c.classes.items(), 1))
        instructions = ctx.render(c.instructions, flow.variables)
        system = f"Which class fits the text best? Give only its number.\n{menu}\n{instructions}"
        asked = [
            ChatMessage("system", system.strip()),
            ChatMessage("user", quoted("text", ctx.render(c.text, flow.variables)), {}),
        ]
        reply = folded((await ctx.model(c.model, asked, say=False)).text).strip(" \n.。*\"'`")
        known = {folded(name): name for name in c.classes} | {str(i): name for i, name in enumerate(c.classes, 1)}
        # Its first number, or else a name that stands alone, as in "Class: refund" but not in "It is no refund".
        said = re.findall(r"(?<![a-z\d])\d+", reply)[:1] or re.split(r"\s*[:,.(。\n*\"'`]\s*", reply)
        chosen = {known[each] for each in said if each in known}
        return {"branch": known.get(reply) or (chosen.pop() if len(chosen) == 1 else "else")}
