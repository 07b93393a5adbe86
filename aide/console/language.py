"""Has the console look up its names and help in the catalogue, so that models need not mark each one."""

from typing import Any

from django import forms
from django.apps import apps
from django.utils.translation import gettext, gettext_lazy

# For the breadcrumbs, where a package's name would not read as a word.
SECTIONS = {"llm": "Models", "evals": "Evaluation", "signin": "Sign-in"}


def _lazy(text: Any) -> Any:
    return gettext_lazy(text) if text and isinstance(text, str) else text


def translate_models() -> None:
    for model in apps.get_models():
        if model.__module__.startswith("aide."):
            options = model._meta
            options.app_config.verbose_name = _lazy(SECTIONS.get(options.app_label, options.app_config.verbose_name))
            options.verbose_name = _lazy(options.verbose_name)
            options.verbose_name_plural = _lazy(str(options.verbose_name_plural))
            for field in (*options.fields, *options.many_to_many):
                field.verbose_name, field.help_text = _lazy(field.verbose_name), _lazy(field.help_text)
                if isinstance(field.choices, list):
                    field.choices = [(value, _lazy(label)) for value, label in field.choices]


def translate_methods(page: Any) -> None:
    """Its computed columns, and its actions."""
    for name in (*page.list_display, *getattr(page, "summary", ()), *(page.fields or ()), *(page.actions or ())):
        if name != "__str__" and callable(method := getattr(type(page), name, None)):
            vars(method)["short_description"] = _lazy(getattr(method, "short_description", name.replace("_", " ")))


def translate_form(form: Any) -> None:
    """Its errors, and the fields that no model declares, such as a plugin's. A choice named by its value is a key."""
    for errors in form.errors.values():
        errors.data = [forms.ValidationError(gettext(message)) for message in errors]
    for name, field in form.fields.items():
        form[name].label, form[name].help_text = _lazy(form[name].label), _lazy(form[name].help_text)
        if isinstance(field, forms.ChoiceField) and not isinstance(field, forms.ModelChoiceField):
            choices: Any = field.choices
            field.choices = [
                (value, _lazy(label) if isinstance(label, str) and label != value else label)
                for value, label in choices
            ]
