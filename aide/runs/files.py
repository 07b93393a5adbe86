"""Files that people attach to their messages."""

import base64
import re
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import Q
from django.utils import timezone

from aide.core.access import current, within_scope
from aide.runs.models import Attachment
from aide.sdk import Attached, Failure, NotFound

ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
MAX_BYTES = 20 << 20
IMAGES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"WEBP": "image/webp"}


def image_type(data: bytes) -> str:
    return next((kind for mark, kind in IMAGES.items() if data.startswith(mark, 8 * (mark == b"WEBP"))), "")


def check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise Failure(f"An attachment may hold {MAX_BYTES >> 20} MB.", "too_large", 413)


def keep(name: str, data: bytes, text: str = "", **fields: Any) -> Attachment:
    file = Attachment(owner=current().owner, name=name[:250], image=image_type(data), text=text, **fields)
    file.size = len(data)
    default_storage.save(file.path, ContentFile(data))
    file.save()
    return file


def _reached(file: Attachment) -> bool:
    """A limited token reaches only the files of what it may run."""
    homes = Attachment.objects.filter(pk=file.pk).values_list("conversation__target", "run__target")
    return not current().scope or all(within_scope(target) for pair in homes for target in pair if target)


def owned(pk: UUID) -> Attachment:
    file = Attachment.objects.filter(pk=pk).defer("text").first()
    if not (file and current().owns(file.owner) and _reached(file)):
        raise NotFound("The file")
    return file


def content(file: Attachment) -> bytes:
    with default_storage.open(file.path) as opened:
        return opened.read()


def attach(ids: list[UUID], conversation: UUID) -> None:
    free = Attachment.objects.filter(Q(used=False) | Q(conversation=conversation), pk__in=ids, owner=current().owner)
    if free.update(conversation=conversation, used=True) < len(set(ids)):
        raise NotFound("An attachment of yours that no other conversation has")


def read(ids: list[str]) -> list[Attached]:
    found = []
    named = Attachment.objects.filter(pk__in=[pk for pk in ids if ID.fullmatch(pk)], owner=current().owner)
    for file in filter(_reached, named.order_by("id")):
        image = file.image and f"data:{file.image};base64,{base64.b64encode(content(file)).decode()}"
        found.append(Attached(str(file.pk), file.name, file.text, image))
    return found


def sweep() -> None:
    """Deletes those whose conversation and run are gone, and those that no message named within a day."""
    unwanted = Q(used=True) | Q(created_at__lt=timezone.now() - timedelta(days=1))
    for file in Attachment.unscoped.filter(unwanted, conversation=None, run=None).defer("text"):
        discard(file)


def discard(file: Attachment) -> None:
    default_storage.delete(file.path)
    file.delete()
