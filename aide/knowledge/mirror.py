"""A process's copy of an index, as immutable segments. The database stays the truth: each search first catches up."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from django.db import connection
from django.db.models import BinaryField, Func

from aide.core.terms import TERM
from aide.knowledge.models import Chunk, Embedding, Index

MAX_INDEXES = 256
MAX_VIEWS = 200
ROWS_AT_ONCE = 20_000
# PostgreSQL searches a dataset's vectors itself once they hold more numbers than this, which is 16 MB.
MAX_NUMBERS = 4 << 20


@dataclass(frozen=True)
class Segment:
    ids: np.ndarray  # of chunks
    alive: np.ndarray


@dataclass(frozen=True)
class Postings(Segment):
    lengths: np.ndarray
    # For `terms[i]`, the chunks at `rows[starts[i]:starts[i + 1]]` hold it `counts[...]` times.
    terms: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    counts: np.ndarray

    @cached_property
    def totals(self) -> tuple[int, float]:
        """How many chunks are alive, and how many terms they hold."""
        return int(np.count_nonzero(self.alive)), float(self.lengths.sum(where=self.alive))

    @classmethod
    def of(cls, ids: np.ndarray, rows: np.ndarray, hashes: np.ndarray, counts: np.ndarray) -> Self:
        order = np.argsort(hashes)
        hashes = hashes[order]
        starts = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1]])[: len(hashes)])
        lengths = np.bincount(rows, counts, len(ids)).astype(np.float32)
        bounds = np.append(starts, len(hashes))
        return cls(ids, np.ones(len(ids), bool), lengths, hashes[starts], bounds, rows[order], counts[order])

    @classmethod
    def load(cls, ids: np.ndarray, blobs: Sequence[bytes]) -> Self:
        packed = np.frombuffer(b"".join(blobs), TERM)
        rows = np.repeat(np.arange(len(ids), dtype=np.int32), [len(blob) // TERM.itemsize for blob in blobs])
        return cls.of(ids, rows, packed["hash"], packed["count"])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        columns, offset = [], 0
        for part in parts:
            kept, renumbered = part.alive[part.rows], np.cumsum(part.alive, dtype=np.int32) + (offset - 1)
            hashes = np.repeat(part.terms, np.diff(part.starts))
            columns.append((part.ids[part.alive], renumbered[part.rows[kept]], hashes[kept], part.counts[kept]))
            offset += len(columns[-1][0])
        return cls.of(*map(np.concatenate, zip(*columns, strict=True)))


@dataclass(frozen=True)
class Vectors(Segment):
    matrix: np.ndarray

    @classmethod
    def load(cls, ids: np.ndarray, blobs: Sequence[bytes]) -> Self:
        matrix = np.frombuffer(b"".join(blobs), np.float32).reshape(len(ids), -1)
        if connection.vendor == "postgresql":  # pgvector sends four bytes of size, and then big-endian numbers
            matrix = matrix[:, 1:].byteswap()
        return cls(ids, np.ones(len(ids), bool), matrix)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        ids = np.concatenate([part.ids[part.alive] for part in parts])
        return cls(ids, np.ones(len(ids), bool), np.concatenate([part.matrix[part.alive] for part in parts]))


def _extended[S: (Postings, Vectors)](segments: list[S], kind: type[S], rows: Iterable[Any]) -> list[S]:
    """Adds the rows. Small segments merge with their like, so a new document never rebuilds a large one."""
    segments, rows = segments.copy(), iter(rows)
    while batch := [row for _, row in zip(range(ROWS_AT_ONCE), rows, strict=False)]:
        ids, blobs = zip(*batch, strict=True)
        segments.append(kind.load(np.array(ids), blobs))
        while len(segments) > 1 and len(segments[-2].ids) <= min(2 * len(segments[-1].ids), ROWS_AT_ONCE - 1):
            segments[-2:] = [kind.merge(segments[-2:])]
    return segments


def _pruned[S: (Postings, Vectors)](segments: list[S], existing: np.ndarray) -> list[S]:
    marked = [replace(segment, alive=segment.alive & np.isin(segment.ids, existing)) for segment in segments]
    return [s if s.alive.mean() > 0.7 else type(s).merge([s]) for s in marked if s.alive.any()]


@dataclass(frozen=True)
class Mirror:
    generation: int = 0
    removals: int = 0
    space: str = ""
    postings: list[Postings] = field(default_factory=list)
    # Empty unless they are `held` here.
    vectors: list[Vectors] = field(default_factory=list)
    held: bool = False
    # Narrower copies that searches asked for, by what they left out.
    views: dict[Hashable, Mirror] = field(default_factory=dict)

    def narrowed(self, key: Hashable, chunks: Callable[[], tuple[Iterable[int], bool]]) -> Mirror:
        """A copy with only the chunks that `chunks` gives, or with all but those."""
        if (view := self.views.get(key)) is None:
            ids, keep = chunks()
            listed = np.fromiter(ids, np.int64)

            def narrow[S: (Postings, Vectors)](segments: list[S]) -> list[S]:
                return [replace(s, alive=s.alive & np.isin(s.ids, listed, invert=not keep)) for s in segments]

            view = replace(self, views={})
            if keep or len(listed):
                view = replace(view, postings=narrow(self.postings), vectors=narrow(self.vectors))
            if len(self.views) >= MAX_VIEWS:
                self.views.clear()
            self.views[key] = view
        return view

    @cached_property
    def ids(self) -> np.ndarray:
        return np.sort(np.concatenate([np.empty(0, np.int64), *(s.ids[s.alive] for s in self.postings)]))

    def allowed(self, chunks: list[int]) -> list[int]:
        if not (chunks and len(self.ids)):
            return []
        asked = np.array(chunks, np.int64)
        return asked[self.ids[np.minimum(np.searchsorted(self.ids, asked), len(self.ids) - 1)] == asked].tolist()

    def caught_up(self, index: Index) -> Mirror:
        chunks = Chunk.objects.filter(index=index, enabled=True).order_by()
        same_space = self.held and self.space == index.space
        postings, vectors = self.postings, self.vectors if same_space else []
        if self.removals != index.removals and postings:
            unchanged = chunks.filter(generation__lte=self.generation)  # an edited one is read again below
            existing = np.fromiter(unchanged.values_list("pk", flat=True), np.int64)
            postings, vectors = _pruned(postings, existing), _pruned(vectors, existing)
        new = chunks.filter(generation__range=(self.generation + 1, index.generation))
        postings = _extended(postings, Postings, new.values_list("pk", "terms").iterator())
        numbers = sum(s.totals[0] for s in postings) * (index.model or {}).get("size", 0)
        if connection.vendor == "postgresql" and (index.graphed or numbers > MAX_NUMBERS):
            return Mirror(index.generation, index.removals, index.space, postings)
        since = self.generation + 1 if same_space else 0
        rows = Embedding.objects.filter(index=index, space=index.space, generation__range=(since, index.generation))
        sent = Func("vector", function="vector_send", output_field=BinaryField())
        rows = rows.values_list("chunk", sent if connection.vendor == "postgresql" else "vector")
        vectors = _extended(vectors, Vectors, rows.iterator())
        return Mirror(index.generation, index.removals, index.space, postings, vectors, held=True)


_mirrors: dict[int, Mirror] = {}
_locks: dict[int, threading.Lock] = {}


def of(index: Index) -> Mirror:
    with _locks.setdefault(index.pk, threading.Lock()):
        mirror = _mirrors.pop(index.pk, None) or Mirror()
        if mirror.generation < index.generation:
            mirror = mirror.caught_up(index)
        _mirrors[index.pk] = mirror
    for oldest in list(_mirrors)[:-MAX_INDEXES]:
        _mirrors.pop(oldest, None)
    return mirror
