"""Evaluators that a case passes or fails."""

from decimal import Decimal
from typing import Any

from pydantic import Field

from aide import sdk
from aide.sdk import LONG, Case, Context, Evaluator, Failure, Json, Pattern, Score, folded, json_in, matches


def plain(text: str) -> str:
    return " ".join(folded(text).split())


def expected(case: Case) -> str:
    if not (text := plain(case.sample.expected)):
        raise Failure("The sample has no `expected`.")
    return text


def verdict(problem: Any) -> Score:
    return Score(0, problem) if problem else Score(1)


class Exact(Evaluator):
    """The answer is the expected text, in any letter case or spacing."""

    name, label = "exact", "Exact"

    async def score(self, ctx: Context, case: Case) -> Score:
        return verdict(plain(case.text) != expected(case) and "It differs from the expected text.")


class Contains(Evaluator):
    """The answer holds the expected text, in any letter case or spacing."""

    name, label = "contains", "Contains"

    async def score(self, ctx: Context, case: Case) -> Score:
        return verdict(expected(case) not in plain(case.text) and "It lacks the expected text.")


class Regex(Evaluator):
    """The answer matches a regular expression."""

    name, label = "regex", "Regular expression"

    class Config(sdk.Config):
        pattern: Pattern = Field("", description="Leave empty for each sample's expected text.")

    async def score(self, ctx: Context, case: Case) -> Score:
        pattern = self.config.pattern or (expected(case) and case.sample.expected)
        return verdict(not matches(pattern, case.text) and "It does not match.")


class Schema(Evaluator):
    """The answer is JSON that fits a schema."""

    name, label = "json_schema", "JSON Schema"

    class Config(sdk.Config):
        json_schema: Json

    async def score(self, ctx: Context, case: Case) -> Score:
        try:
            return verdict(ctx.problem(self.config.json_schema, json_in(case.text), "answer"))
        except Failure as failure:
            return verdict(failure.message)


class Script(Evaluator):
    """A few lines of Python, run with no files, network or environment."""

    name, label = "script", "Script"

    class Config(sdk.Config):
        code: str = Field(
            description="Defines main(sample, text, outputs), which returns a score from 0 to 1, or that and a reason.",
            json_schema_extra=LONG,
        )

    async def score(self, ctx: Context, case: Case) -> Score:
        given = await ctx.script(
            self.config.code, {"sample": dict(case.sample), "text": case.text, "outputs": case.outputs}
        )
        value, reason = given if isinstance(given, list) and len(given) == 2 else (given, "")
        return Score(value, str(reason))


class ToolCalls(Evaluator):
    """The sample's tools were called, with at least the arguments that it gives."""

    name, label = "tool_calls", "Expected tool calls"

    class Config(sdk.Config):
        others: bool = Field(False, description="Allow further calls.")

    async def score(self, ctx: Context, case: Case) -> Score:
        made = list(case.calls)
        wanted: list[Json] = [{"name": each} if isinstance(each, str) else each for each in case.sample.tools]
        for call in sorted(wanted, key=lambda call: -len(call.get("arguments", {}))):
            name, arguments = call.get("name"), call.get("arguments", {})
            fits = [each for each in made if each["name"] == name and arguments.items() <= each["arguments"].items()]
            if not fits:
                return verdict(f"{name} was not called as expected.")
            made.remove(fits[0])
        return verdict(made and not self.config.others and f"{made[0]['name']} was called too.")


class Latency(Evaluator):
    """The answer came in time."""

    name, label = "latency", "Latency"

    class Config(sdk.Config):
        seconds: float = Field(gt=0)

    async def score(self, ctx: Context, case: Case) -> Score:
        return Score(case.seconds <= self.config.seconds, f"It took {case.seconds:.2f} s.")


class Cost(Evaluator):
    """The answer cost no more than this."""

    name, label = "cost", "Cost"

    class Config(sdk.Config):
        cost: float = Field(ge=0)

    async def score(self, ctx: Context, case: Case) -> Score:
        return Score(case.cost <= Decimal(str(self.config.cost)), f"It cost {case.cost:f}.")
