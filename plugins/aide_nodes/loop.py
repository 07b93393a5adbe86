from typing import Any

from pydantic import Field

from aide import sdk
from aide.sdk import Context, Flow, Json, Node
from aide_nodes._fields import Condition, condition


class Loop(Node):
    """Runs the nodes inside it until a condition holds. They know the last round's output as item."""

    name, label = "loop", "Loop"
    has_body = True

    class Config(sdk.Config):
        initial: Json = Field({}, description="Variables to set first, which assign nodes inside can change.")
        until: Condition = Field("", description="A condition, tested after each round.")
        output: Any = Field(
            None,
            description="What each round gives. The last one's is the node's.",
            json_schema_extra={"type": "string"},
        )
        max_rounds: int = Field(10, ge=1, le=1000)

    def outputs(self) -> list[str]:
        return ["output", "rounds", "done"]

    def templates(self) -> Any:
        return self.config.initial

    def inner_templates(self) -> list[Any]:
        return [self.config.output, condition(self.config.until.strip() or "false")]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        flow.assign(ctx.fill(self.config.initial, flow.variables))
        output, done, rounds = None, False, 0
        while not done and rounds < self.config.max_rounds:
            output, done = await flow.body(
                ctx, {"item": output, "index": rounds}, lambda v: ctx.fill(self.inner_templates(), v)
            )
            rounds += 1
        return {"output": output, "rounds": rounds, "done": bool(done)}
