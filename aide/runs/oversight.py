"""Reading other people's runs and conversations: by a grant, audited, and without what the reader may not see."""

from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet

from aide.core import audit
from aide.core.access import can, current, granted, within_scope
from aide.runs import conversations, reading, targets
from aide.runs.models import Conversation, Run
from aide.sdk import Json, NotFound

WITHHELD = "(Hidden, as it may quote a document that you may not read.)"


def oversees() -> bool:
    return can(current(), "view", "trace") or bool(granted(current(), "view", "trace"))


def visible(rows: QuerySet, action: str = "view", through: str = "") -> QuerySet:
    """Of runs or conversations, or of rows that reach one `through` a relation. Everybody has their own."""
    if can(actor := current(), action, "trace"):
        return rows
    ways: list[Json] = [{"owner": actor.owner}, {"target__in": [f"app/{k}" for k in granted(actor, action, "trace")]}]
    if actor.scope:
        own = rows.filter(**{f"{through}owner": actor.owner}).order_by().values_list(f"{through}target", flat=True)
        ways[0]["target__in"] = list(filter(within_scope, own.distinct()))
    if rows.model is Run and action == "view":  # those that are no person's
        ways += [{"owner": "system", "conversation": None}] * can(actor, "view", "usage")
        ways += [{"owner__startswith": "app:schedule-"}] * can(actor, "view", "operations")
        ways += [{"target__startswith": "experiment/"}] * can(actor, "view", "experiment")
    return rows.filter(reduce(or_, (Q(**{through + name: value for name, value in way.items()}) for way in ways)))


def readable(pk: Any) -> Run:
    """A run that the actor may take things from."""
    run = visible(Run.objects.filter(pk=pk)).first()
    if run and not current().owns(run.owner):
        trace(run)
    if run is None or run.text == WITHHELD:
        raise NotFound("The run")
    return run


def listed(model: Any) -> None:
    if oversees():
        audit.record("list", f"{model._meta.model_name}s")


def _closed(hits: list[Any]) -> bool:
    return targets.service("library").closed(hits)


def _first_withheld(conversation: Any) -> Any:
    """Later answers may repeat it."""
    cited: Any = Run.objects.filter(conversation=conversation).order_by("id")
    return next((pk for pk, hits in cited.values_list("pk", "citations") if hits and _closed(hits)), None)


def withheld(run: Run) -> bool:
    if current().owns(run.owner):
        return False
    first = run.conversation_id and _first_withheld(run.conversation_id)
    return _closed(run.citations) or bool(first and first <= run.pk)


def trace(run: Run) -> list[Json]:
    """Its spans. If it is withheld, so are its text and outputs on the instance."""
    spans = reading.trace(run)
    if not current().owns(run.owner) and (run.owner != "system" or run.conversation_id):
        audit.record("read", f"run/{run.pk}", run=run.pk)
        hits = [hit for s in spans if s["kind"] == "retrieval" and s["output"] for hit in s["output"]["results"]]
        if _closed(hits) or withheld(run):
            run.text, run.outputs = WITHHELD, {}
            return [span | {"input": None, "output": WITHHELD} for span in spans]
    return spans


def redacted(conversation: Conversation) -> list[Json]:
    messages = conversations.thread(conversation)
    if current().owns(conversation.owner) or not (first := _first_withheld(conversation)):
        return messages
    people = {m["id"] for before, m in pairwise(messages) if not before["text"]}
    hidden = {m["id"] for m in messages[1::2] if m["text"] and m["id"] >= str(first)} - people
    return [m | {"text": WITHHELD} if m["id"] in hidden else m for m in messages]


def thread(conversation: Conversation) -> list[Json]:
    if not current().owns(conversation.owner):
        audit.record("read", f"conversation/{conversation.pk}")
    return redacted(conversation)
