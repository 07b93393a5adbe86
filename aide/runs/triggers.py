"""Runs that no user starts. They act as an anonymous visitor would, so a trigger gives its author no new rights."""

import hashlib
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from aide.core import db, loop
from aide.core.access import Actor, acting_as
from aide.core.jobs import JobType
from aide.core.models import Definition
from aide.runs import lifecycle, targets
from aide.runs.models import Run, RunTotal
from aide.sdk import Failure, Json


def owner(source: Definition, cause: str) -> str:
    return f"app:{source.KIND}-{source.pk}:{cause}"


async def start(source: Definition, cause: str, event: str, target: str, input: Json) -> UUID:
    """The same event again gives the same run."""
    trigger = hashlib.sha256(f"{owner(source, cause)} {event}".encode()).hexdigest()
    with acting_as(Actor(source.tenant_id, source.tenant.generation, owner(source, cause), app=target)):
        if known := await db.read(Run.objects.filter(trigger=trigger).exclude(trigger="").first):
            return known.pk
        return (await lifecycle.start(await targets.service("published").get(target), input, trigger=trigger)).run.pk


def log(source: Definition) -> QuerySet[Run]:
    """What its schedule started."""
    return Run.objects.filter(owner=owner(source, "schedule"), parent=None)


def _scheduled(argument: str) -> None:
    """A run that is refused is stored as failed, so that somebody sees why."""
    ref, _, due = argument.partition(" ")
    kind, _, key = ref.partition("/")
    source: Any = Definition.kinds()[kind].objects.filter(key=key).select_related("tenant").first()
    if source is None:
        return
    target, input = source.scheduled_run()
    try:
        loop.wait(start(source, "schedule", due, target, input))
    except Failure as failure:
        if failure.code == "unavailable":
            raise
        error = {"code": failure.code, "message": failure.message}
        run = Run(target=target, owner=owner(source, "schedule"), status="failed", error=error)
        run.ended_at = run.started_at
        run.save()
        RunTotal.add([vars(run)])


SCHEDULED = JobType(f"{__name__}.SCHEDULED", _scheduled)
