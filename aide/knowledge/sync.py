"""Brings a source's documents into step with what it lists."""

import hashlib
import unicodedata
from collections import Counter
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files.base import ContentFile
from django.db import transaction
from django.utils import timezone

from aide.core import loop
from aide.core.fields import pairs
from aide.core.jobs import JobType
from aide.knowledge import documents, vectors
from aide.knowledge.models import Source
from aide.sdk import Content, Failure, Item

MAX_ITEMS = 200_000


def is_readable(name: str) -> bool:
    try:
        return bool(documents.suffix_of(name))
    except Failure:
        return False


async def _listing(source: Source) -> dict[str, Item]:
    plugin, items = source.plugin(), {}
    async for item in plugin.items():
        if not plugin.files or is_readable(item.name):
            items[unicodedata.normalize("NFC", f"{source.key}/{item.name}")[:500]] = item
        if len(items) > MAX_ITEMS:
            raise Failure(f"It lists more than {MAX_ITEMS:,} documents.")
    return items


async def _load(item: Item) -> Content:
    return await item.load()


def sync(source: Source, wake: bool = True) -> str:
    """Returns its report. A listing that fails or is empty deletes nothing, and raises."""
    items = loop.wait(_listing(source))
    if not items:
        raise Failure("It listed nothing, so nothing was deleted.")
    known: dict[str, Any] = {
        name: rest for name, *rest in source.documents.values_list("name", "version", "metadata", "status", "digest")
    }
    gone = [name for name in known if name not in items or items[name].restricted]
    left: dict[str, Any] = {}  # by digest, for those that come back under another name
    for start in range(0, len(gone), 5000):
        some = source.documents.filter(name__in=gone[start : start + 5000])
        rows: Any = some.order_by("-enabled").values("digest", "enabled", "valid_from", "valid_until")
        left |= {row.pop("digest"): row for row in rows}
        documents.remove(some)
    counts, problems = Counter(deleted=len(gone)), []
    for name, item in items.items():
        version, metadata, status, digest = known.get(name, ("", {}, "", ""))
        try:
            given = {k: v for k, v in (metadata | pairs(item.metadata)).items() if item.metadata.get(k) != ""}
            if item.restricted:
                counts["left out as restricted"] += 1
            elif item.version and (item.version, given) == (version, metadata) and status != "failed":
                counts["unchanged"] += 1
            else:
                stored = _add(source, name, item, given, wake, {} if name in known else left)
                counts["unchanged" if stored == digest else "new or changed"] += 1
        except (Failure, ValidationError) as error:
            counts["failed"] += 1
            problems.append(f"{item.name}: {error.message}")
    return " ".join([", ".join(f"{count} {what}" for what, count in counts.items() if count) + ".", *problems[:10]])


def _add(source: Source, name: str, item: Item, metadata: dict[str, str], wake: bool, left: dict[str, Any]) -> str:
    content = loop.wait(_load(item))
    with transaction.atomic():  # its groups are read under the lock that changing them takes
        if not vectors.lock(source.dataset_id) or not (now := Source.objects.filter(pk=source.pk).first()):
            raise Failure("The source was deleted.")
        fields: dict[str, Any] = {
            "source_id": source.pk,
            "version": item.version,
            "readers": now.readers(),
            "metadata": metadata,
            **left.get(hashlib.sha256(content.data).hexdigest(), {}),
        }
        return documents.add(
            source.dataset, name, ContentFile(content.data), suffix=content.suffix, wake=wake, **fields
        ).digest


def report(argument: object, text: str) -> None:
    Source.objects.filter(pk=str(argument)).update(synced_at=timezone.now(), report=text.replace("\0", ""))


def _sync(argument: str) -> None:
    """Once more if the source was edited meanwhile, since that queued no second job."""
    done, found = None, Source.objects.filter(pk=argument).select_related("dataset__knowledge")
    while (source := found.first()) and (source.config, source.secrets) != done:
        done = (source.config, source.secrets)
        try:
            report(argument, sync(source))
        except Failure as failure:
            report(argument, f"Failed: {failure.message}")


SYNC = JobType("aide.knowledge.sync.SYNC", _sync, report, "ingest")
