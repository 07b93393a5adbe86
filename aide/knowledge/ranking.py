"""Scores chunks, by BM25 and by cosine."""

from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from aide.core.terms import TERM, terms
from aide.knowledge import hnsw, mirror
from aide.knowledge.mirror import Mirror, Vectors
from aide.knowledge.models import Index
from aide.sdk import Scores

K1, B = 1.5, 0.75


def _best(parts: Sequence[tuple[np.ndarray, np.ndarray]], depth: int) -> Scores:
    """The best of (ids, scores) pairs that score above zero. Ties go to the older chunk."""
    if not parts:
        return {}
    ids, scores = map(np.concatenate, zip(*parts, strict=True))
    floor = np.partition(scores, -depth)[-depth] if len(scores) > depth else 0
    top = np.flatnonzero(scores >= max(floor, 1e-9))
    top = top[np.lexsort((ids[top], -scores[top]))[:depth]]
    best: Scores = {}
    for chunk, score in zip(ids[top].tolist(), scores[top].tolist(), strict=True):
        best.setdefault(chunk, score)  # its questions have vectors too
    return best


def holding(view: Mirror, text: str, most: int) -> list[int]:
    """Chunks that have all of its words."""
    wanted, found = terms(text)["hash"], list[int]()
    for s in view.postings if len(wanted) else ():
        at = np.searchsorted(s.terms, wanted)
        if at.max() < len(s.terms) and (s.terms[at] == wanted).all():
            lists = sorted((s.rows[s.starts[i] : s.starts[i + 1]] for i in at), key=len)
            found += s.ids[reduce(np.intersect1d, lists[:3])[:most]].tolist()
    return found[:most]


def by_keyword(views: Sequence[Mirror], query: str, depth: int) -> Scores:
    return _best(_bm25(views, terms(query)), depth)


def beyond(views: Sequence[Mirror], query: str, held: bytes, among: Collection[int]) -> Scores:
    wanted = terms(query)
    parts = _bm25(views, wanted[~np.isin(wanted["hash"], np.frombuffer(held, TERM)["hash"])])
    best, ids = max((scores.max() for _, scores in parts), default=0) or 1, np.fromiter(among, np.int64)
    return _best([(own[kept := np.isin(own, ids)], scores[kept] / best) for own, scores in parts], len(ids))


def _bm25(views: Sequence[Mirror], wanted: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    segments = [s for view in views for s in view.postings if len(s.terms) and s.totals[0]]
    if not segments or not len(wanted):
        return []
    total = sum(s.totals[0] for s in segments)
    average = sum(s.totals[1] for s in segments) / total or 1
    matches, frequency = [], np.zeros(len(wanted))
    for s in segments:
        at = np.minimum(np.searchsorted(s.terms, wanted["hash"]), len(s.terms) - 1)
        sizes = np.where(s.terms[at] == wanted["hash"], s.starts[at + 1] - s.starts[at], 0)
        positions = np.repeat(s.starts[at] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        term, rows = np.repeat(np.arange(len(wanted)), sizes), s.rows[positions]
        frequency += sizes if s.totals[0] == len(s.ids) else np.bincount(term, s.alive[rows], len(wanted))
        matches.append((term, rows, s.counts[positions].astype(np.float32)))
    weight = np.log1p((total - frequency + 0.5) / (frequency + 0.5)) * wanted["count"]
    parts = []
    for s, (term, rows, counts) in zip(segments, matches, strict=True):
        gains = weight[term] * counts / (counts + K1 * (1 - B + B * s.lengths[rows] / average))
        parts.append((s.ids, np.bincount(rows, gains, len(s.ids)) * s.alive))
    return parts


def by_vector(
    views: Sequence[tuple[Index, Mirror]], vectors: np.ndarray, depth: int, among: Collection[int] | None = None
) -> Scores | None:
    """The indexes share one space, which is the vectors'. A chunk scores by its best match with any of them.

    None means that an index has moved to another space since it was read.
    """
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for index, view in views:
        before, segments, ids = len(parts), view.vectors, view.ids
        if among is not None:
            ids = np.array(view.allowed(list(among)), np.int64)
            chosen = [(s, np.isin(s.ids, ids)) for s in segments]
            segments = [Vectors(s.ids[kept], s.alive[kept], s.matrix[kept]) for s, kept in chosen]
        for vector in vectors if view.space == index.space else ():
            if view.held:
                parts += [(s.ids, (s.matrix @ vector) * s.alive) for s in segments]
            elif len(ids) and (rows := hnsw.nearest(index, vector, depth, ids, len(mirror.of(index).ids))):
                parts.append((np.array([row[0] for row in rows]), np.array([row[1] for row in rows])))
        if len(parts) == before and Index.objects.filter(pk=index.pk).exclude(space=index.space).exists():
            return None
    return _best(parts, depth)
