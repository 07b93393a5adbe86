"""Runs a graph on the run kernel. Each node is a step named by its id, so its order among others does not matter."""

import asyncio
import time
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from aide.runs.context import RunContext
from aide.sdk import Failure, Json
from aide.workflows.graph import ERROR, Graph, Step

# The key, in a step's stored outputs, of what it did to the workflow, which a resumed run must do again.
EFFECTS = "_effects"
# When each variable was assigned, so that an effect that is taken on late undoes no later one.
STAMPS = "(stamps)"


@dataclass
class Flow:
    """Implements `aide.sdk.Flow`."""

    input: Json
    variables: Any
    step: Step | None = None
    effects: Json = field(default_factory=dict)

    def said(self, text: str) -> None:
        self.effects.setdefault("said", []).append(text)

    def assign(self, values: Json) -> None:
        """What a node sets before its body gives way to any round, since a resumed run sets it again."""
        self._set(values, dict.fromkeys(values, 0 if self.step and self.step.body else self._now()), always=True)

    def _now(self) -> int:
        return max(time.time_ns(), max(self.variables[STAMPS].values(), default=0) + 1)

    def _set(self, values: Json, stamps: Json, always: bool = False) -> None:
        for holder in (self.effects, self.variables):
            for name, value in values.items():
                if always or stamps.get(name, 0) >= holder.get(STAMPS, {}).get(name, 0):
                    holder.setdefault("vars", {})[name] = value
                    holder.setdefault(STAMPS, {})[name] = stamps.get(name, 0)

    def finish(self, outputs: Json) -> None:
        self.effects.setdefault("outputs", {}).update(outputs)

    def stored(self, outputs: Json) -> Json:
        if STAMPS in self.effects:
            self.effects[STAMPS] = {name: stamp or self._now() for name, stamp in self.effects[STAMPS].items()}
        return outputs | {EFFECTS: self.effects} if self.effects or EFFECTS in outputs else outputs

    def absorb(self, stored: Json) -> Json:
        """Takes on a finished step's effects, and gives its outputs."""
        if (effects := stored.get(EFFECTS)) is None:
            return stored
        self._set(effects.get("vars", {}), effects.get(STAMPS, {}))
        if "outputs" in effects:
            self.finish(effects["outputs"])
        if "said" in effects:
            self.said("".join(effects["said"]))
        return {name: value for name, value in stored.items() if name != EFFECTS}

    async def body(self, ctx: Any, own: Json, result: Callable[[Json], Any]) -> Any:
        step = self.step
        assert step and step.body

        async def once(inner: RunContext) -> Json:
            flow = Flow(self.input, ChainMap({**own, step.id: own}, self.variables))
            await Walk(inner, step.body, flow).run()
            await asyncio.sleep(0)  # a body that never waits must not hold up every other run
            return flow.stored({"result": result(flow.variables)})

        return self.absorb(await ctx.step("round", once, kind="round"))["result"]


class Walk:
    """A node runs once each edge into it is settled, if any was taken. Otherwise it and its edges are skipped."""

    def __init__(self, ctx: RunContext, graph: Any, flow: Flow, preset: Json | None = None) -> None:
        self.ctx, self.steps, self.flow, self.preset = ctx, dict[str, Step](graph.steps), flow, preset or {}
        self.waiting = {id: step.incoming for id, step in self.steps.items()}
        self.taken, self.failed = {id for id, edges in self.waiting.items() if not edges}, False

    async def run(self) -> None:
        await self.visit([id for id in self.steps if id in self.taken])

    async def visit(self, ready: list[str]) -> None:
        while len(ready) == 1 and not self.failed:
            step, branch = self.steps[ready.pop()], None
            if step.id in self.taken:
                branch = await self.take(step)
            else:
                self.flow.variables[step.id] = {}
            for leaves_by, target in step.edges:
                self.waiting[target] -= 1
                self.taken |= {target} if leaves_by == branch else set()
                ready += [] if self.waiting[target] else [target]
        if len(ready) > 1:
            await self.ctx.gather(*(self.visit([id]) for id in ready))

    async def take(self, step: Step) -> str:
        """Runs the node, and gives the branch to follow."""
        try:
            outputs = await self.outputs(step)
        except Failure as failure:
            if not failure.fatal and any(branch == ERROR for branch, _ in step.edges):
                self.flow.variables[step.id] = {**(step.options.on_error or {}), ERROR: failure.message}
                return ERROR
            if failure.fatal or step.options.on_error is None:
                self.failed = True  # nodes that have started may finish, but no other starts
                raise
            outputs = step.options.on_error | {ERROR: failure.message}
        self.flow.variables[step.id] = outputs
        return str(outputs.get("branch", "else")) if step.node.branches() else ""

    async def outputs(self, step: Step) -> Json:
        unstored = list[Json]()

        async def body(ctx: RunContext) -> Json:
            if step.id in self.preset:
                if "failed" in (given := self.preset[step.id]):
                    raise Failure(**given["failed"])
                return given["outputs"]
            ctx.checkpoint_soon()
            outputs = await _attempts(ctx, step, self.flow)
            if step.node.stored:
                return outputs
            unstored.append(outputs)
            return {}

        stored = await self.ctx.step(step.id, body, kind="node", input=self.shown(step), checkpoint=step.node.stored)
        if not step.node.stored:
            self.flow.variables["(unstored)"] = {*self.flow.variables.get("(unstored)", ()), step.id}
        return self.flow.absorb(unstored[0] if unstored else stored)

    def shown(self, step: Step) -> Json:
        """The values that it uses, shortened, for the trace."""
        found, hidden = Json(), self.flow.variables.get("(unstored)", ())
        for path in (path for path in step.uses if path[0] not in hidden):
            value = self.flow.variables.get(path[0])
            for name in path[1:]:
                value = value.get(name) if isinstance(value, dict) else value
            found[".".join(path)] = _brief(value)
        return found


def _brief(value: Any, depth: int = 3) -> Any:
    if not isinstance(value, dict | list):
        return value[:1000] if isinstance(value, str) else value
    if len(value) > 20 or not depth:
        return f"({len(value):,} items)"
    return (
        {k: _brief(v, depth - 1) for k, v in value.items()}
        if isinstance(value, dict)
        else [_brief(v, depth - 1) for v in value]
    )


async def _wait(seconds: float, _: RunContext) -> None:
    await asyncio.sleep(seconds)


async def _attempts(ctx: RunContext, step: Step, around: Flow) -> Json:
    for attempt in count():
        flow = Flow(around.input, around.variables, step)
        try:
            async with asyncio.timeout(step.options.timeout):
                return flow.stored(await step.node.run(ctx, flow))
        except TimeoutError:
            failure = Failure(f"It did not finish within {step.options.timeout:g} seconds.", "timeout")
        except Failure as error:
            failure = error
        if failure.fatal or attempt >= step.options.retries or ctx._execution.has_said(ctx._path):
            break
        await ctx.step("wait", partial(_wait, min(0.2 * 2**attempt, 10)))
    if failure.code == "unfinished_effect" or failure.message.startswith("Node '"):
        raise failure
    raise Failure(f"Node '{step.id}': {failure.message}", failure.code)


async def run(ctx: RunContext, graph: Graph, input: Json, variables: Json) -> Flow:
    flow = Flow(input, {"vars": variables, STAMPS: {}})
    if only := input.get("only"):
        flow.variables |= {id: flow.absorb(given.get("outputs", {})) for id, given in input["preset"].items()}
        flow.finish(await Walk(ctx, graph, flow).outputs(graph.steps[only]))
    else:
        await Walk(ctx, graph, flow, input.get("preset")).run()
    return flow
