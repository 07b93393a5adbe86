"""From a model's key, or a frozen revision of it, to everything that a call needs."""

import os
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

import orjson
from django.conf import settings
from django.utils import timezone

from aide import registry
from aide.core.cache import per_generation
from aide.core.http import Client
from aide.llm.models import Member, Model, Price, Provider
from aide.sdk import Endpoint, Failure, Json, ModelProvider, Tokens

# The key of the model and provider that environment variables set up. No row can have it.
ENVIRONMENT = "(environment)"


@dataclass
class Deployment:
    key: str
    provider: str
    name: str
    plugin: ModelProvider
    parameters: dict[str, Any] = field(default_factory=dict)
    identity: str = ""
    batch_size: int | None = None
    max_input_tokens: int | None = None
    prices: list[Price] = field(default_factory=list)
    fallbacks: list[str] = field(default_factory=list)
    first_token_timeout: float = 0
    # For a logical model, whose `plugin` is never called.
    routing: str = ""
    members: list[Member] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.listed = {
            above: Price(**{n: Decimal(f"{amount:.6f}") for n, amount in zip(Price.FIELDS, amounts, strict=False)})
            for above, amounts in self.plugin.list_prices(self.name).items()
        }

    def price(self, day: date) -> Price | None:
        valid = [p for p in self.prices if (p.valid_from or day) <= day <= (p.valid_until or day)]
        return max(reversed(valid), key=lambda p: p.valid_from or date.min, default=None)

    def cost(self, used: Tokens) -> tuple[Decimal, str]:
        tier = max((above for above in self.listed if above < used.input), default=0)
        price = self.price(timezone.now().date()) or self.listed.get(tier)
        return (price.of(used), price.currency) if price else (Decimal(0), "")

    @property
    def frozen(self) -> Json:
        """What decides the vectors that an embedding model gives."""
        return {"provider": self.provider, "name": self.name, "parameters": self.parameters}


def _from_environment(kind: str) -> Deployment | None:
    name, base_url, api_key = settings.ENVIRONMENT_MODELS[kind]
    if not name:
        return None
    vendor, _, rest = name.partition("/")
    if not rest:
        raise Failure(f"Write the {kind} model '{name}' as VENDOR/NAME, such as openai/{name}.", "no_model", 503)
    vendor, name = (vendor, rest) if vendor in registry.providers.all() else ("litellm", name)
    plugin = registry.providers.get(vendor)
    key = api_key or os.environ.get(plugin.key_variable, "")
    endpoint = Endpoint(base_url or plugin.base_url, key, settings.MODEL_TIMEOUT)
    return Deployment(ENVIRONMENT, vendor, name, plugin(endpoint, Client(trusted=True)))


def _connect(provider: Provider) -> ModelProvider:
    plugin = registry.providers.get(provider.type)
    key = provider.api_key.reveal(f"The API key of provider '{provider.key}'")
    if not key and provider.trusted and not provider.base_url:
        key = os.environ.get(plugin.key_variable, "")
    if not (key or provider.trusted or plugin.guarded):  # its library would look for the operator's own key
        raise Failure(f"Provider '{provider.key}' needs an API key.", "secret_missing", 503)
    return plugin(Endpoint(provider.base_url or plugin.base_url, key, provider.timeout), Client(provider.trusted))


@per_generation
def _lookup(kind: str, key: str | None, frozen_json: bytes) -> Deployment | None:
    frozen = orjson.loads(frozen_json) or {}
    rows = Model.objects.filter(kind=kind).select_related("provider")
    model = (rows.filter(key=key) if key else rows.filter(default=True)).first()
    if model is None:
        found = _from_environment(kind) if key in (None, ENVIRONMENT) and kind in settings.ENVIRONMENT_MODELS else None
        return found if found and (not frozen or frozen == found.frozen) else None
    if model.provider is None:
        members, nobody = list(model.deployments.select_related("model")), ModelProvider(Endpoint("", "", 0), Client())
        own = (model.key, "", model.key, nobody, model.parameters, model.identity)
        return Deployment(*own, fallbacks=model.fallbacks, routing=model.routing, members=members)
    frozen = frozen if frozen.get("provider") else {}
    provider = Provider.objects.filter(key=frozen["provider"]).first() if frozen else model.provider
    if provider is None:
        return None
    name, parameters, identity = (frozen.get(f, getattr(model, f)) for f in ("name", "parameters", "identity"))
    if registry.providers.get(provider.type).privileged and not provider.models.filter(name=name).exists():
        return None  # frozen before the provider became one whose models only a superuser may name
    return Deployment(
        *(model.key, provider.key, name, _connect(provider), parameters, identity),
        *(model.batch_size, model.max_input_tokens, list(model.price.all())),
        *(model.fallbacks, model.first_token_timeout),
    )


def find(kind: str, key: str | None, frozen: Json | None = None) -> Deployment | None:
    """With no key: the tenant's default, or else the environment's. Addresses, keys and prices are never frozen."""
    return _lookup(kind, key, orjson.dumps(frozen))


async def afind(kind: str, key: str | None, frozen: Json | None = None) -> Deployment | None:
    return await _lookup.get(kind, key, orjson.dumps(frozen))


def missing(kind: str, key: str | None) -> Failure:
    if key:
        return Failure(f"The {kind} model '{key}' is no longer set up.", "no_model", 503)
    advice = {"chat": "Set AIDE_MODEL, or add", "embedding": "Set AIDE_EMBEDDING_MODEL, or add"}.get(kind, "Add")
    return Failure(f"No {kind} model is set up. {advice} a default model.", "no_model", 503)
