"""Escalation: a group's member claims a conversation, replies in it, and hands it back to its agent."""

from uuid import UUID

from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from aide.core import audit
from aide.core.access import current
from aide.core.masking import masked
from aide.core.models import Group
from aide.core.models.preferences import preferences
from aide.runs import conversations, oversight
from aide.runs.models import Conversation, Handoff, Message, Run
from aide.runs.pauses import who
from aide.sdk import Failure, Json, NotFound

# Sent with the `conversation` and the `run` that holds a person's reply.
replied = Signal()


def escalate(conversation: UUID | None, group: str, reason: str) -> bool:
    if not (conversation and (found := Group.objects.filter(key=group).first())):
        return False
    Handoff.objects.get_or_create(conversation_id=conversation, defaults={"group": found, "reason": reason})
    return True


def mine() -> QuerySet[Handoff]:
    groups = [int(each[1:]) for each in current().principals if each[0] == "g" and not current().app]
    return Handoff.objects.filter(group__in=groups).order_by("created_at")


def _described(handoff: Handoff) -> Json:
    talk = handoff.conversation
    return {
        "conversation": talk.pk,
        "title": talk.title,
        "target": talk.target,
        "requester": who(talk.owner),
        "reason": handoff.reason,
        "attendant": handoff.attendant and who(handoff.attendant),
        "mine": handoff.attendant == current().owner,
    }


def inbox() -> list[Json]:
    return [_described(handoff) for handoff in mine().select_related("conversation")[:200]]


def _one(rows: QuerySet[Handoff], pk: UUID) -> Handoff:
    if handoff := rows.filter(pk=pk).first():
        return handoff
    raise NotFound("An escalated conversation of your groups")


def read(pk: UUID) -> Json:
    handoff = _one(mine(), pk)
    return _described(handoff) | {"messages": [m for m in oversight.redacted(handoff.conversation) if m["text"]]}


def claim(pk: UUID, take_over: bool = False) -> Handoff:
    handoff = _one(mine().select_for_update(), pk)
    if handoff.attendant not in ("", current().owner) and not take_over:
        raise Failure(f"{who(handoff.attendant)} has claimed it.", "conflict", 409)
    if handoff.attendant != current().owner:
        audit.record("claim", f"conversation/{pk}")
    handoff.attendant = current().owner
    handoff.save()
    return handoff


def reply(pk: UUID, text: str) -> None:
    """A turn with no question, whose answer is a run like any other."""
    talk, now, name = claim(pk).conversation, timezone.now(), current().profile["name"]
    text = masked(text) if preferences().mask_in_storage else text
    gap = Message.objects.create(conversation=talk, parent=conversations.answer_in(talk), role="user")
    run = Run.objects.create(
        target=talk.target,
        owner=talk.owner,
        conversation=talk,
        input={"attachments": talk.files},
        status="succeeded",
        text=text,
        outputs={"person": name},
        ended_at=now,
    )
    Message.objects.create(id=run.pk, conversation=talk, parent=gap.pk, role="assistant", text=text)
    Conversation.objects.filter(pk=pk).update(updated_at=now)
    replied.send(Handoff, conversation=talk, run=run)


def hand_back(pk: UUID) -> None:
    claim(pk).delete()
