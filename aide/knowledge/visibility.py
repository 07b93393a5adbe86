"""Who finds which documents.

A document's `readers` is empty for everybody, or lists principals between commas, as in `,u5,g2,`. Ids are never used
again, so deleting a document's last reader leaves it closed.
"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import orjson
from django.db.models import Q, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast
from django.utils import timezone

from aide.core.access import can, current
from aide.core.models import Group, User
from aide.knowledge.models import Chunk, Document, Index

if TYPE_CHECKING:
    from aide.knowledge.mirror import Mirror


def readers_of(users: Iterable[Any], groups: Iterable[Any]) -> str:
    principals = sorted([*(f"u{user.pk}" for user in users), *(f"g{group.pk}" for group in groups)])
    return f",{','.join(principals)}," if principals else ""


def ids_in(readers: str, letter: str) -> list[int]:
    return [int(pk) for pk in re.findall(f",{letter}(\\d+)", readers)]


def named_in(readers: str) -> dict[str, Any]:
    """The `users` and `groups` among them that still exist."""
    kinds: dict[str, Any] = {"users": User, "groups": Group}
    return {name: kind.objects.filter(pk__in=ids_in(readers, name[0])) for name, kind in kinds.items()}


def amended(readers: str, fields: dict[str, Any]) -> dict[str, Any]:
    """With `readers` in place of `users` and `groups`. One alone keeps the other, even if that was deleted."""
    if not (given := {name: fields[name] for name in ("users", "groups") if name in fields}):
        return fields
    had = named_in(readers)
    closed = len(given) == 1 and readers_of(**had) != readers
    rest = {name: value for name, value in fields.items() if name not in given}
    return rest | {"readers": readers_of(**had | given) or ("," if closed else "")}


def widens(old: str, new: str) -> bool:
    return bool(old) and not (new and set(new.split(",")) <= set(old.split(",")))


def _principals() -> frozenset[str] | None:
    return None if can(current(), "view", "restricted") else frozenset(p for p in current().principals if p[0] != "r")


def may_read(readers: str) -> bool:
    principals = _principals()
    return not readers or principals is None or not principals.isdisjoint(readers.split(","))


def readable(prefix: str = "") -> Q:
    if (principals := _principals()) is None:
        return Q(pk__isnull=False)
    return Q(*((f"{prefix}readers__contains", f",{p},") for p in principals), (f"{prefix}readers", ""), _connector=Q.OR)


def out_of_use(prefix: str = "") -> Q:
    today = timezone.now().date()
    ways = {"enabled": False, "valid_from__gt": today, "valid_until__lt": today}
    return Q(*((prefix + name, value) for name, value in ways.items()), _connector=Q.OR)


def view(index: Index, filters: dict[str, list[str]]) -> Mirror:
    """The index as the actor may search it today. Changing a document's settings starts a new generation."""
    from aide.knowledge import mirror

    today = timezone.now().date()

    def chunks() -> tuple[Iterable[int], bool]:
        closed = ~readable() | out_of_use()
        documents = Document.objects.filter(dataset=index.pk).order_by()
        for i, (name, values) in enumerate(filters.items()):
            value = Cast(KeyTextTransform(name, "metadata"), TextField())
            documents = documents.alias(**{f"value{i}": value}).filter(**{f"value{i}__in": values})
        listed = documents.exclude(closed) if filters else documents.filter(closed, limited=True)
        return Chunk.objects.filter(document__in=listed).order_by().values_list("pk", flat=True), bool(filters)

    return mirror.of(index).narrowed((_principals(), orjson.dumps(filters), today), chunks)
