"""Whether what the tenants have stored is still usable."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from django.apps import apps
from django.conf import settings

from aide import registry
from aide.cli.checks import TIMEOUT, Finding, Findings, attempt
from aide.core import audit, loop
from aide.core.access import acting_as
from aide.core.models import Definition, Plugged, Tenant
from aide.core.secrets import Secret, SecretField
from aide.knowledge.models import Knowledge
from aide.llm import catalog
from aide.llm.models import Model, Provider
from aide.sdk import Failure, ModelProvider


def _definitions() -> Iterator[tuple[str, Any]]:
    for model in filter(lambda model: issubclass(model, Definition), apps.get_models()):
        for row in model.unscoped.select_related("tenant").iterator():  # type: ignore[attr-defined]
            yield f"{row.ref} of '{row.tenant.key}'", row


def _health(name: str, kind: str, key: str) -> Findings:
    try:
        if (found := catalog.find(kind, key)) is None:
            return
        loop.wait(asyncio.wait_for(found.plugin.probe(), TIMEOUT))
        tested = type(found.plugin).probe is not ModelProvider.probe
        yield Finding("ok", f"{name} answers." if tested else f"{name} is set up. Its type has no free test.")
    except Exception as error:  # a library's own message may quote the key
        raise Failure(f"{name}: {error.message if isinstance(error, Failure) else type(error).__name__}") from None


def models() -> Findings:
    for number, tenant in enumerate(Tenant.objects.all()):
        with acting_as(tenant.system()):
            rows = Model.objects.exclude(provider=None).select_related("provider")
            each = {f"{row.provider.ref} of '{tenant.key}'": (row.kind, row.key) for row in rows if row.provider}
            for kind in () if number else settings.ENVIRONMENT_MODELS:
                each[f"The environment's {kind} model"] = (kind, catalog.ENVIRONMENT)
            for name, model in each.items():
                yield from attempt(partial(_health, name, *model), "Check the provider's address, key and status.")


def secrets() -> Findings:
    for name, row in _definitions():
        held = {f.name: getattr(row, f.name) for f in row._meta.fields if isinstance(f, SecretField)}
        held |= {key: Secret(stored) for key, stored in row.secrets.items()} if isinstance(row, Plugged) else {}
        for key, secret in held.items():
            try:
                secret.reveal(f"The {key} of {name}")
            except Failure as failure:
                yield Finding("fault", failure.message, "Set its variable, or put its key in AIDE_OLD_SECRET_KEYS.")


def plugins() -> Findings:
    for name, problem in registry.failures().items():
        yield Finding("fault", f"{name} did not load: {problem}", "Upgrade or uninstall its package.")


def plugged() -> Findings:
    for name, row in _definitions():
        uses: list[tuple[Any, str]] = [(row.PLUGINS, row.type)] if isinstance(row, Plugged) else []
        uses += [(registry.providers, row.type)] if isinstance(row, Provider) else []
        uses += [(registry.engines, row.engine)] if isinstance(row, Knowledge) else []
        for kind in (kind for classes, kind in uses if kind not in classes.all()):
            yield Finding("fault", f"{name} needs the missing plugin '{kind}'.", "Install it, or delete the object.")


def audit_logs() -> Findings:
    audit.link_up()
    fix = "If the secret key changed, put the old one in AIDE_OLD_SECRET_KEYS. If not, compare with a backup."
    for tenant in Tenant.objects.all():
        for fault in islice(audit.faults(tenant), 10):
            yield Finding("fault", f"Audit log of '{tenant.key}': {fault}", fix)
