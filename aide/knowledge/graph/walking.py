"""A search's steps through the graph, over only the chunks that it may return."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aide.core import db
from aide.knowledge.graph import names
from aide.sdk import Link

# Of an entity with more mentions than this, only so many are followed, those that are about it first.
MOST, MAX_ENTITIES = 40, 100
ONE = """SELECT * FROM (SELECT entity, chunk_id, id, about, borrowed FROM knowledge_mention
    WHERE entity = {} AND index_id = {} ORDER BY about DESC LIMIT {}) AS m"""
Views = list[tuple[Any, Any]]
Allowed = Callable[[Sequence[int]], list[int]]


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(str(int(number)) for number in numbers)


def _links(views: Views, origins: Sequence[tuple[int | None, int, bool]], allowed: Allowed) -> list[Link]:
    """From each chunk or question, by an entity and whether its mention is borrowed."""
    entities, rows = list(dict.fromkeys(entity for _, entity, _ in origins))[:MAX_ENTITIES], []
    for index, _ in views if entities else ():
        rows += db.query(" UNION ALL ".join(ONE.format(entity, index.pk, MOST) for entity in entities), [])
    seen, holders = set(allowed(list({chunk for _, chunk, *_ in rows}))), defaultdict(list)
    titles = {entity for entity, chunk, _, about, _ in rows if about and chunk in seen}
    for entity, chunk, mention, about, borrowed in rows:
        if chunk in seen and (entity in titles or not borrowed):
            holders[entity].append((chunk, mention, about))
    total = max(sum(len(view.ids) for _, view in views), 4)
    rarity = {
        e: min(math.log(total / min(len(rows), total - 1)) / math.log(total / 2), 1) / (1 + (len(rows) >= MOST))
        for e, rows in holders.items()
    }
    return [
        Link(origin, entity, chunk, mention, bool(about), rarity[entity])
        for origin, entity, borrowed in origins
        if entity in titles or not borrowed
        for chunk, mention, about in holders.get(entity, ())
        if chunk != origin
    ]


def named(views: Views, bases: list[int], query: str, allowed: Allowed) -> list[Link]:
    asked = names.in_question(query)
    asked = {*filter(None, (names.aliases(base).get(entity, entity) for base in bases for entity in asked))}
    if not (asked and views):
        return []
    exists = (
        f"SELECT 1 FROM knowledge_mention WHERE entity = column1 AND index_id IN ({_listed(i.pk for i, _ in views)})"
    )
    found = db.query(
        f"SELECT column1 FROM (VALUES {','.join(f'({e})' for e in asked)}) AS asked WHERE EXISTS ({exists})", []
    )
    return _links(views, [(None, entity, False) for (entity,) in found], allowed)


def around(views: Views, chunks: Sequence[int], allowed: Allowed) -> list[Link]:
    chunks = allowed(chunks)
    sql = f"SELECT chunk_id, entity, borrowed FROM knowledge_mention WHERE chunk_id IN ({_listed(chunks)})"
    rows: Any = sorted(db.query(sql, []) if chunks else [], key=lambda row: chunks.index(row[0]))
    return _links(views, rows, allowed)
