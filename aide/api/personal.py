"""What agents keep for a person, and the conversations that were escalated to them."""

from typing import Annotated, Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import Field

from aide.agents import memory
from aide.api import schemas, tokens
from aide.api.errors import json_response
from aide.api.runtime import USER
from aide.core import db, downloads
from aide.core.access import current
from aide.governance import privacy
from aide.knowledge import proposals
from aide.runs import handoffs, spaces
from aide.sdk import Denied

router = Router()
DONE: Any = {204: None}


class Wording(schemas.Request):
    text: Annotated[schemas.Text, Field(min_length=1, max_length=10_000)]


class Offered(schemas.Request):
    knowledge: schemas.Name


def _wholly(user: str) -> None:
    if current().scope:
        raise Denied("This needs a token that is not limited to some permissions.")
    tokens.speak_for(user)


async def _write(user: str, fn: Any, *args: Any) -> HttpResponse:
    _wholly(user)
    await db.write(fn, *args)
    return HttpResponse(status=204)


async def _results(user: str, fn: Any, *args: Any) -> HttpResponse:
    _wholly(user)
    return json_response({"results": await db.view(fn, *args)})


@router.get("/app-runtime/memories")
async def list_memories(request: HttpRequest, user: str = USER) -> Any:
    """The user's facts, summaries and episodes, each with the conversation and the answer that it came from."""
    return await _results(user, memory.listing)


@router.patch("/app-runtime/memories/{uuid:id}", response=DONE)
async def edit_memory(request: HttpRequest, id: UUID, body: Wording, user: str = USER) -> Any:
    return await _write(user, memory.edit, id, body.text)


@router.delete("/app-runtime/memories/{uuid:id}", response=DONE)
async def delete_memory(request: HttpRequest, id: UUID, user: str = USER) -> Any:
    return await _write(user, memory.edit, id, None)


@router.get("/app-runtime/spaces")
async def list_files(request: HttpRequest, user: str = USER) -> Any:
    """The latest version of each file that agents wrote for the user."""
    return await _results(user, spaces.listing)


@router.get("/app-runtime/spaces/{uuid:id}")
async def list_file_versions(request: HttpRequest, id: UUID, user: str = USER) -> Any:
    return await _results(user, spaces.changes, id)


@router.delete("/app-runtime/spaces/{uuid:id}", response=DONE)
async def delete_file(request: HttpRequest, id: UUID, user: str = USER) -> Any:
    """With all its versions."""
    return await _write(user, spaces.remove, id)


@router.post("/app-runtime/spaces/{uuid:id}/rollback", response=DONE)
async def roll_back_file(request: HttpRequest, id: UUID, user: str = USER) -> Any:
    return await _write(user, spaces.roll_back, id)


@router.post("/app-runtime/spaces/{uuid:id}/propose", response=DONE)
async def propose_file(request: HttpRequest, id: UUID, body: Offered, user: str = USER) -> Any:
    """Offers it to a knowledge base, for review."""
    return await _write(user, proposals.propose, id, body.knowledge)


@router.get("/app-runtime/personal-data")
async def export_personal_data(request: HttpRequest, user: str = USER) -> Any:
    """Everything of the user's, as a zip."""
    _wholly(user)
    return downloads.respond("personal-data.zip", await db.view(privacy.export))


@router.delete("/app-runtime/personal-data", response=DONE)
async def erase_personal_data(request: HttpRequest, user: str = USER) -> Any:
    _wholly(user)
    await db.view(privacy.erase)
    return HttpResponse(status=204)


@router.get("/escalation/")
async def list_escalations(request: HttpRequest) -> Any:
    """Those of your groups."""
    return await _results("", handoffs.inbox)


@router.get("/escalation/{uuid:id}")
async def read_escalation(request: HttpRequest, id: UUID) -> Any:
    _wholly("")
    return json_response(await db.view(handoffs.read, id))


@router.post("/escalation/{uuid:id}/claim", response=DONE)
async def claim_escalation(request: HttpRequest, id: UUID, take_over: bool = False) -> Any:
    return await _write("", handoffs.claim, id, take_over)


@router.post("/escalation/{uuid:id}/reply", response=DONE)
async def reply_to_escalation(request: HttpRequest, id: UUID, body: Wording) -> Any:
    return await _write("", handoffs.reply, id, body.text)


@router.post("/escalation/{uuid:id}/hand-back", response=DONE)
async def hand_back_escalation(request: HttpRequest, id: UUID) -> Any:
    return await _write("", handoffs.hand_back, id)
