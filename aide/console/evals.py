"""Test sets, evaluators and experiments."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold import widgets

from aide.console.base import DefinitionAdmin, link, pressed
from aide.console.forms import Lines, target_field, textarea
from aide.console.plugged import PluggedAdmin
from aide.console.site import site, url
from aide.core import loop
from aide.core.access import current
from aide.core.models import Revision
from aide.evals import comparing, samples
from aide.evals.models import Dataset, Evaluator, Experiment
from aide.publishing.models import App
from aide.runs import lifecycle, targets


class SampleForm(forms.Form):
    input = forms.CharField(required=False, label=gettext_lazy("Question"), widget=textarea(2))
    expected = forms.CharField(required=False, label=gettext_lazy("Expected answer"), widget=textarea(2))
    earlier = Lines(required=False, label=gettext_lazy("Earlier questions"), widget=textarea(1))
    file = forms.FileField(
        required=False,
        label=gettext_lazy("Or a file"),
        widget=widgets.UnfoldAdminFileFieldWidget,
        help_text=gettext_lazy("CSV, XLSX or JSON Lines, with input, expected, earlier, tools and documents."),
    )

    def clean(self) -> None:
        if not (self.cleaned_data.get("input") or self.files or "remove" in self.data):
            self.add_error("input", self.fields["input"].error_messages["required"])


@admin.register(Dataset, site=site)
class Datasets(DefinitionAdmin):
    about = "Questions with their expected answers, for experiments."
    list_display, summary, pages = ("key", "description", "contents"), ("contents", "versions"), ("samples",)
    then = "samples"

    @admin.display(description="samples")
    def contents(self, dataset: Dataset) -> str:
        return link(url(Dataset, "samples", dataset.pk), _("%s in all") % f"{len(dataset.ids):,}")

    def versions(self, dataset: Dataset) -> str:
        rows = Revision.objects.filter(ref=dataset.ref).order_by("-created_at")[:10]
        return "; ".join(f"{row.created_at:%Y-%m-%d %H:%M} ({len(row.content['ids']):,})" for row in rows)

    def samples(self, request: HttpRequest, dataset: Dataset) -> HttpResponse:
        form = SampleForm(request.POST, request.FILES) if request.method == "POST" else SampleForm()
        if form.is_valid():
            file, gone = form.cleaned_data.pop("file"), request.POST.get("remove", "")
            added = (
                samples.in_file(file.read(samples.SHEET.max_bytes + 1)) if file else [form.cleaned_data] * (not gone)
            )
            samples.change(dataset.key, added, gone)
            return redirect(request.get_full_path())
        page = Paginator(dataset.ids, 100).get_page(request.GET.get("page"))
        rows = dataset.rows(max(page.start_index() - 1, 0), page.end_index())
        return self.page(request, "samples", str(dataset), original=dataset, form=form, rows=rows, paging=page)


@admin.register(Evaluator, site=site)
class Evaluators(PluggedAdmin):
    about = "Each is one way to score an answer in an experiment."
    list_display = ("key", "type_label")


class ExperimentForm(forms.ModelForm):
    target = target_field("app", "agent", "workflow", "knowledge", "model", "tool")


@admin.register(Experiment, site=site)
class Experiments(DefinitionAdmin):
    about = "An experiment puts a test set's questions to a target, and has evaluators score the answers."
    form, list_select_related, pages = ExperimentForm, ("dataset",), ("start", "results")
    list_display, summary = ("key", "target", "dataset", "required", "go", "outcomes"), ("go", "outcomes")
    then = "results"

    @admin.display(description="run")
    def go(self, experiment: Experiment) -> str:
        return pressed(url(Experiment, "start", experiment.pk), "Run now")

    @admin.display(description="results")
    def outcomes(self, experiment: Experiment) -> str:
        return link(url(Experiment, "results", experiment.pk), _("Results"))

    def start(self, request: HttpRequest, experiment: Experiment) -> HttpResponse:
        runs = comparing.runs_of(experiment.ref)
        if "cancel" in request.POST:
            for run in runs.filter(ended_at=None, owner=current().owner):
                loop.wait(lifecycle.cancel(run.pk))
        elif request.method == "POST":
            loop.wait(
                lifecycle.start(targets.draft(experiment.ref), {"inputs": {"baseline": request.POST.get("against")}})
            )
        return redirect(url(Experiment, "results", experiment.pk))

    def results(self, request: HttpRequest, experiment: Experiment) -> HttpResponse:
        runs, asked = list(comparing.runs_of(experiment.ref).defer("outputs")[:30]), request.GET
        run = next((each for each in runs if asked.get("run") in (None, str(each.pk))), None)
        if run is None and "run" in asked:
            raise Http404
        shown: dict[str, Any] = {"original": experiment, "runs": runs, "run": run}
        if run and run.status == "succeeded":
            page = Paginator(list(run.outputs["cases"]), 100).get_page(asked.get("page"))
            shown |= {"paging": page, "report": comparing.report(run, asked.get("against"), page.start_index() - 1)}
            if app := experiment.target.startswith("app/") and App.objects.filter(key=experiment.target[4:]).first():
                shown["publish"] = not app.publish and url(App, "release", app.pk)
        return self.page(request, "experiment", str(experiment), **shown)
