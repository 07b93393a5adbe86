import hashlib
import math
import time
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid7

from django.db import connection, models
from django.utils import timezone

from aide.core import db
from aide.core.access import current
from aide.core.fields import OrderedJson
from aide.core.models.people import UserToken
from aide.core.models.tenants import TenantModel
from aide.sdk import Failure

ADD = """INSERT INTO core_tally (id, tenant_id, count, expires_at) VALUES (%s, %s, %s, %s) ON CONFLICT (id) DO UPDATE
    SET count = CASE WHEN core_tally.count > %s THEN core_tally.count + %s ELSE excluded.count END,
    expires_at = excluded.expires_at WHERE core_tally.count <= %s RETURNING count"""


class AuditEntry(TenantModel):
    """Who did what to which object. It holds ids and hashes, never what was said: see aide.core.audit."""

    GUARD = "audit"

    id = models.UUIDField(primary_key=True, default=uuid7)
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=250)
    action = models.CharField(max_length=50)
    object = models.CharField(max_length=250)
    outcome = models.CharField(max_length=50)
    run = models.UUIDField(null=True)
    digest = models.CharField("hash of its input", max_length=64, blank=True)
    # Each field's value before and after.
    changes = OrderedJson(default=dict)
    seal = models.CharField(max_length=64)
    position = models.BigIntegerField(null=True)
    link = models.CharField(max_length=64, blank=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit entries"
        indexes = [models.Index(fields=["position", "tenant"])]

    def __str__(self) -> str:
        return f"{self.action} {self.object}"


class Tally(TenantModel):
    """A number that processes share. Its id is a hash, since its name may be a person's."""

    id = models.CharField(primary_key=True, max_length=64)
    count = models.BigIntegerField()
    expires_at = models.DateTimeField(db_index=True)

    @staticmethod
    def named(*name: Any) -> str:
        return hashlib.sha256(repr((current().tenant_id, name)).encode()).hexdigest()[:32]

    @staticmethod
    def add(id: str, amount: int, limit: int, until: datetime, floor: int = -1) -> bool:
        """Unless that would pass the limit. A count at or under `floor` starts from there."""
        first, expiry = amount + max(floor, 0), connection.ops.adapt_datetimefield_value(until)
        return first <= limit and bool(
            db.query(ADD, [id, current().tenant_id, first, expiry, floor, amount, limit - amount])
        )

    @classmethod
    def once(cls, name: Any, until: datetime) -> bool:
        """True for the first to ask."""
        return cls.add(cls.named(name), 1, 1, until)

    @classmethod
    def throttle(cls, name: Any, per_minute: int, who: str, what: str = "requests") -> None:
        """Takes from a bucket that holds a minute's worth. The count is the microsecond at which it is full again."""
        id, now, each = cls.named(name, per_minute), time.time_ns() // 1000, 60_000_000 // max(per_minute, 1)
        if not (per_minute and cls.add(id, each, now + 60_000_000, timezone.now() + timedelta(minutes=2), now)):
            full = cls.objects.filter(pk=id).values_list("count", flat=True).first() or now + 60_000_000
            wait = max(math.ceil((full + each - now) / 1e6 - 60), 1)
            message = f"{who} allows {per_minute} {what} a minute. Try in {wait} seconds."
            raise Failure(message, "rate_limited", 429, retry_after=wait)


def period(name: str) -> tuple[datetime, datetime]:
    """The start and the end of this `day` or `month`, in UTC."""
    start = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0, **{"day": 1} if name == "month" else {})  # type: ignore[arg-type]
    return start, start + timedelta(days=1) if name == "day" else (start + timedelta(days=32)).replace(day=1)


def sweep() -> None:
    for rows in (Tally.unscoped.all(), UserToken.unscoped.exclude(parent=None)):
        if (expired := rows.filter(expires_at__lt=timezone.now())).exists():
            expired.delete()
