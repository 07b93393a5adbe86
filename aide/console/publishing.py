from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldBooleanSwitchWidget

from aide.console.base import DefinitionAdmin, TokenAdmin, folded, links
from aide.console.forms import usable
from aide.console.site import site, url
from aide.core.access import require
from aide.core.cache import per_generation
from aide.core.models import Category, Snapshot
from aide.evals import reviews
from aide.publishing.models import App, AppToken, difference
from aide.sdk import Failure

GROUPS = {
    "Chat page": ("greeting", "suggestions", "inputs"),
    "In place of the agent's": App.OVERRIDES,
    "Quality": ("review_share", "trial_version", "trial_share"),
    "Embedding and numbering": ("identity_secret", "version"),
}


def targets() -> list[tuple[str, str]]:
    fronts = [(f"{kind}/{key}",) * 2 for kind in App.FRONTS for key in usable(kind)]
    return [*fronts, ("", "Only a model, with the prompt and knowledge below")]


class AppForm(forms.ModelForm):
    target = forms.ChoiceField(
        choices=targets, required=False, widget=UnfoldAdminSelectWidget, help_text="What answers."
    )
    publish = forms.BooleanField(
        required=False,
        widget=UnfoldBooleanSwitchWidget,
        help_text="Publish the target as it is now. Users keep the last published version until you do.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if (field := self.fields.get("target")) and not field.valid_value(target := self.instance.target):  # type: ignore[attr-defined]
            field.choices = [(target, target), *targets()]  # type: ignore[attr-defined]


@per_generation
def _current(key: str) -> bool:
    return App.named(key).publish


@admin.register(App, site=site)
class Apps(DefinitionAdmin):
    form, list_display, summary = AppForm, ("key", "name", "target", "state", "open_to", "use"), ("state", "use")
    pages, list_filter = ("versions", "release"), ("category",)

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("published").prefetch_related("groups")

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        alone = not obj.target if obj else "knowledge" in request.GET  # then these replace nothing
        return folded(
            self.get_fields(request, obj), {k: g for k, g in GROUPS.items() if g != App.OVERRIDES or not alone}
        )

    def versions(self, request: HttpRequest, app: App) -> HttpResponse:
        if request.method == "POST":
            app.roll_back(request.POST.get("version", ""))
            return redirect(request.path)
        try:
            changes = difference(app.published.snapshot_id if app.published else None, Snapshot.of(app))
        except Failure as failure:  # the draft is broken, and the versions are needed all the more
            changes = [failure.message]
        fared, snapshots = reviews.by_snapshot(app.ref), dict(app.versions.values_list("number", "snapshot"))
        versions = [each | {"fared": fared.get(snapshots[each["number"]])} for each in app.changes()]
        return self.page(
            request, "versions", f"{_('Versions')}: {app.title}", original=app, draft=changes, versions=versions
        )

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"publish": True, **super().get_changeform_initial_data(request)}

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        try:
            form.instance.release() if form.cleaned_data["publish"] else None
        except Failure as failure:  # the draft is still saved
            self.message_user(request, failure.message, "error")

    def release(self, request: HttpRequest, app: App) -> HttpResponse:
        if request.method == "POST":
            require("change", app)
            app.release()
        return redirect(url(App, "versions", app.pk))

    def state(self, app: App) -> str:
        if not app.published:
            return _("Draft")
        return str(app.published) if _current(app.key) else _("%s, with unpublished changes") % app.published

    def open_to(self, app: App) -> str:
        return (
            _("Everybody") if app.public else ", ".join(map(str, app.groups.all())) or _("Only its builders and tokens")
        )

    def use(self, app: App) -> str:
        token = (f"{url(AppToken, 'add')}?app={app.pk}", "New token")
        return (
            links((reverse("chat", args=[app.key]), "Chat"), (url(App, "versions", app.pk), "Versions"), token)
            if app.published
            else "-"
        )


@admin.register(AppToken, site=site)
class AppTokens(TokenAdmin):
    about = "With a token, another system or a site's widget talks to an app."
    fields, list_display = (
        ("app", "name", "origins", "expires_at", "rate_limit"),
        ("__str__", "app", "hint", "expires_at", "created_at"),
    )


@admin.register(Category, site=site)
class Categories(DefinitionAdmin):
    about = "Headings that group apps in the app centre, and filter lists here."
    list_display = ("key", "__str__")
