from decimal import Decimal
from typing import Any
from uuid import uuid7

from django.db import models
from django.utils import timezone

from aide import registry
from aide.core import db
from aide.core.fields import OrderedJson
from aide.core.models import Definition, Group, Leased, Plugged, Scheduled, Snapshot, TenantModel

STATUSES = [(status, status) for status in ("queued", "running", "paused", "succeeded", "failed", "cancelled")]


class Record(TenantModel):
    GUARD = "trace"

    id = models.UUIDField(primary_key=True, default=uuid7, editable=False)

    class Meta:
        abstract = True


class Conversation(Record):
    target = models.CharField(max_length=100)
    owner = models.CharField(max_length=250)
    title = models.CharField(max_length=100)
    # The ids of its latest attachments.
    files = OrderedJson(default=list)
    # What each workflow remembers in it, by key.
    variables = OrderedJson(default=dict)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-updated_at"]
        indexes = [models.Index(fields=["owner", "target", "updated_at"]), models.Index(fields=["updated_at"])]

    def __str__(self) -> str:
        return self.title


class Handoff(TenantModel):
    """A conversation that people are attending to, in place of its agent."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="handoff")
    group = models.ForeignKey(Group, models.CASCADE, related_name="+")
    reason = models.TextField()
    attendant = models.CharField(max_length=250, blank=True)
    created_at = models.DateTimeField(default=timezone.now)


class Message(Record):
    """A node of a conversation's tree. An answer has the id of the run that gave it."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    parent = models.UUIDField(null=True)
    role = models.CharField(max_length=20)
    text = models.TextField(blank=True)


class Run(Record, Leased):
    target = models.CharField(max_length=100)
    # None for the platform's own work, such as indexing, which is started again instead of resumed.
    snapshot = models.ForeignKey(Snapshot, models.DO_NOTHING, null=True, db_index=False, db_constraint=False)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="runs")
    owner = models.CharField(max_length=250)
    # What it resumes with: the principals and profile that an embedding site gave its owner, then its token's scope.
    visitor = OrderedJson(null=True)
    input = OrderedJson(default=dict)
    # The turns before this one: the id of the last stored answer, or the messages that a client sent along.
    history = OrderedJson(null=True)
    status = models.CharField(max_length=20, default="running", choices=STATUSES)
    text = models.TextField(blank=True)
    # Which span said each stretch of the text, as [path, length], so that a resumed run can say it again.
    speakers = OrderedJson(default=list)
    outputs = OrderedJson(default=dict)
    citations = OrderedJson(default=list)
    error = OrderedJson(null=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    costs = OrderedJson(default=dict)
    # What another process wants of the run's holder: `cancel`, or `follow` to have its text stored as it grows.
    signal = models.CharField(max_length=10, blank=True)
    # The hash of the outside event that started it, which must start no other.
    trigger = models.CharField(max_length=64, blank=True)
    # For a task on a board: the run that posted it, and the candidate that claimed it.
    parent = models.UUIDField(null=True)
    agent = models.CharField(max_length=100, blank=True)
    # The name of the token that it was started with.
    token = models.CharField(max_length=200, blank=True)
    traceparent = models.CharField(max_length=55, blank=True)
    # Whether it is still to be sent to the OpenTelemetry collector.
    unexported = models.BooleanField(default=False)
    # Whether it searched the documents and then cited none.
    unanswered = models.BooleanField(default=False)
    # See aide.runs.sealing.
    sealed = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["trigger"], name="runs_once", condition=~models.Q(trigger=""))]
        indexes = [
            models.Index(fields=["lease_until"], name="runs_live", condition=models.Q(lease_until__isnull=False)),
            models.Index(fields=["ended_at"], name="runs_sealed", condition=models.Q(sealed__gt="")),
            models.Index(fields=["owner", "id"]),
            models.Index(fields=["target", "id"]),
            models.Index(fields=["status", "id"]),
            models.Index(fields=["id"], name="runs_unexported", condition=models.Q(unexported=True)),
            models.Index(fields=["id"], name="runs_unanswered", condition=models.Q(unanswered=True)),
            models.Index(fields=["parent"], name="runs_tasks", condition=models.Q(parent__isnull=False)),
            models.Index(
                fields=["id"], name="runs_open_tasks", condition=models.Q(parent__isnull=False, ended_at=None)
            ),
        ]

    def __str__(self) -> str:
        return self.target

    @property
    def trace_id(self) -> str:
        return self.traceparent[3:35] or self.pk.hex

    def spend(self, input_tokens: int, output_tokens: int, costs: dict[str, Any]) -> None:
        self.input_tokens, self.output_tokens = self.input_tokens + input_tokens, self.output_tokens + output_tokens
        self.costs = self.costs | {c: str(Decimal(self.costs.get(c, 0)) + Decimal(cost)) for c, cost in costs.items()}

    def usage(self) -> dict[str, Any]:
        """Costs in different currencies have no sum."""
        currency, cost = next(iter(self.costs.items()), (None, "0"))
        money = {"cost": f"{Decimal(cost).normalize():f}", "currency": currency}
        tokens = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        return tokens | (money if len(self.costs) < 2 else dict.fromkeys(money))


class RunTotal(Record):
    """How many runs ended so on a day, having taken up to `within` seconds. Tasks on a board are not counted."""

    GUARD = "usage"
    BOUNDS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 10**9)

    day = models.DateField(db_index=True)
    target = models.CharField(max_length=100)
    status = models.CharField(max_length=20)
    within = models.FloatField()
    count = models.BigIntegerField()
    seconds = models.FloatField()

    @classmethod
    def add(cls, runs: list[dict[str, Any]]) -> None:
        rows = []
        for run in (run for run in runs if run["ended_at"] and not run["parent"]):
            seconds = (run["ended_at"] - run["started_at"]).total_seconds()
            group = {name: run[name] for name in ("tenant_id", "target", "status")} | {"day": run["ended_at"].date()}
            rows.append(
                (group | {"within": next(b for b in cls.BOUNDS if seconds <= b)}, {"count": 1, "seconds": seconds})
            )
        db.accumulate(cls, rows)


class Span(Record):
    """A step of a run. Once finished, it is the step's checkpoint."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="spans")
    parent = models.UUIDField(null=True)
    # Its identity within the run: the parent's path, its name, and how many of that name came before it there.
    path = models.TextField()
    kind = models.CharField(max_length=20)
    name = models.TextField()
    status = models.CharField(max_length=20, default="running", choices=STATUSES)
    input = OrderedJson(null=True)
    output = OrderedJson(null=True)
    error = OrderedJson(null=True)
    sealed = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]


class Pause(Record):
    run = models.ForeignKey(Run, models.CASCADE, related_name="pauses")
    path = models.TextField()
    kind = models.CharField(max_length=20)
    prompt = models.TextField()
    schema = OrderedJson()
    assignee = models.CharField(max_length=250)
    token = models.CharField(max_length=64)
    values = OrderedJson(null=True)
    deadline = models.DateTimeField(null=True)
    expired = models.BooleanField(default=False)
    # Whether its assignee is still to be told.
    unannounced = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["assignee"], name="runs_open_pauses", condition=models.Q(values__isnull=True))]


class Feedback(TenantModel):
    GUARD = "trace"

    run = models.OneToOneField(Run, models.CASCADE, related_name="feedback")
    rating = models.CharField(max_length=4, choices=[("up", "Helpful"), ("down", "Not helpful")])
    comment = models.TextField(blank=True)
    at = models.DateTimeField(auto_now=True, db_index=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "feedback"


class Attachment(Record):
    """A file that a person sent, or a version of one in a file space."""

    owner = models.CharField(max_length=250)
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, db_constraint=False, related_name="+")
    name = models.CharField(max_length=250)
    # An image's media type, or else a document's text.
    image = models.CharField(max_length=20, blank=True)
    # Whether a message has named it. One that has no conversation after that is deleted.
    used = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    text = models.TextField(blank=True)
    size = models.BigIntegerField(default=0)
    # The id of the conversation, or else the run, whose space it is in. The versions of a file share its name there.
    space = models.UUIDField(null=True, db_index=True)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, db_constraint=False, related_name="+")

    class Meta:
        indexes = [models.Index(fields=["owner"])]

    @property
    def path(self) -> str:
        return f"attachments/{self.tenant_id}/{self.pk.hex}"


class Hook(Plugged):
    KIND, SECTION, GUARD = "hook", "hooks", "hook"
    FIELDS = ("type", "point", "priority", "guard", "everywhere", "enabled")
    PLUGINS = registry.run_hooks
    POINTS = [f"{when}_{what}" for what in ("run", "model", "tool") for when in ("before", "after")]

    point = models.CharField(max_length=20, choices=[(point, point.replace("_", " ").capitalize()) for point in POINTS])
    priority = models.IntegerField(default=0, help_text="The lowest goes first.")
    guard = models.BooleanField(default=True, help_text="If it crashes, refuse. Otherwise it is passed over.")
    everywhere = models.BooleanField(default=False, help_text="For every run, and not only agents that bind it.")
    enabled = models.BooleanField(default=True)


class Timed(Definition, Scheduled):
    """A definition that starts a run on its schedule."""

    class Meta(Definition.Meta):
        abstract = True

    def scheduled_run(self) -> tuple[str, dict[str, Any]]:
        """Its target and input."""
        raise NotImplementedError

    def saved(self) -> None:
        self.reschedule()
        super().saved()

    def when_due(self) -> None:
        from aide.runs.triggers import SCHEDULED

        SCHEDULED.enqueue(f"{self.ref} {timezone.now().isoformat()}")
