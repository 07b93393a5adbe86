from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext

from aide.console.base import DefinitionAdmin
from aide.console.forms import fields_for, label_for
from aide.core.access import current
from aide.core.models.plugged import secret_names
from aide.sdk import Config, Json

# Keeps a plugin's settings apart from the model's own fields.
PREFIX = "setting_"


def setting_fields(config: type[Config], stored: Json, secrets: Json) -> dict[str, forms.Field]:
    fields = fields_for(config, stored, secrets)
    for name, field in fields.items():
        field.label = label_for(name)
    return {PREFIX + name: field for name, field in fields.items()}


def settings_in(cleaned: Json, config: type[Config]) -> Json:
    given = {name.removeprefix(PREFIX): value for name, value in cleaned.items() if name.startswith(PREFIX)}
    for name, field in config.model_fields.items():
        if given.get(shown := field.alias or name) in (None, ""):
            given.pop(shown, None)
            if shown not in secret_names(config) and not field.is_required():
                given[shown] = field.get_default(call_default_factory=True)
    return given


class PluggedForm(forms.ModelForm):
    plugin: Any

    def clean(self) -> Any:
        given = settings_in(cleaned := super().clean() or {}, self.plugin.Config)
        self.instance.type = self.plugin.name
        try:
            if not self.errors:
                self.instance.configure(given)
        except ValidationError as error:
            for name, messages in error.message_dict.items():
                self.add_error(PREFIX + name if PREFIX + name in self.fields else None, messages)
        return cleaned


class PluggedAdmin(DefinitionAdmin):
    """Asks for the type first, then shows a form made from that type's `Config`."""

    form: Any = PluggedForm

    def plugin(self, request: HttpRequest, obj: Any) -> Any:
        return self.model.PLUGINS.all().get(obj.type if obj else request.GET.get("type"))

    def settings(self, request: HttpRequest, obj: Any) -> dict[str, forms.Field]:
        if (plugin := self.plugin(request, obj)) is None or not self.may("change", obj):
            return {}
        return setting_fields(plugin.Config, obj.config if obj else {}, obj.secrets if obj else {})

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and self.plugin(request, obj) is None)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        fields = super().get_fields(request, obj)
        at = fields.index("type")
        return [*fields[:at], *["type_label"] * bool(obj), *self.settings(request, obj), *fields[at + 1 :]]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return (*super().get_readonly_fields(request, obj), "type_label") if obj else ()

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = type("Form", (self.form,), {**self.settings(request, obj), "plugin": self.plugin(request, obj)})
        return super().get_form(request, obj, change, form=form, **kwargs)

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        if self.plugin(request, None):
            return super().add_view(request, *args, **kwargs)
        types = [
            {"name": name, "label": plugin.label, "about": (plugin.__doc__ or "").partition("\n")[0]}
            for name, plugin in self.model.PLUGINS.all().items()
            if current().superuser or not plugin.privileged
        ]
        return self.page(request, "types", gettext("Add %s") % self.opts.verbose_name, types=types)
