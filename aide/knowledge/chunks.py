"""Editing chunks, and writing questions for them."""

import re
from contextlib import suppress

from django.db import transaction

from aide.core import audit, loop
from aide.core.access import current
from aide.core.jobs import JobType
from aide.knowledge import vectors
from aide.knowledge.models import Chunk, Document, Mention, Relation
from aide.runs import lifecycle
from aide.runs.context import RunContext
from aide.sdk import ChatMessage, Failure

PROMPT = "Write {} short questions that the passage answers, in its language, one a line, and nothing else."
AT_ONCE = 8


@transaction.atomic
def save(edited: list[Chunk], fields: tuple[str, ...] = ("text", "questions", "enabled")) -> None:
    """Stores edits to chunks of one dataset. Keywords follow at once, and vectors as soon as a worker makes them."""
    from aide.core.terms import packed

    if (index := vectors.lock(edited[0].index_id)) is None:
        return
    stored = index.chunks.in_bulk([chunk.pk for chunk in edited])
    for chunk in (chunk for chunk in edited if chunk.pk in stored):
        row = stored[chunk.pk]
        given = row.original or row.text
        vars(row).update({name: getattr(chunk, name) for name in fields})
        row.original = given if row.text != given else ""
        row.generation, row.terms = index.generation, packed(row.heading, row.wordings())
        row.save()
    if current().owner != "system":
        audit.record("change", f"document/{edited[0].document_id}", changes={"chunks": [None, str(list(stored))]})
    Mention.objects.filter(chunk__in=stored, about=False).delete()
    Relation.objects.filter(chunk__in=stored).delete()
    index.embeddings.filter(chunk__in=stored).delete()
    index.removals, index.incomplete = index.removals + 1, True
    index.save()
    vectors.COMPLETE.enqueue(index.pk)


def _ask(argument: str) -> None:
    if (document := Document.objects.filter(pk=argument).select_related("dataset__knowledge").first()) is None:
        return
    count, waiting = document.dataset.questions or 3, list(document.chunks.filter(enabled=True, questions=""))

    async def write(ctx: RunContext, chunk: Chunk) -> None:
        passage = ChatMessage("user", chunk.wordings()[0], {"chunks": [str(chunk.pk)]})
        reply = await ctx.model(None, [ChatMessage("system", PROMPT.format(count)), passage], say=False)
        lines = [re.sub(r"^\s*([-*•]|\d+[.)、])\s*", "", line).strip()[:300] for line in reply.text.splitlines()]
        chunk.questions = "\n".join([line for line in lines if line][:count])

    def ask(some: list[Chunk]) -> None:
        work = lifecycle.perform(
            document.knowledge.ref, {"questions": len(some)}, lambda ctx: ctx.gather(*(write(ctx, c) for c in some))
        )
        loop.wait(work)
        save(some, ("questions",))

    try:
        for start in range(0, len(waiting), AT_ONCE):
            ask(waiting[start : start + AT_ONCE])
    except Failure as failure:
        _warn(argument, failure.message)


def _warn(argument: str, cause: str) -> None:
    with suppress(Document.DoesNotExist):
        warnings = Document.objects.values_list("warnings", flat=True).get(pk=argument)
        Document.objects.filter(pk=argument).update(warnings=[*warnings, f"Questions were not written. {cause}"])


ASK = JobType("aide.knowledge.chunks.ASK", _ask, _warn, "ingest")
