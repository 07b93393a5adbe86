"""Takes messages in. Each is stored with a job before it is acknowledged, so that a crash loses none."""

import hashlib
import logging
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta

from django.utils import timezone

from aide.core import db, leases
from aide.core.jobs import JobType
from aide.core.models import Job
from aide.messaging import replies
from aide.messaging.models import Channel, Delivery
from aide.runs.models import Conversation, Run
from aide.sdk import Failure, Incoming, Json, NotFound

# Longer than any vendor goes on delivering an event.
REMEMBERED = timedelta(days=3)
# Among a conversation's variables, where it is in its messenger. No workflow can have this key.
PLACE = "(messenger)"
log = logging.getLogger(__name__)


def channel_at(tenant: str, key: str) -> Channel:
    if found := Channel.unscoped.filter(tenant__key=tenant, key=key).select_related("tenant").first():
        return found
    raise NotFound("The channel")


def read(channel: Channel, headers: Mapping[str, str], body: bytes) -> Incoming | Json:
    plugin = channel.plugin()
    try:
        return plugin.receive(headers, body)
    except LookupError, TypeError, ValueError, AttributeError:
        raise Failure(f"The body is not an event that {plugin.label} sends.") from None


def accept(channel: Channel, message: Incoming, job: JobType) -> Job | None:
    """The job that answers it, already leased to this process. None if it has come before, or a worker must."""
    Delivery.objects.filter(created_at__lt=timezone.now() - REMEMBERED, message__isnull=True).delete()
    digest = hashlib.sha256(repr(["im", channel.pk, message.chat, message.id]).encode()).hexdigest()
    stored = message.model_dump() | {"text": message.text.replace("\0", "").strip()}
    delivery, new = Delivery.objects.get_or_create(digest=digest, defaults={"channel": channel, "message": stored})
    if new and not leases.leaving.is_set():
        return Job.objects.create(name=job.name, argument=str(delivery.pk), attempts=1, **leases.fresh())
    if new:
        job.enqueue(delivery.pk)
    return None


def forward(conversation: Conversation, run: Run) -> Delivery | None:
    """A person's reply in an escalated conversation, if that is in a messenger."""
    place = conversation.variables.get(PLACE)
    if not (channel := place and Channel.objects.filter(pk=place["channel"], enabled=True).first()):
        return None
    unsent = replies.parts(f"{run.outputs['person']}: {run.text}", channel.plugin().max_bytes)
    return Delivery.objects.create(channel=channel, digest=run.pk.hex, message=place["message"], unsent=unsent)


async def attend(job: Job, work: Callable[[str], Awaitable[None]]) -> None:
    """Does the job here, where it waits behind no other. If that fails, its lease ends and a worker tries again."""
    leases.hold(job)
    mine = Job.objects.filter(pk=job.pk, holder=job.holder)
    try:
        await work(job.argument)
        await db.write(mine.delete)
    except Exception as error:
        log.warning("IM message %s is left to a worker: %r", job.argument, error)
        await db.write(lambda: mine.update(holder="", lease_until=timezone.now()))
    finally:
        leases.release(job.holder)


def close(pk: str, problem: str = "") -> None:
    if problem:
        log.error("IM message %s got no reply: %s", pk, problem)
    Delivery.objects.filter(pk=pk).update(message=None, unsent=None, problem=problem)


def give_up(pk: str, cause: str) -> None:
    """The last attempt's own failure says more than the job's, if there was one."""
    close(pk, Delivery.objects.filter(pk=pk).values_list("problem", flat=True).first() or cause)
