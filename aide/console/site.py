from functools import wraps
from typing import Any

from django.apps import apps
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.sites import UnfoldAdminSite

from aide.console import language
from aide.core.access import can, current
from aide.core.models import Tenant
from aide.sdk import Failure

MENU = {
    "Build": {
        "publishing.App": "apps",
        "agents.Agent": "smart_toy",
        "workflows.Workflow": "account_tree",
        "agents.Prompt": "edit_note",
        "agents.Intent": "alt_route",
        "agents.Skill": "school",
        "core.Category": "folder",
    },
    "Knowledge": {
        "knowledge.Knowledge": "menu_book",
        "knowledge.Document": "description",
        "knowledge.Proposal": "rate_review",
        "knowledge.Source": "sync",
        "knowledge.Dataset": "dataset",
        "knowledge.Glossary": "dictionary",
    },
    "Evaluate": {
        "evals.Experiment": "science",
        "evals.Dataset": "checklist",
        "evals.Evaluator": "rule",
        "evals.Review": "reviews",
    },
    "Observe": {
        "runs.Run": "timeline",
        "runs.Conversation": "forum",
        "runs.Feedback": "thumbs_up_down",
        "llm.DailyUsage": "monitoring",
        "llm.Usage": "receipt_long",
        "observing.Alert": "notifications",
        "observing.Schedule": "schedule",
    },
    "Integrate": {
        "llm.Model": "neurology",
        "llm.Provider": "cloud",
        "tools.Tool": "build",
        "tools.Server": "lan",
        "knowledge.Connector": "cable",
        "runs.Hook": "webhook",
        "messaging.Channel": "chat_bubble",
        "publishing.AppToken": "key",
    },
    "Govern": {
        "governance.Budget": "savings",
        "governance.RateLimit": "speed",
        "core.CostCentre": "account_balance",
        "governance.Policy": "gpp_maybe",
        "core.AuditEntry": "policy",
        "core.Preference": "settings",
    },
    "Access": {
        "core.User": "person",
        "core.Group": "group",
        "core.Role": "badge",
        "core.Grant": "lock_open",
        "signin.IdentityProvider": "login",
        "core.UserToken": "key",
        "core.Tenant": "domain",
    },
}
STEPS = {
    "llm.Provider": "Where your models are served, and its key.",
    "llm.Model": "A chat model to write answers, and an embedding model to search by meaning.",
    "knowledge.Knowledge": "Your documents, cut into passages that can be cited.",
    "agents.Agent": "A prompt, a model and the knowledge to answer from.",
    "publishing.App": "An agent, published to the chat page and the APIs.",
}


def url(model: Any, view: str = "changelist", *args: Any) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def _title(model: Any) -> str:
    return str(capfirst(model._meta.verbose_name_plural))


def navigation(request: HttpRequest) -> list[dict[str, Any]]:
    groups: list[dict[str, Any]] = []
    for title, icons in MENU.items():
        shown = {
            model: icon
            for name, icon in icons.items()
            if site.get_model_admin(model := apps.get_model(name)).has_view_permission(request)
        }
        if shown:
            items = [{"title": _title(model), "icon": icon, "link": url(model)} for model, icon in shown.items()]
            if title == "Evaluate":
                items.append({"title": _("Unanswered questions"), "icon": "help", "link": reverse("admin:unanswered")})
            if title == "Integrate" and current().superuser:
                items.append({"title": _("Plugins"), "icon": "extension", "link": reverse("admin:plugins")})
            groups.append({"title": _(title), "items": items})
    return [
        {
            "items": [
                {"title": _("Overview"), "icon": "dashboard", "link": reverse("admin:index")},
                {"title": _("Open the chat"), "icon": "chat", "link": reverse("apps")},
                {"title": _("Import"), "icon": "upload", "link": reverse("admin:import")},
            ]
        },
        *groups,
    ]


def tenant_label(request: HttpRequest) -> list[str] | None:
    if request.user.is_authenticated and current().superuser and Tenant.objects.count() > 1:
        return [str(Tenant.objects.get(pk=current().tenant_id)), "info"]
    return None


class Console(UnfoldAdminSite):
    index_title, index_template = gettext_lazy("Overview"), "console/index.html"

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        from aide.console.plugins import warn

        @wraps(view)
        def explaining(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                response = view(request, *args, **kwargs)
                if request.method == "GET":
                    warn(request, getattr(response, "context_data", None) or {})
                return response
            except Failure as failure:
                messages.error(request, _(failure.message))
                return redirect(request.get_full_path() if request.method == "POST" else "admin:index")

        return super().admin_view(explaining, cacheable)

    def extra_urls(self) -> list[Any]:
        from aide.console.importing import page
        from aide.console.plugins import installed
        from aide.console.reviews import unanswered

        return [
            path(f"{name}/", self.admin_view(view), name=name)
            for name, view in {"import": page, "unanswered": unanswered, "plugins": installed}.items()
        ]

    def index(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        steps = [
            {"title": _title(model), "about": about, "count": model.objects.count(), "list": url(model)}
            | {"name": model._meta.verbose_name, "add": can(current(), "change", model) and url(model, "add")}
            for name, about in STEPS.items()
            if can(current(), "view", model := apps.get_model(name))
        ]
        from aide.console.usage import dashboard

        return super().index(request, {"steps": steps, **dashboard()})


language.translate_models()
site = Console()
