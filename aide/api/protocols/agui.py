"""An app as an AG-UI agent. The client keeps the thread, and sends it with each request."""

from collections.abc import AsyncIterator
from uuid import uuid7

from ag_ui import core as ui
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import Response

from aide.api import schemas
from aide.api.openai import Completion
from aide.api.protocols.shared import checked, resume, run_of, unseen
from aide.publishing.models import App
from aide.publishing.runners import runnable
from aide.runs import conversations, lifecycle, reading
from aide.runs.execution import HEARTBEAT_SECONDS
from aide.sdk import Failure, Json

SPOKEN = ("system", "developer", "user", "assistant")


async def serve(request: Request, app: App) -> Response:
    body = checked(ui.RunAgentInput, await request.body())
    events = await (_resume(app, body.resume) if body.resume else _start(app, body))
    frames = (each.model_dump_json(by_alias=True) async for each in _translated(events, body))
    return EventSourceResponse(frames, ping=HEARTBEAT_SECONDS, sep="\n")


async def _start(app: App, body: ui.RunAgentInput) -> AsyncIterator[Json]:
    said = [m.model_dump(include={"role", "content"}) for m in body.messages if m.role in SPOKEN and m.content]
    *history, question = checked(Completion, {"model": app.key, "messages": said}).for_app()
    given = body.forwarded_props if isinstance(body.forwarded_props, dict) else {}
    input = {"message": question["content"], "inputs": checked(schemas.Values, given.get("inputs", {}), "inputs")}
    turn = await conversations.ask(app.ref, question["content"])
    return unseen(reading.events(await lifecycle.start(await runnable.get(app.ref), input, turn, history)))


async def _resume(app: App, entries: list[ui.ResumeEntry]) -> AsyncIterator[Json]:
    if len(entries) > 1:
        raise Failure("Answer one interrupt at a time.", status=422)
    id, token, shown, *_ = [*entries[0].interrupt_id.split(":"), "", ""]
    run = await run_of(app, id)
    if entries[0].status == "cancelled":
        await lifecycle.cancel(run.pk)
    elif token:  # with none it was somebody else's to answer, and the client only looks again
        await resume(run, token, entries[0].payload)
    return unseen(reading.rejoin(run), run.text[: int(shown[:9]) if shown.isdecimal() else 0])


async def _translated(events: AsyncIterator[Json], body: ui.RunAgentInput) -> AsyncIterator[ui.BaseEvent]:
    yield ui.RunStartedEvent(thread_id=body.thread_id, run_id=body.run_id, protocol_version=ui.PROTOCOL_VERSION)
    message, steps = "", dict[str, str]()
    async for event in events:
        kind = event["type"]
        if message and kind in ("text.snapshot", "run.paused", "run.finished"):
            yield ui.TextMessageEndEvent(message_id=message)
            message = ""
        if kind.startswith("text."):
            if not message:
                yield ui.TextMessageStartEvent(message_id=(message := str(uuid7())), role="assistant")
            yield ui.TextMessageContentEvent(message_id=message, delta=event["text"])
        elif kind == "step.started" and event["name"] not in steps.values():  # open steps need distinct names
            yield ui.StepStartedEvent(step_name=steps.setdefault(event["step"], event["name"]))
        elif kind == "step.finished" and event["step"] in steps:
            yield ui.StepFinishedEvent(step_name=steps.pop(event["step"]))
        elif kind == "run.started":
            yield ui.CustomEvent(name="run", value=event["run"])
        elif kind == "citations" and event["citations"]:
            yield ui.CustomEvent(name="citations", value=event["citations"])
    for name in steps.values():
        yield ui.StepFinishedEvent(step_name=name)
    yield _last(event["run"], body)


def _last(run: Json, body: ui.RunAgentInput) -> ui.BaseEvent:
    if run["error"]:
        return ui.RunErrorEvent(**run["error"])
    outcome: ui.RunFinishedOutcome = ui.RunFinishedSuccessOutcome()
    if pause := run["pause"]:
        id = f"{run['id']}:{pause['token'] or ''}:{len(run['text'])}"
        asked = ui.Interrupt(id=id, reason=pause["kind"], message=pause["prompt"], response_schema=pause["schema"])
        outcome = ui.RunFinishedInterruptOutcome(interrupts=[asked])
    elif run["status"] == "cancelled":
        outcome = ui.RunFinishedCancelledOutcome()
    return ui.RunFinishedEvent(thread_id=body.thread_id, run_id=body.run_id, result=run, outcome=outcome)
