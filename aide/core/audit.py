"""The audit log.

Each entry is sealed with a keyed hash as it is made, so none can be edited or forged. The sweeper then links it to the
one before, and keeps the sealed end of that chain with the tenant, so none can be removed.
"""

import hashlib
import hmac
from collections.abc import Iterator
from typing import Any

import orjson
from django.db import transaction

from aide.core import db
from aide.core.access import current
from aide.core.models import AuditEntry, Tenant
from aide.core.models.definitions import Hidden
from aide.core.secrets import keys
from aide.sdk import Json, as_text

SEALED = ("id", "tenant_id", "at", "actor", "action", "object", "outcome", "run", "digest", "changes")


def _hashes(*parts: Any) -> list[str]:
    """Under each key, the present one first."""
    return [hmac.new(key, orjson.dumps(parts), "sha256").hexdigest() for key in keys("audit")]


def _seals(entry: AuditEntry) -> list[str]:
    return _hashes(*(getattr(entry, name) for name in SEALED))


def pseudonym(owner: str) -> str:
    """An app's name for its user may be their address."""
    kind, app, name = [*owner.split(":", 2), "", ""][:3]
    return f"{kind}:{app}:#{_hashes(name)[0][:12]}" if name else owner


def entry(
    action: str, object: str, outcome: str, changes: Json | None = None, run: Any = None, of: Any = None
) -> AuditEntry:
    """Not yet saved. `of` is the input that it holds the hash of."""
    digest = "" if of is None else hashlib.sha256(orjson.dumps(of, option=orjson.OPT_SORT_KEYS)).hexdigest()
    made = AuditEntry(actor=pseudonym(current().owner), action=action, object=object[:250], outcome=outcome[:50])
    made.run, made.digest, made.changes = run, digest, changes or {}
    made.seal = _seals(made)[0]
    return made


def record(action: str, object: str, outcome: str = "succeeded", changes: Json | None = None, **more: Any) -> None:
    entry(action, object, outcome, changes, **more).save(force_insert=True)


def changed(object: str, before: Json | None, after: Json) -> None:
    def shown(values: tuple[Any, Any]) -> list[str | None]:
        texts = [None if v is None else "(hidden)" if isinstance(v, Hidden) else as_text(v) for v in values]
        same = (
            next(
                (i for i, (a, b) in enumerate(zip(*(t or "" for t in texts), strict=False)) if a != b),
                min(len(t or "") for t in texts),
            )
            - 100
        )
        return [text and (f"…{text[same:]}" if same > 0 else text)[:1000] for text in texts]

    pairs = {name: ((before or {}).get(name), after.get(name)) for name in (before or {}) | after}
    changes = {name: shown(pair) for name, pair in pairs.items() if pair[0] != pair[1] and (before or pair[1])}
    if changes or not before:
        record("change" if before else "create", object, changes=changes)


def head(tenant: int, position: int = 0, link: str = "") -> list[str]:
    return [f"{position} {link} {seal}" for seal in _hashes(tenant, position, link)]


def _end(tenant: Tenant) -> tuple[int, str] | None:
    position, link, *_ = [*tenant.audit_head.split(" "), ""]
    whole = position.isdecimal() and tenant.audit_head in head(tenant.pk, int(position), link)
    return (int(position), link) if whole else None


def link_up() -> None:
    for pk in set(AuditEntry.unscoped.filter(position=None).values_list("tenant", flat=True)):
        with transaction.atomic():
            if end := _end(Tenant.objects.select_for_update(no_key=True).get(pk=pk)):  # else it stays broken
                _chain(pk, list(AuditEntry.unscoped.filter(tenant=pk, position=None).order_by("id")[:20_000]), *end)


def _chain(tenant: int, entries: list[AuditEntry], position: int, link: str) -> tuple[int, str]:
    for each in entries:
        each.position = position = position + 1
        each.link = link = _hashes(link, each.seal)[0]
    db.upsert(AuditEntry, [vars(each) for each in entries])
    Tenant.objects.filter(pk=tenant).update(audit_head=head(tenant, position, link)[0])
    return position, link


def faults(tenant: Tenant) -> Iterator[str]:
    if (end := _end(tenant)) is None:
        yield "The record of where it ends was edited, or is under another key."
    position, link, entries = 0, "", AuditEntry.unscoped.filter(tenant=tenant)
    for each in entries.order_by("position").iterator():
        if each.seal not in _seals(each):
            yield f"Entry {each.pk} was edited."
        if each.position is not None and (end is None or each.position <= end[0]):
            if each.position != position + 1 or each.link not in _hashes(link, each.seal):
                yield f"An entry before {each.pk} was removed or moved."
            position, link = each.position, each.link
    if end and end != (position, link):
        yield f"Its last {end[0] - position} entries were removed."


@transaction.atomic
def reseal(tenant: Tenant, verify: bool = True) -> str | None:
    """Puts it under the present key. A log with a fault is left as it is, and the fault is given."""
    if verify and (fault := next(faults(Tenant.objects.select_for_update(no_key=True).get(pk=tenant.pk)), None)):
        return fault
    ids, end = list(AuditEntry.unscoped.filter(tenant=tenant).order_by("id").values_list("pk", flat=True)), (0, "")
    for start in range(0, len(ids) + 1, 5000):
        for each in (entries := list(AuditEntry.unscoped.filter(pk__in=ids[start : start + 5000]).order_by("id"))):
            each.seal = _seals(each)[0]
        end = _chain(tenant.pk, entries, *end)
    return None
