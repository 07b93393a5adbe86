"""Alerts. Each way of telling is told once that one fires, and once that it has recovered."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Sum
from django.utils import timezone

from aide.core import db, loop, mail
from aide.core.access import acting_as
from aide.core.http import Client
from aide.core.models import Definition, Tally
from aide.core.models.preferences import preferences
from aide.llm.models import Usage
from aide.observing import metrics
from aide.observing.models import Alert
from aide.runs.models import Run
from aide.sdk import Failure, Json

# Runs are indexed by their start, so one that began this long before an alert's time is not looked at.
LONGEST = timedelta(hours=6)


def _spend(recent: Json) -> tuple[float, str]:
    costs = Usage.objects.filter(cost__gt=0, **recent).order_by().values_list("currency").annotate(Sum("cost"))
    lacking = ", ".join(currency for currency, _ in costs if not preferences().rate(currency))
    total = sum(cost * (preferences().rate(currency) or 0) for currency, cost in costs)
    return float(total), lacking and f"Costs in {lacking} are not counted: give the setting `rates`."


def measure(alert: Alert) -> tuple[float, str]:
    """With what it could not count. Of runs, over the latest 10,000 that ended in its time."""
    if alert.metric == "queue_depth":
        return metrics.queue_depths().total(), ""
    since, same = timezone.now() - timedelta(minutes=alert.minutes), {"target": alert.target} if alert.target else {}
    if alert.metric == "spend":
        return _spend({"pk__gte": db.first_id(since), **same})
    ended = Run.objects.filter(pk__gte=db.first_id(since - LONGEST), ended_at__gte=since, parent=None, **same)
    ended = ended.filter(pauses=None) if alert.metric == "latency" else ended  # that is a person's time
    rows = ended.exclude(target__startswith="experiment/").values_list("status", "started_at", "ended_at")
    if not (runs := list(rows[:10_000])):
        return 0, ""
    if alert.metric == "error_rate":
        return 100 * sum(status == "failed" for status, *_ in runs) / len(runs), ""
    return sorted((end - start).total_seconds() for _, start, end in runs if end)[len(runs) * 95 // 100], ""


async def _post(url: str, body: Json) -> None:
    async with Client().request("POST", url, json=body, timeout=5) as response:
        if response.status >= 300:
            raise Failure(f"The webhook answered HTTP {response.status}.")


def check(alert: Alert) -> None:
    value, problem = measure(alert)
    try:
        if alert.target:
            Definition.find(alert.target)
    except Failure as failure:
        problem = failure.message
    firing, told = value > alert.above, set(alert.told.split())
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
