from pydantic import Field

from aide import sdk
from aide.sdk import Context, Flow, Json, Node
from aide_nodes._fields import Condition, condition


class Switcher(Node):
    """Takes the first branch whose condition holds, or else `else`."""

    name, label = "switcher", "Switch"

    class Config(sdk.Config):
        cases: dict[str, Condition] = Field(
            {}, description="Each branch's name and condition, such as start.amount > 100."
        )

    def branches(self) -> list[str]:
        return [*self.config.cases, "else"]

    def outputs(self) -> list[str]:
        return ["branch"]

    def templates(self) -> dict[str, str]:
        return {name: condition(case) for name, case in self.config.cases.items()}

    async def run(self, ctx: Context, flow: Flow) -> Json:
        holding = (name for name, case in self.templates().items() if ctx.fill(case, flow.variables))
        return {"branch": next(holding, "else")}
