"""Keeps each dataset's vectors whole and of the model that it names. The old ones serve until the new are complete."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

import orjson
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from aide.core import db, loop
from aide.core.access import acting_as
from aide.core.jobs import JobType
from aide.knowledge import hnsw
from aide.knowledge.models import Chunk, Dataset, Embedding, Index
from aide.llm import catalog
from aide.runs import lifecycle
from aide.runs.context import RunContext
from aide.sdk import Failure

if TYPE_CHECKING:
    import numpy as np

TEXTS_AT_ONCE = 256
RETRY_SECONDS = 60
WARNING = "Found by keyword only, until the embedding model answers."
Progress = Callable[[float], object]


@dataclass
class Embedded:
    model: catalog.Deployment
    vectors: np.ndarray

    @property
    def space(self) -> str:
        identity = orjson.dumps([self.model.frozen, self.vectors.shape[1]], option=orjson.OPT_SORT_KEYS)
        return hashlib.sha256(identity).hexdigest()[:16]


def lock(dataset: int) -> Index | None:
    """The dataset's index at its next generation, for the caller to save."""
    if index := Index.objects.select_for_update().filter(pk=dataset).first():
        index.generation += 1
    return index


def _wanted(dataset: Dataset) -> catalog.Deployment | None:
    named = dataset.embedding_model or dataset.knowledge.embedding_model
    return catalog.find("embedding", named.key if named else None)


def _embed(
    dataset: Dataset, model: catalog.Deployment, texts: Sequence[str], progress: Progress | None = None
) -> Embedded:
    import numpy as np

    async def work(ctx: RunContext) -> Embedded:
        parts = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            if start and progress:
                await db.write(progress, start / len(texts))
            parts.append(await ctx.embed(model, texts[start : start + TEXTS_AT_ONCE]))
        return Embedded(model, np.concatenate(parts))

    return loop.wait(lifecycle.perform(dataset.knowledge.ref, {"index": len(texts)}, work))


def _wordings(chunks: Sequence[Chunk]) -> list[str]:
    return [wording for chunk in chunks for wording in chunk.wordings()]


def for_new(dataset: Dataset, chunks: Sequence[Chunk], progress: Progress) -> Embedded | None:
    serving = Index.objects.filter(pk=dataset.pk).values_list("model", flat=True).first()
    model = (serving and catalog.find("embedding", serving["key"], serving["frozen"])) or _wanted(dataset)
    return _embed(dataset, model, texts, progress) if model and (texts := _wordings(chunks)) else None


def attach(index: Index, chunks: Sequence[Chunk], embedded: Embedded | None) -> None:
    """Stores the vectors of those that were saved, or notes that they have none. The first model to answer serves."""
    if embedded:
        _save(index, chunks, embedded, {chunk.pk for chunk in chunks if chunk.pk})
        if not index.space:
            _serve(index, embedded)
    index.incomplete = index.incomplete or embedded is None or embedded.space != index.space


def _save(index: Index, chunks: Sequence[Chunk], embedded: Embedded, kept: set[int]) -> None:
    shared = {"index_id": index.pk, "generation": index.generation, "space": embedded.space}
    slots = [(chunk.pk, slot) for chunk in chunks for slot in range(len(chunk.wordings()))]
    pairs = zip(slots, embedded.vectors, strict=True)
    rows = [Embedding(chunk_id=pk, slot=slot, vector=vector, **shared) for (pk, slot), vector in pairs if pk in kept]
    Embedding.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)
    index.added += len(rows)


def _serve(index: Index, embedded: Embedded) -> None:
    index.space = embedded.space
    index.model = {"key": embedded.model.key, "frozen": embedded.model.frozen, "size": embedded.vectors.shape[1]}


def _complete(argument: str) -> None:
    try:
        if (dataset := Dataset.objects.filter(pk=argument).first()) and (model := _wanted(dataset)):
            _fill(dataset, model)
    except Failure as failure:
        _postpone(argument, failure.message)


def _postpone(argument: str, cause: str) -> None:
    Index.objects.filter(pk=int(argument)).update(retry_at=timezone.now() + timedelta(seconds=RETRY_SECONDS))


def _fill(dataset: Dataset, model: catalog.Deployment) -> None:
    probe = _embed(dataset, model, ["size"])
    done = Embedding.unscoped.filter(chunk=OuterRef("pk"), space=probe.space)
    lacking, after = Chunk.objects.filter(~Exists(done), index=dataset.pk, enabled=True).defer("terms"), 0
    while chunks := list(lacking.filter(pk__gt=after)[:TEXTS_AT_ONCE]):
        embedded, after = _embed(dataset, model, _wordings(chunks)), chunks[-1].pk
        with transaction.atomic():
            if (index := lock(dataset.pk)) is None:
                return
            now = set(Chunk.objects.filter(pk__in=[chunk.pk for chunk in chunks]).values_list("pk", "generation"))
            _save(index, chunks, embedded, {chunk.pk for chunk in chunks if (chunk.pk, chunk.generation) in now})
            index.save()
    graphed = hnsw.build(dataset.pk, probe.space, probe.vectors.shape[1])
    with transaction.atomic():
        if (index := lock(dataset.pk)) and not lacking.exists():
            if index.space != probe.space:
                index.embeddings.exclude(space=probe.space).delete()
            _serve(index, probe)
            index.incomplete, index.added, index.graphed = False, 0, probe.space if graphed else ""
            index.save()
            warned = dataset.documents.filter(warnings__icontains=WARNING).values_list("pk", "warnings")
            for pk, warnings in warned:
                dataset.documents.filter(pk=pk).update(warnings=[w for w in warnings if not w.startswith(WARNING)])
    hnsw.drop_unused()


COMPLETE = JobType("aide.knowledge.vectors.COMPLETE", _complete, _postpone, "ingest")


def sweep() -> None:
    """Queues the datasets whose vectors are incomplete, are not of the model that they now name, or want an index."""
    indexes = Index.unscoped.filter(generation__gt=0, retry_at__lte=timezone.now())
    for index in indexes.select_related("tenant", "dataset__embedding_model", "dataset__knowledge__embedding_model"):
        with acting_as(index.tenant.system()), suppress(Failure):
            model, serving = _wanted(index.dataset), index.model or {}
            outdated = model and (serving.get("key"), serving.get("frozen")) != (model.key, model.frozen)
            if model and (index.incomplete or outdated or hnsw.is_due(index)):
                COMPLETE.enqueue(index.pk, wake=False)
