"""The graph as people look at it and mend it, over the documents that they may read."""

from collections import Counter
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from aide.core import audit
from aide.core.access import require
from aide.knowledge import visibility
from aide.knowledge.graph import names
from aide.knowledge.models import Alias, Chunk, Index, Knowledge, Mention, Relation
from aide.sdk import Failure, Json, NotFound

SHOWN, READ = 20, 200


def _mentions(base: Knowledge) -> QuerySet[Mention]:
    return Mention.objects.filter(
        index__in=list(Index.objects.filter(dataset__knowledge=base).values_list("pk", flat=True))
    )


def _visible(base: Knowledge) -> QuerySet[Mention]:
    chunks = Chunk.objects.filter(visibility.readable("document__"))
    seen = _mentions(base).filter(Exists(chunks.filter(pk=OuterRef("chunk"))))
    return seen.filter(Q(borrowed=False) | Q(Exists(seen.filter(entity=OuterRef("entity"), about=True))))


def _nodes(rows: Any) -> list[Json]:
    """One that others were merged into keeps its own name."""
    own = {entity: name for entity, name in rows if names.entity_of(name) == entity}
    return [{"id": str(entity), "name": own.get(entity, name)} for entity, name in list(dict(rows).items())[:SHOWN]]


def search(base: Knowledge, text: str) -> list[Json]:
    """With no text, the latest titles."""
    rows = _visible(base).values_list("entity", "name")
    exact = list(rows.filter(entity=names.aliases(base.pk).get(entity := names.entity_of(text), entity) or 0)[:READ])
    alike = rows.filter(name__icontains=text) if text else rows.filter(about=True).order_by("-id")
    return _nodes(exact or list(alike[:READ]))


def look(base: Knowledge, entity: int) -> Json:
    """Its passages, and the entities that it shares most of them with."""
    chunks = list(_visible(base).filter(entity=entity).order_by("-about").values_list("chunk", flat=True)[:READ])
    if not chunks:
        raise NotFound("The entity")
    others = list(_visible(base).filter(chunk__in=chunks).exclude(entity=entity).values_list("entity", "name"))
    stated = Relation.objects.filter(Q(source=entity) | Q(target=entity), chunk__in=chunks)
    labels = {each.target if each.source == entity else each.source: each for each in stated}
    counts = Counter(other for other, _ in others)
    near = _nodes(sorted(others, key=lambda row: (row[0] not in labels, -counts[row[0]])))
    for node in near:
        relation = labels.get(int(node["id"]))
        node |= {"label": relation.label if relation else "", "inward": bool(relation and relation.target == entity)}
    fields = ("id", "position", "heading", "text", "document", "document__name")
    passages: Any = Chunk.objects.filter(pk__in=chunks[:SHOWN]).values(*fields)
    return {"neighbours": near, "passages": sorted(passages, key=lambda row: chunks.index(row["id"]))}


@transaction.atomic
def merge(base: Knowledge, entity: int, into: int | None) -> None:
    """Into None deletes it. Either holds for documents that come later too."""
    require("change", base)
    if not all(_visible(base).filter(entity=each).exists() for each in (entity, into or entity)):
        raise NotFound("The entity")
    if entity == into:
        raise Failure("Choose another entity to merge it into.")
    own, relations = _mentions(base).filter(entity=entity), Relation.objects.filter(chunk__document__knowledge=base)
    if into:
        both = _mentions(base).filter(entity=into)
        both.filter(chunk__in=own.filter(about=True).values("chunk")).update(about=True)
        own.exclude(chunk__in=both.values("chunk")).update(entity=into)
    own.delete()
    for end in ("source", "target"):
        rows = relations.filter(**{end: entity})
        rows.update(**{end: into}) if into else rows.delete()
    base.aliases.filter(into=entity).update(into=into)
    Alias.objects.create(knowledge=base, entity=entity, into=into)
    audit.record("merge entity" if into else "delete entity", base.ref)
