"""Tasks on a board. Each is a queued run, which a worker claims for the least busy agent that can do it."""

import asyncio
import contextvars
import time
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet
from django.utils import timezone

from aide.core import db, jobs, leases, loop
from aide.core.models import Tenant
from aide.runs import sealing
from aide.runs.execution import POLL_SECONDS
from aide.runs.models import Run
from aide.sdk import Json, Task

if TYPE_CHECKING:
    from aide.runs.context import RunContext

# How many tasks one process holds at once.
SLOTS = 16
# With no claim for this long there may be no worker, and the process that posted the tasks helps.
PATIENCE_SECONDS = 3
RESULT: Json = {"text": "", "output": None}
OPEN = ("queued", "running", "paused")
_working: dict[str, asyncio.Task] = {}


def queue_of(target: str) -> str:
    return "eval" if target.startswith("experiment/") else "board"


async def post(ctx: RunContext, tasks: Sequence[Task], capacity: int) -> list[Json]:
    execution, run = ctx._execution, ctx._execution.run
    around = {"root": str(run.input.get("root", run.pk)), "bound": ctx._bound, "shared": ctx.shared}
    posted = Run.objects.filter(parent=run.pk, trigger__startswith=ctx._parent.hex).order_by("trigger")

    def write() -> None:
        same = {
            name: getattr(run, name)
            for name in ("target", "snapshot_id", "conversation_id", "owner", "visitor", "token")
        }
        same |= {"unexported": run.unexported, "traceparent": f"00-{run.trace_id}-{ctx._parent.hex[16:]}-01"}
        rows = [
            Run(parent=run.pk, status="queued", trigger=f"{ctx._parent.hex}{i:08}", **same)
            for i in range(0 if posted.exists() else len(tasks))
        ]
        for row, task in zip(rows, tasks, strict=False):
            row.input = {**task, **around, "capacity": capacity, "message": task["input"]["message"]}
        masking = execution.journal.masking
        db.upsert(Run, [sealing.hidden(Run, vars(row)) if masking else vars(row) for row in rows])

    await execution.journal.flush()  # the tasks are named after this span, which must outlast a crash
    await db.write(write)
    done, spent, seen, since = dict[Any, Json](), Run(), None, time.monotonic()
    try:
        while True:
            states = await db.read(lambda: dict(posted.values_list("pk", "status")))
            ended = [pk for pk, status in states.items() if status not in OPEN and pk not in done]
            for pk, task in (await db.read(Run.objects.in_bulk, ended)).items():
                spent.spend(task.input_tokens, task.output_tokens, task.costs)
                error = None if task.status == "succeeded" else (task.error or {}).get("message", "It was cancelled.")
                made = {name: sealing.restored(task).outputs.get(name, empty) for name, empty in RESULT.items()}
                done[pk] = {"run": pk, "agent": task.agent, "error": error, **made}
            if (counts := Counter(states.values())) != seen:
                ctx.show("board", seen := counts)
                since = time.monotonic()
            if len(done) == len(states):
                return [done[pk] for pk in states]
            execution.park_if_leaving()
            ctx.check_cost(sum(map(Decimal, spent.costs.values()), Decimal(0)))
            if counts["queued"]:
                await db.view(jobs.wake_worker, queue_of(run.target))
                if not counts["running"] and time.monotonic() - since > PATIENCE_SECONDS:
                    join(queue_of(run.target))
            await asyncio.sleep(POLL_SECONDS)
    finally:
        if not execution.parked:  # else the next attempt adds them up again
            run.spend(spent.input_tokens, spent.output_tokens, spent.costs)


def _open_tasks() -> QuerySet[Run]:
    """After withdrawing those whose run has ended."""
    tasks = Run.unscoped.filter(parent__isnull=False, ended_at=None).order_by()
    parents: set[Any] = set(tasks.values_list("parent", flat=True).distinct())
    if parents := parents - set(Run.unscoped.filter(pk__in=parents, ended_at=None).values_list("pk", flat=True)):
        tasks.filter(parent__in=parents).exclude(status="running").update(status="cancelled", ended_at=timezone.now())
        tasks.filter(parent__in=parents).update(signal="cancel")
    return tasks


def sweep() -> None:
    for queue in set(map(queue_of, _open_tasks().filter(status="queued").values_list("target", flat=True).distinct())):
        jobs.wake_worker(queue)


def _claim(queue: str, most: int) -> tuple[list[Run], bool]:
    """The tasks that this process now holds, and whether any were waiting."""
    waiting, claimed = _open_tasks().filter(status="queued").order_by("id"), list[Run]()
    waiting = (waiting.filter if queue == "eval" else waiting.exclude)(target__startswith="experiment/")
    if leases.leaving.is_set() or not (head := list(waiting.values_list("pk", "tenant", "input")[:200])):
        return [], False
    tenants = Tenant.objects.filter(pk__in={tenant for _, tenant, _ in head})
    list(tenants.order_by("pk").select_for_update(no_key=True))  # so that two workers do not both take a last place
    load = Counter(Run.unscoped.filter(lease_until__isnull=False).exclude(agent="").values_list("tenant", "agent"))
    for pk, tenant, task in head:
        agent = min(task["candidates"], key=lambda each: load[tenant, each])
        free = len(claimed) < most and load[tenant, agent] < task["capacity"]
        if free and (run := leases.claim(waiting, pk, status="running", agent=agent, started_at=timezone.now())):
            claimed.append(run)
            load[tenant, agent] += 1
    return claimed, True


async def _work(queue: str) -> None:
    from aide.runs.lifecycle import take_over

    held = set[asyncio.Task]()
    while True:
        claimed, waiting = await db.write(_claim, queue, SLOTS - len(held))
        held |= {execution.task for each in claimed if (execution := await take_over(each))}
        if held:
            held = (await asyncio.wait(held, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED))[1]
        elif waiting:
            await asyncio.sleep(POLL_SECONDS)
        else:
            return


def join(queue: str) -> asyncio.Task | None:
    """Has this process work until the board is empty, unless it already does."""
    if queue in _working and not _working[queue].done():
        return None
    _working[queue] = loop.spawn(_work(queue), contextvars.Context())
    return _working[queue]


async def _attend(queue: str) -> None:
    if working := join(queue):
        await working


def attend(queue: str) -> None:
    loop.wait(_attend(queue))
