"""Keeps the graph, and an outside index, in step with the chunks. Only those that are new or edited are read."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from aide import registry
from aide.core import db, loop
from aide.core.access import acting_as
from aide.core.http import Client
from aide.core.jobs import JobType
from aide.core.models import Tally
from aide.knowledge import visibility
from aide.knowledge.graph import extracting, names
from aide.knowledge.models import Chunk, Index, Knowledge, Mention, Progress, Relation, glossaries
from aide.sdk import Failure

AT_ONCE, MAX_REFUSED = 2000, 20
# A new title is looked for in at most so many older chunks.
MAX_FOUND = 100


def settings_of(base: Knowledge, task: str) -> str:
    """When these change, the task starts again."""
    made = {
        "link": glossaries.synonyms(base.pk),
        "extract": (base.graph_model_id, glossaries.synonyms(base.pk)),
        "send": (base.server_url, timezone.now().date()),
    }[task]
    return hashlib.sha256(repr(made).encode()).hexdigest()


def done_up_to(index: Index, base: Knowledge, task: str) -> int:
    rows = Progress.objects.filter(index=index.pk, task=task, settings=settings_of(base, task))
    return rows.values_list("generation", flat=True).first() or 0


def _reached(index: Index, base: Knowledge, task: str, generation: int, problem: str = "") -> None:
    state = {"generation": generation, "settings": settings_of(base, task), "problem": problem}
    Progress.objects.update_or_create(index_id=index.pk, task=task, defaults=state)


def pending(index: Index, since: int) -> QuerySet[Chunk]:
    return Chunk.objects.filter(index=index.pk, generation__range=(since + 1, index.generation))


def _batches(chunks: QuerySet[Chunk], size: int = AT_ONCE) -> Iterator[list[Any]]:
    ids = list(chunks.order_by().values_list("pk", flat=True))
    for start in range(0, len(ids), size):
        rows = Chunk.objects.filter(pk__in=ids[start : start + size])
        yield list(rows.values_list("pk", "generation", "document_id", "document__name", "heading", "text", named=True))


@transaction.atomic
def store(index: Index, base: Knowledge, rows: list[Any], found: dict[int, list[tuple[str, bool, bool]]]) -> set[int]:
    """Each chunk's names, with whether each is `about` and `borrowed`. Gives the chunks that still stand."""
    list(Index.objects.select_for_update().filter(pk=index.pk).values("pk"))
    now = dict(Chunk.objects.filter(pk__in=found).values_list("pk", "generation"))
    alive = {row.pk for row in rows if now.get(row.pk) == row.generation}
    same, made = names.aliases(base.pk), dict[Any, Any]()
    for chunk in alive:
        for name, *flags in found[chunk]:
            if entity := same.get(own := names.entity_of(name), own):
                made.setdefault((chunk, entity), (index.tenant_id, index.pk, chunk, entity, name, *flags))
    db.insert(Mention, ("tenant_id", "index_id", "chunk_id", "entity", "name", "about", "borrowed"), [*made.values()])
    return alive


@transaction.atomic
def _start_afresh(index: Index, base: Knowledge) -> None:
    """If the glossary has changed. What a model extracted is cached, and so comes back at no cost."""
    tasks, now = Progress.objects.filter(index=index.pk), settings_of(base, "link")
    if tasks.filter(task="link").exclude(settings=now).update(generation=0, settings=now):
        tasks.filter(task="extract").delete()
        Mention.objects.filter(index=index.pk).delete()
        Relation.objects.filter(chunk__index=index.pk).delete()


def link(index: Index, base: Knowledge) -> None:
    from ahocorasick_rs import AhoCorasick

    from aide.knowledge import mirror, ranking

    if (since := done_up_to(index, base, "link")) >= index.generation:
        return
    _start_afresh(index, base)
    fresh = set[str]()
    for rows in _batches(pending(index, since)):
        own = {row.pk: names.titles(row.document__name, row.heading) for row in rows}
        store(index, base, rows, {pk: [(name, True, False) for name in each] for pk, each in own.items()})
        fresh |= {names.spaced(name) for each in own.values() for name in each}
    everywhere = list(Index.objects.filter(dataset__knowledge=base.pk))
    titles = Mention.objects.filter(index__in=[each.pk for each in everywhere], about=True)
    known = {names.spaced(name): (name, False, True) for name in titles.values_list("name", flat=True).distinct()}
    known |= {names.spaced(word): (group[0], False, False) for group in glossaries.synonyms(base.pk) for word in group}
    automaton, meanings = AhoCorasick(known), list(known.values())

    def scan(where: Index, rows: list[Any]) -> None:
        found = {row.pk: [(name, False, False) for name in names.proper(row.text)] for row in rows}
        for row in rows:
            hits = {i for i, *_ in automaton.find_matches_as_indexes(names.spaced(row.text), overlapping=True)}
            found[row.pk] += sorted((meanings[i] for i in hits), key=lambda meaning: meaning[2])
        store(where, base, rows, found)

    for rows in _batches(pending(index, since)):
        scan(index, rows)
    for other in everywhere if since or len(everywhere) > 1 else ():
        view, older = (
            mirror.of(other),
            Chunk.objects.filter(index=other.pk).exclude(index=index.pk, generation__gt=since),
        )
        ids = sorted({chunk for name in fresh for chunk in ranking.holding(view, name, MAX_FOUND)})
        for start in range(0, len(ids), AT_ONCE):
            for rows in _batches(older.filter(pk__in=ids[start : start + AT_ONCE])):
                scan(other, rows)
    _reached(index, base, "link", index.generation)


def _extract(index: Index, base: Knowledge) -> None:
    refusals, same, since, read = list[str](), names.aliases(base.pk), done_up_to(index, base, "extract"), 0
    for rows in _batches(pending(index, since), extracting.AT_ONCE):
        read += len(found := extracting.of(base, rows, refusals))
        if not read and len(refusals) > MAX_REFUSED:
            break
        with transaction.atomic():
            for pk, each in found.items():
                named = [same.get(entity) or entity for entity in map(names.entity_of, each["entities"])]
                Mention.objects.filter(chunk=pk, entity__in=named, borrowed=True).delete()
            listed = {pk: [(name, False, False) for name in each["entities"]] for pk, each in found.items()}
            extracting.relate(base, {pk: found[pk]["relations"] for pk in store(index, base, rows, listed)})
    if refusals and not read and (not since or len(refusals) > MAX_REFUSED):  # the fault is not the passages'
        raise Failure(f"The graph's model refuses every passage. {refusals[0]}")
    problem = f"Passages that were refused, and are tried again if reprocessed: {len(refusals)}. " if refusals else ""
    _reached(index, base, "extract", index.generation, problem + "".join(refusals[:1]))


def _send(index: Index, base: Knowledge) -> None:
    chunks = Chunk.objects.filter(document__knowledge=base, document__readers="", enabled=True)
    texts = {
        chunk.pk: chunk.wordings()[0] for chunk in chunks.exclude(visibility.out_of_use("document__")).defer("terms")
    }
    engine, server = registry.engines.get(base.engine)(), base.server()
    if server and loop.wait(engine.sync(Client(), server, texts)):
        _reached(index, base, "send", index.generation)


def _behind(base: Knowledge) -> list[tuple[Index, str]]:
    engine = registry.engines.all().get(base.engine)
    tasks = ["link", *["extract"] * bool(base.graph_model_id)] if engine and engine.graphed else []
    tasks += ["send"] if engine and engine.synced and base.server_url else []
    indexes = list(Index.objects.filter(dataset__knowledge=base.pk))
    return [(index, task) for task in tasks for index in indexes if done_up_to(index, base, task) < index.generation]


def _update(argument: str) -> None:
    if (base := Knowledge.objects.filter(pk=argument.split()[0]).first()) is None:
        return
    for index, task in [(index, "link") for index in Index.objects.filter(dataset__knowledge=base)] * (
        "link" in argument
    ) + _behind(base):
        try:
            {"link": link, "extract": _extract, "send": _send}[task](index, base)
        except Failure as failure:
            _reached(index, base, task, done_up_to(index, base, task), failure.message)
            Tally.once(("graph", base.pk), timezone.now() + timedelta(seconds=3 * settings.LEASE_SECONDS))


UPDATE = JobType("aide.knowledge.graph.building.UPDATE", _update, queue="ingest")


def ready(index: Index, base: Knowledge) -> bool:
    """For a search, which links a few chunks itself rather than miss them."""
    if (since := done_up_to(index, base, "link")) >= index.generation:
        return True
    if pending(index, since).order_by()[AT_ONCE * 3 :].exists():
        UPDATE.enqueue(f"{base.pk} link")
        return False
    link(index, base)
    return True


def sweep() -> None:
    """After a failure, a base rests for a minute."""
    engines = [name for name, engine in registry.engines.all().items() if engine.graphed or engine.synced]
    for base in Knowledge.unscoped.filter(engine__in=engines).select_related("tenant"):
        with acting_as(base.tenant.system()):
            if _behind(base) and not Tally.objects.filter(pk=Tally.named(("graph", base.pk))).exists():
                UPDATE.enqueue(base.pk)
