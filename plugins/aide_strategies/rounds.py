"""Teams that work in rounds: under a supervisor, along a pipeline, or in a debate."""

from pydantic import Field

from aide import sdk
from aide.sdk import Failure, Json, record
from aide_strategies.team import VERDICT, Team, role


class Supervisor(Team):
    name = "supervisor"

    class Config(sdk.Config):
        max_rounds: int = Field(6, ge=1, le=50)

    async def lead(self) -> Json:
        self.need_members()
        work, rounds = dict[str, str](), list[Json]()
        schema = record(agent={"enum": [*self.members, None]}, task={"type": "string", "default": ""})
        instructions = f"Give one agent its next task, or null once the request can be answered.\n{self.roster()}"
        while len(rounds) < self.config.max_rounds and (next := await self.decide(instructions, work, schema))["agent"]:
            rounds.append({"agent": next["agent"], "task": next["task"]})
            title = f"{len(rounds)}. {next['agent']}: {next['task'][:80]}"
            try:
                work[title] = await self.work(title, next["agent"], next["task"], work)
            except Failure as failure:
                if failure.fatal:
                    raise
                work[title] = f"It failed: {failure.message}"
        return await self.answer(None, work) | {"rounds": rounds}


class Pipeline(Team):
    name = "pipeline"

    class Config(sdk.Config):
        checks: dict[str, str] = Field({}, description="For an agent, what its work must meet.")
        max_rounds: int = Field(2, ge=0, le=20, description="How often work may be sent back.")

    async def lead(self) -> Json:
        self.need_members()
        if odd := self.config.checks.keys() - set(self.members):
            raise Failure(f"`checks` names '{min(odd)}', which is not among the pipeline's `agents`.")
        texts, sent_back, objection = list[str](), list[Json](), dict[str, str]()
        while (at := len(texts)) < len(self.members):
            key, before = self.members[at], {f"From {self.members[at - 1]}": texts[-1]} if texts else {}
            if at == len(self.members) - 1 and key not in self.config.checks:
                return await self.call(key, self.briefing("", before | objection), False) | {"sent_back": sent_back}
            texts.append(await self.work(key, key, "", before | objection))
            objection = {}
            if criteria := self.config.checks.get(key):
                schema = record(**VERDICT["properties"], redo={"enum": self.members[: at + 1], "default": key})
                instructions = f"Check that the work meets this: {criteria}\nIf not, say why, and who must `redo` it."
                if not (verdict := await self.decide(instructions, {key: texts[-1]}, schema))["passed"]:
                    if len(sent_back) >= self.config.max_rounds:
                        raise Failure(
                            f"The work of {key} did not pass its check: {verdict['feedback']}", "check_failed"
                        )
                    sent_back.append({"from": key, "to": verdict["redo"], "feedback": verdict["feedback"]})
                    objection = {"An earlier attempt": texts[-1], "Why it was sent back": verdict["feedback"]}
                    del texts[self.members.index(verdict["redo"]) :]
        if self.agent["output_schema"]:
            return await self.answer(None, {key: texts[-1]}) | {"sent_back": sent_back}
        self.ctx.say(texts[-1])
        return {"text": texts[-1], "sent_back": sent_back}


class Debate(Team):
    name = "debate"

    class Config(sdk.Config):
        rounds: int = Field(2, ge=1, le=10)
        judge: str | None = role("Decides, if not this agent.")

    async def lead(self) -> Json:
        self.need_members(2)
        said = dict[str, str]()
        for round in range(1, self.config.rounds + 1):
            task = "Answer the others' arguments, and revise your position." if said else "Argue your position."
            turns = (self.work(f"{round}. {key}", key, f"You are {key}. {task}", said) for key in self.members)
            said = dict(zip(self.members, await self.ctx.gather(*turns), strict=True))
        verdict = "Weigh these positions, and answer the request in its language, with your reasons."
        return await self.answer(self.config.judge, said, verdict) | {"positions": said}
