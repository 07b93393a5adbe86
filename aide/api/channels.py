"""The webhook that instant messengers call."""

from typing import Any

from django.dispatch import receiver
from django.http import HttpRequest
from ninja import Router

from aide.api.errors import json_response
from aide.core import db, loop
from aide.core.access import acting_as
from aide.messaging import deliveries
from aide.messaging.answering import ANSWER, answer
from aide.runs import handoffs
from aide.sdk import Incoming

router = Router(tags=["channels"])


@receiver(handoffs.replied)
def forward(conversation: Any, run: Any, **_: Any) -> None:
    if delivery := deliveries.forward(conversation, run):
        ANSWER.enqueue(delivery.pk)


@router.post("/im/{slug:tenant}/{key}", auth=None)
async def im_event(request: HttpRequest, tenant: str, key: str) -> Any:
    """An IM channel's events. It needs the vendor's signature, and no token. The reply is sent afterwards."""
    channel = await db.read(deliveries.channel_at, tenant, key.replace("\0", ""))
    if not isinstance(message := deliveries.read(channel, request.headers, request.body), Incoming):
        return json_response(message)
    with acting_as(channel.tenant.system()):
        if channel.enabled and (job := await db.write(deliveries.accept, channel, message, ANSWER)):
            loop.spawn(deliveries.attend(job, answer))
    return json_response({})
