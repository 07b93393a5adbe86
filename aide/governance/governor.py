"""What a tenant's budgets, rate limits, policies and settings mean for one run."""

import asyncio
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

from aide.core import db
from aide.core.access import current
from aide.core.cache import per_generation
from aide.core.models import Definition, Tally
from aide.core.models.preferences import preferences
from aide.governance import budgets
from aide.governance.models import Budget, Policy, RateLimit
from aide.governance.screens import Screen
from aide.llm.catalog import Deployment
from aide.llm.models import Usage
from aide.runs.models import Run
from aide.sdk import Failure, Tokens, estimate

VISITOR = re.compile(r"app:\d+:(visitor|signed):")


class Rules:
    def __init__(self) -> None:
        apps: Any = Definition.kinds()["app"].objects.all()
        self.preferences, related = preferences(), ("cost_centre", "app", "user")
        self.centres = {f"app/{key}": centre or "" for key, centre in apps.values_list("key", "cost_centre__key")}
        self.limits: list[Any] = [
            (row, row.scope().items())
            for model in (Budget, RateLimit)
            for row in model.objects.select_related(*related)
        ]
        self.policies = list(Policy.objects.prefetch_related("rules"))
        self.screens: dict[tuple[str, ...], Screen | None] = {}


rules = per_generation(Rules)


class Governor:
    def __init__(self, run: Run, known: Rules | None = None) -> None:
        self.run, self.rules, self.reserved = run, known or rules(), asyncio.Event()
        self.preferences = self.rules.preferences
        self.cost_centre = current().cost_centre or self.rules.centres.get(run.target, "")
        facts = {"cost_centre": self.cost_centre, "target": run.target, "token": run.token, "owner": run.owner}.items()
        limits = [row for row, scope in self.rules.limits if scope <= facts]
        self.budgets = [
            row for row in limits if isinstance(row, Budget) and not (row.each_user and run.owner == "system")
        ]
        self.rates = [row for row in limits if isinstance(row, RateLimit) and run.owner != "system"]
        if VISITOR.match(run.owner):
            self.budgets.append(
                Budget(key=f"visitors of {run.target}", period="day", tokens=self.preferences.public_tokens_a_day)
            )

    @classmethod
    async def of(cls, run: Run) -> Governor:
        return cls(run, await rules.get())

    async def admit(self) -> None:
        def take() -> None:
            for rate in self.rates:
                Tally.throttle(
                    (rate.pk, rate.each_user and self.run.owner), rate.per_minute, f"The rate limit '{rate}'"
                )

        if self.rates:
            await db.write(take)

    def converted(self, cost: Decimal, currency: str) -> tuple[Decimal, str]:
        """Left as it is, if no rate is set."""
        return (
            (cost * rate, self.preferences.currency) if (rate := self.preferences.rate(currency)) else (cost, currency)
        )

    def price(self, model: Deployment, used: Tokens) -> Decimal:
        return self.converted(*model.cost(used))[0]

    async def reserve(self, model: Deployment, texts: Iterable[str], output: int) -> Callable[[Usage], None]:
        """Gives what to tell of each request that the call then makes."""
        pots = [pot for each in self.budgets for pot in budgets.pots(each, self.run.owner, self.preferences)]
        pots.sort(key=lambda pot: pot.id)
        held = {"tokens": 0, "cost": 0}
        if pots:
            cost, currency = self.converted(*model.cost(used := Tokens(sum(estimate(t) + 4 for t in texts), output)))
            if cost and currency != self.preferences.currency and any(pot.measure == "cost" for pot in pots):
                raise Failure(f"A budget cannot count {currency}. Give it a rate in the settings.", "limit", 503)
            held = {"tokens": used.input + used.output, "cost": int(cost * budgets.UNIT)}
            await db.write(lambda: [pot.take(held[pot.measure]) for pot in pots])  # type: ignore[func-returns-value]
            self.reserved.set()

        def settle(call: Usage) -> None:
            call.cost, call.currency = self.converted(call.cost, call.currency)
            real = {"tokens": call.input_tokens + call.output_tokens, "cost": int(call.cost * budgets.UNIT)}
            call.settlements = [
                (
                    {"id": p.id, "tenant_id": call.tenant_id, "expires_at": p.until},
                    {"count": real[p.measure] - held[p.measure]},
                )
                for p in pots
            ]
            held.update(tokens=0, cost=0)

        return settle

    def screen(self, keys: Sequence[str]) -> Screen | None:
        if (keys := tuple(keys)) not in (screens := self.rules.screens):
            policies = [policy for policy in self.rules.policies if policy.everywhere or policy.key in keys]
            screens[keys] = Screen(policies) if policies else None
        return screens[keys]
