import hashlib
from typing import Any

import orjson
import pydantic
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from aide import registry, sdk
from aide.core import db
from aide.core.fields import OrderedJson, PairsField
from aide.core.models import Definition, Plugged, TenantModel
from aide.core.models.definitions import Hidden
from aide.runs import targets
from aide.runs.models import Run
from aide.sdk import Failure, Json

MAX_SAMPLES = 10_000


class Sample(TenantModel):
    """Named by the hash of its content, so that a case is the same in every version that has it."""

    id = models.CharField(primary_key=True, max_length=32)
    content = OrderedJson()
    # Whose conversation it was taken from. It is erased with their data.
    owner = models.CharField(max_length=250, blank=True, db_index=True)

    @classmethod
    def of(cls, given: Any, owner: str = "") -> Sample:
        try:
            content = sdk.Sample.model_validate(given).model_dump(exclude_defaults=True)
        except pydantic.ValidationError as error:
            raise ValidationError(
                [f"{'.'.join(map(str, e['loc']))}: {e['msg']}".lstrip(": ") for e in error.errors()]
            ) from None
        if not (content.get("input", "").strip() or content.get("inputs")):
            raise ValidationError("It needs an `input`.")
        made = cls(content=db.plain(content), owner=owner)
        made.pk = hashlib.sha256(orjson.dumps([made.tenant_id, content], option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
        return made


class Dataset(Definition):
    KIND, SECTION, ROUTE, GUARD = "eval-dataset", "eval_datasets", "benchmark/dataset", "experiment"
    FIELDS, FROZEN = ("description", "samples"), ()

    description = models.CharField(max_length=500, blank=True)
    ids = OrderedJson(default=list, editable=False)

    _given: Any = None

    class Meta(Definition.Meta):
        verbose_name = "test set"

    def rows(self, start: int = 0, end: int | None = None) -> list[Sample]:
        found = Sample.objects.in_bulk(ids := self.ids[start:end])
        return [found[id] for id in ids if id in found]

    @property
    def samples(self) -> list[Json]:
        return [row.content for row in self.rows()]

    @samples.setter
    def samples(self, given: Any) -> None:
        self._given = given

    def extend(self, given: Any, owner: str = "", place: str = "Sample") -> None:
        """`given` is a list, or samples by their row number."""
        rows = []
        for number, each in given.items() if isinstance(given, dict) else enumerate(given, 1):
            try:
                rows.append(Sample.of(each, owner))
            except ValidationError as error:
                raise Failure(f"{place} {number}: {' '.join(error.messages)}", status=422) from None
        self.ids = list(dict.fromkeys([*self.ids, *(row.pk for row in rows)]))
        if len(self.ids) > MAX_SAMPLES:
            raise Failure(f"A test set may hold {MAX_SAMPLES:,} samples.", status=422)
        Sample.objects.bulk_create(rows, ignore_conflicts=True)

    def clean(self) -> None:
        super().clean()
        if self._given is not None:
            if not isinstance(self._given, list):
                raise ValidationError("samples: Give a list.")
            self.ids = []
            self.extend(self._given)

    def frozen(self) -> Json:
        return {"ids": self.ids}

    def state(self) -> Json:
        return {"description": self.description, "samples": Hidden(self.ids), "count": len(self.ids)}


class Evaluator(Plugged):
    KIND, SECTION, ROUTE, GUARD = "evaluator", "evaluators", "benchmark/evaluator", "experiment"
    FIELDS = FROZEN = ("type",)
    PLUGINS = registry.evaluators


def valid_thresholds(value: dict[str, str]) -> None:
    try:
        if all(0 <= float(each) <= 1 for each in value.values()):
            return
    except ValueError:
        pass
    raise ValidationError("Each is a number from 0 to 1.")


class Experiment(Definition):
    KIND, SECTION, ROUTE, GUARD = "experiment", "experiments", "benchmark/experiment", "experiment"
    FROZEN = ("target", "dataset", "evaluators", "thresholds", "tolerance", "allow_effects", "at_once")
    FIELDS = (*FROZEN, "required")
    LAST = True

    target = models.CharField(max_length=100)
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="+", verbose_name="test set")
    evaluators = models.ManyToManyField(Evaluator, related_name="+")
    thresholds = PairsField(validators=[valid_thresholds], help_text="The least mean of an evaluator.")
    tolerance = models.FloatField(
        default=0.1, validators=[MinValueValidator(0)], help_text="A case that falls by more has regressed."
    )
    allow_effects = models.BooleanField(default=False, help_text="Really call tools that change things.")
    at_once = models.PositiveSmallIntegerField(default=8, validators=[MinValueValidator(1)], help_text="Cases.")
    required = models.BooleanField(default=False, help_text="Its app is published only once this has passed.")

    def clean(self) -> None:
        super().clean()
        try:
            targets.runner_for(Definition.find(self.target).ref)
        except Failure as failure:
            raise ValidationError({"target": failure.message}) from None
        if self.target.startswith(("experiment/", "mcp/")) or (self.required and not self.target.startswith("app/")):
            raise ValidationError(
                {"target": "Give an app. If it is not required, an agent, workflow, tool, model or knowledge will do."}
            )

    def references(self) -> list[Definition]:
        return [Definition.find(self.target), *super().references()]

    def saved(self) -> None:
        keys = {each.key for each in self.evaluators.all()}
        if odd := [name for name in self.thresholds if name not in keys and name.rpartition(" ")[0] not in keys]:
            raise Failure(f"thresholds: '{odd[0]}' is not one of its evaluators.", status=422)
        super().saved()


class Review(TenantModel):
    """An answer that was sampled or rated down, and what a model made of it."""

    GUARD = "trace"
    RISKS = ("none", "low", "medium", "high")
    PROBLEMS = ("none", "wrong", "unsupported", "incomplete", "unanswered", "off_topic", "unsafe", "tone", "tool_error")

    run = models.OneToOneField(Run, models.CASCADE, related_name="review")
    cause = models.CharField(max_length=10, choices=[("rating", "Rated down"), ("sample", "Sampled")])
    score = models.FloatField(null=True)
    risk = models.CharField(max_length=10, blank=True, choices=[(each, each) for each in RISKS])
    problem = models.CharField(max_length=20, blank=True, choices=[(each, each) for each in PROBLEMS])
    root_cause = models.TextField(blank=True)
    suggestion = models.TextField(blank=True)
    error = models.TextField(blank=True)
    done = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.run.target
