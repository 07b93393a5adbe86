"""Form fields for what is stored as JSON, and forms made from a plugin's `Config`."""

import re
from contextlib import suppress
from typing import Any

import orjson
from django import forms
from django.utils.html import escape
from django.utils.translation import gettext as _
from unfold import widgets

from aide.core.access import permitted, use
from aide.core.fields import pairs
from aide.core.models import Definition
from aide.core.models.plugged import secret_names
from aide.sdk import Config, Json


def textarea(rows: int = 3, code: bool = False) -> forms.Widget:
    widget = widgets.UnfoldAdminTextareaWidget(
        attrs={"rows": rows, **({"data-code": "", "spellcheck": "false"} if code else {})}
    )
    widget.template_name = forms.Textarea.template_name  # Unfold's own loses a first empty line
    return widget


def password() -> forms.Widget:
    return widgets.UnfoldAdminPasswordWidget(attrs={"autocomplete": "new-password"})


def pretty(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


class Text(forms.CharField):
    """As it was typed. A browser sends each line break as two characters."""

    def to_python(self, value: Any) -> str:
        return (value or "").replace("\r\n", "\n")


class Lines(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").split("\n") if line.strip()]


class Pairs(Lines):
    """One `name: value` a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{name}: {text}" for name, text in value.items()) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> Any:
        return pairs(_named(value))


def _named(text: str | None) -> dict[str, str]:
    lines = [line.replace("：", ":", ":" not in line).partition(":") for line in Lines().to_python(text)]
    if odd := [name for name, colon, _ in lines if not colon]:
        raise forms.ValidationError(_("Write '%s' as name: value.") % odd[0])
    return {name.strip(): text.strip() for name, _, text in lines}


class PrettyJson(forms.JSONField):
    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, forms.fields.InvalidJSONInput):
            return value
        return "" if value is None else pretty(value)


class Values(PrettyJson):
    """One `name: value` a line, where a value is JSON or else text. A whole JSON object will do too."""

    def prepare_value(self, value: Any) -> Any:
        if not (isinstance(value, dict) and all(re.fullmatch(r"[\w./-]+", name) for name in value)):
            return super().prepare_value(value)
        return "\n".join(f"{name}: {orjson.dumps(held).decode()}" for name, held in value.items())

    def bound_data(self, data: Any, initial: Any) -> Any:
        return forms.fields.InvalidJSONInput(data or "")  # shown again as it was typed

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str) or value.lstrip().startswith("{"):
            return super().to_python(value)
        values: Json = _named(value)
        for name, text in values.items():
            with suppress(ValueError):
                values[name] = orjson.loads(text)
        return values


def usable(kind: str) -> list[str]:
    """The keys of those that the person may bind."""
    rows = (model := Definition.kinds()[kind]).objects.values_list("key", flat=True)
    return list(rows if model.FROZEN is None else permitted(use(model), rows))


def target_field(*kinds: str) -> forms.Field:
    return forms.ChoiceField(
        choices=lambda: [(f"{kind}/{key}",) * 2 for kind in kinds for key in usable(kind)],
        widget=widgets.UnfoldAdminSelectWidget,
    )


def label_for(name: str) -> str:
    return name.replace("_", " ").capitalize().replace("Url", "URL").replace("Json", "JSON")


def field_for(schema: Json, required: bool) -> forms.Field:
    """From one property of a JSON Schema."""
    variants = [variant for variant in schema.get("anyOf", ()) if variant.get("type") != "null"]
    schema = (variants[0] if len(variants) == 1 else {}) | schema
    options: Json = {
        "required": required,
        "help_text": escape(_(schema.get("description", ""))),
        "initial": schema.get("default"),
    }
    kind, items = schema.get("type"), schema.get("items") or schema.get("additionalProperties")
    of_text = "patternProperties" in schema or (isinstance(items, dict) and items.get("type") == "string")
    if kind == "string" and len(kinds := schema.get("names", ())) == 1:
        schema["enum"] = [*[""] * (not required), *usable(kinds[0])]
    if "enum" in schema:
        choices = [(value, value) for value in schema["enum"]]
        return forms.TypedChoiceField(choices=choices, widget=widgets.UnfoldAdminSelectWidget, **options)
    if kind == "boolean":
        options["required"] = False
        return forms.BooleanField(widget=widgets.UnfoldBooleanSwitchWidget, **options)
    if kind in ("integer", "number"):
        number = forms.IntegerField if kind == "integer" else forms.FloatField
        return number(widget=widgets.UnfoldAdminIntegerFieldWidget, **options)
    if kind == "string":
        long = schema.get("format") == "long"
        widget = textarea(8, code=True) if long else widgets.UnfoldAdminTextInputWidget
        return (Text if long else forms.CharField)(widget=widget, **options)
    if kind in ("array", "object") and of_text:
        options["help_text"] += " " + _("One a line." if kind == "array" else "One name: value a line.")
        return (Lines if kind == "array" else Pairs)(widget=textarea(), **options)
    return PrettyJson(widget=textarea(6, code=True), **options)


def fields_for(config: type[Config], stored: Json, secrets: Json) -> dict[str, forms.Field]:
    schema, fields = config.model_json_schema(), {}
    for name, described in schema["properties"].items():
        fields[name] = field = field_for(described, name in schema.get("required", ()) and name not in secrets)
        field.initial = stored.get(name, field.initial)
        if isinstance(field, forms.ChoiceField) and field.initial and not field.valid_value(field.initial):
            field.choices = [*field.choices, (field.initial, field.initial)]  # type: ignore[misc]
        if name in secret_names(config):
            field.widget, field.initial = password(), None
            field.help_text += " " + _("It is set; leave this empty to keep it.") if name in secrets else ""
    return fields
