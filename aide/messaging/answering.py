"""Answers an acknowledged message. After a crash it starts again, finds its run, and sends what is still unsent."""

import logging
from uuid import UUID

from django.db.models import Count
from django.utils.crypto import salted_hmac

from aide.core import db, loop
from aide.core.access import acting_as, current, require
from aide.core.jobs import JobType
from aide.messaging import deliveries, identity, replies
from aide.messaging.models import Channel, Delivery
from aide.runs import conversations, lifecycle, reading, targets
from aide.runs.models import Run
from aide.sdk import Failure, Incoming, Json, NotFound

log = logging.getLogger(__name__)


async def answer(pk: str) -> None:
    """Raises only what is worth another try."""
    rows = Delivery.objects.filter(pk=pk, message__isnull=False)
    if (delivery := await db.read(rows.select_related("channel__app", "channel__tenant").first)) is None:
        return
    channel, kept, unsent = delivery.channel, delivery.message or {}, delivery.unsent
    message = Incoming.model_validate(kept)
    try:
        plugin = channel.plugin()
        if unsent is None and (kept.get("pause") or await plugin.addressed(message)):
            with acting_as(await identity.actor_for(channel, plugin, message)):
                text, pause = await _reply(channel, message, delivery.digest, kept.get("pause"))
            unsent = replies.parts(text, plugin.max_bytes)
            kept |= {"text": "", "pause": pause, "round": kept.get("round", 0) + 1}
        while unsent:
            await db.write(lambda: rows.update(message=kept, unsent=unsent))
            await plugin.send(message, unsent[0], f"{delivery.digest[:32]}-{kept.get('round', 0)}-{len(unsent)}")
            del unsent[0]
    except Failure as failure:
        if failure.transient:
            await db.write(lambda why: rows.update(problem=why), failure.message)
            raise
        return await db.write(deliveries.close, pk, failure.message)
    await db.write(lambda: rows.update(message=kept if kept.get("pause") else None, unsent=None, problem=""))


ANSWER = JobType(f"{__name__}.ANSWER", lambda pk: loop.wait(answer(pk)), deliveries.give_up)


def sweep() -> None:
    """Queues the rest of each answer whose run was paused, and has since ended or paused again."""
    idle = Delivery.unscoped.filter(message__isnull=False, unsent__isnull=True).select_related("tenant", "channel")
    waiting = {delivery: pause for delivery in idle if (pause := (delivery.message or {}).get("pause"))}
    runs = Run.unscoped.filter(trigger__in=[delivery.digest for delivery in waiting]).exclude(trigger="")
    states = {trigger: state for trigger, *state in runs.values_list("trigger", "status").annotate(Count("pauses"))}
    for delivery, pause in waiting.items():
        with acting_as(delivery.tenant.system()):
            if not (delivery.channel.enabled and (state := states.get(delivery.digest))):
                deliveries.close(str(delivery.pk))
            elif state[0] != "running" and state != ["paused", pause["count"]]:
                ANSWER.enqueue(delivery.pk)


async def _reply(channel: Channel, message: Incoming, trigger: str, pause: Json | None) -> tuple[str, Json | None]:
    """What the run has said since that pause, and the pause that it is now at."""
    try:
        require("run", ref := channel.app.ref)
        if (run := await db.read(Run.objects.filter(trigger=trigger).exclude(trigger="").first)) is None:
            if not message.text:
                return replies.NOT_TEXT, None
            frozen, turn = await targets.service("published").get(ref), await _turn(channel, message)
            run = (await lifecycle.start(frozen, {"message": message.text, "inputs": {}}, turn, trigger=trigger)).run
        while (found := await reading.look(run.pk))["status"] == "running":
            async for _ in reading.rejoin(run):
                pass
        if "escalated" in found["outputs"]:
            place = {"channel": channel.pk, "message": message.model_dump() | {"text": ""}}
            await db.write(conversations.variables, run.conversation_id, deliveries.PLACE, place)
        text = replies.worded(found | {"text": found["text"][pause["said"] if pause else 0 :]})
        if found["status"] != "paused":
            return text, None
        now = {"said": len(found["text"]), "count": await db.read(run.pauses.count)}
        return "" if now == pause else text, now
    except Failure as failure:
        if failure.code == "unavailable":
            raise Failure(failure.message, transient=True) from None
        log.warning("%s could not answer: %s", channel.ref, failure.message)
        return replies.refused(failure.message), None


async def _turn(channel: Channel, message: Incoming) -> conversations.Turn:
    """The conversation's id follows from its thread and owner, so two first messages at once still share one."""
    place = repr([channel.pk, channel.app_id, current().owner, message.chat, message.thread])
    pk = UUID(bytes=salted_hmac("aide.messaging", place, algorithm="sha256").digest()[:16], version=4)
    try:
        return await conversations.ask(channel.app.ref, message.text, pk)
    except NotFound:
        turn = await conversations.ask(channel.app.ref, message.text)
        turn.conversation.pk = turn.question.conversation_id = pk
        return turn
