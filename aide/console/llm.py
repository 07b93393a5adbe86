from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aide.console.base import DefinitionAdmin, Inline, folded
from aide.console.site import site, url
from aide.console.tools import Tried
from aide.core.access import can, current
from aide.llm.models import Member, Model, Price, Provider

RARE = ("parameters", "identity", "routing", "fallbacks", "first_token_timeout", "batch_size", "max_input_tokens")


@admin.register(Provider, site=site)
class Providers(DefinitionAdmin):
    about = "Where your models are served, and its key."
    list_display, summary = ("key", "type_label", "base_url", "stored_key"), ("stored_key",)

    def stored_key(self, provider: Provider) -> str:
        return _(str(provider.api_key) or "None")

    def after_adding(self, obj: Provider) -> str:
        return url(Model, "add") if can(current(), "change", Model) else ""


class Prices(Inline):
    model, fields = Price, Price.FIELDS
    verbose_name_plural = gettext_lazy("Prices, per million tokens")


class Members(Inline):
    model, fields, fk_name = Member, Member.FIELDS, "logical"
    verbose_name_plural = gettext_lazy("Deployments, if it is a logical model")


@admin.register(Model, site=site)
class Models(Tried):
    about = "A chat model to write answers, and an embedding model to search by meaning."
    list_display, inlines = ("key", "name", "provider", "kind", "default", "trial"), [Prices, Members]
    list_select_related = ("provider",)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = self.get_fields(request, obj)
        if not (self.may("change") or can(current(), "view", Provider)):  # it would be a link to a closed page
            fields.remove("provider")
        return folded(fields, {"More settings": RARE})

    @admin.display(description="test")
    def trial(self, model: Model) -> str:
        return super().trial(model) if model.kind == "chat" else "-"

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        first = not Model.objects.filter(default=True).exists()
        return {"default": first, "provider": Provider.objects.order_by("id").last()}
