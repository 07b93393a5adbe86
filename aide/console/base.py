"""What every console page shares: access through `can`, and the same writes as a bundle's."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import models, transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from unfold import widgets
from unfold.admin import ModelAdmin, TabularInline

from aide.console import language
from aide.console.forms import Lines, Pairs, PrettyJson, Text, Values, password, textarea
from aide.console.site import site, url
from aide.core.access import can, can_some, current, permitted, use
from aide.core.fields import KeysField, PairsField
from aide.core.models import AuditEntry, Definition
from aide.core.secrets import SecretField
from aide.sdk import Failure

STATUS_COLOURS = {
    **dict.fromkeys(("succeeded", "ready", "healthy"), "success"),
    **dict.fromkeys(("running", "processing", "queued"), "info"),
    **{"paused": "warning", "changed": "warning", "failed": "danger", "down": "danger"},
}


def badge(status: str) -> Any:
    """For a column coloured by STATUS_COLOURS. Unfold shows a pair's second only if its first has a colour."""
    return (status, _(status)) if status in STATUS_COLOURS else _(status)


def link(address: str, text: Any) -> str:
    return format_html('<a class="aide-link" href="{}">{}</a>', address, text)


def links(*pairs: tuple[str, str]) -> str:
    return format_html_join(" · ", "{}", ((link(address, _(text)),) for address, text in pairs))


def dated_texts(versions: Iterable[tuple[datetime, str]]) -> str:
    layout = '<details><summary>{}</summary><span class="aide-text">{}</span></details>'
    return format_html_join("", layout, ((f"{at:%Y-%m-%d %H:%M}", text) for at, text in versions))


def folded(fields: list[str], groups: Mapping[str, Sequence[str]]) -> list[Any]:
    """Fieldsets: the groups, closed, under the rest."""
    rest = [name for name in fields if not any(name in group for group in groups.values())]
    return [
        (None, {"fields": rest}),
        *((_(title), {"fields": g, "classes": ["collapse"]}) for title, g in groups.items()),
    ]


def checkboxes() -> forms.Widget:
    return widgets.UnfoldAdminCheckboxSelectMultipleWidget()


class Guarded:
    model: Any
    # The writes that the console offers, to those who may change this kind.
    offers: tuple[str, ...] = ("add", "change", "delete")

    def may(self, write: str, obj: Any = None) -> bool:
        if write not in self.offers:
            return False
        if isinstance(obj, self.model):
            return can(current(), "change", obj)
        return (
            can(current(), "change", self.model)
            if write == "add" and hasattr(self.model, "KIND")
            else can_some("change", self.model)
        )

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_authenticated and can_some("view", self.model)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may("add")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may("change", obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may("delete", obj)

    def formfield_for_dbfield(self, db_field: models.Field, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, SecretField):
            kwargs["widget"] = password()
        elif isinstance(db_field, models.ManyToManyField):
            kwargs["widget"] = checkboxes()
        elif isinstance(db_field, PairsField | KeysField):
            kind, how = (
                (Lines, "One a line.") if isinstance(db_field, KeysField) else (Pairs, "One name: value a line.")
            )
            texts: Any = {"label": capfirst(db_field.verbose_name), "help_text": f"{db_field.help_text} {_(how)}"}
            return kind(required=False, widget=textarea(2), **texts)
        elif isinstance(db_field, models.JSONField) and db_field.default is dict:
            told = f"{db_field.help_text} {_('One name: value a line.')}"
            kwargs |= {"widget": textarea(2, code=True), "form_class": Values, "help_text": told}
        elif isinstance(db_field, models.JSONField):
            kwargs |= {"widget": textarea(code=True), "form_class": PrettyJson}
        elif isinstance(db_field, models.TextField):
            kwargs["widget"] = textarea(8 if db_field.name in ("prompt", "text", "body", "terms") else 2)
            kwargs["form_class"] = Text
        field = super().formfield_for_dbfield(db_field, request, **kwargs)  # type: ignore[misc]
        if field and isinstance(db_field, models.ManyToManyField):
            field.widget.can_add_related = False  # Django's popup cannot add a checkbox
        return field


def pressed(address: str, text: str) -> str:
    """A button that posts the form around it elsewhere."""
    return format_html('<button type="button" class="aide-link" data-post="{}">{}</button>', address, _(text))


class Inline(Guarded, TabularInline):
    extra, show_title = 0, False

    def formfield_for_dbfield(self, db_field: models.Field, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field:  # a column's heading is no label
            getattr(field.widget, "widget", field.widget).attrs["aria-label"] = field.label
        return field

    def may(self, write: str, obj: Any = None) -> bool:
        whole = obj if obj and obj.GUARD == self.model.GUARD else self.model
        return can(current(), "change", whole)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.may("add", obj)


class Capped(Paginator):
    """Counting millions of rows would take longer than all the rest. A filter reaches those beyond."""

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by().values("pk")[:10_000].count()  # type: ignore[attr-defined]


def _naming(doomed: list[Any]) -> list[str]:
    """Only a row that links to one of them, or holds its key, is worth asking for its references."""
    found, model = [], type(doomed[0])
    if getattr(model, "FROZEN", None) is None:
        return []
    for kind in (kind for kind in Definition.kinds().values() if kind.FROZEN):
        ways = [f"{f.name}__in" for f in (*kind._meta.fields, *kind._meta.many_to_many) if f.related_model is model]
        linked = {pk for way in ways for pk in kind.objects.filter(**{way: doomed}).values_list("pk", flat=True)}
        for row in permitted("view", kind.objects.all()):
            if row not in doomed and (row.pk in linked or any(each.key in str(vars(row)) for each in doomed)):
                with suppress(Failure):
                    found += [row.ref] if set(doomed) & set(row.references()) else []
    return found


class Admin(Guarded, ModelAdmin):
    show_full_result_count = False
    list_per_page = 50
    change_form_after_template = list_after_template = "console/refresh.html"
    list_before_template = "console/about.html"
    # A line above the list, where its name does not say what the rows do or where they come from.
    about = ""
    # Methods that are pages about one object, for those who may view it. Each takes the request and the object.
    pages: tuple[str, ...] = ()
    # The page that follows adding one, if not the list: one of `pages`, or "change".
    then = ""
    # The actions that check for themselves. The others get only the rows that the person may change.
    reviews: tuple[str, ...] = ()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        language.translate_methods(self)

    def get_queryset(self, request: HttpRequest) -> Any:
        return permitted("view", super().get_queryset(request))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        if not (listing.query or listing.get_filters_params()):  # or Unfold would offer to show all
            listing.full_result_count = listing.result_count
        return listing

    def after_adding(self, obj: Any) -> str:
        return self.then and url(self.model, self.then, obj.pk)

    def response_post_save_add(self, request: HttpRequest, obj: Any) -> Any:
        return redirect(page) if (page := self.after_adding(obj)) else super().response_post_save_add(request, obj)

    def response_action(self, request: HttpRequest, queryset: Any, **options: Any) -> Any:
        writes = set(request.POST.getlist("action")) - set(self.reviews)
        return super().response_action(request, permitted("change", queryset) if writes else queryset, **options)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        """Of what can be bound, it offers only what the person may use, and what is bound already."""
        form = super().get_form(request, obj, change, **kwargs)
        for name, field in form.base_fields.items():
            rows: Any = getattr(field, "queryset", None)
            if rows is not None and (getattr(rows.model, "FROZEN", None) is not None or rows.model.granted_by()):
                bound = type(obj).objects.filter(pk=obj.pk).values(name) if hasattr(obj, name) else []
                field.queryset = permitted(use(rows.model), rows) | rows.filter(pk__in=bound)
        if refusal := vars(request).get("refusal"):
            form._post_clean = lambda sent: sent.add_error(None, refusal)
        return form

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """What is refused only while it is being saved comes back in its form, as it was typed."""
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Failure as failure:
            vars(request)["refusal"] = failure.message
            return super().changeform_view(request, *args, **kwargs)

    def _log(self, *args: Any) -> None:
        """The audit log stands in for Django's own, which would keep the titles of erased conversations."""

    log_addition = log_change = log_deletions = _log

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if (obj := self.get_object(request, object_id)) is None:
            raise Http404
        return redirect(f"{url(AuditEntry)}?{urlencode({'q': getattr(obj, 'ref', obj.pk)})}")

    def page(self, request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
        if isinstance(form := context.get("form"), forms.BaseForm):
            language.translate_form(form)
        shared = {**self.admin_site.each_context(request), "opts": self.opts, "title": title}
        return TemplateResponse(request, f"console/{template}.html", shared | context)

    def get_urls(self) -> list[Any]:
        def page_view(name: str) -> Any:
            def view(request: HttpRequest, object_id: str) -> HttpResponse:
                if not self.has_view_permission(request):
                    raise PermissionDenied
                if (obj := self.get_object(request, object_id)) is None:
                    raise Http404
                return getattr(self, name)(request, obj)

            route = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
            return path(f"<str:object_id>/{name}/", self.admin_site.admin_view(view), name=route)

        return [*map(page_view, self.pages), *super().get_urls()]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        language.translate_form(context["adminform"].form)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if saved := getattr(form.instance, "saved", None):
            saved()

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> tuple[list[str], dict, set[str], list[str]]:
        """Django would load and list every row that goes with them, down to the last chunk."""
        counts, users = {self.opts.verbose_name_plural: len(objs)}, list[str]()
        for link in (each for each in self.opts.get_fields(include_hidden=True) if hasattr(each, "on_delete")):
            rows = link.related_model._default_manager.filter(**{f"{link.field.name}__in": objs})
            if link.on_delete is models.PROTECT:
                users += [row.ref for row in rows]
            elif link.on_delete is models.CASCADE and site.is_registered(rows.model) and (count := rows.count()):
                counts[rows.model._meta.verbose_name_plural] = count
        if "post" not in request.POST and (naming := _naming(list(objs))):
            messages.warning(request, _("These use it, and will have to be changed: %s") % ", ".join(naming[:20]))
        refused = {str(obj) for obj in objs if not self.has_delete_permission(request, obj)}
        return [str(obj) for obj in objs], counts, refused, users

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        for obj in queryset:
            self.delete_model(request, obj)


class DefinitionAdmin(Admin):
    search_fields: tuple[str, ...] = ("key",)
    # Shown above the fields of one that exists.
    summary: tuple[str, ...] = ()

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        own = {field.name for field in (*self.opts.fields, *self.opts.many_to_many)} | set(self.form.declared_fields)
        return ["key", *(self.summary if obj else ()), *(name for name in self.model.FIELDS if name in own)]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        return ("key", *self.summary) if obj else ()

    @admin.display(description="type", ordering="type")
    def type_label(self, obj: Any) -> str:
        types = obj.PLUGINS.choices() if hasattr(obj, "PLUGINS") else obj._meta.get_field("type").choices
        return _(dict(types).get(obj.type, obj.type))


class TokenAdmin(Admin):
    offers = ("add", "delete")

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.issued = obj.issue()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        origin = request.build_absolute_uri("/").rstrip("/")
        return self.page(request, "token", _("New token"), token=obj, origin=origin, back=url(self.model))
