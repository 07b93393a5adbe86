"""Runs as their readers see them: the run object, its events and its trace."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from aide.core import db
from aide.core.access import current, within_scope
from aide.runs import pauses, targets
from aide.runs.execution import HEARTBEAT_SECONDS, POLL_SECONDS, Execution, live
from aide.runs.feed import Batch
from aide.runs.models import Attachment, Feedback, Run
from aide.sdk import Citation, Event, Json, NotFound

SHOWN = ("task", "tool", "mcp", "retrieval", "node", "llm")
# When a request must be answered, though the run that it waits for in another process goes on.
deadline = ContextVar("deadline", default=math.inf)


def owned(pk: UUID) -> Run:
    run = Run.objects.filter(pk=pk).first()
    if run is None or not (current().owns(run.owner) and within_scope(run.target)):
        raise NotFound("The run")
    return run


def _conversation(run: Run) -> str | None:
    return str(run.conversation_id) if run.conversation_id else None


def citations(run: Run) -> list[Citation]:
    return targets.service("library").read(run.citations) if run.citations else []


def describe(run: Run, cited: list[Citation] | None = None) -> Json:
    """The run object. Touches the database only for a pause, or for citations that were not passed in."""
    pause = None
    if run.status == "paused" and (waiting := list(run.pauses.filter(values__isnull=True))):
        token = waiting[0].token if current().owns(waiting[0].assignee) else None
        prompt = pauses.exact(run, waiting[0].path, waiting[0].prompt) if token else waiting[0].prompt
        pause = {"token": token, "kind": waiting[0].kind, "prompt": prompt, "schema": waiting[0].schema}
    return {
        "id": str(run.pk),
        "status": run.status,
        "conversation": _conversation(run),
        "text": run.text,
        "outputs": run.outputs,
        "citations": citations(run) if cited is None else cited,
        "usage": run.usage(),
        "pause": pause,
        "error": run.error,
    }


async def look(pk: UUID) -> Json:
    found = await db.read(lambda: describe(owned(pk)))
    if found["status"] == "running" and (execution := live.get(pk)):
        return {**found, "text": execution.text, "citations": execution.citations}
    return found


def _started(run: Run) -> Event:
    return {"type": "run.started", "run": str(run.pk), "conversation": _conversation(run)}


def _stopped(found: Json) -> Event:
    return {"type": "run.paused" if found["status"] == "paused" else "run.finished", "run": found}


def _catch_up(text: str, cited: list[Citation], outputs: Json, event_id: str = "") -> Batch:
    shown: Batch = [("", {"type": "outputs", "outputs": outputs})] if outputs else []
    shown.append(("", {"type": "citations", "citations": cited}))
    return [*shown, (event_id, {"type": "text.snapshot", "text": text})]


async def events(execution: Execution) -> AsyncIterator[Batch]:
    """Every event of a run that was just started here, until it ends or pauses."""
    yield [(f"{execution.feed.name}-0", _started(execution.run))]
    async for batch in _follow(execution.run.pk, execution, 0):
        yield batch


async def rejoin(run: Run, after: str = "") -> AsyncIterator[Batch]:
    """The events after the one with that id, or else a snapshot and what follows it, wherever the run executes."""
    execution = live.get(run.pk)
    position = execution.feed.position(after) if execution else None
    if position is None:
        batch = [("", _started(run))]
        if execution:
            position = len(execution.feed.events)
            at = f"{execution.feed.name}-{position}"
            batch += _catch_up(execution.text, execution.citations.copy(), execution.run.outputs, at)
        yield batch
    async for batch in _follow(run.pk, execution, position or 0):
        yield batch


async def _follow(pk: UUID, execution: Execution | None, position: int) -> AsyncIterator[Batch]:
    if execution:
        async for batch in execution.feed.read(position):
            yield batch
        if execution.ended:
            yield [("", _stopped(describe(execution.run, execution.citations)))]
            return
    shown = (execution.text, execution.citations, execution.run.outputs) if execution else None
    beat = time.monotonic()
    while time.monotonic() < deadline.get():
        try:
            found = await look(pk)
        except NotFound:  # its conversation was deleted
            found = describe(Run(id=pk, status="cancelled"))
        now, batch = (found["text"], found["citations"], found["outputs"]), []
        if shown and now[1:] == shown[1:] and now[0].startswith(shown[0]):
            if added := now[0][len(shown[0]) :]:
                batch = [("", {"type": "text.delta", "text": added})]
        else:
            batch = _catch_up(*now)
        if found["status"] not in ("queued", "running"):
            yield [*batch, ("", _stopped(found))]
            return
        if batch or time.monotonic() - beat > HEARTBEAT_SECONDS:
            beat = time.monotonic()
            yield batch
        shown = now
        await db.write(lambda: Run.objects.filter(pk=pk, status="running", signal="").update(signal="follow"))
        await asyncio.sleep(POLL_SECONDS)


async def outcome(execution: Execution) -> Json:
    """The run object once the run ends or pauses."""
    await asyncio.shield(execution.task)
    event: Any
    async for batch in _follow(execution.run.pk, execution, len(execution.feed.events)):
        for _, event in batch:
            if event["type"] in ("run.paused", "run.finished"):
                return event["run"]
    return await look(execution.run.pk)


def trace(run: Run) -> list[Json]:
    fields = ("id", "parent", "kind", "name", "status", "input", "output", "error", "started_at", "ended_at")
    spans: list[Any] = list(run.spans.values(*fields))
    for span in spans:
        if span["kind"] == "retrieval" and span["output"]:
            span["output"]["results"] = targets.service("library").read(span["output"]["results"])
    return spans


def steps(run: Run, with_tools: bool) -> list[Json]:
    """What its owner may know of the trace: no prompt, and no model's or node's input."""
    spans: Any = run.spans.filter(kind__in=SHOWN).values("id", "kind", "name", "status", "input", "output")[:200]
    return [
        span if with_tools and span["kind"] in ("tool", "mcp") else span | {"input": None, "output": None}
        for span in spans
    ]


def with_runs(messages: list[Json]) -> list[Json]:
    """Gives each answer its run object, its rating, and the inputs and new files that it was asked with."""
    answers = [message["id"] for message in messages if message["role"] == "assistant"]
    runs = Run.objects.order_by("id").in_bulk(answers)
    ratings = dict(Feedback.objects.filter(run__in=answers).values_list("run", "rating"))
    cited = iter(targets.service("library").read([citation for run in runs.values() for citation in run.citations]))
    attached = Attachment.objects.filter(conversation__in={run.conversation_id for run in runs.values()})
    unshown = {str(file["id"]): file for file in attached.values("id", "name", "image")}
    more = {
        str(pk): {
            "run": describe(run, [next(cited) for _ in run.citations]),
            "rating": ratings.get(pk),
            "inputs": run.input.get("inputs", {}),
            "files": [unshown.pop(file) for file in run.input.get("attachments", ()) if file in unshown],
        }
        for pk, run in runs.items()
    }
    return [message | more.get(message["id"], {"run": None}) for message in messages]
