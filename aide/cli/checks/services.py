"""Whether what the installation is set up to use answers."""

import socket
import ssl
import time
import uuid
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.core.mail import mailers
from django.db import connection
from django.utils import timezone

from aide.cli.checks import TIMEOUT, Finding, Findings
from aide.core import jobs, loop, setup
from aide.core.access import acting_as
from aide.core.celery import app
from aide.core.http import Client
from aide.core.models import Job, Tally
from aide.sdk import Failure

PROBES = [
    DEFAULT := jobs.JobType(f"{__name__}.DEFAULT", lambda _: None),
    INGEST := jobs.JobType(f"{__name__}.INGEST", lambda _: None, queue="ingest"),
]


def database() -> Findings:
    if connection.vendor == "postgresql":
        import psycopg  # directly, since the pool would hide the cause

        parameters: Any = connection.get_connection_params() | {"connect_timeout": TIMEOUT}
        with psycopg.connect(**parameters) as direct:
            if not direct.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchone():
                yield Finding("fault", "PostgreSQL lacks pgvector.", "Install pgvector on the database's server.")
                return
    setup.prepare()
    yield Finding("ok", f"{connection.display_name} answers.")


def broker() -> Findings:
    timeouts = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT}
    with app.connection_for_write(connect_timeout=TIMEOUT, transport_options=timeouts) as link:
        link.ensure_connection(max_retries=0).channel()
    yield Finding("ok", "It answers.")


def _gone(rows: Any, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while (there := rows.exists()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not there


def workers() -> Findings:
    """Leaves jobs that only a worker removes, and an expired row that only the scheduler's sweep does."""
    name = uuid.uuid4().hex
    probes, expired = Job.unscoped.filter(argument=name), Tally.unscoped.filter(pk=name)
    with acting_as(setup.first_superuser().tenant.system()), ExitStack() as tidy:
        tidy.callback(probes.delete)
        tidy.callback(expired.delete)
        Tally.objects.create(id=name, count=0, expires_at=timezone.now())
        for probe in PROBES:
            probe.enqueue(name)
        _gone(probes, TIMEOUT)
        busy = Job.unscoped.exclude(holder="").filter(lease_until__gt=timezone.now()).values("queue")
        idle = sorted(probes.exclude(queue__in=busy).values_list("queue", flat=True))
        if len(idle) == len(PROBES):
            message = f"No worker answers, and {jobs.due().exclude(argument=name).count()} jobs wait."
            yield Finding("warning", message, "Start the server with `aide up`.")
            return
        for queue in idle:
            yield Finding("fault", f"No worker serves the queue '{queue}'.", "Add it to a worker's AIDE_QUEUES.")
        if _gone(expired, settings.LEASE_SECONDS / 4 + 2 * TIMEOUT):
            yield Finding("ok", "A worker and the scheduler are alive.")
        elif settings.QUEUE_URL:
            yield Finding("warning", "No sweep came in time.", "Check the schedule that calls the function.")
        else:
            yield Finding("fault", "The scheduler is not running.", "Start it with `aide up --only beat`.")


def storage() -> Findings:
    config = settings.STORAGES["default"]
    if settings.STORAGE_URL:
        from botocore.config import Config

        own: Any = storages["default"]
        brief = Config(connect_timeout=TIMEOUT, read_timeout=TIMEOUT, retries={"max_attempts": 0})
        config = config | {"OPTIONS": config["OPTIONS"] | {"client_config": own.client_config.merge(brief)}}
    store = storages.create_storage(config)
    name = store.save(f"probe-{uuid.uuid4().hex}", ContentFile(b"probe"))
    try:
        with store.open(name) as file:
            same = file.read() == b"probe"
    finally:
        store.delete(name)
    if not same or store.exists(name):
        raise Failure("A file came back changed, or stayed after it was deleted.")
    yield Finding("ok", "A file was written, read and deleted.")


def public_address() -> Findings:
    async def status() -> int:
        async with Client(trusted=True).request("GET", f"{settings.PUBLIC_URL}/login/", timeout=TIMEOUT) as response:
            return response.status

    if not settings.CSRF_TRUSTED_ORIGINS:
        yield Finding("warning", "Links lead to this machine only.", "Set AIDE_PUBLIC_URL to the address people use.")
        return
    if (address := urlsplit(settings.PUBLIC_URL)).scheme not in ("http", "https") or not address.hostname:
        raise Failure("AIDE_PUBLIC_URL is not an http or https address.")
    try:
        if (code := loop.wait(status())) >= 400:
            raise Failure(f"{address.hostname} answers with status {code}.")
        yield Finding("ok", f"{address.hostname} answers.")
    except Failure as failure:
        if isinstance(failure.__cause__, ssl.SSLError):
            yield Finding("fault", failure.message, "Mend its certificate, or name its authority in AIDE_CA_FILE.")
        else:
            yield Finding("warning", failure.message, "Start the server, and lead AIDE_PUBLIC_URL to it.")


def proxy() -> Findings:
    if settings.PROXY_URL:
        if (address := urlsplit(settings.PROXY_URL)).scheme not in ("http", "https") or not address.hostname:
            raise Failure("AIDE_PROXY_URL is not an http or https address.")
        port = address.port or (443 if address.scheme == "https" else 80)
        socket.create_connection((address.hostname, port), TIMEOUT).close()
        yield Finding("ok", f"{address.hostname} takes connections.")


def authorities() -> Findings:
    if settings.CA_FILE:
        ssl.create_default_context(cafile=settings.CA_FILE)
        yield Finding("ok", "AIDE_CA_FILE holds certificates.")


def mail() -> Findings:
    if settings.SMTP_URL:
        mailer: Any = mailers.default
        mailer.timeout = TIMEOUT
        with mailer:
            yield Finding("ok", f"{mailer.host} accepts this installation. Nothing was sent.")
