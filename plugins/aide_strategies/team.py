"""What the strategies that lead other agents share."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from aide.sdk import Context, Failure, Json, Strategy, ask_json, clipped, names, quoted, record
from aide_strategies import prompting

VERDICT = record(passed="boolean", feedback={"type": "string", "default": ""})
# What an agent keeps when it works alone, as an app may have changed these.
OWN = ("prompt", "model", "knowledge", "temperature", "max_tokens")


def role(about: str) -> Any:
    """A setting that may name an agent."""
    return Field(None, description=about, json_schema_extra=names("agent"))


class Team(Strategy):
    async def run(self, ctx: Context, agent: Json, message: str, inputs: Json) -> Json:
        self.ctx, self.agent, self.message, self.inputs = ctx, agent, message, inputs
        self.members: list[str] = agent["agents"]
        return await self.lead()

    async def lead(self) -> Json:
        raise NotImplementedError

    def need_members(self, least: int = 1) -> None:
        if len(self.members) < least:
            raise Failure(f"The strategy {self.name} needs {least} or more `agents`.")

    def roster(self) -> str:
        return "\n".join(f"- {key}: {self.ctx.spec(f'agent/{key}')['description']}" for key in self.members)

    def briefing(self, task: str, work: Mapping[str, str]) -> str:
        """The user's request, what others have done for it, and what to do now."""
        share = self.agent["context_tokens"] // 2 // max(len(work), 1)
        parts = [quoted("work", f"{title}\n{clipped(text, share)}") for title, text in work.items()]
        return "\n\n".join([quoted("request", self.message), *parts, task]) if task or work else self.message

    async def call(
        self, key: str | None, message: str, quiet: bool, ctx: Context | None = None, **overrides: Any
    ) -> Json:
        """With no key, the leader does it alone."""
        if key is None:
            overrides = {name: self.agent[name] for name in OWN} | overrides
            overrides |= {"strategy": "standard", "options": {}, "agents": [], "hooks": []}
        if self.agent["output_schema"]:
            overrides = {"output_schema": self.agent["output_schema"]} | overrides
        target, input = f"agent/{key or self.agent['key']}", {"message": message, "inputs": self.inputs}
        return await (ctx or self.ctx).call(target, input, quiet=quiet, overrides=overrides)

    async def work(self, title: str, key: str | None, task: str, work: Mapping[str, str], **overrides: Any) -> str:
        """A step on the user's timeline, whose text is for the team."""

        if self.agent["output_schema"]:  # which is for the answer, and not for the work that leads to it
            overrides["output_schema"] = key and self.ctx.spec(f"agent/{key}")["output_schema"]

        async def body(ctx: Context) -> str:
            return (await self.call(key, self.briefing(task, work), True, ctx, **overrides))["text"]

        return await self.ctx.step(title, body, kind="task")

    async def answer(self, key: str | None, work: Mapping[str, str], task: str = "") -> Json:
        task = task or "Answer the request from this work, in the request's language. Say what could not be done."
        return await self.call(key, self.briefing(task, work), False)

    async def decide(self, instructions: str, work: Mapping[str, str], schema: Json, **options: Any) -> Json:
        """The leader's model decides, knowing its prompt and the last turns."""
        prompt = "\n\n".join(await prompting.instructions(self.ctx, self.agent, self.message, self.inputs))
        talk = "\n".join(f"{m.role}: {m.content[:500]}" for m in await self.ctx.history(min(self.agent["history"], 2)))
        text = "\n\n".join([*([quoted("conversation", talk)] if talk else []), self.briefing("", work)])
        return await ask_json(
            self.ctx, self.agent["model"], f"{prompt}\n{instructions}".strip(), text, schema, **options
        )
