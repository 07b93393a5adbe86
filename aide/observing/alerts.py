"""Alerts. Each way of telling is told once that one fires, and once that it has recovered."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Sum
from django.utils import timezone

from aide.core import db, loop, mail
from aide.core.access import acting_as
from aide.core.http import Client
from aide.core.models import Tally
from aide.core.models.preferences import preferences
from aide.llm.models import Usage
from aide.observing import metrics
from aide.observing.models import Alert
from aide.runs.models import Run
from aide.sdk import Failure, Json


def measure(alert: Alert) -> float:
    """Of runs, over the latest 10,000 that started in its time."""
    if alert.metric == "queue_depth":
        return metrics.queue_depths().total()
    recent = {"pk__gte": db.first_id(timezone.now() - timedelta(minutes=alert.minutes))}
    recent |= {"target": alert.target} if alert.target else {}  # type: ignore[dict-item]
    if alert.metric == "spend":
        calls = Usage.objects.filter(currency=preferences().currency, **recent)
        return float(calls.aggregate(cost=Sum("cost", default=0))["cost"])
    ended = Run.objects.filter(ended_at__isnull=False, parent=None, **recent).exclude(target__startswith="experiment/")
    if not (runs := list(ended.values_list("status", "started_at", "ended_at")[:10_000])):
        return 0
    if alert.metric == "error_rate":
        return 100 * sum(status == "failed" for status, *_ in runs) / len(runs)
    return sorted((end - start).total_seconds() for _, start, end in runs if end)[len(runs) * 95 // 100]


async def _post(url: str, body: Json) -> None:
    async with Client().request("POST", url, json=body, timeout=5) as response:
        if response.status >= 300:
            raise Failure(f"The webhook answered HTTP {response.status}.")


def check(alert: Alert) -> None:
    firing, told, problem = (value := measure(alert)) > alert.above, set(alert.told.split()), ""
    state = "firing" if firing else "recovered"
    text = f"{alert} is {state}: {alert.metric} is {value:.4g}, against {alert.above:g}."
    for way in ("notify", "webhook"):
        if getattr(alert, way) and firing != (way in told):
            try:
                if way == "notify":
                    mail.send(alert.notify, text, f"{text}\n\n{settings.PUBLIC_URL}/admin/\n")
                else:
                    body = {"text": text, "alert": alert.key, "state": state, "value": value}
                    loop.wait(_post(alert.webhook.reveal("Its webhook"), body))
                told ^= {way}
            except Failure as failure:
                problem = failure.message
    Alert.objects.filter(pk=alert.pk).update(told=" ".join(told), value=value, problem=problem)


def sweep() -> None:
    """Here and not in a job, which would wait in the very queue that is too deep."""
    for alert in Alert.unscoped.select_related("tenant"):
        with acting_as(alert.tenant.system()):
            if Tally.once(("alert", alert.pk), timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)):
                for fresh in Alert.objects.filter(pk=alert.pk):  # it may have been changed or deleted since
                    check(fresh)
