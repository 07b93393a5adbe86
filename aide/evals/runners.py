"""An experiment is a run that puts a task for each sample on a board. A task runs the target, then the evaluators."""

import time
from decimal import Decimal
from statistics import fmean
from types import SimpleNamespace
from typing import Any

from aide import sdk
from aide.core import db
from aide.core.cache import per_generation
from aide.evals import comparing, reviews
from aide.evals.models import Evaluator, Sample
from aide.runs import sealing, targets
from aide.runs.context import RunContext
from aide.runs.models import Run, Span
from aide.sdk import Case, Failure, Json, Task, answer_of, as_text

# How many passages a knowledge base is asked for, to rank its documents by.
DEPTH = 100
targets.services["evals"] = SimpleNamespace(unmet=comparing.unmet, review=reviews.queue)


@per_generation
def _evaluators() -> dict[str, Evaluator]:
    return {row.key: row for row in Evaluator.objects.all()}


async def _plugin(ctx: RunContext, key: str) -> sdk.Evaluator:
    row, spec = (await _evaluators.get()).get(key), ctx.spec(f"evaluator/{key}")
    if row is None or row.type != spec["type"]:
        raise Failure(f"evaluator/{key} was deleted or replaced.")
    return row.plugin(spec)


@targets.runner("experiment")
async def run_experiment(ctx: RunContext, experiment: Json, input: Json) -> Json:
    if ctx._execution.run.parent:
        return await _case(ctx, experiment, input["message"])

    def kept() -> list[str]:
        listed = ctx.spec(f"eval-dataset/{experiment['dataset']}")["ids"]
        return [id for id in listed if id in known] if (known := Sample.objects.only("pk").in_bulk(listed)) else []

    if not (ids := await ctx.step("samples", lambda _: db.read(kept))):
        raise Failure(f"The test set '{experiment['dataset']}' has no samples.")
    tasks = [Task(input={"message": id}, candidates=[f"experiment/{experiment['key']}"]) for id in ids]
    results = await ctx.spawn(tasks, experiment["at_once"])
    cases = {
        id: {"run": r["run"], "scores": r["output"]["scores"] if r["output"] else {}}
        for id, r in zip(ids, results, strict=True)
    }
    summary = {}
    for key in experiment["evaluators"]:
        values = [case["scores"][key] for case in cases.values() if key in case["scores"]]
        marks = [r["output"]["marks"][key] for r in results if r["output"] and key in r["output"]["marks"]]
        summary[key] = {"mean": fmean(values) if values else None, "errors": len(cases) - len(values)}
        summary[key] |= (await _plugin(ctx, key)).summary(marks) if marks else {}
    chosen = input.get("inputs", {}).get("baseline")
    baseline = await db.read(comparing.baseline, ctx._execution.run, chosen)
    outputs = {"summary": summary, "cases": cases, "baseline": baseline and baseline.pk}
    binding = baseline.outputs if baseline and (chosen or baseline.outputs["passed"]) else None
    problems = comparing.problems(experiment, outputs, binding)
    return outputs | {"problems": problems, "passed": not problems}


async def _played(ctx: RunContext, target: str, sample: sdk.Sample) -> Json:
    """Its turns in order, each with the real answers before it."""
    run, made = ctx._execution.run, dict[str, Any]()
    run.history = []
    for message in (*sample.earlier, sample.input):

        async def turn(inner: RunContext, message: str = message) -> Json:
            started, before = time.perf_counter(), inner.usage()["cost"]
            ctx._execution.cited.clear()
            input = {"message": message, "inputs": sample.inputs, **({"k": DEPTH} if "knowledge/" in target else {})}
            outputs = await inner.call(target, input, quiet=True)
            text = answer_of(as_text(outputs.pop("text", "")), outputs)
            cost = Decimal(inner.usage()["cost"] or "inf") - Decimal(before or 0)
            return {
                "text": text,
                "outputs": outputs,
                "seconds": time.perf_counter() - started,
                "cost": str(cost),
                "path": inner._path,
                "cited": list(dict.fromkeys(ctx._execution.cited)),
            }

        made = await ctx.step("turn", turn)
        run.history += [{"role": "user", "content": message}, {"role": "assistant", "content": made["text"]}]
    return made


async def _case(ctx: RunContext, experiment: Json, id: str) -> Json:
    if (row := await db.read(Sample.objects.filter(pk=id).first)) is None:
        raise Failure("The sample was erased.")
    sample = sdk.Sample.model_validate(row.content)
    ctx.shared = ctx.shared | {"watched": True, "variables": {}, "rehearsal": not experiment["allow_effects"]}
    made = await _played(ctx, experiment["target"], sample)
    ctx._execution.say(ctx._path, made["text"])
    spans = [span for span in ctx._execution.spans.values() if span.path.startswith(made["path"])]
    calls = [_call(span) for span in spans + await db.read(_on_boards, spans) if span.kind in ("tool", "mcp")]
    cited = [ctx.citations[n - 1] for n in made["cited"]] if sample.earlier else ctx.citations
    case = Case(sample, made["text"], made["outputs"], cited, calls, made["seconds"], Decimal(made["cost"]))
    scores, marks, reasons = {}, {}, {}
    for key in experiment["evaluators"]:

        async def judge(inner: RunContext, key: str = key) -> Json:
            score = await (await _plugin(inner, key)).score(inner, case)
            if not isinstance(score.value, int | float) or not 0 <= score.value <= 1:
                raise Failure("A score is a number from 0 to 1.")
            return vars(score) | {"value": float(score.value)}

        try:
            given = await ctx.step(f"evaluator/{key}", judge, kind="evaluator")
        except Failure as failure:
            reasons[key] = failure.message
        else:
            scores[key], marks[key], reasons[key] = given["value"], given["mark"], given["reason"]
    return {"output": {"scores": scores, "marks": marks}, "reasons": reasons}


def _on_boards(spans: list[Span]) -> list[Span]:
    """The spans of the tasks that these posted, which are runs of their own."""
    posts = {span.pk.hex: span.run_id for span in spans if span.kind == "board"}
    tasks = Run.objects.filter(parent__in=set(posts.values())).values_list("pk", "trigger")
    found = Span.objects.filter(run__in=[pk for pk, trigger in tasks if trigger[:32] in posts])
    return (theirs := list(map(sealing.restored, found))) and theirs + _on_boards(theirs)


def _call(span: Span) -> Json:
    given = span.input or {}
    return {"name": given.get("tool") or span.name.rpartition("/")[2], "arguments": given.get("inputs", given)}
