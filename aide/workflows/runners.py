from copy import deepcopy

from aide.runs.context import RunContext
from aide.runs.targets import runner
from aide.sdk import Failure, Json
from aide.workflows import engine
from aide.workflows.graph import Graph

MAX_COMPILED = 500
_graphs: dict[str, Graph] = {}


def compiled(spec: Json) -> Graph:
    if (graph := _graphs.get(spec["revision"])) is None:
        if len(_graphs) >= MAX_COMPILED:
            _graphs.clear()
        graph = _graphs[spec["revision"]] = Graph(spec["nodes"], spec["edges"])
    if graph.problems:  # it was sound when it was saved, so a plugin has gone or changed
        raise Failure(f"workflow/{spec['key']} cannot run. {graph.problems[0]}")
    return graph


@runner("workflow")
async def run_workflow(ctx: RunContext, spec: Json, input: Json) -> Json:
    async def walk(ctx: RunContext, input: Json) -> tuple[str, Json]:
        async def recall(inner: RunContext) -> Json:
            return input.get("recalled") or await inner.recall(spec["key"])

        kept = await ctx.step("recall", recall) if spec["variables"] else {}
        flow = await engine.run(ctx, compiled(spec), input, deepcopy(spec["variables"]) | kept)
        if assigned := {name: v for name, v in flow.effects.get("vars", {}).items() if name in spec["variables"]}:
            await ctx.remember(spec["key"], kept | assigned)
        return "".join(flow.effects.get("said", ())), flow.effects.get("outputs", {})

    return await ctx.hooked(spec["hooks"], input, walk)
