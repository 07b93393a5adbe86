from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from aide.core.fields import OrderedJson
from aide.core.models import Plugged, Role, Scheduled, TenantModel, User
from aide.core.models.scheduled import valid_cron
from aide.core.schemas import valid_schema
from aide.core.templates import valid_template
from aide.llm.models import model_field
from aide.sdk import Failure
from aide.tools.mcp import Transports
from aide.tools.types import ToolTypes


class Policed(Plugged):
    """What the gateway enforces on each call. None of it is frozen, so a change holds at once."""

    POLICY = (
        "enabled",
        "roles",
        "confirm",
        "risk",
        "approver",
        "judge_model",
        "rate_limit",
        "daily_quota",
        "timeout",
        "idempotent",
        "retries",
        "cache_seconds",
        "fallback",
    )

    enabled = models.BooleanField(default=True)
    roles = models.ManyToManyField(Role, blank=True, related_name="+", help_text="If any, only these may use it.")
    # Stays set if its last role is deleted, which then leaves it closed.
    granted = models.BooleanField(default=False, editable=False)
    confirm = models.BooleanField(default=False, help_text="Ask the user before each call.")
    risk = models.CharField(
        max_length=10, default="low", choices=[("low", "Low"), ("high", "High: an approver decides")]
    )
    approver = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    judge_model = model_field("chat", "A second model, which refuses a call that the user did not ask for.")
    rate_limit = models.PositiveIntegerField(null=True, blank=True, help_text="Calls a minute, by everybody.")
    daily_quota = models.PositiveIntegerField(null=True, blank=True, help_text="Calls a day, by each user.")
    timeout = models.FloatField(default=60, validators=[MinValueValidator(0.1), MaxValueValidator(3600)])
    idempotent = models.BooleanField(default=False, help_text="Calling it twice does no harm. A GET always is.")
    retries = models.PositiveSmallIntegerField(default=1, validators=[MaxValueValidator(5)], help_text="If idempotent.")
    cache_seconds = models.PositiveIntegerField(default=0, help_text="Reuse a result for the same user and arguments.")
    fallback = OrderedJson(null=True, blank=True, help_text="The result when a call fails.")

    class Meta(Plugged.Meta):
        abstract = True

    def clean(self) -> None:
        super().clean()
        if self.risk == "high" and self.approver is None:
            raise ValidationError({"approver": "A high risk needs an approver."})

    def saved(self) -> None:
        closed = self.granted and not (vars(self).get("_before") or {}).get("roles")
        type(self).objects.filter(pk=self.pk).update(granted=closed or self.roles.exists())
        super().saved()


class Tool(Policed):
    KIND, SECTION, GUARD = "tool", "tools", "tool"
    FROZEN = ("type", "description", "input_schema", "output_schema")
    FIELDS = (*FROZEN, "owner", "version", *Policed.POLICY)
    PLUGINS = ToolTypes

    description = models.TextField(blank=True, max_length=4000, help_text="Tells the model when to use it.")
    input_schema = OrderedJson(null=True, blank=True, validators=[valid_schema], help_text="A JSON Schema.")
    output_schema = OrderedJson(null=True, blank=True, validators=[valid_schema])
    owner = models.CharField(max_length=200, blank=True, help_text="Whom to ask about it.")
    version = models.CharField(max_length=50, blank=True)

    def clean(self) -> None:
        super().clean()
        try:
            valid_template([value for name, value in self.config.items() if name != "code"])
            own = self.plugin().defaults()
        except ValidationError as error:
            raise ValidationError(error.message) from None
        except Failure, ValueError:
            return  # its settings' own errors are reported already
        with suppress(Failure, Tool.DoesNotExist):  # what its old settings filled in goes with them
            for name, value in Tool.objects.get(pk=self.pk).plugin().defaults().items():
                if getattr(self, name) == value:
                    setattr(self, name, None)
        self.description = self.description or own.get("description", "")
        self.input_schema = self.input_schema or own.get("input_schema") or {"type": "object", "properties": {}}


class Server(Policed, Scheduled):
    KIND, SECTION, GUARD = "mcp", "mcp", "tool"
    FROZEN = ()
    FIELDS = ("type", "schedule", "time_zone", *Policed.POLICY)
    PLUGINS = Transports

    schedule = models.CharField(
        max_length=100,
        blank=True,
        default="*/5 * * * *",
        validators=[valid_cron],
        help_text="When to check its health, as cron.",
    )

    class Meta(Policed.Meta):
        verbose_name = "MCP server"

    def saved(self) -> None:
        Health.objects.get_or_create(server=self)
        self.reschedule()
        self.when_due()
        super().saved()

    def when_due(self) -> None:
        from aide.tools.discovery import CHECK

        CHECK.enqueue(self.pk)


class Health(TenantModel):
    """What an MCP server was last seen to offer. Kept apart, so that saving its settings never overwrites this."""

    GUARD = "tool"

    server = models.OneToOneField(Server, models.CASCADE, primary_key=True, related_name="health")
    checked_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    # Its tools' definitions as approved, and as they now are if that differs.
    approved: Any = OrderedJson(null=True)
    changed: Any = OrderedJson(null=True)

    @property
    def status(self) -> str:
        if self.error or self.changed is not None:
            return "down" if self.error else "changed"
        return "healthy" if self.checked_at else "unchecked"
