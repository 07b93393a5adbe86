"""A tenant's own settings. An environment variable overrides one for every tenant."""

import os
from decimal import Decimal
from typing import Annotated, Any

import orjson
import pydantic
from django.core.exceptions import ValidationError
from pydantic import Field

from aide.core.cache import per_generation
from aide.core.fields import OrderedJson
from aide.core.models.definitions import Definition
from aide.core.models.plugged import setting_errors
from aide.sdk import Config, Failure, Json

Currency = Annotated[str, Field(pattern="^[A-Z]{3}$")]


def _in(group: str, default: Any, about: str, **limits: Any) -> Any:
    return Field(default, description=about, json_schema_extra={"group": group}, **limits)


class Preferences(Config):
    currency: Currency = _in("Money", "USD", "What budgets and statements are in.")
    rates: dict[Currency, Annotated[Decimal, Field(gt=0)]] = _in(
        "Money", {}, "What one of each other currency is worth in it."
    )
    public_tokens_a_day: int = _in("Money", 5_000_000, "The most that an app's visitors may use together.", ge=0)
    mask_for_models: bool = _in("Personal data", False, "Mask addresses and numbers before a provider sees them.")
    mask_in_storage: bool = _in("Personal data", False, "Mask them in conversations and traces.")
    keep_conversations_days: int | None = _in(
        "Retention", None, "Since their last message. Empty for ever.", ge=1, le=36500
    )
    keep_traces_days: int | None = _in(
        "Retention", None, "Steps, and runs that are in no conversation.", ge=1, le=36500
    )
    keep_calls_days: int | None = _in("Retention", None, "Single model calls. Daily totals stay.", ge=1, le=36500)

    def rate(self, currency: str) -> Decimal | None:
        return Decimal(1) if currency == self.currency else self.rates.get(currency)


def overridden() -> Json:
    texts = {name: os.environ.get(f"AIDE_{name.upper()}", "").strip() for name in Preferences.model_fields}
    return {name: orjson.loads(text) if text.startswith("{") else text for name, text in texts.items() if text}


class Preference(Definition):
    KIND, SECTION, GUARD = "setting", "settings", "settings"
    FIELDS = ("value",)

    value = OrderedJson(null=True, blank=True)

    class Meta(Definition.Meta):
        verbose_name = "setting"

    def clean(self) -> None:
        super().clean()
        try:
            self.value = Preferences.model_validate({self.key: self.value}).model_dump(mode="json")[self.key]
        except pydantic.ValidationError as error:
            raise ValidationError({"value": setting_errors(Preferences, error)[self.key]}) from None


@per_generation
def preferences() -> Preferences:
    try:
        return Preferences.model_validate(dict(Preference.objects.values_list("key", "value")) | overridden())
    except ValueError as error:
        raise Failure(
            f"A setting's environment variable is wrong: {' '.join(str(error).split())[:200]}", status=503
        ) from None
