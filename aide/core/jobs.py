"""Background jobs. The table is the truth and a Celery message only wakes a worker, so a lost one loses nothing."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from aide.core import leases
from aide.core.access import acting_as
from aide.core.models import Job
from aide.sdk import Failure

log = logging.getLogger(__name__)
# Fewer than the worker has threads, so that a backlog never holds up the tick.
_slots = {queue: threading.Semaphore(2) for queue in ("default", "ingest")}


@dataclass
class JobType:
    """Assigned to a module-level name, which `name` spells out. `run` must be safe to repeat."""

    name: str
    run: Callable[[str], None]
    # Told the argument and the cause when the job has failed for the last time.
    give_up: Callable[[str, str], None] = lambda *_: None
    queue: str = "default"

    def enqueue(self, argument: Any, wake: bool = True) -> None:
        """Queues the job as the present transaction commits, unless it is already queued or running."""
        Job.objects.bulk_create([Job(name=self.name, argument=str(argument), queue=self.queue)], ignore_conflicts=True)
        if wake:
            transaction.on_commit(partial(wake_worker, self.queue))

    @contextmanager
    def taking(self, arguments: list[str]) -> Iterator[set[str]]:
        """Lets a job do some of its queued fellows' work too. Those still in the set at the end are done."""
        lease, waiting = leases.fresh(), due().filter(name=self.name, argument__in=arguments, attempts=0)
        mine = Job.unscoped.filter(name=self.name, argument__in=arguments, holder=lease["holder"])
        taken = set(mine.values_list("argument", flat=True)) if arguments and waiting.update(**lease) else set()
        any_taken = bool(taken)
        yield taken
        if any_taken:
            mine.filter(argument__in=taken).delete()
            mine.update(holder="", lease_until=timezone.now())


def wake_worker(queue: str) -> None:
    from aide.core.celery import work

    try:
        work.apply_async([queue], queue=queue, retry=False)
    except Exception as error:
        log.warning("The broker took no message, so the job waits for the next tick: %s", error)


def due() -> QuerySet[Job]:
    return Job.unscoped.filter(lease_until__lte=timezone.now())


def run_next(**among: Any) -> bool:
    """Runs the oldest due job, and returns whether there was one."""
    while (pk := due().filter(**among).order_by("lease_until").values_list("pk", flat=True).first()) is not None:
        if job := leases.claim(due(), pk):
            leases.hold(job)
            try:
                with acting_as(job.tenant.system()):
                    _run(job)
            finally:
                leases.release(job.holder)
            return True
    return False


def _run(job: Job) -> None:
    mine = Job.objects.filter(pk=job.pk, holder=job.holder)
    job_type: JobType = import_string(job.name)
    if job.attempts > leases.MAX_ATTEMPTS:
        job_type.give_up(job.argument, f"Its worker stopped {leases.MAX_ATTEMPTS} times.")
    else:
        try:
            job_type.run(job.argument)
        except Exception as error:
            known = error.message if isinstance(error, Failure) else None
            log.error("Job %s(%s) failed. %s", job.name, job.argument, known or "", exc_info=not known)
            if job.attempts < leases.MAX_ATTEMPTS:
                mine.update(holder="", lease_until=timezone.now() + timedelta(seconds=2**job.attempts))
                return
            job_type.give_up(job.argument, known or "An unexpected error stopped it. The server's log has the details.")
    mine.delete()


def drain(queue: str) -> None:
    if _slots[queue].acquire(blocking=False):
        try:
            while not leases.leaving.is_set() and run_next(queue=queue):
                pass
        finally:
            _slots[queue].release()


def tick() -> None:
    """The sweeper: picks up whatever is overdue, then wakes a worker for jobs whose message was lost."""
    for sweep in settings.SWEEPS:
        try:
            import_string(sweep)()
        except Exception:
            log.exception("%s failed", sweep)
    for queue in due().values_list("queue", flat=True).distinct():
        wake_worker(queue)
