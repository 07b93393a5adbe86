"""Budgets, policies, the audit log and the settings centre."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _

from aide.console import language
from aide.console.base import Admin, Capped, DefinitionAdmin, Inline, links
from aide.console.plugged import PREFIX, setting_fields, settings_in
from aide.console.site import site, url
from aide.core import bundles, downloads
from aide.core.access import can, current, require
from aide.core.models import AuditEntry, CostCentre, Preference
from aide.core.models.preferences import Preferences, overridden, preferences
from aide.governance import budgets, statements
from aide.governance.models import Budget, Limit, Policy, RateLimit, Rule
from aide.runs.pauses import who
from aide.sdk import as_text


class LimitAdmin(DefinitionAdmin):
    def covers(self, limit: Limit) -> str:
        parts = [who(value) if name == "owner" else value for name, value in limit.scope().items()]
        return ", ".join([*parts, *[_("Each user")] * limit.each_user]) or _("Everything")


@admin.register(Budget, site=site)
class Budgets(LimitAdmin):
    about = "The most tokens or money that may be spent in a day or a month."
    list_display, summary = ("key", "covers", "period", "used"), ("used",)

    def used(self, budget: Budget) -> str:
        share, words = budgets.progress(budget)
        layout = '<meter max="100" low="{}" high="99.9" optimum="0" value="{}" aria-label="{}"></meter> {}'
        return format_html(
            layout, budget.warn_at, f"{share:.1f}", _("Used"), words.replace("tokens", _("Tokens").lower())
        )


@admin.register(RateLimit, site=site)
class RateLimits(LimitAdmin):
    about = "The most runs that may start in a minute."
    list_display = ("key", "covers", "per_minute")


@admin.register(CostCentre, site=site)
class CostCentres(DefinitionAdmin):
    about = "Who pays. Users and apps name one, and each has a monthly statement."
    list_display, summary, pages = ("key", "name", "statements"), ("statements",), ("statement",)

    def statements(self, centre: CostCentre) -> str:
        now = timezone.now()
        months = [divmod(now.year * 12 + now.month - 1 - back, 12) for back in range(4)]
        names = [f"{year}-{month + 1:02}" for year, month in months]
        return links(*((f"{url(CostCentre, 'statement', centre.pk)}?month={name}", name) for name in names))

    def statement(self, request: HttpRequest, centre: CostCentre) -> HttpResponse:
        month = request.GET.get("month", f"{timezone.now():%Y-%m}")
        return downloads.respond(f"{centre.key}-{month[:7]}.csv", statements.monthly(month, centre.key))


class Rules(Inline):
    model, fields = Rule, Rule.FIELDS


@admin.register(Policy, site=site)
class Policies(DefinitionAdmin):
    about = "Words to block or replace in questions and answers."
    list_display, inlines = ("key", "everywhere"), [Rules]


@admin.register(AuditEntry, site=site)
class Audit(Admin):
    offers, list_display, search_fields = (), ("at", "by", "action", "object", "outcome"), ("object", "actor", "action")
    paginator, sortable_by = Capped, ()
    fields = (*list_display, "difference", "run", "digest", "position")

    def by(self, entry: AuditEntry) -> str:
        return who(entry.actor)

    @admin.display(description="changes")
    def difference(self, entry: AuditEntry) -> str:
        rows = ((name, old or "", new or "") for name, (old, new) in entry.changes.items())
        return format_html_join("", '<p class="aide-diff aide-text"><b>{}</b> <del>{}</del> <ins>{}</ins></p>', rows)


@admin.register(Preference, site=site)
class Settings(Admin):
    offers = ()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        fields, groups = (
            setting_fields(Preferences, now := preferences().model_dump(mode="json"), {}),
            defaultdict(list),
        )
        for name, field in fields.items():
            field.disabled = (key := name.removeprefix(PREFIX)) in overridden()
            field.help_text += f" <b>{_('Set by')} AIDE_{key.upper()}.</b>" * field.disabled
        form = type("Form", (forms.Form,), fields)(request.POST or None)
        if form.is_valid():
            require("change", Preference)
            given = settings_in(form.cleaned_data, Preferences).items()
            bundles.apply(as_text({"settings": {key: {"value": value} for key, value in given if value != now[key]}}))
            messages.success(request, _("Saved."))
            return redirect(request.path)
        language.translate_form(form)
        for key, described in Preferences.model_json_schema()["properties"].items():
            groups[_(described["group"])].append(form[PREFIX + key])
        return self.page(
            request, "settings", _("Settings"), groups=dict(groups), may_change=can(current(), "change", Preference)
        )
