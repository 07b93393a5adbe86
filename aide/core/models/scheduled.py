import zoneinfo
from datetime import datetime
from functools import cache

from cronsim import CronSim, CronSimError
from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone

from aide.core.access import acting_as
from aide.core.models.tenants import TenantModel

_zones = cache(zoneinfo.available_timezones)  # it reads every zone's file


def valid_cron(expression: str) -> None:
    try:
        if len(expression.split()) != 5:
            raise CronSimError("It needs five fields")
        CronSim(expression, timezone.now())
    except CronSimError as error:
        raise ValidationError(f"{error}. Write cron, such as 0 3 * * *.") from None


def valid_zone(name: str) -> None:
    if name not in _zones():
        raise ValidationError("Give a name such as UTC or Asia/Shanghai.")


class Scheduled(TenantModel):
    """A row that does something by a cron schedule. Times that were missed are made up for once."""

    schedule = models.CharField(
        max_length=100, blank=True, validators=[valid_cron], help_text="Cron, such as 0 3 * * * for every night."
    )
    time_zone = models.CharField(max_length=64, default="UTC", validators=[valid_zone])
    next_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    def upcoming(self) -> datetime | None:
        now = timezone.now().astimezone(zoneinfo.ZoneInfo(self.time_zone))
        times = CronSim(self.schedule, now) if self.schedule else ()
        return next((at for at in times if at.timestamp() > now.timestamp()), None)  # an autumn hour comes twice

    def reschedule(self) -> None:
        type(self).objects.filter(pk=self.pk).update(next_at=self.upcoming())

    def when_due(self) -> None:
        """Queues the work, inside the transaction that claims this time."""
        raise NotImplementedError


def sweep() -> None:
    for model in apps.get_models():
        if issubclass(model, Scheduled):
            for row in model.unscoped.filter(next_at__lte=timezone.now()).select_related("tenant"):
                with acting_as(row.tenant.system()), transaction.atomic():
                    if model.objects.filter(pk=row.pk, next_at=row.next_at).update(next_at=row.upcoming()):
                        row.when_due()
