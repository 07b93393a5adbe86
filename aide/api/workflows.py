from typing import Annotated, Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Router
from pydantic import Field, TypeAdapter, ValidationError

from aide.api import schemas
from aide.api.errors import json_response
from aide.api.runtime import reply
from aide.core import db
from aide.core.access import require
from aide.runs import conversations, lifecycle, targets, triggers
from aide.sdk import Failure
from aide.workflows import replay, webhooks

router = Router()
INPUTS = TypeAdapter[dict[str, Any]](schemas.Values)


class Execute(schemas.Request):
    workflow: schemas.Name
    inputs: schemas.Values = Field(default_factory=dict)
    message: schemas.Message | None = Field(None, description="Makes the run a turn of a conversation.")
    conversation: UUID | None = None
    stream: bool = False


class Replay(schemas.Request):
    node: schemas.Name
    values: Annotated[dict[str, schemas.Values], Field(description="Changes to upstream nodes' outputs, by id.")] = {}
    only: bool = Field(False, description="Run that node alone.")
    stream: bool = False


@router.post("/workflow-execution/")
async def execute(request: HttpRequest, body: Execute) -> Any:
    """Runs the workflow's draft."""
    require("run", ref := f"workflow/{body.workflow}")
    frozen = await targets.draft.get(ref)
    turn = await conversations.ask(ref, body.message, body.conversation) if body.message else None
    return await reply(
        await lifecycle.start(frozen, {"message": body.message or "", "inputs": body.inputs}, turn), body.stream
    )


@router.post("/run/{uuid:id}/replay")
async def replay_run(request: HttpRequest, id: UUID, body: Replay) -> Any:
    """A new run of the draft, from that node on. What is not downstream of it keeps this run's outputs."""
    return await reply(
        await lifecycle.start(*await db.read(replay.plan, None, id, body.node, body.values, body.only)), body.stream
    )


@router.post("/webhook/{slug:tenant}/{key}", auth=None)
async def webhook(request: HttpRequest, tenant: str, key: str) -> Any:
    """Starts a run whose inputs are the body. It needs a Standard Webhooks signature, and no token."""
    workflow = await db.read(webhooks.signed_for, tenant, key.replace("\0", ""), request.headers, request.body)
    try:
        inputs = INPUTS.validate_json(request.body)
    except ValidationError:
        raise Failure("The body must be a JSON object.", status=422) from None
    run = await triggers.start(workflow, "webhook", request.headers["webhook-id"], workflow.ref, {"inputs": inputs})
    return json_response({"id": run}, 202)
