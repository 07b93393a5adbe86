"""The database from async code: a few dedicated threads, so that no stream ever holds a connection."""

import asyncio
import contextvars
import hashlib
import itertools
import re
import select
import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import orjson
from django.db import Error, InterfaceError, OperationalError, connections, models, transaction

MAX_PARAMETERS = 30_000  # SQLite allows 32,766 in a statement
MAX_PREPARED = 500  # parameters; PostgreSQL keeps each plan in every connection
_readers = ThreadPoolExecutor(4, "db-read")
_views = ThreadPoolExecutor(4, "db-view")
_writer = ThreadPoolExecutor(1, "db-write")


def first_id(at: datetime) -> uuid.UUID:
    """The least that a row made at that time or later can have, since ids are version 7 UUIDs."""
    return uuid.UUID(int=int(at.timestamp() * 1000) << 80)


def is_outage(error: BaseException) -> bool:
    """Whether PostgreSQL went away, and did not just refuse a statement. Its client's own errors have no state."""
    state = getattr(error.__cause__, "sqlstate", "")
    return isinstance(error, OperationalError | InterfaceError) and (state is None or state.startswith(("08", "57P")))


def _hung_up(link: Any) -> bool:
    """An idle connection to PostgreSQL has nothing to read, unless the server has ended it."""
    if link.closed:
        return True
    (poll := select.poll()).register(link, select.POLLIN)
    return bool(poll.poll(0))


def _reconnecting[T](fn: Callable[..., T], *args: Any) -> T:
    """These threads keep their connections. The check comes first, since `fn` may catch its own errors."""
    connection = connections["default"]
    if connection.vendor == "postgresql" and connection.connection is not None and _hung_up(connection.connection):
        connection.close()
    try:
        return fn(*args)
    except Error as error:
        if not is_outage(error):
            raise
        connection.close()  # it was lost without a word, or just now
        return fn(*args)


def _submit[T](pool: ThreadPoolExecutor, fn: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(pool, contextvars.copy_context().run, _reconnecting, fn, *args)


def read[T](fn: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    return _submit(_readers, fn, *args)


def write[T](fn: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    """Runs `fn` in a transaction on the process's one writer thread."""
    return _submit(_writer, transaction.atomic(fn), *args)


def view[T](fn: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    """For work that may be long, and so must not hold up the runs' reads."""
    return _submit(_views, fn, *args)


@lru_cache(256)
def _numbered(sql: str) -> str:
    places = itertools.count(1)
    return re.sub("%s", lambda _: f"${next(places)}", sql)


def query(sql: str, parameters: Sequence[Any]) -> list[tuple]:
    """For the few hot statements where building the SQL would cost more than running it. Not scoped to a tenant.

    PostgreSQL keeps the plans of those that recur, which it cannot do for Django's, whose values are pasted in.
    """
    connection = connections["default"]
    if connection.vendor == "postgresql" and 0 < len(parameters) <= MAX_PREPARED:
        from psycopg import RawCursor

        connection.ensure_connection()
        raw: Any = RawCursor(connection.connection)
        connection.make_cursor(raw).execute(_numbered(sql), parameters)
        return [] if raw.rownumber is None else raw.fetchall()
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


@cache
def _upsert_sql(model: type[models.Model], keep: Collection[str], add: Collection[str]) -> tuple[str, str, str]:
    table, fields = model._meta.db_table, model._meta.concrete_fields
    updates = [
        f'"{f.column}" = ' + (f'{table}."{f.column}" + ' if f.name in add else "") + f'excluded."{f.column}"'
        for f in fields
        if not (f.primary_key or f.is_relation or f.name in keep)
    ]
    columns = ", ".join(f'"{f.column}"' for f in fields)
    row = f"({', '.join(['%s'] * len(fields))})"
    return f"INSERT INTO {table} ({columns}) VALUES ", row, f" ON CONFLICT (id) DO UPDATE SET {', '.join(updates)}"


@cache
def _columns(model: type[models.Model]) -> list[tuple[str, Any]]:
    """Each column's attribute, and its field if the value needs converting."""
    plain = (models.CharField, models.TextField, models.IntegerField, models.BooleanField)
    fields: Any = model._meta.concrete_fields
    return [(f.attname, None if isinstance(f.target_field if f.is_relation else f, plain) else f) for f in fields]


def upsert(
    model: type[models.Model], rows: Sequence[dict[str, Any]], keep: tuple[str, ...] = (), add: tuple[str, ...] = ()
) -> None:
    """Writes instances' `vars()` by id, at a fraction of `bulk_create`'s cost.

    Of a row that exists, its relations and the fields in `keep` stay as they are, and those in `add` are added to.
    """
    connection, columns = connections["default"], _columns(model)
    head, row_sql, tail = _upsert_sql(model, keep, add)
    size = MAX_PARAMETERS // len(columns)
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        values = [f.get_db_prep_save(row[a], connection) if f else row[a] for row in batch for a, f in columns]
        query(head + ", ".join([row_sql] * len(batch)) + tail, values)


def plain(value: Any) -> Any:
    """Through JSON, so that the first attempt sees just what a resumed one will. PostgreSQL cannot store NUL."""
    stored = orjson.dumps(value)
    if b"\\u0000" in stored:
        stored = b"\\\\".join(part.replace(b"\\u0000", b"") for part in stored.split(b"\\\\"))
    return orjson.loads(stored)


def accumulate(model: type[models.Model], rows: Iterable[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    """Adds amounts to the totals of their groups. A group's row has its hash as its id, unless it gives one."""
    totals, amounts = dict[Any, dict[str, Any]](), dict[str, Any]()
    for group, amounts in rows:
        id = group.get("id") or uuid.UUID(bytes=hashlib.sha256(repr(group).encode()).digest()[:16])
        total = totals.setdefault(id, {"id": id, **group, **dict.fromkeys(amounts, 0)})
        for name, amount in amounts.items():
            total[name] += amount
    upsert(model, [totals[id] for id in sorted(totals)], add=tuple(amounts))  # one lock order


def insert(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Plain values, at a fraction of `bulk_create`'s cost. A row that is there already stays as it is."""
    head, size = f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ", MAX_PARAMETERS // len(columns)
    for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
        places = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(batch))
        query(f"{head}{places} ON CONFLICT DO NOTHING", [value for row in batch for value in row])
