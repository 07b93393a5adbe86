"""Starting, stopping and continuing runs."""

import asyncio
import hmac
import time
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import UUID, uuid7

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from aide.core import audit, db, leases, logs, loop, schemas
from aide.core.access import Actor, acting_as, current, narrowed, require, within_scope
from aide.core.models import User
from aide.core.models.preferences import preferences
from aide.runs import pauses, reading, sealing, targets
from aide.runs.context import RunContext
from aide.runs.conversations import Turn
from aide.runs.execution import POLL_SECONDS, Execution, live
from aide.runs.journal import Lost
from aide.runs.models import Message, Pause, Run, RunTotal, Span
from aide.sdk import Failure, Json, NotFound


def _new(target: str, input: Json, **fields: Any) -> Run:
    actor = current()
    visitor = [list(actor.principals), actor.profile] if actor.app and (actor.principals or actor.profile) else None
    visitor = [[], {}, *actor.scope] if actor.scope else visitor
    fields |= {"traceparent": logs.parent.get(), "unexported": bool(settings.OTLP_ENDPOINT)}
    return Run(
        target=target,
        input=input,
        owner=actor.owner,
        visitor=visitor,
        token=actor.token,
        attempts=1,
        **leases.fresh(),
        **fields,
    )


async def _begin(run: Run, specs: dict[str, Json]) -> Execution:
    return Execution(run, specs, await targets.service("governor").of(run))


def _unstored() -> Failure:
    return Failure("The run could not be stored. Try again.", "unavailable", 503)


async def start(
    frozen: targets.Frozen, input: Json, turn: Turn | None = None, history: list[Json] | None = None, trigger: str = ""
) -> Execution:
    """Returns once the run is stored. It then goes on by itself, whatever happens to the caller."""
    require("run", frozen.ref)
    run = _new(frozen.ref, input, snapshot_id=frozen.id, history=history, trigger=trigger)
    execution = await _begin(run, frozen.specs)
    await execution.governor.admit()
    if turn:
        run.conversation_id = turn.conversation.pk
        run.input = input | {"attachments": turn.conversation.files} if turn.conversation.files else input
        run.history = str(turn.question.parent) if turn.question.parent else history
        answer = Message(id=run.pk, conversation_id=run.conversation_id, parent=turn.question.pk, role="assistant")
        execution.answer = answer
        if turn.escalated:
            run.input, run.outputs = run.input | {"escalated": True}, {"escalated": turn.escalated}
        execution.journal.save(turn.conversation, turn.question, answer)
    return await _stored(execution)


async def replay(old: Run, step: UUID) -> Execution:
    """A new run of the same snapshot, in which what had finished before that step keeps its result."""
    require("change", old.target)  # it takes other people's results on trust
    require("run", old.target)
    spans: list[Span] = await db.read(lambda: [sealing.restored(span) for span in old.spans.all()])
    if old.snapshot_id is None or old.parent or (chosen := next((s for s in spans if s.pk == step), None)) is None:
        raise NotFound("A step that can be replayed")
    run = _new(old.target, sealing.restored(old).input, snapshot_id=old.snapshot_id, history=old.history)
    before = [s for s in spans if s.ended_at and s.ended_at <= chosen.started_at and s.status != "running"]
    kept = [s for s in spans if (s in before and s.kind != "pause") or f"{chosen.path}/".startswith(f"{s.path}/")]
    ids = {span.pk: uuid7() for span in kept}
    for span in kept:
        span.status = span.status if span in before else "paused"
        span.pk, span.run_id, span.parent = ids[span.pk], run.pk, ids.get(span.parent)  # type: ignore[arg-type]
        span.started_at = span.ended_at = run.started_at
    specs, cited = await db.read(lambda: (targets.load(run.snapshot_id).specs, reading.citations(old)))
    execution = Execution(run, specs, await targets.service("governor").of(run), spans=kept, citations=cited, said=old)
    await execution.governor.admit()
    execution.journal.save(*kept)
    return await _stored(execution)


async def _stored(execution: Execution) -> Execution:
    _launch(execution)
    try:
        await execution.journal.flush()  # shares a transaction with the runner's own first flush
    except Lost:
        raise _unstored() from None
    return execution


def _launch(execution: Execution) -> None:
    run, ctx = execution.run, RunContext(execution)
    if run.parent:
        ctx._bound, ctx.shared = run.input["bound"] and tuple(run.input["bound"]), run.input["shared"]
        execution.launch(lambda: ctx.call(run.agent, run.input["input"], quiet=True))
    elif run.input.get("escalated"):  # people answer it
        execution.launch(lambda: ctx.note("escalated", {}))
    else:
        execution.launch(lambda: ctx.call(run.target, run.input))


async def perform[T](target: str, input: Json, fn: Callable[[RunContext], Awaitable[T]], **fields: Any) -> T:
    """Does the platform's own work as a run, so that its model calls are traced and metered like any other."""
    execution, results = await _begin(_new(target, input, **fields), {}), []
    if "conversation_id" not in fields:  # which was counted already
        await execution.governor.admit()

    async def body() -> Json:
        results.append(await fn(RunContext(execution)))
        return {}

    execution.launch(body)
    await asyncio.shield(execution.task)
    if not results:
        raise execution.failure or _unstored()
    return results[0]


async def cancel(pk: UUID) -> Json:
    while (run := await db.read(reading.owned, pk)).status in ("running", "paused"):
        if execution := live.get(pk):
            execution.cancel()
            await asyncio.shield(execution.task)
        elif not await db.write(_cancel_elsewhere, pk):
            await asyncio.sleep(POLL_SECONDS)
    return await db.read(reading.describe, run)


def _cancel_elsewhere(pk: UUID) -> bool:
    run = Run.objects.filter(pk=pk)
    run.filter(status="running").update(signal="cancel")
    return end(run.filter(status="paused"), "cancelled") or end(run.filter(lease_until__lt=timezone.now()), "cancelled")


def end(rows: Any, status: str, error: Json | None = None) -> bool:
    """Ends a run that no process is executing."""
    run = rows.select_for_update().first()
    if run:
        now = timezone.now()
        rows.filter(pk=run.pk).update(status=status, error=error, holder="", lease_until=None, ended_at=now)
        RunTotal.add([vars(run) | {"status": status, "ended_at": now}])
        run.spans.filter(status__in=("running", "paused")).update(status=status, ended_at=now)
    return bool(run)


async def answer(pk: UUID, token: str, values: Json) -> Run:
    """Closes a pause, and returns once its run is going on here."""
    while (run := await db.write(_answer, pk, token, values)) is None:
        await asyncio.sleep(POLL_SECONDS)  # another branch of the run is still at work
    await asyncio.shield(loop.spawn(take_over(run)))
    return run


async def resume(pk: UUID, token: str, values: Json) -> Json:
    return await stopped(await answer(pk, token, values))


def _answer(pk: UUID, token: str, values: Json) -> Run | None:
    run = Run.objects.select_for_update().filter(pk=pk).first()
    mine = [pause for pause in run.pauses.all() if current().owns(pause.assignee)] if run else []
    pause = next((pause for pause in mine if hmac.compare_digest(pause.token.encode(), token.encode())), None)
    if run is None or pause is None or not within_scope(run.target):
        raise NotFound("A pause of yours with this token")
    orphan = run.parent and not Run.objects.filter(pk=run.parent, ended_at=None).exists()
    if orphan or pause.values is not None or run.status not in ("running", "paused"):
        raise Failure("This pause is no longer open.", "conflict", 409)
    if problem := schemas.problem(pause.schema, values, "values"):
        raise Failure(problem, "invalid", 422)
    if claimed := _reopen(pk, "paused"):
        run.pauses.filter(pk=pause.pk).update(
            values=sealing.closed(values) if preferences().mask_in_storage else values
        )
        outcome = ("approved" if values.get("approved") else "rejected") if pause.kind == "approval" else "answered"
        audit.record(pause.kind, run.target, outcome, run=pk, of=pause.prompt)
    return claimed


def expire() -> None:
    """Continues the runs whose pause nobody answered in time."""
    for pause in pauses.open_ones(Pause.unscoped.filter(deadline__lt=timezone.now())).select_related("tenant"):
        with acting_as(pause.tenant.system()), transaction.atomic():
            if run := _reopen(pause.run_id, "paused"):
                run.pauses.filter(pk=pause.pk, values__isnull=True).update(values={}, expired=True)
        if run:
            loop.wait(take_over(run))


async def retry(pk: UUID) -> Json:
    await asyncio.shield(loop.spawn(take_over(run := await db.write(_forget_failure, pk))))
    return await stopped(run)


def _forget_failure(pk: UUID) -> Run:
    failed = reading.owned(pk)
    if failed.snapshot_id is None or (run := _reopen(pk, "failed")) is None:
        raise Failure("Only a failed run can be retried.", "conflict", 409)
    # A failure that the runner caught and went past stays a checkpoint: its step must not happen twice.
    cause = (failed.error or {}).get("message", "")  # a step around it may have put its own name in front
    fatal = [s.pk for s in run.spans.filter(status="failed") if s.error is None or cause.endswith(s.error["message"])]
    run.spans.filter(pk__in=fatal, error__isnull=False).update(status="paused")
    run.spans.filter(pk__in=fatal, error__isnull=True).update(status="running")
    run.pauses.filter(expired=True).delete()
    return run


def _reopen(pk: UUID, status: str) -> Run | None:
    changes = {"status": "running", "attempts": 1, "signal": "", "error": None, "ended_at": None}
    return leases.claim(Run.objects.filter(status=status), pk, **changes)


async def stopped(run: Run) -> Json:
    """The run object once it next stops. An assignee who is not its owner learns only how it stands."""
    if execution := live.get(run.pk):
        await asyncio.shield(execution.task)
    while (found := await db.read(lambda: reading.describe(Run.objects.get(pk=run.pk))))["status"] == "running":
        if time.monotonic() > reading.deadline.get():
            break
        await asyncio.sleep(POLL_SECONDS)
    return found if current().owns(run.owner) else found | {"text": "", "outputs": {}, "citations": []}


async def take_over(run: Run) -> Execution | None:
    """Runs a claimed run's function again, as its owner, over the spans that it already has."""
    with acting_as(run.tenant.system()):
        try:
            actor, execution = await db.read(_restore, run)
        except Failure as failure:
            error = {"code": failure.code, "message": failure.message}
            await db.write(end, Run.objects.filter(pk=run.pk, holder=run.holder), "failed", error)
            return None
    with acting_as(actor):
        _launch(execution)
    return execution


def owner_of(run: Run) -> Actor:
    """As they are now."""
    principals, profile, *scope = run.visitor or ((), {})
    actor = Actor(
        run.tenant_id,
        run.tenant.generation,
        run.owner,
        app=run.target,
        principals=frozenset(principals),
        profile=profile,
    )
    if run.owner == "system":
        actor = run.tenant.system()
    elif run.owner.startswith("user:"):
        if (user := User.unscoped.filter(pk=run.owner.removeprefix("user:"), is_active=True).first()) is None:
            raise Failure("The user who started it is no longer active.", "denied")
        actor = narrowed(user.actor(run.tenant), scope)
    return actor


def _restore(run: Run) -> tuple[Actor, Execution]:
    if run.snapshot_id is None or run.attempts > leases.MAX_ATTEMPTS:
        raise Failure("The process that ran it stopped.", "interrupted")
    with acting_as(actor := owner_of(run)):
        require("run", run.target)
        answer, specs = Message.objects.filter(pk=run.pk).first(), targets.load(run.snapshot_id).specs
        governor, spans = targets.service("governor")(sealing.restored(run)), map(sealing.restored, run.spans.all())
        return actor, Execution(run, specs, governor, answer, spans, run.pauses.all(), reading.citations(run))


def recover(queue: str = "") -> None:
    """Picks up the runs whose process died or handed them over."""
    expired = Run.unscoped.filter(lease_until__lt=timezone.now())
    for pk in expired.order_by().values_list("pk", flat=True):
        if not leases.leaving.is_set() and (run := leases.claim(expired, pk)):
            loop.wait(take_over(run))
