"""The dashboard, and usage."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from aide.console.base import Admin, Capped
from aide.console.charts import chart, figure
from aide.console.site import site
from aide.core import audit, downloads
from aide.core.access import can, current
from aide.core.models.preferences import preferences
from aide.governance import budgets
from aide.governance.models import Budget
from aide.llm.models import DailyUsage, Usage
from aide.observing import metrics
from aide.observing.models import Alert
from aide.runs.pauses import who
from aide.sdk import Json

SHOWN = 200


def dashboard() -> Json:
    alerts = Alert.objects.all() if can(current(), "view", Alert) else ()
    firing = [
        f"{_('Alert')} {each}: {each.value:.4g} > {each.above:g}" for each in alerts if (each.value or 0) > each.above
    ]
    for budget in Budget.objects.select_related("app", "user", "cost_centre") if can(current(), "view", Budget) else ():
        firing += (
            [f"{_('Budget')} {budget}: {used[1]}"] if (used := budgets.progress(budget))[0] >= budget.warn_at else []
        )
    if not can(current(), "view", "usage"):
        return {"firing": firing}
    days = metrics.trends(30)

    def drawn(title: str, name: str, per_run: bool = False, unit: str = "") -> Json:
        def value(rows: Any) -> Any:
            return sum(row[name] for row in rows) / (max(sum(row["runs"] for row in rows), 1) if per_run else 1)

        return chart(title, {day: value([row]) for day, row in days.items()}, value(days.values()), unit)

    charts = [drawn("Runs", "runs"), drawn("Failed", "failed"), drawn("Mean latency", "seconds", True, "s")]
    charts += [drawn("Cost", "cost", unit=preferences().currency), drawn("Helpful", "up"), drawn("Not helpful", "down")]
    return {"firing": firing, "charts": charts}


class Period(forms.Form):
    by = forms.ChoiceField(choices=lambda: [(name, _(label)) for name, label in metrics.DIMENSIONS.items()])
    first = forms.DateField(widget=forms.DateInput({"type": "date"}))
    last = forms.DateField(widget=forms.DateInput({"type": "date"}))


@admin.register(DailyUsage, site=site)
class Totals(Admin):
    offers = ()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        today = timezone.now().date()
        form = Period({"by": "day", "first": str(today - timedelta(days=29)), "last": str(today)} | request.GET.dict())
        rows, by = metrics.usage(**form.cleaned_data) if form.is_valid() else [], form.data["by"]
        rows = [(who(value) if by == "owner" else str(value or "-"), *rest) for value, *rest in rows]
        if "csv" in request.GET:
            audit.record("export", "usage")
            header = (by, "currency", "calls", "input_tokens", "output_tokens", "cost")
            return downloads.respond("usage.csv", downloads.table(header, rows))
        tokens, costs, currency = Counter[str](), Counter[str](), preferences().currency
        for label, money, _calls, given, made, cost in rows:
            tokens[label] += given + made
            costs[label] += cost * (money == currency)
        charts = [
            chart(title, dict(list(sums.items())[:SHOWN]), sums.total(), unit)
            for title, sums, unit in [("Cost", costs, currency), ("Tokens", tokens, "")]
        ]
        shown = [
            (label, *map(figure, counts), f"{figure(cost)} {money}") for label, money, *counts, cost in rows[:SHOWN]
        ]
        return self.page(request, "usage", _("Usage"), form=form, charts=charts, rows=shown, more=len(rows) > SHOWN)


@admin.register(Usage, site=site)
class Calls(Admin):
    offers, paginator, sortable_by = (), Capped, ()
    list_display = ("created_at", "target", "model", "state", "input_tokens", "output_tokens", "estimated", "money")
    fields = (*list_display, "cached_tokens", "reasoning_tokens", "provider", "agent", "cost_centre", "trace")

    @admin.display(description="status")
    def state(self, row: Usage) -> str:
        return _(row.status)

    @admin.display(description="cost")
    def money(self, row: Usage) -> str:
        return f"{row.cost.normalize():f} {row.currency}" if row.currency else _("No price")
