"""Running a workflow's draft from one node on, or that node alone, over the outputs of an earlier run."""

from uuid import UUID

from aide.core.access import can_some, require
from aide.runs import oversight, sealing, targets
from aide.runs.models import Run, Span
from aide.sdk import Failure, Json, NotFound
from aide.workflows.engine import EFFECTS
from aide.workflows.models import Workflow
from aide.workflows.runners import compiled


def outermost(run: Run, ref: str | None = None) -> Span:
    if span := run.spans.filter(kind="workflow", **{"name": ref} if ref else {}).first():
        return span
    raise Failure("No workflow ran in this run.", "conflict", 409)


def plan(ref: str | None, run: UUID | None, node: str, values: Json, only: bool) -> tuple[targets.Frozen, Json]:
    """What to start. `values` changes upstream nodes' outputs, by id."""
    if not can_some("change", Workflow):
        require("change", "workflow")
    root = outermost(oversight.readable(run), ref) if run else None
    require("change", root.name if root else ref)  # it can step past an approval
    frozen = targets.draft(root.name if root else ref)
    graph = compiled(frozen.specs[frozen.ref])
    if unknown := [id for id in (node, *values) if id not in graph.steps]:
        raise NotFound(f"The node '{unknown[0]}'")
    again, preset = graph.downstream(node), Json()
    before = (sealing.restored(root).input if root else None) or {}
    input = {name: before.get(name, empty) for name, empty in (("message", ""), ("inputs", {}))}
    for span in map(sealing.restored, Span.objects.filter(run=root.run_id, parent=root.pk) if root else ()):
        if (span.kind, span.name) == ("step", "recall"):
            input["recalled"] = span.output
        elif span.name in graph.steps and span.name not in again and graph.steps[span.name].node.stored:
            preset |= {span.name: {"outputs": span.output}} if span.status == "succeeded" else {}
            preset |= {span.name: {"failed": span.error}} if span.error and root and root.status == "succeeded" else {}
    for id, changed in values.items():
        if graph.steps[id].node.name == "start" and (id in again or not only):  # it gives its inputs their types
            input |= {"inputs": input["inputs"] | changed, "message": str(changed.get("message", input["message"]))}
            preset.pop(id, None)
        elif id not in again:
            preset[id] = {"outputs": (outputs := preset.get(id, {}).get("outputs", {}) | changed)}
            assigned = outputs.get(EFFECTS, {}).get("vars", {})
            assigned |= {name: value for name, value in changed.items() if name in assigned}
    return frozen, input | {"preset": preset} | ({"only": node} if only else {})
