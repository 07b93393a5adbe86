from typing import Any, Literal

from pydantic import Field

from aide import sdk
from aide.sdk import LONG, ChatMessage, Context, Failure, Flow, Json, Node, names


class Llm(Node):
    """Asks a chat model."""

    name, label = "llm", "Model"

    class Config(sdk.Config):
        model: str | None = Field(None, description="Empty for the default.", json_schema_extra=names("model"))
        system: str = Field("", json_schema_extra=LONG)
        prompt: str = Field(json_schema_extra=LONG)
        examples: list[tuple[Literal["user", "assistant"], str]] = Field(
            [], description="Turns before the prompt, each a role and its text."
        )
        history: int = Field(0, ge=0, le=1000, description="How many earlier turns of the conversation it gets.")
        stream: bool = Field(False, description="Send its reply to the user as it is written.")
        temperature: float | None = Field(None, ge=0, le=2)
        max_tokens: int | None = Field(None, ge=1)

    def outputs(self) -> list[str]:
        return ["text"]

    def templates(self) -> Any:
        return [self.config.system, self.config.prompt, [text for _, text in self.config.examples]]

    async def run(self, ctx: Context, flow: Flow) -> Json:
        def message(role: str, template: str) -> ChatMessage:
            return ChatMessage(role, ctx.render(template, flow.variables), {"template": template})

        c = self.config
        messages = [message("system", c.system)] if c.system else []
        messages += [message(role, text) for role, text in c.examples]
        messages += [m for m in await ctx.history(c.history) if m.role != "system"]
        messages.append(message("user", c.prompt))
        reply = await ctx.model(c.model, messages, say=c.stream, temperature=c.temperature, max_tokens=c.max_tokens)
        if not reply.text and reply.finish_reason in ("length", "content_filter"):
            raise Failure(f"The model gave no answer, and stopped for '{reply.finish_reason}'.", "invalid_output")
        if c.stream:
            flow.said(reply.text)
        return {"text": reply.text}
