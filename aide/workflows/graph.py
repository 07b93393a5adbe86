"""A workflow's nodes and edges, checked and ready to run."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from aide import registry
from aide.core import templates
from aide.core.models.plugged import named_by, setting_errors
from aide.sdk import Failure, Json, Node

ERROR = "error"
MAX_NODES, MAX_NESTING = 1000, 5
RESERVED = {
    "vars",
    "item",
    "index",
    "true",
    "false",
    "none",
    "in",
    "is",
    "not",
    "and",
    "or",
    "if",
    "else",
} | templates.BUILT_IN


class Options(BaseModel):
    """What every node has, beside its type's settings."""

    title: str = ""
    timeout: float | None = Field(None, gt=0, description="Seconds for each attempt.")
    retries: int = Field(0, ge=0, le=10, description="How often to try again after a failure.")
    on_error: Json | None = Field(None, description="Outputs to go on with if it fails.")
    position: tuple[float, float] | None = None


@dataclass
class Step:
    id: str
    node: Node
    options: Options
    # Its outgoing edges, each as a branch ("" for the usual one) and a node's id.
    edges: list[tuple[str, str]] = field(default_factory=list)
    incoming: int = 0
    # The variables that it uses, each as a path.
    uses: list[list[str]] = field(default_factory=list)
    upstream: set[str] = field(default_factory=set)
    body: Graph | None = None


@dataclass
class Problem:
    # The ids of the nodes around it, then its own. Empty for the graph as a whole.
    path: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return f"{'/'.join(self.path) or 'graph'}: {self.message}"


class Graph:
    def __init__(self, nodes: Any, edges: Any, path: tuple[str, ...] = (), outer: frozenset[str] = frozenset()) -> None:
        self.path, self.steps, self.problems, self.refs = (
            path,
            dict[str, Step](),
            list[Problem](),
            list[tuple[tuple[str, ...], str]](),
        )
        if not (
            isinstance(nodes, dict) and isinstance(edges, list) and len(nodes) <= MAX_NODES and len(path) <= MAX_NESTING
        ):
            self.report("", f"Give up to {MAX_NODES:,} `nodes` by id and a list of `edges`, nested {MAX_NESTING} deep.")
            return
        for id, fields in nodes.items():
            self.add(str(id), fields, outer)
        for edge in edges:
            self.connect(str(edge), nodes)
        self.order(nodes)
        for step in self.steps.values():
            self.check(step, nodes, outer)

    def report(self, id: str, message: str) -> None:
        self.problems.append(Problem((*self.path, id) if id else self.path, message))

    def add(self, id: str, fields: Any, outer: frozenset[str]) -> None:
        from aide.core.http import Client

        if not re.fullmatch(r"[A-Za-z_]\w{0,63}", id, re.A) or id in RESERVED | outer:
            return self.report(
                id, "An id is letters, digits and '_', and is no reserved word or id of a node around it."
            )
        given = dict(fields) if isinstance(fields, dict) else {}
        config: Any = Options
        try:
            plugin = registry.nodes.get(str(given.pop("type", "")))
            for name in ("nodes", "edges") if plugin.has_body else ():
                given.pop(name, None)
            options = Options.model_validate({name: given.pop(name) for name in Options.model_fields if name in given})
            config = plugin.Config
            self.steps[id] = Step(id, plugin(config.model_validate(given), Client()), options)
            self.refs += [((*self.path, id), ref) for ref in named_by(config, given)]
        except ValidationError as error:
            for name, message in setting_errors(config, error).items():
                self.report(id, f"{name}: {message}")
        except Failure as failure:
            self.report(id, failure.message)

    def connect(self, edge: str, nodes: Json) -> None:
        start, arrow, target = (part.strip() for part in edge.rpartition("->"))
        source, _, branch = start.partition(".")
        if not arrow or source not in nodes or target not in nodes:
            return self.report(
                source if source in nodes else "",
                f"The edge '{edge}' must be `node -> node` or `node.branch -> node`, between nodes that exist.",
            )
        if (step := self.steps.get(source)) and target in self.steps and (branch, target) not in step.edges:
            if branch not in (known := [*(step.node.branches() or [""]), ERROR]):
                self.report(
                    source, f"The edge '{edge}' must leave by one of: {', '.join(name or source for name in known)}."
                )
            step.edges.append((branch, target))
            self.steps[target].incoming += 1

    def order(self, nodes: Json) -> None:
        """Sorts the steps, each after those upstream of it."""
        before: dict[str, set[str]] = defaultdict(set, {id: set() for id in self.steps})
        for step in self.steps.values():
            for _, target in step.edges:
                before[target].add(step.id)
        try:
            self.steps = {id: self.steps[id] for id in TopologicalSorter(before).static_order()}
        except CycleError as error:
            return self.report(error.args[1][0], f"It is in a cycle: {' -> '.join(error.args[1])}. Use a loop node.")
        for step in self.steps.values():
            step.upstream = before[step.id].union(*(self.steps[id].upstream for id in before[step.id]))
        if self.path or len(self.steps) < len(nodes):
            return  # a body starts at every node with no incoming edge
        if (
            len(starts := [step for step in self.steps.values() if step.node.name == "start"]) != 1
            or starts[0].incoming
        ):
            return self.report("", "It needs one start node, with no edge into it.")
        for step in self.steps.values():
            if step is not starts[0] and starts[0].id not in step.upstream:
                self.report(step.id, "It cannot be reached from the start.")

    def check(self, step: Step, nodes: Json, outer: frozenset[str]) -> None:
        known, sound = outer | step.upstream | {"vars"} | step.node.own_names(), len(self.steps) == len(nodes)
        if step.node.has_body:
            around = frozenset(outer | step.upstream | {step.id, "item", "index"})
            step.body = Graph(
                nodes[step.id].get("nodes") or {}, nodes[step.id].get("edges") or [], (*self.path, step.id), around
            )
            self.problems, self.refs = self.problems + step.body.problems, self.refs + step.body.refs
            if getattr(step.node.config, "parallel", 1) > 1 and step.body.sets_initials():
                self.report(step.id, "Rounds that run at once would share a loop's `initial`. Set `parallel` to 1.")
        try:
            used, inner = templates.paths_in(step.node.templates()), templates.paths_in(step.node.inner_templates())
        except Failure as failure:
            return self.report(step.id, failure.message)
        step.uses = [path.split(".") for path in sorted(used) if path.partition(".")[0] not in step.node.own_names()]
        missing = {path.partition(".")[0] for path in used} - known
        if step.body:
            missing |= (
                {path.partition(".")[0] for path in inner} - known - around - set(nodes[step.id].get("nodes") or ())
            )
        for name in sorted(missing) if sound else ():
            self.report(step.id, f"It uses '{name}', which is not upstream of it.")

    def sets_initials(self) -> bool:
        bodies = ((step.node.config, step.body) for step in self.steps.values() if step.body)
        return any(getattr(config, "initial", None) or body.sets_initials() for config, body in bodies)

    def downstream(self, id: str) -> set[str]:
        return {id, *(step.id for step in self.steps.values() if id in step.upstream)}

    def described(self) -> Json:
        """For the editor, by path: each node's branches and outputs."""
        found = Json()
        for id, step in self.steps.items():
            found["/".join((*self.path, id))] = {"branches": step.node.branches(), "outputs": step.node.outputs()}
            found |= step.body.described() if step.body else {}
        return found
