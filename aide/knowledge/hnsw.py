"""Vector search on PostgreSQL, for datasets too large for a process to hold: exact, then by an HNSW index for each.

One index for each dataset and space never has to filter out other tenants' rows, and spares small datasets the cost of
inserting into a graph.
"""

from typing import TYPE_CHECKING

import orjson
from django.db import connection, transaction

from aide.core import db
from aide.knowledge.models import Embedding, Index

if TYPE_CHECKING:
    import numpy as np

FROM_VECTORS = 10_000
MAX_DIMENSIONS = 4000  # of a halfvec in an index
MAX_CANDIDATES = 1000  # the most that hnsw.ef_search allows


def is_due(index: Index) -> bool:
    return connection.vendor == "postgresql" and index.graphed != index.space and index.added >= FROM_VECTORS // 4


def _name(index: int, space: str) -> str:
    return f"knowledge_hnsw_{index}_{space}"


def _existing() -> dict[str, bool]:
    sql = "SELECT indexrelid::regclass::text, indisvalid FROM pg_index WHERE indrelid = 'knowledge_embedding'::regclass"
    return {name: valid for name, valid in db.query(sql, []) if name.startswith("knowledge_hnsw_")}


def build(index: int, space: str, size: int) -> bool:
    """Returns whether those vectors have an index. Writes go on while it is built."""
    if connection.vendor != "postgresql" or size > MAX_DIMENSIONS:
        return False
    if _existing().get(name := _name(index, space)):
        return True
    if Embedding.objects.filter(index=index, space=space).count() < FROM_VECTORS:
        return False
    with connection.cursor() as cursor:
        cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")  # one that a crash left half built
        cursor.execute("SET maintenance_work_mem = '512MB'; SET max_parallel_maintenance_workers = 0")
        cursor.execute(
            f"CREATE INDEX CONCURRENTLY {name} ON knowledge_embedding USING hnsw ((vector::halfvec({size})) "
            f"halfvec_ip_ops) WHERE index_id = {index} AND space = '{space}'"
        )
        cursor.execute(
            "RESET maintenance_work_mem; RESET max_parallel_maintenance_workers; ANALYZE knowledge_embedding"
        )
    return True


def drop_unused() -> None:
    if connection.vendor == "postgresql":
        for name in _existing():
            *_, index, space = name.split("_")
            if not Embedding.unscoped.filter(index=int(index), space=space).exists():
                connection.cursor().execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")


def nearest(index: Index, vector: np.ndarray, depth: int, allowed: np.ndarray, total: int) -> list[tuple[int, float]]:
    """The best among the `allowed` chunks. Where the graph finds too few of those, the search is exact."""
    import numpy as np

    text, size = orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode(), len(vector)
    rows = f"FROM knowledge_embedding WHERE index_id = {index.pk} AND space = '{index.space}'"
    select = f"SELECT chunk_id, -(vector <#> %s::vector) {rows}"
    wanted = depth if len(allowed) == total else int(1.5 * depth * total / max(len(allowed), 1))
    if index.graphed == index.space and wanted <= MAX_CANDIDATES:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL hnsw.ef_search = {wanted}; SET LOCAL enable_sort = off; SET LOCAL jit = off")
            found = db.query(
                f"{select} ORDER BY vector::halfvec({size}) <#> %s::halfvec({size}) LIMIT {wanted}", [text] * 2
            )
        at = np.minimum(np.searchsorted(allowed, ids := [row[0] for row in found]), len(allowed) - 1)
        if len(found := [row for row, ok in zip(found, allowed[at] == ids, strict=True) if ok]) >= depth * 0.8:
            return found
    among = (
        "" if len(allowed) == total else f"AND chunk_id = ANY('{{{','.join(map(str, allowed.tolist()))}}}'::bigint[])"
    )
    found = db.query(f"{select} {among} ORDER BY 2 DESC, 1 LIMIT {depth}", [text])
    return [row for row, ok in zip(found, np.isin([row[0] for row in found], allowed), strict=True) if ok]
