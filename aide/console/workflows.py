"""Workflows' settings, and the server's side of the editor."""

import difflib
import hashlib
from decimal import Decimal
from inspect import getdoc
from typing import Any
from uuid import UUID

import orjson
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from aide import registry
from aide.console.base import DefinitionAdmin, folded, link
from aide.console.forms import label_for, usable
from aide.console.site import site, url
from aide.core import bundles, loop
from aide.core.access import require
from aide.core.models import Definition, Revision
from aide.publishing.models import App
from aide.runs import lifecycle, oversight, reading, targets
from aide.runs.models import Run
from aide.sdk import Failure, Json
from aide.workflows import replay
from aide.workflows.graph import Options
from aide.workflows.models import Workflow

MAX_SPANS = 3000


def version(workflow: Workflow) -> str:
    return hashlib.sha256(orjson.dumps([workflow.nodes, workflow.edges])).hexdigest()[:16]


def worded(config: Any) -> Json:
    """Its JSON Schema, in the reader's language."""
    schema = config.model_json_schema()
    for name, each in schema["properties"].items():
        each |= {"title": _(label_for(name)), "help": _(each.get("description", ""))}
    return schema


class Editor:
    """Each method is a call that the page can make."""

    CALLS = ("check", "save", "start", "replay", "resume", "cancel", "look", "history", "compare", "publish")

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow

    def check(self, nodes: Json, edges: list[str]) -> Json:
        graph = Workflow(nodes=nodes, edges=edges).graph()
        problems = [{"path": "/".join(each.path), "message": each.message} for each in self.workflow.problems(graph)]
        return {"problems": problems, "nodes": graph.described()}

    @transaction.atomic
    def save(self, nodes: Json, edges: list[str], since: str) -> Json:
        require("change", self.workflow)
        workflow = Workflow.objects.select_for_update().get(pk=self.workflow.pk)
        if version(workflow) != since:
            raise Failure(
                _("Somebody else saved this workflow meanwhile. Your edits are still here, but not saved."),
                "conflict",
                409,
            )
        workflow.nodes, workflow.edges = nodes, edges
        workflow.full_clean(validate_constraints=False)
        workflow.save()
        workflow.saved()
        return {"version": version(workflow)}

    def start(self, inputs: Json) -> Json:
        input = {"message": str(inputs.pop("message", "")), "inputs": inputs}
        return {"run": loop.wait(lifecycle.start(targets.draft(self.workflow.ref), input)).run.pk}

    def replay(self, run: str | None, node: str, values: Json, only: bool) -> Json:
        plan = replay.plan(self.workflow.ref, UUID(run) if run else None, node, values, only)
        return {"run": loop.wait(lifecycle.start(*plan)).run.pk}

    def resume(self, run: str, token: str, values: Json) -> Json:
        return {"run": loop.wait(lifecycle.answer(UUID(run), token, values)).pk}

    def cancel(self, run: str) -> Json:
        return {"run": loop.wait(lifecycle.cancel(UUID(run)))["id"]}

    def look(self, run: str, graph: bool = False) -> Json:
        """A run, with each node's latest span by its path and, if asked, the graph as it was then."""
        found = oversight.readable(UUID(run))
        paths, nodes = dict[UUID, tuple[str, ...]](), Json()
        for span in found.spans.all()[:MAX_SPANS]:
            if span.kind == "workflow" and span.name == self.workflow.ref and not paths:
                paths[span.pk] = ()
            elif span.parent in paths:
                around = paths[span.parent]
                ours = span.kind == "node" and "" not in around
                paths[span.pk] = (*around, span.name) if ours else (*around, "") if span.kind == "workflow" else around
                if ours:
                    ms = span.ended_at and round((span.ended_at - span.started_at).total_seconds() * 1000, 1)
                    shown = {name: getattr(span, name) for name in ("status", "input", "output", "error")}
                    nodes["/".join(paths[span.pk])] = shown | {"ms": ms, "cost": Decimal(0)}
                for depth in range(len(around)) if span.kind == "llm" and span.output else ():
                    if node := nodes.get("/".join(around[: depth + 1])):
                        node["cost"] += Decimal((span.output or {})["usage"]["cost"])
        spec = targets.load(found.snapshot_id).specs.get(self.workflow.ref) if graph and found.snapshot_id else None
        return {
            "run": reading.describe(found),
            "nodes": nodes,
            "graph": spec and {name: spec[name] for name in ("nodes", "edges")},
        }

    def history(self) -> Json:
        fronts = [self.workflow.ref, *(app.ref for app in App.objects.filter(target=self.workflow.ref))]
        runs = oversight.visible(Run.objects.filter(target__in=fronts))
        versions = Revision.objects.filter(ref=self.workflow.ref).order_by("-created_at").values("id", "created_at")
        return {"runs": list(runs.values("id", "status", "started_at")[:30]), "versions": list(versions[:30])}

    def compare(self, revision: str, nodes: Json, edges: list[str]) -> Json:
        def lines(graph: Json) -> list[str]:
            def placeless(nodes: Json) -> Json:
                return {
                    id: {k: placeless(v) if k == "nodes" else v for k, v in node.items() if k != "position"}
                    for id, node in nodes.items()
                }

            return bundles.as_yaml({"nodes": placeless(graph["nodes"]), "edges": graph["edges"]}).splitlines()

        old = Revision.objects.get(pk=revision, ref=self.workflow.ref).content
        diff = difflib.unified_diff(lines(old), lines({"nodes": nodes, "edges": edges}), lineterm="")
        return {"diff": list(diff)[2:], "graph": {name: old[name] for name in ("nodes", "edges")}}

    @transaction.atomic
    def publish(self) -> Json:
        require("change", App)
        app = App.objects.filter(target=self.workflow.ref).first() or App(
            key=self.workflow.key, name=self.workflow.name, target=self.workflow.ref
        )
        app.publish = True
        app.full_clean(validate_constraints=False)
        app.save()
        app.saved()
        return {
            "text": _("Published as %(app)s, %(version)s.") % {"app": app.ref, "version": str(app.published).lower()},
            "link": reverse("chat", args=[app.key]),
        }


@admin.register(Workflow, site=site)
class Workflows(DefinitionAdmin):
    about = "Fixed steps, drawn as a graph, with models, tools and people among them."
    list_display, summary, pages = ("key", "name", "schedule", "canvas"), ("canvas", "webhook"), ("editor", "call")
    then = "editor"

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fields = [name for name in self.get_fields(request, obj) if name not in ("nodes", "edges")]
        return folded(fields, {"Triggers": ("schedule", "time_zone", "schedule_inputs", "webhook_secret")})

    @admin.display(description="graph")
    def canvas(self, workflow: Workflow) -> str:
        return link(url(Workflow, "editor", workflow.pk), _("Open the editor"))

    def webhook(self, workflow: Workflow) -> str:
        return (
            f"POST /api/webhook/{workflow.tenant.key}/{workflow.key}"
            if workflow.webhook_secret
            else _("Off until it has a secret")
        )

    def editor(self, request: HttpRequest, workflow: Workflow) -> HttpResponse:
        types = {
            name: {
                "label": _(node.label),
                "about": _((getdoc(node) or "").partition("\n")[0]),
                "body": node.has_body,
                "schema": worded(node.Config),
            }
            for name, node in registry.nodes.all().items()
        }
        keys = {kind: usable(kind) for kind, model in Definition.kinds().items() if model.FROZEN is not None}
        state: Json = {
            "types": types,
            "options": worded(Options),
            "keys": keys,
            "variables": list(workflow.variables),
        }
        # Others run the draft of one that has triggers, so it is saved only when asked.
        state |= {"autosave": not (workflow.schedule or workflow.webhook_secret), "version": version(workflow)}
        state |= {
            "graph": {"nodes": workflow.nodes, "edges": workflow.edges},
            "call": url(Workflow, "call", workflow.pk),
        }
        return self.page(request, "editor", str(workflow), original=workflow, state=state)

    def call(self, request: HttpRequest, workflow: Workflow) -> HttpResponse:
        try:
            asked = orjson.loads(request.body)
            if request.method != "POST" or (name := asked.pop("call")) not in Editor.CALLS:
                raise Failure("There is no such call.")
            return JsonResponse(getattr(Editor(workflow), name)(**asked))
        except Failure as failure:
            return JsonResponse({"error": failure.message}, status=failure.status)
        except (ValidationError, orjson.JSONDecodeError) as error:
            return JsonResponse({"error": " ".join(getattr(error, "messages", [str(error)]))}, status=422)
