from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from aide.core.fields import OrderedJson
from aide.core.models import Definition, category_field
from aide.core.secrets import SecretField
from aide.runs.models import Timed
from aide.sdk import Failure
from aide.workflows.graph import Graph, Problem


def first_nodes() -> dict[str, Any]:
    return {"start": {"type": "start"}}


def valid_values(value: Any) -> None:
    if not isinstance(value, dict):
        raise ValidationError("Give names and values.")


class Workflow(Timed):
    KIND, SECTION, GUARD = "workflow", "workflows", "workflow"
    FROZEN = ("description", "nodes", "edges", "variables", "hooks")
    FIELDS = ("name", "category", *FROZEN, "schedule", "time_zone", "schedule_inputs", "webhook_secret")

    name = models.CharField(max_length=200, blank=True)
    description = models.CharField(max_length=1000, blank=True)
    category = category_field()
    nodes = OrderedJson(default=first_nodes)
    edges = OrderedJson(default=list, blank=True)
    variables = OrderedJson(
        default=dict,
        blank=True,
        validators=[valid_values],
        help_text="What a conversation remembers as vars.NAME, with first values.",
    )
    hooks = models.ManyToManyField("runs.Hook", blank=True, related_name="workflows")
    schedule_inputs = OrderedJson(
        default=dict, blank=True, validators=[valid_values], help_text="The inputs of scheduled runs."
    )
    webhook_secret = SecretField(blank=True, help_text="If set, a request signed with it starts a run.")

    def graph(self) -> Graph:
        return Graph(self.nodes, self.edges)

    def problems(self, graph: Graph) -> list[Problem]:
        found = list(graph.problems)
        for path, ref in graph.refs:
            try:
                Definition.find(ref)
            except Failure as failure:
                found.append(Problem(path, failure.message))
        return found

    def clean(self) -> None:
        super().clean()
        self.variables, self.schedule_inputs = self.variables or {}, self.schedule_inputs or {}
        if problems := self.problems(self.graph()):
            raise ValidationError(" ".join(map(str, problems[:20])))

    def references(self) -> list[Definition]:
        named = [Definition.find(ref) for ref in dict.fromkeys(ref for _, ref in self.graph().refs)]
        return [*super().references(), *(each for each in named if each.FROZEN is not None)]

    def takes(self) -> dict[str, Any]:
        start: Any = next(step.node for step in self.graph().steps.values() if step.node.name == "start")
        return start.schema() if start.config.inputs else super().takes() | {"required": []}

    def scheduled_run(self) -> tuple[str, dict[str, Any]]:
        return self.ref, {"inputs": self.schedule_inputs}
