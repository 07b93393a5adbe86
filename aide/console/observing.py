from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.decorators import display
from unfold.widgets import UnfoldAdminSelectWidget

from aide.console.base import STATUS_COLOURS, Admin, Capped, badge, link
from aide.console.forms import pretty, textarea
from aide.console.site import site, url
from aide.core import db, loop
from aide.core.access import can, current, granted, permitted
from aide.core.models import Definition
from aide.evals import samples
from aide.evals.models import Dataset, Sample
from aide.runs import lifecycle, oversight
from aide.runs.models import Conversation, Feedback, Run
from aide.runs.pauses import who
from aide.sdk import Json, as_text

SEARCHED = 20_000


def waterfall(run: Run) -> Iterator[Json]:
    """The spans, each after its parent, with its place on the run's time line in per cent."""
    children, end = defaultdict(list), run.ended_at or timezone.now()
    for span in oversight.trace(run):
        children[span["parent"]].append(span)
    total = (end - run.started_at).total_seconds() or 1
    stack = [(span, 0) for span in reversed(children[None])]
    while stack:
        span, depth = stack.pop()
        stack += [(child, depth + 1) for child in reversed(children[span["id"]])]
        seconds = ((span["ended_at"] or end) - span["started_at"]).total_seconds()
        shown: Json = {name: pretty(span[name]) for name in ("input", "output")}
        left = (span["started_at"] - run.started_at).total_seconds() / total
        bar = f"margin-left:{100 * left:.1f}%;width:{100 * seconds / total:.1f}%"
        shown["usage"] = span["kind"] == "llm" and isinstance(span["output"], dict) and span["output"].get("usage")
        yield span | shown | {"depth": depth, "ms": seconds * 1000, "bar": bar}


def case_of(run: Run) -> str:
    """An experiment's task is sent the id of its sample, and not the question."""
    return run.input.get("message", "") if run.target.startswith("experiment/") and run.parent else ""


class Overseen(Admin):
    """Everybody sees their own, and other people's by a grant."""

    through, reviews, paginator, sortable_by = "", ("delete_selected",), Capped, ()

    def get_queryset(self, request: HttpRequest) -> Any:
        return oversight.visible(self.model.objects.all(), through=self.through)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_authenticated

    def may(self, write: str, obj: Any = None) -> bool:
        return write in self.offers and (
            not obj or oversight.visible(self.model.objects.filter(pk=obj.pk), "change").exists()
        )

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        oversight.listed(self.model)
        return super().changelist_view(request, extra_context)


class RecordAdmin(Overseen):
    offers: tuple[str, ...] = ("delete",)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if (record := self.get_object(request, object_id)) is None:
            raise Http404
        shown = {"original": record, "who": who(record.owner), **self.details(record)}
        return self.page(request, self.opts.model_name, str(record), **shown)

    def details(self, record: Any) -> Json:
        raise NotImplementedError


class Targets(admin.SimpleListFilter):
    title, parameter_name = gettext_lazy("target"), "target"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        kinds = [Definition.kinds()[kind] for kind in ("app", "agent", "workflow")]
        keys = (
            (kind.KIND, key) for kind in kinds for key in permitted("view", kind.objects.values_list("key", flat=True))
        )
        return [
            ("/".join(pair),) * 2
            for pair in sorted({*keys, *(("app", k) for k in granted(current(), "view", "trace"))})
        ]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(target=target.replace("\0", "")) if (target := self.value()) else queryset


class Cases(admin.SimpleListFilter):
    """An experiment's cases are left out until they are asked for."""

    title, parameter_name = gettext_lazy("test cases"), "cases"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("only", _("Only test cases"))]

    def choices(self, changelist: Any) -> Iterator[Any]:
        usual, only = super().choices(changelist)
        yield from (usual | {"display": _("Without test cases")}, only)

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        case = Q(target__startswith="experiment/", parent__isnull=False)
        return queryset.filter(case) if self.value() else queryset if request.GET.get("q") else queryset.exclude(case)


class Since(admin.SimpleListFilter):
    title, parameter_name = gettext_lazy("started before"), "before"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(days), f"{timezone.now() - timedelta(days):%Y-%m-%d}") for days in (1, 7, 30, 90, 365)]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        days = dict(self.lookup_choices).get(self.value() or "") and int(self.value() or 0)
        return queryset.filter(pk__lt=db.first_id(timezone.now() - timedelta(days))) if days else queryset


class Keeping(forms.Form):
    dataset = forms.ModelChoiceField(
        Dataset.objects.all(), empty_label=None, label=gettext_lazy("Test set"), widget=UnfoldAdminSelectWidget
    )
    expected = forms.CharField(required=False, label=gettext_lazy("Expected answer"), widget=textarea(2))


def keeping() -> Keeping | None:
    return Keeping() if can(current(), "change", Dataset) and Dataset.objects.exists() else None


def keep(page: Admin, request: HttpRequest, run: Run, back: str) -> HttpResponse:
    if can(current(), "change", Dataset) and (form := Keeping(request.POST)).is_valid():
        samples.add_run(form.cleaned_data["dataset"].key, run.pk, form.cleaned_data["expected"])
        page.message_user(request, _("It is now a test case."))
    return redirect(back)


@admin.register(Run, site=site)
class Runs(RecordAdmin):
    offers = ()
    list_display = ("started_at", "target", "asked", "state", "took", "input_tokens", "output_tokens", "cost")
    list_filter, search_fields, pages = ("status", Targets, Since, Cases), ("id",), ("replay", "keep")
    search_help_text = gettext_lazy("A run's id, or words of a question")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        """Words are looked for among the latest runs that the filters leave."""
        try:
            return queryset.filter(pk=UUID(words := search_term.strip())), False
        except ValueError:
            if not words:
                return queryset, False
        asked = queryset.alias(asked=Cast("input", TextField())).filter(asked__icontains=as_text([words])[2:-2])
        if oldest := list(queryset.order_by("-id").values_list("pk", flat=True)[SEARCHED : SEARCHED + 1]):
            self.message_user(request, _("The latest 20,000 were searched. Filter to reach earlier ones."))
            asked = asked.filter(pk__gt=oldest[0])
        return asked, False

    def replay(self, request: HttpRequest, run: Run) -> HttpResponse:
        if request.method == "POST" and (step := forms.UUIDField(required=False).clean(request.POST.get("step"))):
            run = loop.wait(lifecycle.replay(oversight.readable(run.pk), step)).run
        return redirect(url(Run, "change", run.pk))

    def keep(self, request: HttpRequest, run: Run) -> HttpResponse:
        return keep(self, request, run, url(Run, "change", run.pk))

    @display(description="status", label=STATUS_COLOURS, ordering="status")
    def state(self, run: Run) -> Any:
        return badge(run.status)

    def asked(self, run: Run) -> str:
        if case := case_of(run):
            return f"{_('Test case')} {case[:8]}"
        return str(run.input.get("message") or run.input.get("query") or "")[:60]

    def took(self, run: Run) -> str:
        return f"{(run.ended_at - run.started_at).total_seconds():.2f} s" if run.ended_at else "-"

    def cost(self, run: Run) -> str:
        return " + ".join(f"{float(cost):.6f} {currency}" for currency, cost in run.costs.items()) or "-"

    def details(self, record: Run) -> Json:
        shown: Json = {"spans": list(waterfall(record)), "took": self.took(record), "cost": self.cost(record)}
        sample = (
            case_of(record) and can(current(), "view", Dataset) and Sample.objects.filter(pk=case_of(record)).first()
        )
        shown["question"] = sample.content.get("input") if sample else record.input.get("message")
        replays = record.snapshot_id and not record.parent and can(current(), "change", record.target)
        return shown | {"form": record.input.get("message") and not record.parent and keeping(), "replays": replays}


@admin.register(Conversation, site=site)
class Conversations(RecordAdmin):
    list_display, search_fields = ("title", "target", "by", "updated_at"), ("title",)
    list_filter = (Targets,)

    def by(self, conversation: Conversation) -> str:
        return who(conversation.owner)

    def details(self, record: Conversation) -> Json:
        return {"thread": oversight.thread(record)}


@admin.register(Feedback, site=site)
class Ratings(Overseen):
    about = "What people thought of answers in the chat."
    through = "run__"
    offers, list_display, list_filter = (), ("at", "rating", "comment", "answer"), ("rating",)
    list_select_related, list_display_links = ("run",), None

    def answer(self, feedback: Feedback) -> str:
        return link(
            url(Run, "change", feedback.run_id), f"{feedback.run.target}: {feedback.run.input.get('message', '')[:60]}"
        )
