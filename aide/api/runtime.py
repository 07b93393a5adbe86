"""The APIs that run things."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, cast
from uuid import UUID

import orjson
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from ninja import File, Form, Query, Router, UploadedFile

from aide.api import schemas, tokens
from aide.api.errors import json_response
from aide.core import db, downloads, identity
from aide.core.access import current, require
from aide.knowledge import documents, parsing
from aide.knowledge.runners import find
from aide.publishing.runners import runnable
from aide.runs import conversations, files, lifecycle, pauses, reading
from aide.runs.execution import Execution
from aide.runs.feed import Batch
from aide.sdk import Denied, Retrieval

USER = Query("", max_length=200, pattern=r"^[^\x00]*$")
FORM_USER = Form("", max_length=200, pattern=r"^[^\x00]*$")
HEARTBEAT = b": \n\n"
router = Router()


def event_stream(chunks: AsyncIterator[bytes]) -> StreamingHttpResponse:
    headers = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(chunks, content_type="text/event-stream; charset=utf-8", headers=headers)


async def _frames(batches: AsyncIterator[Batch]) -> AsyncIterator[bytes]:
    async for batch in batches:
        frames = [(b"id: %b\n" % id.encode() if id else b"") + b"data: %b\n\n" % orjson.dumps(e) for id, e in batch]
        yield b"".join(frames) or HEARTBEAT


async def ask(ref: str, question: schemas.Question) -> Execution:
    require("run", ref)
    frozen = await runnable.get(ref)
    turn = await conversations.ask(
        ref, question.message, question.conversation, question.parent, question.attachments, question.replaces
    )
    chosen = {} if question.knowledge is None else {"knowledge": question.knowledge}
    execution = await lifecycle.start(frozen, {"message": question.message, "inputs": question.inputs, **chosen}, turn)
    if question.replaces and not turn.escalated:  # or what it asked for could be approved as well
        for paused in await db.read(conversations.paused_from, turn.conversation, question.replaces):
            await lifecycle.cancel(paused)
    return execution


async def reply(execution: Execution, stream: bool) -> HttpResponseBase:
    """A run that a limit refuses is a 429. A stream waits for its first reservation, to be able to say so."""
    if stream and execution.governor.budgets:
        reserved = asyncio.create_task(execution.governor.reserved.wait())
        await asyncio.wait([reserved, execution.task], timeout=2, return_when=asyncio.FIRST_COMPLETED)
        reserved.cancel()
    run = None if stream else await reading.outcome(execution)
    if execution.failure and execution.failure.code == "budget" and not execution.text:
        raise execution.failure
    return json_response(run) if run else event_stream(_frames(reading.events(execution)))


def own_app(user: str | None, key: str = "") -> str:
    """The token's app, or for a user the one that they name."""
    if not (ref := current().app or (key and f"app/{key}")):
        raise Denied("This needs an app's token.")
    tokens.speak_for(user)
    return ref


@router.post("/app-runtime/chat")
async def chat_with_app(request: HttpRequest, body: schemas.AppChat) -> Any:
    """Runs the published version. With `stream`, answers with server-sent events."""
    return await reply(await ask(own_app(body.user, body.app), body), body.stream)


@router.post("/app-runtime/files")
async def upload_file(request: HttpRequest, file: File[UploadedFile], user: str = FORM_USER) -> Any:
    """An image or a document, for a message's `attachments`. A user's token may send one too."""
    tokens.speak_for(user)
    name, data = (file.name or "").replace("\0", ""), file.read(files.MAX_BYTES + 1)
    files.check_size(data)
    parsed = (
        None if files.image_type(data) else (await asyncio.to_thread(parsing.parse, documents.suffix_of(name), data))[1]
    )
    kept = await db.view(files.keep, name, data, "\n\n".join(parsed.parts) if parsed else "")
    warnings = parsed.warnings if parsed else []
    return json_response({"id": kept.pk, "name": kept.name, "image": kept.image, "warnings": warnings}, 201)


@router.get("/app-runtime/files/{uuid:id}")
async def download_file(request: HttpRequest, id: UUID, user: str = USER) -> Any:
    tokens.speak_for(user)
    file = await db.read(files.owned, id)
    return downloads.respond(file.name, await db.view(files.content, file))


@router.get("/identity/keys", auth=None)
async def identity_keys(request: HttpRequest) -> Any:
    """The JSON Web Key Set that checks the identity which tools are sent."""
    return json_response(identity.public_keys())


@router.get("/run/pauses")
async def list_pauses(request: HttpRequest, user: str = USER) -> Any:
    """What is waiting for your answer."""
    tokens.speak_for(user)
    return json_response({"results": await db.read(pauses.inbox)})


@router.post("/tool-runtime/call")
async def call_tool(request: HttpRequest, body: schemas.ToolCall) -> Any:
    """Calls a tool through the gateway. Its result is in `outputs`."""
    require("run", ref := f"tool/{body.tool}")
    return await reply(await lifecycle.start(await runnable.get(ref), {"inputs": body.inputs}), False)


@router.post("/agent-runtime/chat")
async def chat_with_agent(request: HttpRequest, body: schemas.AgentChat) -> Any:
    """Runs the agent's draft."""
    return await reply(await ask(f"agent/{body.agent}", body), body.stream)


@router.post("/retrieval/search")
async def search(request: HttpRequest, body: schemas.Search) -> Any:
    return json_response(await find(body.query, cast(Retrieval, body.model_dump(exclude={"query"}))))


@router.get("/run/{uuid:id}")
async def read_run(request: HttpRequest, id: UUID) -> Any:
    return json_response(await reading.look(id))


@router.get("/run/{uuid:id}/events")
async def follow_run(request: HttpRequest, id: UUID) -> Any:
    """Server-sent events: those after `Last-Event-ID`, or else a snapshot and what follows."""
    run = await db.read(reading.owned, id)
    return event_stream(_frames(reading.rejoin(run, request.headers.get("Last-Event-ID", ""))))


@router.post("/run/{uuid:id}/cancel")
async def cancel_run(request: HttpRequest, id: UUID) -> Any:
    return json_response(await lifecycle.cancel(id))


@router.post("/run/{uuid:id}/resume")
async def resume_run(request: HttpRequest, id: UUID, body: schemas.Resume) -> Any:
    return json_response(await lifecycle.resume(id, body.token, body.values))


@router.post("/run/{uuid:id}/retry")
async def retry_run(request: HttpRequest, id: UUID) -> Any:
    """Continues a failed run from the step that failed."""
    return json_response(await lifecycle.retry(id))
