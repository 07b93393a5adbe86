"""Files that go straight to the bucket, past a gateway that takes only small requests."""

import uuid
from typing import Any

from django.conf import settings
from django.core import signing
from django.core.files.storage import default_storage

from aide.core.access import current, require
from aide.knowledge import documents
from aide.knowledge.models import Dataset, Document
from aide.sdk import Failure, Json

SECONDS = 3600


def _signer() -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"incoming {current().tenant_id} {current().owner}")


def offer(dataset: Dataset) -> Json:
    """A form to post the file with, and the `upload` that then names it."""
    require("change", dataset)
    if not settings.STORAGE_URL:
        raise Failure("Files are not kept in a bucket here. Send the file itself.", "conflict", 409)
    name = f"incoming/{uuid.uuid4().hex}"
    storage: Any = default_storage
    form = storage.connection.meta.client.generate_presigned_post(
        storage.bucket_name,
        f"{storage.location}/{name}".lstrip("/"),
        Conditions=[["content-length-range", 1, settings.MAX_UPLOAD_BYTES]],
        ExpiresIn=SECONDS,
    )
    return {**form, "upload": _signer().sign(name)}


def add(dataset: Dataset, name: str, upload: str, **fields: Any) -> Document:
    """Copies it, since the form could still change the original."""
    try:
        with default_storage.open(sent := _signer().unsign(upload, 2 * SECONDS)) as file:
            added = documents.add(dataset, name, file, **fields)
    except signing.BadSignature, FileNotFoundError:
        raise Failure("No file of yours has arrived under this `upload`.", status=422) from None
    default_storage.delete(sent)
    return added
