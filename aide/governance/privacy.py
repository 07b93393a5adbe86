"""Exporting and erasing what is a person's, and retention."""

import io
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from uuid import uuid7

import orjson
from django.apps import apps
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from aide.core import audit, db
from aide.core.access import acting_as, current
from aide.core.jobs import JobType
from aide.core.models import Preference, Tally, Tenant, TenantModel, User
from aide.core.models.preferences import overridden, preferences
from aide.llm.models import DailyUsage, Metered, Usage
from aide.runs import files
from aide.runs.models import Attachment, Conversation, Feedback, Handoff, Message, Pause, Run, Span
from aide.sdk import Failure

# What a run's owner is never shown, and what means nothing outside.
INTERNAL = ("tenant_id", "sealed", "terms", "holder", "lease_until", "speakers", "variables", "signal", "trigger")


def _owned(owner: str) -> Iterator[QuerySet]:
    """Every table with an `owner`, so that a plugin's is covered too."""
    for model in apps.get_models():
        if issubclass(model, TenantModel) and not hasattr(model, "KIND") and hasattr(model, "owner"):
            yield model.objects.filter(Q(owner=owner))


def _somebody() -> str:
    if not current().one_person:
        raise Failure("Name the `user`.", status=422)
    return current().owner


def export() -> bytes:
    """A zip. Steps are listed without their input and output, which hold prompts that are not the person's."""
    audit.record("export", audit.pseudonym(owner := _somebody()))
    tables: list[Any] = [rows.values() for rows in _owned(owner)]
    tables += [
        Message.objects.filter(conversation__owner=owner).values(),
        Feedback.objects.filter(run__owner=owner).values(),
    ]
    tables.append(
        Span.objects.filter(run__owner=owner).values("run", "kind", "name", "status", "started_at", "ended_at")
    )
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("profile.json", orjson.dumps(dict(current().profile)))
        for rows in tables:
            with archive.open(f"{rows.model._meta.model_name}.jsonl", "w") as file:
                for row in rows.iterator():
                    file.write(orjson.dumps({k: v for k, v in row.items() if k not in INTERNAL}, str) + b"\n")
        for kept in Attachment.objects.filter(owner=owner).defer("text"):
            archive.writestr(
                f"files/{kept.pk}/{kept.name.replace('/', '_').replace(chr(92), '_')}", files.content(kept)
            )
    return out.getvalue()


def _delete(rows: QuerySet) -> None:
    """In short transactions, so that chats go on meanwhile."""
    while ids := list(rows.order_by().values_list("pk", flat=True)[:200]):
        rows.model.objects.filter(pk__in=ids).only("pk").delete()


def erase(owner: str = "") -> None:
    """Leaves the account, and usage that names nobody."""
    owner = owner or _somebody()
    for file in Attachment.objects.filter(owner=owner).defer("text"):
        files.discard(file)
    with transaction.atomic():
        for total in DailyUsage.objects.filter(owner=owner):
            DailyUsage.objects.filter(pk=total.pk).update(id=uuid7(), owner="")  # its id is a hash of its owner
    for rows in _owned(owner):
        rows.update(owner="") if issubclass(rows.model, Metered) else _delete(rows)
    Pause.objects.filter(assignee=owner, values__isnull=False, run__ended_at__isnull=False).update(values={})
    Handoff.objects.filter(attendant=owner).update(attendant="")
    audit.record("erase", audit.pseudonym(owner))
    if connection.vendor == "sqlite":  # the log holds old pages until it is emptied
        transaction.on_commit(lambda: db.query("PRAGMA wal_checkpoint(TRUNCATE)", []))


def remove(user: User) -> None:
    erase(user.ref)
    user.delete()


def expire() -> None:
    kept, now = preferences(), timezone.now()
    ended = Run.objects.filter(ended_at__isnull=False)
    for days, rows, field in [
        (kept.keep_conversations_days, Conversation.objects.all(), "updated_at"),
        (kept.keep_traces_days, ended.filter(conversation=None).exclude(target__startswith="experiment/"), "ended_at"),
        (kept.keep_traces_days, Span.objects.filter(run__ended_at__isnull=False), "run__ended_at"),
        (kept.keep_calls_days, Usage.objects.all(), "created_at"),
    ]:
        if days:
            _delete(rows.filter(**{f"{field}__lt": now - timedelta(days=days)}))


EXPIRE = JobType("aide.governance.privacy.EXPIRE", lambda _: expire())


def sweep() -> None:
    """Queues retention once an hour, for the tenants that have any."""
    tenants = Tenant.objects.all()
    if not any(name.startswith("keep_") for name in overridden()):
        tenants = tenants.filter(pk__in=Preference.unscoped.filter(key__startswith="keep_").values("tenant"))
    for tenant in tenants:
        with acting_as(tenant.system()):
            if Tally.once("retention", timezone.now() + timedelta(hours=1)):
                EXPIRE.enqueue(tenant.pk)
