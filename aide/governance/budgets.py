"""Budgets. A tally holds what was spent and what is reserved, so a call that a crash cut off stays counted."""

import logging
import zlib
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.db.models import F, Sum
from django.utils import timezone

from aide.core import db, mail
from aide.core.access import acting_as
from aide.core.models import Tally
from aide.core.models.preferences import Preferences, preferences
from aide.core.models.records import period
from aide.governance.models import Budget
from aide.llm.models import DailyUsage
from aide.sdk import Failure

# Money is tallied in billionths.
UNIT = 10**9
log = logging.getLogger(__name__)


@dataclass
class Pot:
    """One budget's tokens or cost, in this period, for one owner or for all."""

    budget: Budget
    measure: str
    id: str
    limit: int
    until: datetime

    def shown(self, amount: int) -> str:
        money = f"{(Decimal(amount) / UNIT).quantize(Decimal('0.0001')).normalize():,f} {preferences().currency}"
        return f"{amount:,} tokens" if self.measure == "tokens" else money

    def take(self, amount: int) -> None:
        if not Tally.add(self.id, amount, self.limit, self.until):
            message = (
                f"The budget '{self.budget}' of {self.shown(self.limit)} a {self.budget.period} has too little left. "
                f"It resets at {self.until:%Y-%m-%d %H:%M} UTC."
            )
            raise Failure(message, "budget", 429, retry_after=(self.until - timezone.now()).total_seconds())


def _money(chosen: Preferences) -> int:
    """Names the currency and rates. Each has its own tally, so calls in flight settle where they began."""
    return zlib.crc32(repr((chosen.currency, chosen.rates)).encode())


def pots(budget: Budget, owner: str = "", chosen: Preferences | None = None) -> list[Pot]:
    """On the event loop, give the settings, since reading them may take a query."""
    until = period(budget.period)[1]
    limits = {"tokens": budget.tokens, "cost": None if budget.cost is None else int(budget.cost * UNIT)}
    name = (budget.pk or budget.key, budget.scope(), budget.period, until, owner if budget.each_user else None)
    units = {"tokens": "tokens", "cost": _money(chosen or preferences())}
    return [
        Pot(budget, by, Tally.named(units[by], name), limit, until) for by, limit in limits.items() if limit is not None
    ]


def spent(budget: Budget) -> dict[str, Counter[str]]:
    """What the daily totals hold of this period: by owner if each has their own, and by measure."""
    rows: Any = DailyUsage.objects.filter(day__gte=period(budget.period)[0].date(), **budget.scope())
    rows = rows.exclude(owner__in=("", "system")) if budget.each_user else rows  # the erased are not one person
    totals: dict[str, Counter[str]] = {}
    sums = {"used": Sum(F("input_tokens") + F("output_tokens")), "paid": Sum("cost")}
    for row in rows.values("currency", *["owner"] * budget.each_user).annotate(**sums).order_by():
        paid = int(row["paid"] * UNIT * (preferences().rate(row["currency"]) or 0))
        totals.setdefault(row.get("owner", ""), Counter()).update(tokens=row["used"], cost=paid)
    return totals


def catch_up(budget: Budget) -> None:
    """A new or changed budget counts from the start of its period."""
    rows = [
        Tally(id=pot.id, count=total[pot.measure], expires_at=pot.until)
        for owner, total in spent(budget).items()
        for pot in pots(budget, owner)
    ]
    known = dict(Tally.objects.filter(expires_at=period(budget.period)[1]).values_list("pk", "count"))
    db.upsert(Tally, [vars(row) for row in rows if row.count > known.get(row.pk, -1)])


def progress(budget: Budget) -> tuple[float, str]:
    """The per cent used, of the measure and the owner that have least left, and that in words."""
    totals = list(spent(budget).values()) or [Counter()]
    used = [(max(total[pot.measure] for total in totals), pot) for pot in pots(budget)]
    return max(
        (100 * n / pot.limit if pot.limit else 100, f"{pot.shown(n)} / {pot.shown(pot.limit)}") for n, pot in used
    )


def convert() -> None:
    """After the currency or a rate has changed, what was spent counts at the new rates."""
    for budget in Budget.unscoped.exclude(cost=None).select_related("tenant"):
        with acting_as(budget.tenant.system()):
            mark = Tally(
                id=Tally.named("converted", budget.pk), count=_money(preferences()), expires_at=period(budget.period)[1]
            )
            if not Tally.objects.filter(pk=mark.pk, count=mark.count).exists():
                catch_up(budget)
                db.upsert(Tally, [vars(mark)])


def warn() -> None:
    for budget in Budget.unscoped.exclude(notify=[]).select_related("tenant") if settings.SMTP_URL else ():
        with acting_as(budget.tenant.system()):
            (share, words), until = progress(budget), period(budget.period)[1]
            if share >= budget.warn_at and Tally.once(
                name := ("warned", pots(budget)[0].id, pots(budget)[0].limit), until
            ):
                try:
                    mail.send(budget.notify, f"The budget {budget} is {share:.0f}% used", f"{words}\n")
                except Failure as failure:
                    log.warning(failure.message)
                    Tally.objects.filter(pk=Tally.named(name)).delete()
