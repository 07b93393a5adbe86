"""Makes a run's rows durable. Every run that is waiting shares one transaction, which checks each one's lease."""

import asyncio
import contextvars
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db import Error, connection, models

from aide.core import db, leases, loop
from aide.llm import usage
from aide.llm.models import Usage
from aide.runs import sealing
from aide.runs.models import Run, RunTotal

# Written once, with the row. Leaving them out of an update spares their indexes, and `signal` is others' to write.
SETTLED = (
    "signal",
    "target",
    "owner",
    "visitor",
    "title",
    "input",
    "history",
    "path",
    "parent",
    "kind",
    "name",
    "started_at",
    "trigger",
    "variables",
    "agent",
    "token",
    "traceparent",
)
OUTAGE_SECONDS = 300
log = logging.getLogger(__name__)


class Lost(BaseException):
    """The run is no longer this process's to write: it was deleted or taken over, or the database is away."""


@dataclass
class Entry:
    run: Any
    # The lease that must still stand, or None for a run that is not stored yet.
    holder: str | None
    rows: list[tuple[type[models.Model], dict[str, Any]]]
    calls: list[Usage]
    ends: bool
    tried: bool = False


class Journal:
    def __init__(self, run: Run, before_taking: Callable[[], None], masking: bool) -> None:
        self.before_taking, self.masking = before_taking, masking
        self.timer: asyncio.TimerHandle | None = None
        self.run, self.holder = run, run.holder
        self.stored, self.lost = not run._state.adding, False
        self.rows: dict[int, models.Model] = {}
        self.calls: list[Usage] = []

    def save(self, *rows: models.Model) -> None:
        for row in rows:
            self.rows[id(row)] = row

    def flush_shortly(self) -> None:
        """The flush before the run's next step usually comes first, and then there is only one."""
        self.timer = self.timer or asyncio.get_running_loop().call_later(0.01, self.flush_soon)

    def flush_soon(self) -> list[asyncio.Future[None]]:
        global _draining
        if self.timer:
            self.timer.cancel()
            self.timer = None
        if not _draining:
            _draining = True
            loop.spawn(_drain(), contextvars.Context())
        return _waiting.setdefault(self, [])

    async def flush(self) -> None:
        done = asyncio.get_running_loop().create_future()
        self.flush_soon().append(done)
        await done
        if self.lost:
            raise Lost

    def take(self) -> Entry:
        """Copies what is waiting, on the loop, so that the writer never sees a row half changed."""
        self.before_taking()
        if self.run.holder:
            self.run.lease_until = leases.expiry()
        rows = [] if self.lost else [(type(row), vars(row).copy()) for row in (self.run, *self.rows.values())]
        if self.masking and rows:
            rows = [(model, sealing.hidden(model, row)) for model, row in rows]
            rows[0][1]["sealed"] = rows[0][1]["sealed"] or "-"  # so that the sweeper looks at its spans too
        entry = Entry(self.run.pk, self.holder if self.stored else None, rows, self.calls, not self.run.holder)
        self.rows, self.calls = {}, []
        return entry


_waiting: dict[Journal, list[asyncio.Future[None]]] = {}
_draining = False


def _taken(journal: Journal) -> Entry:
    """One run's fault must not leave the others in its batch waiting."""
    try:
        return journal.take()
    except Exception:
        log.exception("Run %s cannot be stored", journal.run.pk)
        calls, journal.calls = journal.calls, []
        return Entry(journal.run.pk, None, [], calls, False)


async def _drain() -> None:
    global _draining
    try:
        while _waiting:
            batch = _waiting.copy()
            _waiting.clear()
            written = await _write(list(map(_taken, batch)))
            for (journal, waiters), ok in zip(batch.items(), written, strict=True):
                journal.stored, journal.lost = journal.stored or ok, journal.lost or not ok
                for waiter in waiters:
                    if not waiter.done():
                        waiter.set_result(None)
    finally:
        _draining = False


async def _outlasting(entries: list[Entry]) -> list[bool]:
    """Waits out a restart of the database, since nothing else knows of these calls."""
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return await db.write(_commit, entries)
        except Error as error:
            if not db.is_outage(error) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.5)


async def _write(entries: list[Entry]) -> list[bool]:
    try:
        return await _outlasting(entries)
    except Exception as error:
        if len(entries) > 1 and not db.is_outage(error):  # one run's bad row must not fail the others
            return [ok for entry in entries for ok in await _write([entry])]
        log.exception("Runs could not be stored: %s", ", ".join(str(entry.run) for entry in entries))
        return [False] * len(entries)


def _commit(entries: list[Entry]) -> list[bool]:
    for entry in entries:
        if entry.tried:  # that commit may have gone through before its connection was lost
            entry.calls = [call for call in entry.calls if not Usage.unscoped.filter(pk=call.pk).exists()]
        entry.tried = True
    held = _holders([entry.run for entry in entries if entry.holder])
    written = [bool(entry.rows) and (entry.holder is None or entry.holder in held) for entry in entries]
    tables: dict[type[models.Model], dict[Any, dict[str, Any]]] = defaultdict(dict)
    for entry, ok in zip(entries, written, strict=True):
        for model, row in entry.rows if ok else ():
            tables[model][row["id"]] = row
    for model, rows in tables.items():
        db.upsert(model, list(rows.values()), keep=SETTLED)
    RunTotal.add([entry.rows[0][1] for entry, ok in zip(entries, written, strict=True) if ok and entry.ends])
    usage.record([call for entry in entries for call in entry.calls])  # a call was made, whoever holds the run
    return written


def _holders(runs: list[Any]) -> set[str]:
    if not runs:
        return set()
    lock = " ORDER BY id FOR NO KEY UPDATE" if connection.vendor == "postgresql" else ""
    sql = f"SELECT holder FROM runs_run WHERE id IN ({', '.join(['%s'] * len(runs))}){lock}"
    return {holder for (holder,) in db.query(sql, [run.hex for run in runs])}
