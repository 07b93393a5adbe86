"""Masking in storage. People see the masked copy, and the exact one is kept encrypted only for resuming."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import orjson
from cryptography.fernet import InvalidToken
from django.utils import timezone

from aide.core.masking import masked
from aide.core.secrets import cipher
from aide.runs.models import Conversation, Message, Pause, Run, Span
from aide.sdk import Failure, Json

TEXTS: dict[type, tuple[str, ...]] = {
    Run: ("input", "history", "text", "outputs", "error"),
    Span: ("input", "output", "error"),
    Message: ("text",),
    Conversation: ("title",),
    Pause: ("prompt", "schema"),
}
MARK = "(sealed)"


def _sealed(value: Any) -> str:
    return cipher().encrypt(orjson.dumps(value)).decode()


def _opened(sealed: str) -> Any:
    try:
        return orjson.loads(cipher().decrypt(sealed))
    except InvalidToken:
        raise Failure(
            "The run's exact values were saved under another AIDE_SECRET_KEY.", "secret_missing", 503
        ) from None


def hidden(model: type, row: Json) -> Json:
    changed = {name: safe for name in TEXTS.get(model, ()) if (safe := masked(row[name])) != row[name]}
    return row | changed | ({"sealed": _sealed({name: row[name] for name in changed})} if changed else {})


def restored(row: Any) -> Any:
    if row.sealed not in ("", "-"):
        vars(row).update(_opened(row.sealed), sealed="")
    return row


def closed(values: Json) -> Json:
    return values if (safe := masked(values)) == values else safe | {MARK: _sealed(values)}


def opened(values: Json) -> Json:
    return _opened(values[MARK]) if MARK in values else values


def reseal() -> None:
    """Under the present key, since a run may be paused for longer than the old one is kept."""
    rows: Any
    for rows in (Run.unscoped.all(), Span.unscoped.filter(run__sealed__gt="")):
        for pk, sealed in rows.exclude(sealed__in=("", "-")).values_list("pk", "sealed"):
            with suppress(Failure):
                rows.model.unscoped.filter(pk=pk, sealed=sealed).update(sealed=_sealed(_opened(sealed)))
    for pause in Pause.unscoped.filter(run__sealed__gt="", values__isnull=False):
        with suppress(Failure):
            Pause.unscoped.filter(pk=pause.pk).update(values=closed(opened(pause.values or {})))


def sweep() -> None:
    """A failed run can be retried with its exact values for a day."""
    rows = Run.unscoped.filter(sealed__gt="", ended_at__lt=timezone.now() - timedelta(days=1)).order_by()
    if ids := list(rows.values_list("pk", flat=True)[:5000]):
        Span.unscoped.filter(run__in=ids).exclude(sealed="").update(sealed="")
        Pause.unscoped.filter(run__in=ids, values__isnull=False).update(values={})
        Run.unscoped.filter(pk__in=ids).update(sealed="")
