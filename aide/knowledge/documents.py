"""Adding, changing and removing documents."""

import csv
import hashlib
import io
import unicodedata
import uuid
from datetime import date
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.http import HttpResponse

from aide.core import audit, downloads
from aide.core.access import current, permitted, require
from aide.core.jobs import JobType
from aide.knowledge import jsonl, parsing, visibility
from aide.knowledge.models import Dataset, Document, Index
from aide.sdk import Denied, Failure, NotFound


def upload_of(argument: str) -> QuerySet[Document]:
    """The job's document, unless it has since been deleted or replaced."""
    pk, _, file = argument.partition(":")
    return Document.objects.filter(pk=pk, file=file)


def _ingest(argument: str) -> None:
    from aide.knowledge.ingest import ingest

    try:
        ingest(upload_of(argument))
    except Failure as failure:
        _fail(argument, failure.message)


def _fail(argument: str, cause: str) -> None:
    upload_of(argument).update(status="failed", error=cause)


INGEST = JobType("aide.knowledge.documents.INGEST", _ingest, _fail, "ingest")


def _audit(action: str, ids: Any, fields: dict[str, Any] | None = None) -> None:
    """What people do, and not each document that a source syncs."""
    for pk in ids if current().owner != "system" else ():
        audit.record(action, f"document/{pk}", changes={name: [None, str(v)] for name, v in (fields or {}).items()})


def job_argument(document: Document) -> str:
    return f"{document.pk}:{document.file}"


def visible() -> QuerySet[Document]:
    return permitted("view", Document.objects.filter(visibility.readable())).defer("text")


def suffix_of(name: str) -> str:
    """Raises if nothing reads such a file."""
    suffix = next((s for s in jsonl.SUFFIXES if name.lower().endswith(s)), PurePosixPath(name).suffix.lower())
    if suffix not in jsonl.SUFFIXES:
        parsing.chain(suffix)
    return suffix


def _changes(document: Document, fields: dict[str, Any]) -> dict[str, Any]:
    return {
        key: new for key, new in visibility.amended(document.readers, fields).items() if getattr(document, key) != new
    }


def _check_dates(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise Failure("The first day on which it is valid is later than the last.", status=422)


def _check_replacing(old: Document, dataset: Dataset, digest: str, readers: str) -> None:
    if not visibility.may_read(old.readers):
        raise Denied(f"The name '{old}' belongs to a document that you may not read.")
    if old.dataset_id != dataset.pk:
        raise Failure(f"'{old}' is already in {old.dataset.ref}.", "conflict", 409)
    if old.parent:
        raise Failure(f"'{old}' is a line of '{old.parent}'. Replace or reprocess that file.", "conflict", 409)
    outdated = (old.digest, old.status) != (digest, "ready")
    if outdated and visibility.widens(old.readers, readers) and (old.chunks.exists() or old.lines.exists()):
        how = "Delete it first, or add the readers once the new file is ready."
        raise Failure(f"The new readers of '{old}' would see its old text. {how}", "conflict", 409)


def add(
    dataset: Dataset,
    name: str,
    content: File,
    *,
    suffix: str = "",
    wake: bool = True,
    again: bool = False,
    **fields: Any,
) -> Document:
    """Stores a file and queues it. Once indexed it replaces one of the same name, whose settings it keeps.

    The same content costs nothing, unless it is to be done `again`.
    """
    require("change", dataset)
    name = unicodedata.normalize("NFC", name).replace("\0", "")
    if not 0 < len(name) <= 500:
        raise Failure("A document's name may have 500 characters.")
    if content.size > settings.MAX_UPLOAD_BYTES:
        raise Failure(f"'{name}' is larger than {settings.MAX_UPLOAD_BYTES >> 20} MB.", "too_large", 413)
    suffix, hashed = suffix_of(f"file{suffix}" if suffix else name), hashlib.sha256()
    for block in content.chunks():
        hashed.update(block)
    alike = Document.objects.filter(knowledge=dataset.knowledge_id, name=name, digest=hashed.hexdigest())
    if not again and alike.exists():  # so that its file is not stored for nothing
        same = alike.filter(visibility.readable(), dataset=dataset).exclude(status="failed").defer("text").first()
        if same and not _changes(same, fields):
            return same
    file = default_storage.save(f"documents/{dataset.tenant_id}/{uuid.uuid4().hex}", content)
    try:
        with transaction.atomic():
            if not Index.objects.select_for_update().filter(pk=dataset.pk).exists():
                raise NotFound(dataset.ref)
            old = Document.objects.filter(knowledge=dataset.knowledge_id, name=name).defer("text").first()
            document = old or Document(knowledge_id=dataset.knowledge_id, dataset=dataset, name=name)
            changed = _changes(document, fields)
            if old:
                _check_replacing(old, dataset, hashed.hexdigest(), changed.get("readers", old.readers))
            if old and changed:
                change(Document.objects.filter(pk=old.pk), **changed)
            vars(document).update(changed)
            _check_dates(document.valid_from, document.valid_until)
            if document.digest == hashed.hexdigest() and document.status != "failed" and not again:
                delete_file(file)
                return document
            if document.status == "ready":
                document.old_file, document.old_suffix = document.file, document.suffix
            else:
                delete_file(document.file)
            document.file, document.suffix, document.digest, document.parent = file, suffix, hashed.hexdigest(), None
            document.status, document.progress, document.error, document.warnings = "queued", 0, "", []
            document.size = content.size
            document.save()
            INGEST.enqueue(job_argument(document), wake)
            _audit("upload", [document.pk])
    except BaseException:
        default_storage.delete(file)
        raise
    return document


def add_pair(dataset: Dataset, question: str, answer: str, **fields: Any) -> Document:
    """A typed question and its answer, as a document named by the question."""
    csv.writer(table := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([["question", "answer"], [question, answer]])
    content = ContentFile(table.getvalue().encode("utf-8-sig"))
    return add(dataset, " ".join(question.split())[:500], content, suffix=".csv", **fields)


def original(document: Document, newest: bool = False) -> tuple[File, str]:
    """The file that its chunks were made from, or else the `newest`, and its suffix."""
    old = document.old_file and not newest
    file, suffix = (document.old_file, document.old_suffix) if old else (document.file, document.suffix)
    if not file:
        return ContentFile(document.text.encode()), ".md"
    try:
        return default_storage.open(file), suffix
    except FileNotFoundError:
        raise Failure(f"The file of '{document.name}' was just replaced, or is missing.", "conflict", 409) from None


def download(document: Document) -> HttpResponse:
    content, suffix = original(document)
    name = document.name if document.name.lower().endswith(suffix) else document.name + suffix
    with content:
        return downloads.respond(name, content.read())


def copy(document: Document, dataset: Dataset) -> Document:
    """With its settings, so that a copy is no wider open. In its own dataset, this reprocesses it."""
    same, name = dataset.pk == document.dataset_id, document.name
    content, suffix = original(document, newest=same)
    if not same and dataset.knowledge.documents.filter(name=name).exists():
        name = f"{dataset.key}/{name}"
    with content:
        kept = {field: getattr(document, field) for field in Document.SETTINGS}
        return add(dataset, name, content, suffix=suffix, again=same, **kept)


def files_of(documents: QuerySet[Document]) -> set[str]:
    return {file for pair in documents.exclude(file="").values_list("file", "old_file") for file in pair if file}


def delete_file(file: str) -> None:
    if file:
        transaction.on_commit(partial(default_storage.delete, file), robust=True)


def _with_lines(documents: QuerySet[Document], removing: bool) -> QuerySet[Document]:
    """Also locks their indexes, and tells every process that those changed."""
    indexes = Index.objects.filter(pk__in=documents.values("dataset"))
    indexes.update(generation=F("generation") + 1, removals=F("removals") + int(removing))
    return Document.objects.filter(Q(pk__in=documents.values("pk")) | Q(parent__in=documents.values("pk")))


@transaction.atomic
def change(documents: QuerySet[Document], **fields: Any) -> None:
    """Sets who finds them. It holds from the next search, in every process."""
    if "readers" in fields:
        held = documents.exclude(readers=fields["readers"]).exclude(parent=None, source=None).defer("text").first()
        if held and (not held.source or held.source.readers() != fields["readers"]):
            owner = held.source.ref if held.source else f"'{held.parent}'"
            raise Failure(f"'{held}' has the readers of {owner}. Change them there.", "conflict", 409)
    if fields.keys() & {"valid_from", "valid_until"}:
        for first, last in documents.values_list("valid_from", "valid_until"):
            _check_dates(fields.get("valid_from", first), fields.get("valid_until", last))
    _audit("change", documents.values_list("pk", flat=True), fields)
    _with_lines(documents, removing=False).update(**fields)


@transaction.atomic
def remove(documents: QuerySet[Document]) -> None:
    """Leaves no chunk, vector or file of them."""
    _audit("delete", documents.values_list("pk", flat=True))
    doomed = _with_lines(documents, removing=True)
    for file in files_of(doomed):
        delete_file(file)
    doomed.only("pk").delete()
