from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from unfold import widgets
from unfold.decorators import display

from aide.console.base import STATUS_COLOURS, Admin, badge, checkboxes, link, links
from aide.console.forms import textarea
from aide.console.site import site, url
from aide.core.access import can, current, permitted
from aide.core.models import Group, User
from aide.knowledge import chunks, documents, incoming, proposals, visibility
from aide.knowledge.models import Chunk, Dataset, Document, Knowledge, Proposal
from aide.publishing.models import App
from aide.runs.pauses import who
from aide.sdk import Failure


def as_an_app(base: Knowledge) -> list[tuple[str, str]]:
    """A link for whoever may make one."""
    address = f"{url(App, 'add')}?{urlencode({'key': base.key, 'name': base.name, 'knowledge': str(base.pk)})}"
    return [(address, "Publish it as an app")] if can(current(), "change", App) else []


def chosen_base(pk: str) -> Knowledge | None:
    return permitted("view", Knowledge.objects.filter(pk=pk)).first() if pk.isdecimal() else None


class DatasetChoice(forms.ModelChoiceField):
    def __init__(self) -> None:
        datasets = Dataset.objects.select_related("knowledge").order_by("knowledge__key", "id")
        super().__init__(datasets, empty_label=None, label="Knowledge base", widget=widgets.UnfoldAdminSelectWidget)

    def __deepcopy__(self, memo: Any) -> Any:
        (own := super().__deepcopy__(memo)).queryset = permitted("change", self.queryset)
        return own

    def label_from_instance(self, obj: Any) -> str:
        return obj.key if obj.key == obj.knowledge.key else f"{obj.knowledge} / {obj.key}"


def readers_field(model: Any, widget: Any) -> forms.Field:
    return forms.ModelMultipleChoiceField(
        model.objects.all(), required=False, widget=widget, help_text="With no group or user, everybody may read it."
    )


class UploadForm(forms.Form):
    dataset = DatasetChoice()
    groups = readers_field(Group, checkboxes())
    question = forms.CharField(required=False, widget=widgets.UnfoldAdminTextInputWidget)
    answer = forms.CharField(required=False, widget=textarea())


class CopyForm(forms.Form):
    dataset = DatasetChoice()


class DocumentForm(forms.ModelForm):
    groups = readers_field(Group, checkboxes())
    users = readers_field(User, widgets.UnfoldAdminSelect2MultipleWidget)
    reopen = forms.BooleanField(
        required=False,
        widget=widgets.UnfoldBooleanSwitchWidget,
        label="Open it to everybody",
        help_text="Its readers were deleted. It stays closed until you choose others, or turn this on.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.update(visibility.named_in(self.instance.readers))


@admin.register(Document, site=site)
class Documents(Admin):
    form, pages, actions = DocumentForm, ("read", "file", "act"), ["reprocess", "enable", "disable", "ask"]
    fields = ("groups", "users", "enabled", "valid_from", "valid_until", "metadata")
    list_display, list_display_links = ("title", "knowledge", "state", "done", "access", "notes", "updated_at"), None
    list_filter, search_fields = (("knowledge", admin.RelatedOnlyFieldListFilter), "status", "enabled"), ("name",)

    def get_queryset(self, request: HttpRequest) -> Any:
        return documents.visible()

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if not self.may("change", obj):
            return self.fields[2:]
        closed = obj and obj.readers and not any(visibility.named_in(obj.readers).values())
        return ("reopen", *self.fields) if closed else self.fields

    @admin.display(description="name", ordering="name")
    def title(self, document: Document) -> str:
        return link(url(Document, "read", document.pk), document.name)

    @display(description="status", label=STATUS_COLOURS, ordering="status")
    def state(self, document: Document) -> Any:
        return badge(document.status if document.enabled else "disabled")

    @admin.display(description="progress")
    def done(self, document: Document) -> str:
        busy = document.status in ("queued", "processing")
        return format_html("<span{}>{}%</span>", " data-busy" if busy else "", round(document.progress * 100))

    def access(self, document: Document) -> str:
        return _("Restricted") if document.readers else _("Everybody")

    def notes(self, document: Document) -> str:
        return " ".join([document.error, *document.warnings])

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        base = chosen_base(request.GET.get("knowledge__id__exact", ""))
        steps = base and links((url(Knowledge, "test", base.pk), "Test search"), *as_an_app(base))
        return super().changelist_view(request, {"next_steps": steps})

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """The page's script sends one file a request."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        base = chosen_base(request.GET.get("knowledge", ""))
        form = UploadForm(request.POST or None, initial={"dataset": base and base.dataset()})
        typed = not (request.FILES or {"offer", "upload"} & set(request.POST))
        if form.is_valid() and typed and (empty := [n for n in ("question", "answer") if not form.cleaned_data[n]]):
            form.add_error(empty[0], "Type both a question and its answer.")
        if not form.is_valid():
            shown = {"form": form, "new_base": url(Knowledge, "add"), "direct": bool(settings.QUEUE_URL)}
            return self.page(request, "upload", _("Add documents"), **shown)
        dataset, groups = form.cleaned_data["dataset"], form.cleaned_data["groups"]
        fields: Any = {"readers": visibility.readers_of([], groups)} if groups else {}
        listing = f"{url(Document)}?knowledge__id__exact={dataset.knowledge_id}"
        if "offer" in request.POST:
            return JsonResponse(incoming.offer(dataset))
        if (file := request.FILES.get("file")) or "upload" in request.POST:
            try:
                if file:
                    documents.add(dataset, request.POST.get("name") or file.name or "", file, **fields)
                else:
                    incoming.add(dataset, request.POST.get("name", ""), request.POST["upload"], **fields)
            except Failure as failure:
                return JsonResponse({"error": failure.message, "code": failure.code}, status=failure.status)
            return JsonResponse({"listing": listing})
        documents.add_pair(dataset, form.cleaned_data["question"], form.cleaned_data["answer"], **fields)
        return redirect(listing)

    def read(self, request: HttpRequest, document: Document) -> HttpResponse:
        page = Paginator(document.chunks.defer("terms").order_by("position"), 50).get_page(request.GET.get("page"))
        rows, start = [], 0
        if page.has_previous():
            start = document.chunks.get(position=page[0].position - 1).end
        for chunk in page:  # each beside the stretch of the document that it adds
            rows.append((document.text[start : chunk.end].strip("\n"), chunk))
            start = max(start, chunk.end)
        shown = {"rows": rows, "chunks": page, "may_change": self.may("change", document), "copy": CopyForm()}
        return self.page(request, "document", document.name, original=document, **shown)

    def file(self, request: HttpRequest, document: Document) -> Any:
        return documents.download(document)

    def act(self, request: HttpRequest, document: Document) -> HttpResponse:
        if request.method != "POST" or not self.may("change", document):
            raise PermissionDenied
        if request.POST.get("do") in self.actions:
            getattr(self, request.POST["do"])(request, Document.objects.filter(pk=document.pk))
        elif (form := CopyForm(request.POST)).is_valid():
            document = documents.copy(document, form.cleaned_data["dataset"])
        return redirect(url(Document, "read", document.pk))

    @admin.action(description="Reprocess", permissions=["change"])
    def reprocess(self, request: HttpRequest, chosen: Any) -> None:
        for document in chosen.exclude(file=""):
            documents.copy(document, document.dataset)

    @admin.action(description="Enable", permissions=["change"])
    def enable(self, request: HttpRequest, chosen: Any) -> None:
        documents.change(chosen, enabled=True)

    @admin.action(description="Disable", permissions=["change"])
    def disable(self, request: HttpRequest, chosen: Any) -> None:
        documents.change(chosen, enabled=False)

    @admin.action(description="Write questions with the default model", permissions=["change"])
    def ask(self, request: HttpRequest, chosen: Any) -> None:
        for document in chosen:
            chunks.ASK.enqueue(document.pk)
        self.message_user(request, _("The questions are being written."))

    def save_model(self, request: HttpRequest, obj: Document, form: Any, change: bool) -> None:
        if {"users", "groups", "reopen"} & set(form.changed_data):  # else one whose readers were all deleted would open
            obj.readers = visibility.readers_of(form.cleaned_data["users"], form.cleaned_data["groups"])
        documents.change(Document.objects.filter(pk=obj.pk), **{name: getattr(obj, name) for name in Document.SETTINGS})

    def delete_model(self, request: HttpRequest, obj: Document) -> None:
        documents.remove(Document.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        documents.remove(queryset)


@admin.register(Chunk, site=site)
class Chunks(Admin):
    offers, fields, readonly_fields = ("change",), ("heading", "text", "questions", "enabled"), ("heading",)
    list_display = ("__str__", "heading", "type", "enabled")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(visibility.readable("document__"))

    def save_model(self, request: HttpRequest, obj: Chunk, form: Any, change: bool) -> None:
        chunks.save([obj])

    def response_post_save_change(self, request: HttpRequest, obj: Chunk) -> Any:
        return redirect(f"{url(Document, 'read', obj.document_id)}?page={obj.position // 50 + 1}#chunk-{obj.pk}")


@admin.register(Proposal, site=site)
class Proposals(Admin):
    about = "Files that people have offered to a knowledge base, from their Files page."
    offers, actions = ("delete",), ["accept"]
    list_display, list_select_related = ("__str__", "knowledge", "by", "created_at"), ("file", "knowledge")
    fields = readonly_fields = ("knowledge", "by", "text")

    def by(self, proposal: Proposal) -> str:
        return who(proposal.file.owner)

    def text(self, proposal: Proposal) -> str:
        return format_html('<span class="aide-text">{}</span>', proposal.file.text)

    @admin.action(description="Add to the knowledge base, for everybody to read", permissions=["delete"])
    def accept(self, request: HttpRequest, chosen: Any) -> None:
        for proposal in chosen:
            proposals.accept(proposal)
