"""What surrounds an app's chat: visitors, conversations, feedback and versions."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from aide.api import schemas, tokens
from aide.api.errors import json_response
from aide.api.runtime import USER, own_app
from aide.core import db
from aide.core.access import acting_as, current, require
from aide.core.masking import masked
from aide.core.models import Token
from aide.core.models.definitions import in_turn
from aide.core.models.preferences import preferences
from aide.evals import reviews
from aide.publishing import visitors
from aide.publishing.models import App
from aide.runs import conversations, reading
from aide.runs.models import Feedback
from aide.sdk import Denied

APP = Query("", max_length=64, pattern=r"^[\w.-]*$", description="With a user's token, the app's key.")
router = Router()


@router.post("/app-runtime/visitor", auth=None)
async def admit_visitor(request: HttpRequest, body: schemas.Visitor) -> Any:
    """Exchanges a public token, and perhaps an identity that your site signed, for a visitor's key."""

    def admit() -> str:
        sent = request.headers.get("Authorization", "").rpartition(" ")[2]
        token, app = tokens.app_token(Token.hash(sent), tokens.foreign_origin(request.headers))
        if not token.origins:
            raise Denied("This needs a public token, which is one with origins.")
        with acting_as(app):
            return visitors.issue(token, body.identity)

    return json_response({"key": await db.read(admit)}, 201)


@router.get("/app-runtime/conversations")
async def list_conversations(
    request: HttpRequest, user: str = USER, app: str = APP, q: str = USER, offset: int = Query(0, ge=0, le=10**9)
) -> Any:
    """The user's hundred latest from `offset`, of those that hold the text `q`."""
    rows = conversations.search(own_app(user, app), q).values("id", "title", "updated_at")[offset : offset + 100]
    return json_response({"results": await db.read(list, rows)})


@router.get("/app-runtime/conversations/{uuid:id}")
async def read_conversation(
    request: HttpRequest, id: UUID, user: str = USER, app: str = APP, through: UUID | None = None
) -> Any:
    """The latest branch, or the latest that holds the answer `through`."""
    found = await db.read(conversations.get, own_app(user, app), id)
    messages = await db.read(lambda: reading.with_runs(conversations.thread(found, through)))
    return json_response({"id": id, "title": found.title, "escalated": hasattr(found, "handoff"), "messages": messages})


@router.patch("/app-runtime/conversations/{uuid:id}", response={204: None})
async def rename_conversation(
    request: HttpRequest, id: UUID, body: schemas.Title, user: str = USER, app: str = APP
) -> Any:
    found = await db.read(conversations.get, ref := own_app(user, app), id)
    await db.write(lambda: conversations.mine(ref).filter(pk=found.pk).update(title=body.title))
    return HttpResponse(status=204)


@router.delete("/app-runtime/conversations/{uuid:id}", response={204: None})
async def delete_conversation(request: HttpRequest, id: UUID, user: str = USER, app: str = APP) -> Any:
    await db.write((await db.read(conversations.get, own_app(user, app), id)).delete)
    return HttpResponse(status=204)


@router.post("/app-runtime/feedback", response={204: None})
async def rate_answer(request: HttpRequest, body: schemas.Rating) -> Any:
    """Replaces any earlier rating of the answer. A null `rating` takes it back."""

    def rate() -> None:
        run = reading.owned(body.run)
        if body.rating:
            comment = masked(body.comment) if preferences().mask_in_storage else body.comment
            Feedback.objects.update_or_create(run=run, defaults={"rating": body.rating, "comment": comment})
            if body.rating == "down":
                reviews.queue(run.pk, "rating")
        else:
            Feedback.objects.filter(run=run).delete()

    tokens.speak_for(body.user)
    await db.write(rate)
    return HttpResponse(status=204)


@router.get("/run/{uuid:id}/steps")
async def read_steps(request: HttpRequest, id: UUID) -> Any:
    """What the run did, for its owner. Only people who are signed in see what tools took and gave."""
    return json_response({"results": await db.read(lambda: reading.steps(reading.owned(id), not current().app))})


@router.get("/app/{key}/versions")
async def list_versions(request: HttpRequest, key: schemas.Name) -> Any:
    """Newest first, each with its changes from the one before."""
    require("view", f"app/{key}")
    return json_response({"results": await db.view(lambda: App.named(key).changes())})


@router.post("/app/{key}/rollback", response={204: None})
async def roll_back(request: HttpRequest, key: schemas.Name, body: schemas.Rollback) -> Any:
    require("change", f"app/{key}")
    await db.write(in_turn()(lambda: App.named(key).roll_back(body.version)))
    return HttpResponse(status=204)
