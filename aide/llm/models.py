from collections.abc import Sequence
from decimal import Decimal
from typing import Any, cast
from uuid import uuid7

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

from aide import registry
from aide.core.access import current
from aide.core.fields import KeysField, OrderedJson
from aide.core.models import Definition, Part, TenantModel
from aide.core.secrets import SecretField
from aide.sdk import Failure, Tokens

ADDRESS = RegexValidator(r"\Ahttps?://[^\s/@?#]+(/[^\s?#]*)?\Z", "Give an http or https address, with no key in it.")
RESERVED = ("model", "messages", "input", "stream", "stream_options", "n", "tools", "tool_choice")


def provider_types() -> list[tuple[str, str]]:
    return registry.providers.choices()


def valid_parameters(value: Any) -> None:
    if not isinstance(value, dict):
        raise ValidationError('Give names and values, such as {"temperature": 0.2}.')
    if taken := [name for name in RESERVED if name in value]:
        raise ValidationError(f"'{taken[0]}' is set by the platform.")
    if type(most := value.get("max_tokens", 1)) is not int or not 0 < most < 2**31:
        raise ValidationError("Give max_tokens as a whole number above 0.")


class Provider(Definition):
    KIND, SECTION, ROUTE, GUARD = "provider", "providers", "model-provider", "provider"
    FIELDS = ("type", "base_url", "api_key", "timeout")

    type = models.CharField(max_length=50, default="openai", choices=provider_types)
    base_url = models.CharField(
        "base URL", max_length=500, blank=True, validators=[ADDRESS], help_text="Leave empty for the vendor's own."
    )
    api_key = SecretField(
        "API key", blank=True, help_text="Stored encrypted and never shown. A superuser may write env:NAME instead."
    )
    timeout = models.PositiveSmallIntegerField(
        default=60, validators=[MinValueValidator(1)], help_text="Seconds of silence after which a call fails."
    )
    # Whether a superuser chose the address, which may then be a private one.
    trusted = models.BooleanField(default=False, editable=False)

    def clean(self) -> None:
        super().clean()
        old = Provider.objects.filter(pk=self.pk).first()
        plugin = registry.providers.all().get(self.type)
        if plugin is None or (old and (old.type, old.base_url) == (self.type, self.base_url)):
            return
        self.trusted = current().superuser
        if self.trusted:
            return
        if plugin.privileged or (not plugin.guarded and (self.base_url or not self.api_key)):
            raise ValidationError({"type": "Only a superuser may set up this type in this way."})
        if old and old.api_key and old.api_key == self.api_key:
            raise ValidationError({"api_key": "Enter a new key when you change where it is sent."})


class Model(Definition):
    KIND, SECTION, GUARD = "model", "models", "model"
    FROZEN = ("provider", "name", "kind", "parameters", "identity")
    FIELDS = (
        *FROZEN,
        "default",
        "routing",
        "deployments",
        "fallbacks",
        "first_token_timeout",
        "batch_size",
        "max_input_tokens",
        "price",
    )

    provider = models.ForeignKey(
        Provider,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="models",
        help_text="Leave empty for a logical model, which has deployments.",
    )
    name = models.CharField(max_length=200, blank=True, help_text="What the provider calls it, such as deepseek-flash.")
    kind = models.CharField(
        max_length=20,
        default="chat",
        choices=[("chat", "Chat"), ("embedding", "Embedding"), ("rerank", "Reranking"), ("image", "Image")],
    )
    default = models.BooleanField(default=False, help_text="Used by whatever names no model of this kind.")
    parameters = OrderedJson(
        default=dict, blank=True, validators=[valid_parameters], help_text='Sent with each call: {"temperature": 0.2}'
    )
    identity = models.CharField(max_length=500, blank=True, help_text="A line that tells the model who it is.")
    routing = models.CharField(
        max_length=10,
        default="weight",
        choices=[("weight", "By weight"), ("cost", "The cheapest"), ("latency", "The quickest")],
        help_text="How a logical model chooses among its deployments.",
    )
    fallbacks = KeysField(help_text="Chat models to try in turn when this one is busy or down.")
    first_token_timeout = models.FloatField(
        default=20,
        validators=[MinValueValidator(0.1)],
        help_text="Seconds to wait for a first token before a fallback.",
    )
    batch_size = models.PositiveSmallIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(2048)],
        help_text="Embedding and reranking: the most texts in one request.",
    )
    max_input_tokens = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(16)],
        help_text="Embedding and reranking: longer texts are sent in parts.",
    )

    def clean(self) -> None:
        super().clean()
        self.parameters = self.parameters or {}
        if bool(self.provider_id) != bool(self.name):
            raise ValidationError({"name" if self.provider_id else "provider": "A provider and a name go together."})
        old = Model.objects.filter(pk=self.pk).values_list("fallbacks", flat=True).first() or ()
        for key in set(self.fallbacks) - set(old) if isinstance(self.fallbacks, list) else ():
            if key == self.key or not Model.objects.filter(key=key, kind="chat").exists():
                raise ValidationError({"fallbacks": f"No other chat model has the key '{key}'."})
        plugin = registry.providers.all().get(self.provider.type) if self.provider else None
        unchanged = Model.objects.filter(pk=self.pk, name=self.name, provider=self.provider_id)
        if plugin and plugin.privileged and not current().superuser and not unchanged.exists():
            raise ValidationError({"provider": "Only a superuser may name a model of this provider."})

    def saved(self) -> None:
        members = [member.model for member in self.deployments.all()]
        if bool(members) == bool(self.provider) or any(
            m.kind != "chat" or not m.provider or self.kind != "chat" for m in members
        ):
            raise Failure(
                "Give a model either a provider, or as its deployments chat models that have one.", status=422
            )
        if self.default:
            Model.objects.filter(kind=self.kind).exclude(pk=self.pk).update(default=False)
        super().saved()


def _amount(**options: Any) -> models.DecimalField:
    return models.DecimalField(max_digits=15, decimal_places=6, validators=[MinValueValidator(0)], **options)


def model_field(kind: str, help_text: str) -> Any:
    """A definition's optional reference to a model of one kind."""
    return ModelKey(
        Model, models.PROTECT, "+", limit_choices_to={"kind": kind}, null=True, blank=True, help_text=help_text
    )


class ModelKey(models.ForeignKey):
    def validate(self, value: Any, model_instance: Any) -> None:
        kind = cast(dict, self.get_limit_choices_to())["kind"]
        if wrong := Model.objects.filter(pk=value).exclude(kind=kind).first():
            raise ValidationError(f"'{wrong}' is not a{'n' * (kind[0] == 'e')} {kind} model.")
        super().validate(value, model_instance)


class Member(Part):
    GUARD = "model"
    FIELDS = ("model", "weight", "task")
    TASKS = {"images": "With images", "tools": "With tools", "code": "With code", "long": "Over 8,000 tokens"}

    logical = models.ForeignKey(Model, models.CASCADE, related_name="deployments")
    model = models.ForeignKey(Model, models.PROTECT, related_name="+")
    weight = models.PositiveSmallIntegerField(default=1, help_text="With 0, it is only a last resort.")
    task = models.CharField(max_length=10, blank=True, choices=TASKS, help_text="Preferred for such requests.")

    class Meta:
        ordering = ["id"]
        verbose_name = "deployment"

    def __str__(self) -> str:
        return self.ref

    @property
    def ref(self) -> str:
        return self.logical.ref


class Price(Part):
    """Per million tokens. Where two are valid on a day, the one that started later holds."""

    GUARD = "model"
    FIELDS = ("input", "output", "cached", "reasoning", "currency", "valid_from", "valid_until")

    model = models.ForeignKey(Model, models.CASCADE, related_name="price")
    input = _amount()
    output = _amount(default=0)
    cached = _amount(null=True, blank=True, help_text="If not as other input.")
    reasoning = _amount(null=True, blank=True, help_text="If not as other output.")
    currency = models.CharField(
        max_length=3, default="USD", validators=[RegexValidator(r"\A[A-Z]{3}\Z", "Give a code such as USD or CNY.")]
    )
    valid_from = models.DateField(null=True, blank=True)
    valid_until = models.DateField(null=True, blank=True, help_text="The last day, in UTC.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.currency} per million tokens"

    def of(self, used: Tokens) -> Decimal:
        cached = self.input if self.cached is None else self.cached
        reasoning = self.output if self.reasoning is None else self.reasoning
        given = self.input * (used.input - used.cached) + cached * used.cached
        return (given + self.output * (used.output - used.reasoning) + reasoning * used.reasoning) / 1_000_000

    def clean(self) -> None:
        if self.valid_from and self.valid_until and self.valid_until < self.valid_from:
            raise ValidationError("A price cannot end before it starts.")


class Vector(TenantModel):
    """See aide.llm.vectors."""

    id = models.CharField(primary_key=True, max_length=64)
    data = models.BinaryField()


class Metered(TenantModel):
    GUARD = "usage"

    id = models.UUIDField(primary_key=True, default=uuid7)
    target = models.CharField(max_length=100)
    agent = models.CharField(max_length=64, blank=True)
    owner = models.CharField(max_length=250, blank=True)
    token = models.CharField(max_length=200, blank=True)
    cost_centre = models.CharField(max_length=64, blank=True)
    provider = models.CharField(max_length=64)
    model = models.CharField(max_length=200)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    cached_tokens = models.BigIntegerField(default=0)
    reasoning_tokens = models.BigIntegerField(default=0)
    cost = models.DecimalField(max_digits=24, decimal_places=12, default=0)
    currency = models.CharField(max_length=3, blank=True)

    class Meta:
        abstract = True


class Usage(Metered):
    """One call to a provider. It outlives its run."""

    trace = models.UUIDField(db_index=True)
    idempotency_key = models.CharField(max_length=80, unique=True)
    status = models.CharField(max_length=20)
    estimated = models.BooleanField(default=False, help_text="The provider reported no token counts.")
    created_at = models.DateTimeField(default=timezone.now)

    # What it adds to budgets' tallies, beyond what was reserved.
    settlements: Sequence[Any] = ()

    class Meta:
        ordering = ["-id"]
        verbose_name = "model call"

    def __str__(self) -> str:
        return f"{self.target} {self.created_at:%F %T}"


class DailyUsage(Metered):
    day = models.DateField(db_index=True)
    calls = models.BigIntegerField(default=0)

    class Meta:
        ordering = ["-day", "target", "model"]
        verbose_name = verbose_name_plural = "usage"
