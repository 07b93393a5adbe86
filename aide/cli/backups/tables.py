"""Rows and id counters, in a form that is the same on every database."""

from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np
import orjson
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast

from aide.core import db
from aide.knowledge.models.content import VectorField
from aide.sdk import Failure

ROWS_AT_ONCE = 100


def at(migrations: Collection[tuple[str, str]], what: str) -> dict[str, Any]:
    """The model of each table, as it is after those migrations."""
    loader = MigrationLoader(None)
    if unknown := sorted(set(migrations) - loader.graph.nodes.keys()):
        raise Failure(f"{what} is from a newer version of Fusion AIDE ({'.'.join(unknown[0])}). Upgrade first.")
    found = loader.project_state(list(migrations)).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if model._meta.managed and not model._meta.proxy}


def fields(model: Any) -> dict[str, Any]:
    return {field.column: field for field in model._meta.local_concrete_fields if not field.generated}


def _verbatim(field: Any) -> bool:
    """JSON and secrets travel as the text that is stored."""
    return field.get_internal_type() in ("JSONField", "TextField")


def _portable(field: Any, value: Any) -> Any:
    if isinstance(field, VectorField) and isinstance(value, str):
        value = np.array(orjson.loads(value), "<f4").tobytes()
    if isinstance(value, bytes | memoryview):
        return b64encode(value).decode()
    return value if value is None or isinstance(value, int) else str(value)


def _stored(field: Any, value: Any) -> Any:
    if value is None or _verbatim(field):
        return value
    value = np.frombuffer(b64decode(value), "<f4") if isinstance(field, VectorField) else field.to_python(value)
    return field.get_db_prep_save(value, connection)


def read(model: Any) -> Iterator[list[Any]]:
    own = fields(model).values()
    wanted = [Cast(field.attname, models.TextField()) if _verbatim(field) else field.attname for field in own]
    for row in models.QuerySet(model).order_by("pk").values_list(*wanted).iterator(ROWS_AT_ONCE):
        yield list(map(_portable, own, row, strict=True))


def write(model: Any, columns: list[str], rows: Iterator[list[Any]]) -> None:
    own, quote = [fields(model)[column] for column in columns], connection.ops.quote_name
    table, places = quote(model._meta.db_table), ", ".join(["%s"] * len(own))
    with connection.cursor() as cursor:
        while batch := [list(map(_stored, own, row, strict=True)) for row in islice(rows, ROWS_AT_ONCE)]:
            cursor.executemany(f"INSERT INTO {table} ({', '.join(map(quote, columns))}) VALUES ({places})", batch)


def _sequences() -> dict[str, str]:
    sql = """SELECT refobjid::regclass::text, objid::regclass::text FROM pg_depend JOIN pg_class ON oid = objid
        WHERE classid = 'pg_class'::regclass AND relkind = 'S' AND deptype IN ('a', 'i') AND pg_table_is_visible(oid)"""
    return dict(db.query(sql, []))


def last_ids(tables: Collection[str]) -> dict[str, int]:
    """The highest id that each table ever gave out, though its row may be gone."""
    if connection.vendor == "sqlite":
        return {table: last for table, last in db.query("SELECT name, seq FROM sqlite_sequence", []) if table in tables}
    sql = "SELECT coalesce(pg_sequence_last_value(%s), 0)"
    return {table: db.query(sql, [name])[0][0] for table, name in _sequences().items() if table in tables}


def count_on_from(ids: dict[str, int]) -> None:
    """Raises the counters that are lower."""
    now = last_ids(ids)
    sequences = {} if connection.vendor == "sqlite" else _sequences()
    with connection.cursor() as cursor:
        for table, last in ((table, last) for table, last in ids.items() if last > now.get(table, 0)):
            if connection.vendor == "sqlite":
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
            elif table in sequences:
                cursor.execute("SELECT setval(%s, %s)", [sequences[table], last])
