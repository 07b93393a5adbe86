"""Knowledge bases, datasets, sources and connectors, and the retrieval test."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from unfold import widgets

from aide import registry
from aide.console.base import DefinitionAdmin, checkboxes, dated_texts, folded, links
from aide.console.documents import as_an_app
from aide.console.forms import Pairs, textarea
from aide.console.plugged import PluggedAdmin, PluggedForm
from aide.console.site import site, url
from aide.core import bundles, loop
from aide.core.access import permitted
from aide.knowledge.graph import browsing, building, extracting
from aide.knowledge.models import Connector, Dataset, Document, Glossary, Index, Knowledge, Progress, Source
from aide.knowledge.runners import find
from aide.llm.models import Model
from aide.sdk import Failure, as_text, place


class TestForm(forms.Form):
    query = forms.CharField(widget=widgets.UnfoldAdminTextInputWidget(attrs={"autofocus": True}))
    mode = forms.ChoiceField(
        choices=lambda: [("", "The base's own"), *registry.engines.choices()],
        required=False,
        widget=widgets.UnfoldAdminSelectWidget,
    )
    k = forms.IntegerField(
        label="Passages", min_value=1, max_value=100, initial=10, widget=widgets.UnfoldAdminIntegerFieldWidget
    )
    threshold = forms.FloatField(required=False, widget=widgets.UnfoldAdminIntegerFieldWidget)
    neighbours = forms.IntegerField(min_value=0, max_value=5, initial=0, widget=widgets.UnfoldAdminIntegerFieldWidget)
    rerank_model = forms.ModelChoiceField(
        Model.objects.filter(kind="rerank"), required=False, widget=widgets.UnfoldAdminSelectWidget
    )
    filters = Pairs(required=False, widget=textarea(1), help_text="One name: value a line.")
    connectors = forms.ModelMultipleChoiceField(Connector.objects.all(), required=False, widget=checkboxes())


class EntityForm(forms.Form):
    q = forms.CharField(required=False, max_length=100)
    id = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)
    into = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)


@admin.register(Knowledge, site=site)
class Bases(DefinitionAdmin):
    list_display, summary = ("key", "name", "embedding_model", "contents"), ("contents",)
    list_select_related, pages = ("embedding_model",), ("test", "graph", "entity")

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).annotate(size=Count("documents")).order_by("key")

    @admin.display(description="documents")
    def contents(self, base: Any) -> str:
        return links(
            (f"{url(Document)}?knowledge__id__exact={base.pk}", _("%s in all") % f"{base.size:,}"),
            (f"{url(Document, 'add')}?knowledge={base.pk}", "Upload"),
            (url(Knowledge, "test", base.pk), "Test search"),
            (url(Knowledge, "graph", base.pk), "Graph"),
            *as_an_app(base),
        )

    def after_adding(self, obj: Knowledge) -> str:
        return f"{url(Document, 'add')}?knowledge={obj.pk}"

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return folded(self.get_fields(request, obj), {"Graph": ("graph_model", "server_url", "server_key")})

    def graph(self, request: HttpRequest, base: Knowledge) -> HttpResponse:
        models, indexes = (
            permitted("run", Model.objects.filter(kind="chat")),
            Index.objects.filter(dataset__knowledge=base),
        )
        model = models.filter(key=request.GET.get("model", "").replace("\0", "")).first()
        if model and request.method == "POST":
            bundles.apply(as_text({"knowledge": {base.key: {"graph_model": model.key, "engine": "mixed"}}}))
            return redirect(request.path)
        notices = [*Progress.objects.filter(index__in=indexes).exclude(problem="").values_list("problem", flat=True)]
        if False in [building.ready(index, base) for index in indexes]:
            notices.append(_("The graph is still being built."))
        if not base.documents.exists():
            notices.append(_("The graph is empty until this knowledge base has documents."))
        shown = {"models": models, "model": model, "cost": model and extracting.cost(base, model), "notices": notices}
        return self.page(request, "graph", _("Graph"), original=base, may_change=self.may("change", base), **shown)

    def entity(self, request: HttpRequest, base: Knowledge) -> HttpResponse:
        if not (form := EntityForm(request.POST or request.GET)).is_valid():
            raise Http404
        q, id, into = form.cleaned_data.values()
        try:
            if request.method == "POST":
                browsing.merge(base, id, into)
                return JsonResponse({})
            return JsonResponse(browsing.look(base, id) if id else {"neighbours": browsing.search(base, q)})
        except Failure as failure:
            return JsonResponse({"error": failure.message}, status=failure.status)

    def test(self, request: HttpRequest, base: Knowledge) -> HttpResponse:
        form, shown = TestForm(request.POST or None), dict[str, Any]()
        if form.is_valid():
            asked: Any = form.cleaned_data | {"knowledge": [base.key]}
            asked |= {
                "connectors": [c.key for c in asked["connectors"]],
                "rerank_model": asked["rerank_model"] and asked["rerank_model"].key,
            }
            try:
                found = loop.wait(find(asked.pop("query"), asked))
            except Failure as failure:
                shown = {"notices": [failure.message]}
            else:
                stages = list({stage: 1 for hit in found["results"] for stage in hit["scores"]})
                stages.sort(
                    key=lambda stage: max(
                        list(h["scores"]).index(stage) for h in found["results"] if stage in h["scores"]
                    )
                )
                rows = [
                    (place(hit), hit["text"], hit.get("path"), [hit["scores"].get(stage) for stage in stages])
                    for hit in found["results"]
                ]
                shown = {"notices": found["notices"], "stages": stages, "rows": rows}
        return self.page(request, "retrieval", _("Test search"), original=base, form=form, **shown)


@admin.register(Dataset, site=site)
class Datasets(DefinitionAdmin):
    about = "How a knowledge base's documents are cut into passages. Each base starts with one."
    list_display, summary = ("key", "knowledge", "max_size", "embedding_model", "vectors"), ("vectors",)
    list_select_related = ("knowledge", "embedding_model", "index")

    def vectors(self, dataset: Dataset) -> str:
        if not (model := dataset.index.model):
            return _("None yet")
        parts = [model["frozen"]["name"], _("%s dimensions") % model["size"]]
        return ", ".join(parts + [_("being completed")] * dataset.index.incomplete)


class SourceForm(PluggedForm):
    def clean(self) -> Any:
        cleaned = super().clean()
        if bool(cleaned.get("everyone")) == bool(cleaned.get("groups")):
            self.add_error("groups", Source.READERS)
        return cleaned


@admin.register(Source, site=site)
class Sources(PluggedAdmin):
    about = "Links, wikis, folders and databases that keep a knowledge base up to date."
    form, actions, summary = SourceForm, ["sync"], ("synced_at", "report", "next_at")
    list_display = ("key", "type_label", "dataset", "schedule", "synced_at", "report")

    @admin.action(description="Sync now", permissions=["change"])
    def sync(self, request: HttpRequest, sources: Any) -> None:
        for source in sources:
            source.when_due()
        self.message_user(request, _("Queued. Reload this page for the report."))


class GlossaryForm(forms.ModelForm):
    publish = forms.BooleanField(
        required=False,
        initial=True,
        widget=widgets.UnfoldBooleanSwitchWidget,
        help_text="Have searches use these terms.",
    )


@admin.register(Glossary, site=site)
class Glossaries(DefinitionAdmin):
    about = "Your own terms and their synonyms, which searches then know."
    form, list_display, summary = GlossaryForm, ("key", "state"), ("editions",)

    def state(self, glossary: Glossary) -> str:
        return _("Published") if glossary.publish else _("Draft")

    @admin.display(description="published")
    def editions(self, glossary: Glossary) -> str:
        return dated_texts((each.created_at, each.terms) for each in glossary.editions.all()[:20])

    def save_model(self, request: HttpRequest, obj: Glossary, form: Any, change: bool) -> None:
        obj.publish = form.cleaned_data["publish"]
        obj.save()


@admin.register(Connector, site=site)
class Connectors(DefinitionAdmin):
    about = "Other systems' search, which an agent asks beside its knowledge bases."
    list_display = ("key", "url")
