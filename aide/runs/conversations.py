"""Conversations: trees of messages, each belonging to one owner and one target."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from aide.core import db
from aide.core.access import current, within_scope
from aide.runs import files
from aide.runs.models import Conversation, Message, Run
from aide.sdk import ChatMessage, NotFound

MAX_TURNS, MAX_FILES = 1000, 10
# What stands in for an answer that has no text, by its run's status.
FILLERS = {"running": "(This is being answered apart.)", "succeeded": "(No reply.)"}
ANCESTORS = """
WITH RECURSIVE line(id, parent, role, text, depth) AS (
    SELECT id, parent, role, text, 1 FROM runs_message WHERE id = %s AND tenant_id = %s
    UNION ALL
    SELECT m.id, m.parent, m.role, m.text, depth + 1 FROM runs_message m JOIN line ON m.id = line.parent
    WHERE depth < %s
) SELECT id, role, text FROM line ORDER BY depth DESC"""


@dataclass
class Turn:
    conversation: Conversation
    question: Message
    # Why people are attending to the conversation, if they are.
    escalated: str = ""


def mine(target: str) -> QuerySet[Conversation]:
    rows = Conversation.objects.filter(owner=current().owner, target=target)
    return rows if within_scope(target) else rows.none()


def search(target: str, text: str) -> QuerySet[Conversation]:
    said = Message.objects.filter(conversation=OuterRef("pk"), text__icontains=text)
    return mine(target).filter(Q(title__icontains=text) | Exists(said)) if text else mine(target)


def get(target: str, pk: UUID) -> Conversation:
    if found := mine(target).select_related("handoff").filter(pk=pk).first():
        return found
    raise NotFound("The conversation")


def answer_in(conversation: Conversation, pk: UUID | None = None) -> UUID | None:
    """That answer of the conversation, or else its latest."""
    answers = conversation.messages.filter(role="assistant").order_by("-id").values_list("id", flat=True)
    found = (answers.filter(pk=pk) if pk else answers).first()
    if pk and not found:
        raise NotFound("The parent answer")
    return found


def _reopen(target: str, pk: UUID, parent: UUID | None, replaces: UUID | None) -> tuple[Conversation, UUID | None]:
    conversation = get(target, pk)
    if hasattr(conversation, "handoff"):  # its attendant sees one branch
        return conversation, answer_in(conversation)
    latest = answer_in(conversation)
    branch = answer_in(conversation, chosen) if (chosen := replaces or parent) and chosen != latest else latest
    if branch and branch != latest and (asked := Run.objects.filter(pk=branch).values_list("input", flat=True).first()):
        conversation.files = asked.get("attachments", [])
    if replaces:
        question = conversation.messages.filter(pk=replaces).values("parent")
        return conversation, conversation.messages.get(pk__in=question).parent
    return conversation, branch


def paused_from(conversation: Conversation, answer: UUID) -> list[UUID]:
    """That answer's run and those after it in its branch, if they wait for somebody."""
    paused = list(conversation.runs.filter(status="paused", pk__gte=answer).values_list("pk", flat=True))
    branch = {message["id"] for message in thread(conversation, answer)} if paused else ()
    return [pk for pk in paused if str(pk) in branch]


async def ask(
    target: str,
    text: str,
    pk: UUID | None = None,
    parent: UUID | None = None,
    attached: Sequence[UUID] = (),
    replaces: UUID | None = None,
) -> Turn:
    """A question, which its run stores. It follows `parent`, what `replaces` followed, or else the latest answer."""
    if pk:
        conversation, parent = await db.read(_reopen, target, pk, parent, replaces)
        conversation.updated_at = timezone.now()
    elif parent or replaces:
        raise NotFound("The parent answer")
    else:
        conversation = Conversation(target=target, owner=current().owner, title=" ".join(text[:300].split())[:100])
    if attached:
        await db.write(files.attach, list(attached), conversation.pk)
        conversation.files = list(dict.fromkeys([*conversation.files, *map(str, attached)]))[-MAX_FILES:]
    question = Message(conversation_id=conversation.pk, parent=parent, role="user", text=text)
    return Turn(conversation, question, conversation.handoff.reason if pk and hasattr(conversation, "handoff") else "")


def line_to(last: Any, turns: int) -> list[tuple[str, str, str]]:
    rows = db.query(ANCESTORS, [UUID(str(last)).hex, current().tenant_id, 2 * turns])
    return [(str(UUID(str(pk))), role, text) for pk, role, text in rows]


def history(last: str, turns: int | None) -> list[ChatMessage]:
    """The turns that end at an answer, less those that stopped with no text. A person's reply answers the last."""
    rows = line_to(last, turns or MAX_TURNS)
    line: list[Any] = [ChatMessage(role, text, {"message": pk}) for pk, role, text in rows]
    silent = [pk for pk, _, text in rows[1::2] if not text]
    heard = Run.objects.filter(pk__in=silent, status__in=FILLERS).values_list("pk", "status") if silent else ()
    fillers, kept, unanswered = {str(pk): FILLERS[status] for pk, status in heard}, [], list[str]()
    for question, answer, after in zip_longest(line[::2], line[1::2], line[2::2]):
        if not answer.content and (after is None or after.content):
            answer.content = fillers.get(answer.trace["message"], "")
        if answer.content:
            question.content = question.content or "\n".join(unanswered) or "(A colleague went on.)"
            kept += [question, answer]
            unanswered.clear()
        else:
            unanswered.append(question.content)
    return kept


def last_turns(messages: list[ChatMessage], turns: int | None) -> list[ChatMessage]:
    starts = [i for i, message in enumerate(messages) if message.role == "user"]
    if turns is None or len(starts) <= turns:
        return messages
    cut = starts[-turns] if turns else len(messages)
    return [message for message in messages[:cut] if message.role == "system"] + messages[cut:]


def thread(conversation: Conversation, through: UUID | None = None) -> list[dict[str, Any]]:
    """The latest branch, of those that hold that answer. Each answer lists its `versions`, itself among them."""
    rows: list[Any] = list(conversation.messages.order_by("id").values_list("id", "parent", "role"))
    parents, versions, below = {pk: parent for pk, parent, _ in rows}, defaultdict(list), {through}
    last = answer_in(conversation, through)
    for pk, parent, role in rows:
        if role == "assistant":
            versions[follows := parents[parent]].append(str(pk))
            if through and follows in below:
                below.add(last := pk)
    return [
        {"id": pk, "role": role, "text": text}
        | ({"versions": versions[parents[parents[UUID(pk)]]]} if role == "assistant" else {})
        for pk, role, text in (line_to(last, MAX_TURNS) if last else ())
    ]


def variables(pk: UUID | None, key: str, values: dict[str, Any] | None = None) -> dict[str, Any]:
    """What a workflow remembers in the conversation, after storing `values` if they are given."""
    rows = Conversation.objects.filter(pk=pk) if pk else Conversation.objects.none()
    stored = (rows if values is None else rows.select_for_update()).values_list("variables", flat=True).first() or {}
    if values is not None:
        rows.update(variables=stored | {key: values})
    return stored.get(key, {})
