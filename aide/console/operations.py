from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html_join
from django.utils.translation import gettext as _

from aide.console.base import DefinitionAdmin, link, pressed
from aide.console.forms import target_field
from aide.console.site import site, url
from aide.core.access import require
from aide.observing.models import Alert, Schedule
from aide.runs import triggers
from aide.runs.models import Run


class ScheduleForm(forms.ModelForm):
    target = target_field("app", "workflow", "agent", "tool", "experiment")


@admin.register(Schedule, site=site)
class Schedules(DefinitionAdmin):
    about = "Each runs an app, an agent, a workflow, a tool or an experiment at set times."
    form, pages, summary = ScheduleForm, ("start",), ("next_time", "go", "log")
    list_display = ("key", "target", "schedule", "time_zone", "next_time", "go")

    @admin.display(description="next at", ordering="next_at")
    def next_time(self, schedule: Schedule) -> str:
        return f"{schedule.next_at:%Y-%m-%d %H:%M} UTC" if schedule.next_at else _("Never")

    def save_model(self, request: HttpRequest, obj: Schedule, form: Any, change: bool) -> None:
        obj.save()
        if not obj.schedule:
            self.message_user(request, _("It has no schedule, so it runs only when you press Run now."), "warning")

    @admin.display(description="run")
    def go(self, schedule: Schedule) -> str:
        return pressed(url(Schedule, "start", schedule.pk), "Run now")

    def log(self, schedule: Schedule) -> str:
        rows = (
            (
                link(url(Run, "change", run.pk), f"{run.started_at:%Y-%m-%d %H:%M:%S}"),
                _(run.status),
                run.error["message"] if run.error else "",
            )
            for run in triggers.log(schedule).only("started_at", "status", "error")[:20]
        )
        return format_html_join("", "<p>{} {} {}</p>", rows) or "-"

    def start(self, request: HttpRequest, schedule: Schedule) -> HttpResponse:
        if request.method == "POST":
            require("change", schedule)
            schedule.when_due()
            self.message_user(request, _("Queued. Reload this page for the report."))
        return redirect(url(Schedule, "change", schedule.pk))


@admin.register(Alert, site=site)
class Alerts(DefinitionAdmin):
    about = "An alert fires while its value is above its limit, by mail, by webhook and on the overview."
    list_display, summary = ("key", "metric", "target", "above", "value", "problem"), ("value", "problem")
