from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from aide.core.access import require
from aide.core.fields import KeysField, PairsField
from aide.core.mail import valid_addresses
from aide.core.models import Definition
from aide.core.secrets import SecretField
from aide.runs import targets
from aide.runs.models import Timed
from aide.sdk import Failure


class Schedule(Timed):
    KIND, SECTION, GUARD = "schedule", "schedules", "operations"
    FIELDS = ("target", "message", "inputs", "schedule", "time_zone")
    LAST = True

    target = models.CharField(max_length=100)
    message = models.TextField(blank=True)
    inputs = PairsField()

    class Meta(Timed.Meta):
        verbose_name = "scheduled job"

    def clean(self) -> None:
        super().clean()
        try:
            targets.runner_for(Definition.find(self.target).ref)
            require("run", self.target)
        except Failure as failure:
            raise ValidationError({"target": failure.message}) from None

    def scheduled_run(self) -> tuple[str, dict[str, Any]]:
        return self.target, {"message": self.message, "inputs": self.inputs}


class Alert(Definition):
    KIND, SECTION, GUARD = "alert", "alerts", "operations"
    FIELDS = ("metric", "above", "minutes", "target", "notify", "webhook")
    METRICS = {
        "error_rate": "Failed runs, per cent",
        "latency": "95th percentile of seconds",
        "spend": "Cost",
        "queue_depth": "Waiting jobs and tasks",
    }

    metric = models.CharField(max_length=20, choices=METRICS)
    above = models.FloatField()
    minutes = models.PositiveSmallIntegerField(
        default=10, validators=[MinValueValidator(1), MaxValueValidator(1440)], help_text="How far back it looks."
    )
    target = models.CharField(max_length=100, blank=True, help_text="Such as app/desk. Leave empty for all.")
    notify = KeysField(validators=[valid_addresses], help_text="Mail addresses.")
    webhook = SecretField(blank=True, help_text="An address that is sent JSON with `text`.")
    # The ways that were last told that it fires.
    told: Any = models.CharField(max_length=20, blank=True, editable=False)
    value = models.FloatField(null=True, editable=False)
    problem = models.TextField(blank=True, editable=False)

    def clean(self) -> None:
        super().clean()
        if self.target and self.target.partition("/")[0] not in Definition.kinds():
            raise ValidationError({"target": "Give kind/key, such as app/desk."})
