"""One attempt at a run, in this process: from its start or resumption until it ends or pauses."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import Error
from django.db.models import F
from django.utils import timezone

from aide.core import db, jobs, leases, logs, loop
from aide.llm.models import Usage
from aide.runs.feed import Feed
from aide.runs.journal import Journal, Lost
from aide.runs.models import Message, Pause, Run, Span
from aide.sdk import Citation, Failure, Json, Passage

POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 10
log = logging.getLogger(__name__)
live: dict[UUID, Execution] = {}


class Paused(BaseException):
    """Unwinds a runner that waits for a person. Not an Exception, so that a runner's `except` lets it pass."""


def as_failure(error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if db.is_outage(error):
        return Failure("The database does not answer.", "unavailable", 503, retry_after=5)
    log.error("Something failed unexpectedly", exc_info=error)
    return Failure(f"An unexpected {type(error).__name__}. The server's log has the details.", "internal", 500)


class Execution:
    def __init__(
        self,
        run: Run,
        specs: dict[str, Json],
        governor: Any,
        answer: Message | None = None,
        spans: Iterable[Span] = (),
        pauses: Iterable[Pause] = (),
        citations: Iterable[Citation] = (),
        said: Run | None = None,
    ) -> None:
        """`said` is the run whose text its finished spans say again, if not its own."""
        self.run, self.specs, self.answer, self.citations = run, specs, answer, list(citations)
        self.spans = {span.path: span for span in spans}
        self.pauses = {pause.path: pause for pause in pauses}
        # An aide.governance.governor.Governor.
        self.governor = governor
        self.journal = Journal(run, self.store_text, governor.preferences.mask_in_storage)
        self.feed = Feed(run.holder[:8])
        self.failure: Failure | None = None
        # Queues work once the run has succeeded and is stored, by name.
        self.afterwards: dict[str, Callable[[], None]] = {}
        self._said_before, start = [], 0
        for path, length in (said := said or run).speakers:
            self._said_before.append((path, said.text[start : start + length]))
            start += length
        self._said: list[tuple[str, list[str]]] = []
        self.cited: list[int] = []  # each citation's number, as often as it was found
        self._work: asyncio.Task | None = None
        self._cancelled, self._calls = run.signal == "cancel", 0
        # Whether it is stopping here, to go on in another process; and whether that cut a step short.
        self.parked = self._cut = False

    def launch(self, fn: Callable[[], Awaitable[Json]]) -> None:
        if not _watchers:
            _watchers.append(loop.spawn(_watch(), contextvars.Context()))
        live[self.run.pk] = self
        leases.hold(self.run)
        self.task = loop.spawn(self._main(fn))

    def cancel(self) -> None:
        if self._work and not self._cancelled:
            self._work.cancel()
        self._cancelled = True

    def park_if_leaving(self) -> None:
        if leases.leaving.is_set() and self.run.snapshot_id:
            self.parked = True
            raise Paused

    def cut(self) -> None:
        if self._work and self.run.snapshot_id and not (self._cancelled or self._cut):
            self.parked = self._cut = True
            self._work.cancel()

    async def _pass_on(self) -> None:
        """Only a cut counts as an attempt, so that a step that never fits is not tried for ever."""
        await self.journal.flush()
        mine, attempts = Run.unscoped.filter(pk=self.run.pk, holder=self.run.holder), F("attempts") - int(not self._cut)
        await db.write(lambda: mine.update(holder="", lease_until=timezone.now(), attempts=attempts))
        await db.view(jobs.wake_worker, "runs")

    async def _main(self, fn: Callable[[], Awaitable[Json]]) -> None:
        logs.trace.set((run := self.run).trace_id)
        try:
            self._work = asyncio.current_task()
            try:
                if self._cancelled:
                    raise asyncio.CancelledError
                self.park_if_leaving()
                outputs = await fn()
                run.outputs, run.status = run.outputs | outputs, "succeeded"
                run.unanswered = bool(run.conversation_id and outputs.get("unanswered"))
            except Paused:
                run.status = "running" if self.parked else "paused"
            except asyncio.CancelledError:
                if not (self._cancelled or self._cut):
                    raise  # the process is stopping: another takes over when the lease ends
                run.status = "cancelled" if self._cancelled else "running"
            except Exception as error:
                self.failure = as_failure(error)
                run.status, run.error = (
                    "failed",
                    {"code": self.failure.code, "message": self.failure.message.replace("\0", "")},
                )
            finally:
                self._work = None
            if run.status == "running":
                return await self._pass_on()
            run.holder, run.lease_until = "", None
            run.ended_at = None if run.status == "paused" else timezone.now()
            await self.journal.flush()
            for follow_up in self.afterwards.values() if run.status == "succeeded" else ():
                await db.write(follow_up)
        except Lost:
            self.journal.flush_soon()  # for the usage of calls that were made
        finally:
            leases.release(self.journal.holder)
            if live.get(run.pk) is self:
                del live[run.pk]
            self.feed.close()

    @property
    def ended(self) -> bool:
        """Whether the run's final state is the one in memory, and is stored."""
        return self.feed.closed and not self.journal.lost and self.run.ended_at is not None

    @property
    def text(self) -> str:
        return "".join(text for _, texts in self._said for text in texts)

    def say(self, path: str, text: str) -> None:
        if not self._said or self._said[-1][0] != path:
            self._said.append((path, []))
        self._said[-1][1].append(text)
        self.feed.add({"type": "text.delta", "text": text})

    def has_said(self, span: str) -> bool:
        return any(f"{path}/".startswith(f"{span}/") for path, _ in self._said)

    def say_again(self, finished: str) -> None:
        """Repeats what a finished span and those under it said in an earlier attempt."""
        for path, text in self._said_before:
            if path == finished or path.startswith(finished + "/"):
                self.say(path, text)

    def store_text(self) -> None:
        text = self.text
        if len(text) < len(self.run.text) and self.run.text.startswith(text) and self.run.status != "succeeded":
            return  # a resumed run has not yet caught up with what it said before
        self.run.text, self.run.speakers = text, [[path, sum(map(len, texts))] for path, texts in self._said]
        if self.answer and self.answer.text != text:
            self.answer.text = text
            self.journal.save(self.answer)

    def show(self, name: str, value: Any) -> None:
        self.run.outputs = self.run.outputs | {name: db.plain(value)}
        self.feed.add({"type": "outputs", "outputs": self.run.outputs})
        self.journal.flush_shortly()

    def cite(self, passages: Iterable[Passage]) -> list[Citation]:
        numbers = {citation["chunk"]: citation["n"] for citation in self.citations}
        cited: list[Any] = []
        for passage in passages:
            cited.append({**passage, "n": numbers.setdefault(passage["chunk"], len(numbers) + 1)})
            if len(numbers) > len(self.citations):
                self.citations.append(cited[-1])
        self.run.citations = [
            {**c, "text": "", **({"path": []} if "path" in c else {})} if c["chunk"].isdecimal() else c
            for c in self.citations
        ]  # ours are read afresh
        self.cited += [citation["n"] for citation in cited]
        self.feed.add({"type": "citations", "citations": self.citations.copy()})
        return cited

    def meter(self, call: Usage) -> None:
        run, self._calls = self.run, self._calls + 1
        call.trace, call.target, call.owner = run.pk, run.target, run.owner
        call.token, call.cost_centre = run.token, self.governor.cost_centre
        call.idempotency_key = f"{run.pk.hex}:{self.feed.name}:{self._calls}"
        run.spend(call.input_tokens, call.output_tokens, {call.currency: call.cost} if call.cost else {})
        self.journal.calls.append(call)


async def settle(seconds: float | None = None) -> None:
    """Returns once no run is live here, or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while live:
                await asyncio.wait([each.task for each in live.values()])


async def hand_over(seconds: float) -> None:
    """Runs get half the time to end, and the rest to finish the step they are in. A worker then continues them."""
    await settle(seconds / 2)
    leases.leaving.set()
    await settle(seconds / 2)
    for each in live.values():
        each.cut()
    await settle(1)


_watchers: list[asyncio.Task] = []


def _signals() -> list[tuple[UUID, str]]:
    rows = Run.unscoped.filter(lease_until__isnull=False).exclude(signal="")
    return list(rows.order_by().values_list("pk", "signal"))


async def _watch() -> None:
    """While runs are live here: does what other processes ask of them, and makes their streams send heartbeats."""
    beat = time.monotonic()
    try:
        while live:
            await asyncio.sleep(POLL_SECONDS)
            if not live:  # a command may be exiting by now
                break
            if time.monotonic() - beat > HEARTBEAT_SECONDS:
                beat = time.monotonic()
                for each in live.values():
                    each.feed.wake()
            try:
                signals = await db.read(_signals)
            except Error:
                continue  # the runs find out themselves, at their next flush
            for pk, signal in signals:
                if (execution := live.get(pk)) and signal == "cancel":
                    execution.cancel()
                elif execution and execution.run.status == "running" and execution.text != execution.run.text:
                    execution.journal.flush_soon()
    finally:
        _watchers.clear()
