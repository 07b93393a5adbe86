"""Tools, MCP servers, skills and hooks."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from unfold.decorators import display

from aide.agents import skills
from aide.agents.models import Agent, Skill
from aide.console.base import STATUS_COLOURS, DefinitionAdmin, badge, folded, link
from aide.console.forms import field_for, pretty
from aide.console.plugged import PluggedAdmin
from aide.console.site import site, url
from aide.core import loop
from aide.core.access import can, current, require
from aide.core.models import Revision, Snapshot
from aide.core.serializers import dump
from aide.runs import lifecycle, reading, targets
from aide.runs.models import Hook
from aide.sdk import Json
from aide.tools import discovery
from aide.tools.models import Policed, Server, Tool


class Tried(DefinitionAdmin):
    """Has a page that runs one, from a form made of what it takes."""

    pages = ("test",)

    @admin.display(description="test")
    def trial(self, obj: Any) -> str:
        return link(url(self.model, "test", obj.pk), _("Try it"))

    def start(self, obj: Any, values: Json) -> Any:
        return lifecycle.start(targets.draft(obj.ref), {"inputs": values} if isinstance(obj, Tool) else values)

    def test(self, request: HttpRequest, obj: Any) -> HttpResponse:
        schema = (obj.input_schema or {}) if isinstance(obj, Tool) else obj.takes()
        fields = {
            name: field_for(each if isinstance(each, dict) else {}, name in schema.get("required", ()))
            for name, each in schema.get("properties", {}).items()
        }
        form, run = type("Form", (forms.Form,), fields)(request.POST if request.method == "POST" else None), None

        async def outcome(starting: Any) -> Json:
            return await reading.outcome(await starting)

        if form.is_valid():
            values = {name: value for name, value in form.cleaned_data.items() if value not in (None, "", [], {})}
            run = loop.wait(outcome(self.start(obj, values)))
        shown = run and (run["text"] or pretty(run["outputs"]))
        return self.page(request, "try", _("Try %s") % obj, original=obj, form=form, run=run, shown=shown)


class PolicedAdmin(PluggedAdmin):
    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        groups = {"Who may call it": Policed.POLICY[:6], "Limits and failures": Policed.POLICY[6:]}
        return folded(self.get_fields(request, obj), groups)


@admin.register(Tool, site=site)
class Tools(Tried, PolicedAdmin):
    about = "What agents and workflows may call: web APIs, scripts, databases and more."
    list_display = ("key", "type_label", "owner", "version", "confirm", "risk", "trial")
    summary, then = ("trial",), "test"


@admin.register(Server, site=site)
class Servers(PolicedAdmin):
    about = "Servers whose tools agents may call, once you have approved them."
    list_display, list_select_related = ("key", "type_label", "state", "offered"), ("health",)
    summary, pages = ("offered",), ("tools",)
    then = "tools"

    @display(description="health", label=STATUS_COLOURS)
    def state(self, server: Server) -> Any:
        return badge(server.health.status)

    @admin.display(description="tools")
    def offered(self, server: Server) -> str:
        return link(url(Server, "tools", server.pk), _("%s approved") % len(server.health.approved or ()))

    def tools(self, request: HttpRequest, server: Server) -> HttpResponse:
        if request.method == "POST":
            require("change", server)
            discovery.approve(server, request.POST["approve"]) if "approve" in request.POST else discovery.CHECK.run(
                str(server.pk)
            )
            return redirect(request.path)
        health = server.health
        old = {tool["name"]: tool for tool in health.approved or ()}
        new = old if health.changed is None else {tool["name"]: tool for tool in health.changed}
        rows = [
            (
                tool,
                pretty(tool["input_schema"]),
                "removed" if name not in new else "new" if name not in old else "changed" * (tool != old[name]),
            )
            for name, tool in (old | new).items()
        ]
        shown = {"health": health, "rows": rows, "fingerprint": discovery.fingerprint(health)}
        return self.page(request, "mcp", _("Tools of %s") % server, original=server, **shown)


@admin.register(Hook, site=site)
class Hooks(PluggedAdmin):
    about = "A hook checks or changes what goes into and out of runs, models and tools."
    list_display = ("key", "type_label", "point", "priority", "everywhere", "enabled")


@admin.register(Skill, site=site)
class Skills(Tried):
    about = "Instructions and files that an agent loads when a request needs them."
    list_display, list_filter = ("key", "category", "market", "problem", "trial"), ("category",)
    summary, actions = ("market", "problem", "trial"), ["submit", "approve", "reject"]
    reviews = ("approve", "reject")

    def market(self, skill: Skill) -> str:
        return ", ".join(
            [_("Approved")] * bool(skill.approved_id) + [_("Waiting for review")] * bool(skill.submitted_id)
        ) or _("Not listed")

    def start(self, skill: Skill, values: Json) -> Any:
        """With a new agent that has only this skill."""
        agent = dump(Agent(), Agent.FROZEN)
        revisions = Snapshot.objects.get(pk=Snapshot.of(skill)).content
        ref = f"agent/{skill.key}"
        revisions[ref] = Revision.keep(ref, agent | {"skills": [skill.key]})
        return lifecycle.start(targets.load(Snapshot.keep(ref, revisions)), values)

    def has_review_permission(self, request: HttpRequest) -> bool:
        return can(current(), "change", "market")

    @admin.action(description="Submit to the market", permissions=["change"])
    def submit(self, request: HttpRequest, chosen: Any) -> None:
        for skill in chosen:
            skills.submit(skill)

    @admin.action(description="Approve for the market", permissions=["review"])
    def approve(self, request: HttpRequest, chosen: Any) -> None:
        for skill in chosen:
            skills.review(skill, True)

    @admin.action(description="Reject, or take off the market", permissions=["review"])
    def reject(self, request: HttpRequest, chosen: Any) -> None:
        for skill in chosen:
            skills.review(skill, False)
