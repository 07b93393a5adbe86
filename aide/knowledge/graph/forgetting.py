"""Deletes what a base sent to an outside index, once the base is gone or sends elsewhere."""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from aide import registry
from aide.core import loop
from aide.core.access import acting_as
from aide.core.http import Client
from aide.core.jobs import JobType
from aide.core.models import Tally
from aide.knowledge.models.bases import Leftover
from aide.sdk import Failure, Server

PATIENCE = timedelta(days=7)
log = logging.getLogger(__name__)


def _forget(pk: str) -> None:
    for row in Leftover.objects.filter(pk=pk):
        try:
            server = Server(row.url, row.key.reveal("Its key"), row.name)
            done = loop.wait(registry.engines.get(row.engine)().sync(Client(), server, {}))
        except Failure as failure:
            if done := row.since < timezone.now() - PATIENCE:
                log.warning("%s keeps the documents named %s-*. %s", row.url, row.name, failure.message)
        if done:
            row.delete()


FORGET = JobType(f"{__name__}.FORGET", _forget, queue="ingest")


def sweep() -> None:
    for row in Leftover.unscoped.select_related("tenant"):
        with acting_as(row.tenant.system()):
            if Tally.once(("leftover", row.pk), timezone.now() + timedelta(seconds=3 * settings.LEASE_SECONDS)):
                FORGET.enqueue(row.pk)
