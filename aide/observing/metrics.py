"""Figures from the database's totals, which every process adds to."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.db.models import Count, Q, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from aide.core.access import current, require
from aide.core.jobs import due
from aide.core.models.preferences import preferences
from aide.llm.models import DailyUsage
from aide.runs.board import queue_of
from aide.runs.models import Feedback, Run, RunTotal
from aide.sdk import Json

DIMENSIONS = {
    "day": "Day",
    "provider": "Provider",
    "model": "Model",
    "agent": "Agent",
    "target": "App",
    "owner": "User",
    "cost_centre": "Cost centre",
}


def queue_depths() -> Counter[str]:
    depths = Counter(dict(due().filter(tenant=current().tenant_id).values_list("queue").annotate(Count("pk"))))
    tasks = Run.objects.filter(parent__isnull=False, ended_at=None, status="queued").order_by()
    for target, count in tasks.values_list("target").annotate(Count("pk")):
        depths[queue_of(target)] += count
    return depths


def trends(days: int) -> dict[date, Json]:
    first = (now := timezone.now()).date() - timedelta(days=days - 1)
    zero = dict.fromkeys(("runs", "failed", "seconds", "cost", "up", "down"), 0)
    found: dict[date, Json] = {first + timedelta(days=n): dict(zero) for n in range(days)}
    runs = RunTotal.objects.filter(day__gte=first).values("day")
    costs = DailyUsage.objects.filter(day__gte=first, currency=preferences().currency).values("day")
    ratings = Feedback.objects.filter(at__gte=now - timedelta(days=days)).values(day=TruncDate("at"))
    rows: list[Any] = [
        *runs.annotate(
            runs=Sum("count"), failed=Sum("count", filter=Q(status="failed"), default=0), seconds=Sum("seconds")
        ),
        *costs.annotate(cost=Sum("cost")).order_by(),
        *ratings.annotate(**{way: Count("pk", filter=Q(rating=way)) for way in ("up", "down")}).order_by(),
    ]
    for row in rows:
        found.get(row.pop("day"), {}).update(row)
    return found


def usage(by: str, first: date, last: date) -> list[tuple]:
    """Its value, the currency, calls, tokens in and out, and the cost."""
    require("view", "usage")
    rows = DailyUsage.objects.filter(day__range=(first, last)).values_list(by, "currency")
    sums = rows.annotate(*(Sum(name) for name in ("calls", "input_tokens", "output_tokens", "cost"))).order_by()
    return sorted(sums, key=lambda row: (row[0],) if by == "day" else (-row[5], -row[3]))


def exposition() -> bytes:
    from prometheus_client import core, generate_latest

    require("view", "usage")
    runs = core.CounterMetricFamily("aide_runs", "Runs that ended.", labels=["target", "status"])
    took = core.HistogramMetricFamily("aide_run_seconds", "How long runs took.", labels=["target"])
    ended, within, seconds = Counter[tuple[str, str]](), defaultdict[str, Counter](Counter), Counter[str]()
    totals = RunTotal.objects.values_list("target", "status", "within").annotate(Sum("count"), Sum("seconds"))
    for target, status, bound, count, spent in totals:
        ended[target, status] += count
        within[target][bound] += count
        seconds[target] += spent
    for labels, count in ended.items():
        runs.add_metric(labels, count)
    for target, counts in within.items():
        buckets = [
            (str(b) if b < 10**9 else "+Inf", sum(n for at, n in counts.items() if at <= b)) for b in RunTotal.BOUNDS
        ]
        took.add_metric([target], buckets, seconds[target])
    names, sums = ["target", "provider", "model", "currency"], ("calls", "input_tokens", "output_tokens", "cost")
    used = [core.CounterMetricFamily(f"aide_model_{name}", f"Models' {name}.", labels=names) for name in sums]
    for row in DailyUsage.objects.values_list(*names).annotate(*(Sum(name) for name in sums)).order_by():
        for family, value in zip(used, row[4:], strict=True):
            family.add_metric(row[:4], float(value))
    waiting = core.GaugeMetricFamily("aide_queue_depth", "What waits for a worker.", labels=["queue"])
    depths = queue_depths()
    for queue in settings.QUEUES:
        waiting.add_metric([queue], depths[queue])
    live = core.GaugeMetricFamily(
        "aide_runs_live", "Runs in progress.", Run.objects.filter(lease_until__isnull=False).count()
    )
    families: Any = SimpleNamespace(collect=lambda: [runs, took, *used, waiting, live])
    return generate_latest(families)
