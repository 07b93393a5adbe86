from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from aide import registry
from aide.agents.models import Agent, Intent, Prompt
from aide.console.base import DefinitionAdmin, dated_texts, folded, links
from aide.console.plugged import setting_fields, settings_in
from aide.console.site import site, url
from aide.core import templates
from aide.core.models import Revision
from aide.publishing.models import App
from aide.sdk import Failure


class AgentForm(forms.ModelForm):
    def clean(self) -> Any:
        cleaned, strategy = super().clean() or {}, registry.strategies.all().get(self.instance.strategy)
        if strategy and self.instance.pk and cleaned.get("strategy") == strategy.name:
            self.instance.options = settings_in(cleaned, strategy.Config)
        return cleaned


@admin.register(Agent, site=site)
class Agents(DefinitionAdmin):
    list_display, summary = ("key", "name", "model", "strategy"), ("next_step",)
    list_select_related, list_filter = ("model",), ("category",)
    then = "change"

    def options(self, agent: Agent | None) -> dict[str, forms.Field]:
        """Those of the strategy that it was last saved with."""
        strategy = registry.strategies.all().get(agent.strategy) if agent and self.may("change", agent) else None
        return setting_fields(strategy.Config, agent.options, {}) if agent and strategy else {}

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, form=type("Form", (AgentForm,), self.options(obj)), **kwargs)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = [name for name in self.get_fields(request, obj) if name != "options"]
        return folded(fields, Agent.GROUPS | {"Team": (*Agent.GROUPS["Team"][:-1], *self.options(obj))})

    @admin.display(description="next")
    def next_step(self, agent: Agent) -> str:
        debug = (reverse("debug", args=[agent.key]), "Try and compare")
        if app := App.objects.filter(target=agent.ref).first():
            return links(debug, (url(App, "change", app.pk), _("Publish your changes in %s") % app.title))
        return links(debug, (f"{url(App, 'add')}?key={agent.key}&target={agent.ref}", "Publish it as an app"))


@admin.register(Intent, site=site)
class Intents(DefinitionAdmin):
    about = "Kinds of request. An agent with the strategy intent sends each kind to its own agent, or to people."
    list_display = ("key", "description", "urgent", "escalate")


@admin.register(Prompt, site=site)
class Prompts(DefinitionAdmin):
    about = "Pieces of prompt that several agents share."
    list_display, list_select_related, summary = ("key", "description", "parent"), ("parent",), ("preview", "versions")

    def preview(self, prompt: Prompt) -> str:
        """As it comes out for you, with each input shown by its name."""
        bodies = [each.body for each in (prompt, *prompt.ancestors())]
        try:
            text = templates.render(
                bodies[0], {name: f"‹{name}›" for name in templates.paths_in(bodies)}, parents=bodies[1:]
            )
        except Failure as failure:
            text = failure.message
        return format_html('<span class="aide-text">{}</span>', text)

    def versions(self, prompt: Prompt) -> str:
        rows = Revision.objects.filter(ref=prompt.ref).order_by("-created_at")[:20]
        return dated_texts((row.created_at, row.content["body"]) for row in rows)
