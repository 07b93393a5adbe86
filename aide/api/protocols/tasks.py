"""Runs in A2A's terms: a task is a run, and a context is a conversation."""

from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid7

from a2a import types
from a2a.types import TaskState
from google.protobuf.json_format import ParseDict

from aide.api.protocols.shared import unseen
from aide.runs.feed import Batch
from aide.sdk import Json

STATES = {
    "running": TaskState.TASK_STATE_WORKING,
    "paused": TaskState.TASK_STATE_INPUT_REQUIRED,
    "succeeded": TaskState.TASK_STATE_COMPLETED,
    "failed": TaskState.TASK_STATE_FAILED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
}
WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)


def _artifact(name: str, **part: Any) -> types.Artifact:
    return types.Artifact(artifact_id=name, name=name, parts=[ParseDict(part, types.Part())])


def _data(run: Json) -> list[types.Artifact]:
    return [_artifact(name, data={name: run[name]}) for name in ("outputs", "citations") if run[name]]


def _status(run: Json) -> types.TaskStatus:
    state, parts = STATES[run["status"]], []
    if pause := run["pause"]:
        parts = [{"text": pause["prompt"]}, {"data": pause}]
        if not pause["token"]:  # it is somebody else's to answer
            state = TaskState.TASK_STATE_AUTH_REQUIRED
    elif run["error"]:
        parts = [{"text": run["error"]["message"]}]
    ids = {"messageId": str(uuid7()), "taskId": run["id"], "contextId": run["conversation"]}
    message = ParseDict({**ids, "role": "ROLE_AGENT", "parts": parts}, types.Message()) if parts else None
    return types.TaskStatus(state=state, message=message)


def task(run: Json, whole: bool = True) -> types.Task:
    artifacts = ([_artifact("answer", text=run["text"])] if run["text"] else []) + _data(run) if whole else []
    return types.Task(id=run["id"], context_id=run["conversation"], status=_status(run), artifacts=artifacts)


async def updates(run: Json, batches: AsyncIterator[Batch]) -> AsyncIterator[Any]:
    """The task as it stands, and then what happens to it until it stops."""
    yield task(run)
    ids, begun = {"task_id": run["id"], "context_id": run["conversation"]}, bool(run["text"])
    async for event in unseen(batches, run["text"]):
        if event["type"].startswith("text."):
            append, begun = begun and event["type"] == "text.delta", True
            yield types.TaskArtifactUpdateEvent(**ids, artifact=_artifact("answer", text=event["text"]), append=append)
    for artifact in _data(event["run"]):
        yield types.TaskArtifactUpdateEvent(**ids, artifact=artifact, last_chunk=True)
    yield types.TaskStatusUpdateEvent(**ids, status=_status(event["run"]))
