"""From a stored file to searchable chunks. A document's new chunks replace its old ones in one transaction."""

import hashlib
from collections.abc import Callable

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from aide.core.terms import packed
from aide.knowledge import chunks, documents, jsonl, parsing, vectors
from aide.knowledge.chunking import Cutter
from aide.knowledge.models import Chunk, Dataset, Document, Index
from aide.sdk import Failure, Parsed

LINES_AT_ONCE, SMALL = 256, 20_000
Batch = list[tuple[Document, list[Chunk]]]


def ingest(upload: QuerySet[Document]) -> None:
    if not upload.exclude(status="ready").update(status="processing"):
        return
    if (document := upload.select_related("dataset__knowledge").defer("text").first()) is None:
        return
    if document.suffix in jsonl.SUFFIXES:
        _ingest_lines(upload, document, jsonl.rows(document.suffix, _data(document)))
        return
    batch, others = [_read(document)], _alike(document)
    with documents.INGEST.taking(list(others)) as taken:
        for argument in sorted(taken):
            others[argument].dataset = document.dataset
            try:
                batch.append(_read(others[argument]))
            except Failure, OSError:
                taken.remove(argument)  # its own job reports it
        _store(None, document.dataset, batch, lambda done: upload.update(progress=0.1 + 0.8 * done))


def _alike(document: Document) -> dict[str, Document]:
    """Other small text files that are waiting, to share this one's requests and transaction."""
    waiting = Document.objects.filter(
        dataset=document.dataset_id, status="queued", size__lt=SMALL, suffix=document.suffix
    )
    quick = document.size < SMALL and not parsing.chain(document.suffix)[0].isolated
    return (
        {documents.job_argument(other): other for other in waiting.order_by("id").defer("text")[:63]} if quick else {}
    )


def _data(document: Document) -> bytes:
    with documents.original(document, newest=True)[0] as file:
        return file.read()


def _read(document: Document) -> tuple[Document, list[Chunk]]:
    document.parser, parsed = parsing.parse(document.suffix, _data(document))
    if not (made := _prepare(document, parsed, document.score is not None)):
        raise Failure(" ".join(["It holds no text.", *parsed.warnings]))
    return document, made


def _prepare(document: Document, parsed: Parsed, read_before: bool) -> list[Chunk]:
    document.text, document.warnings, document.score = "\n\n".join(parsed.parts), parsed.warnings, parsed.score
    document.status, document.progress, document.error, document.updated_at = "ready", 1, "", timezone.now()
    dataset = document.dataset
    pieces = Cutter(dataset.min_size, dataset.max_size, dataset.overlap).pieces(parsed)
    made = [Chunk(index_id=dataset.pk, position=i, **vars(piece)) for i, piece in enumerate(pieces)]
    if read_before:
        _carry_over(document, made)
    for chunk in made:
        chunk.terms = packed(chunk.heading, chunk.wordings())
    return made


def _carry_over(document: Document, made: list[Chunk]) -> None:
    """A passage that comes out the same keeps what people did to it."""
    stored = Chunk.objects.filter(document__knowledge=document.knowledge_id, document__name=document.name)
    if not (marked := list(stored.exclude(enabled=True, questions="", original="").defer("terms"))):
        return
    before, now = set(stored.values_list("heading", "text")), {(chunk.heading, chunk.text) for chunk in made}
    flags = {(old.heading, old.original or old.text): (old.enabled, old.questions) for old in marked}
    moved = {text: flag for (heading, text), flag in flags.items() if (heading, text) not in now}
    flags = {key: moved[key[1]] for key in now - before if key[1] in moved} | flags
    edits = {(old.heading, old.original): old.text for old in marked if old.original}
    if lost := edits.keys() - now:
        document.warnings = [*document.warnings, f"Edited passages that the file has now replaced: {len(lost)}."]
    for chunk in made:
        chunk.enabled, chunk.questions = flags.get((chunk.heading, chunk.text), (True, chunk.questions))
        if edited := edits.get((chunk.heading, chunk.text)):
            chunk.original, chunk.text = chunk.text, edited


def _ingest_lines(upload: QuerySet[Document], parent: Document, rows: dict[str, tuple[str, str]]) -> None:
    dataset, names = parent.dataset, list(rows)
    known, warnings, empty = dict(parent.lines.values_list("name", "digest")), set[str](), set[str]()
    for start in range(0, len(names), LINES_AT_ONCE):
        batch = []
        for name in names[start : start + LINES_AT_ONCE]:
            title, text = rows[name]
            markdown = parsing.tidy(f"# {title}\n\n{text}" if title else text)
            line = Document(knowledge_id=parent.knowledge_id, dataset=dataset, parent=parent, name=name)
            line.digest = hashlib.sha256(
                f"{dataset.min_size} {dataset.max_size} {dataset.overlap} {markdown}".encode()
            ).hexdigest()
            if known.get(name) != line.digest:
                if made := _prepare(line, Parsed([markdown]), name in known):
                    batch.append((line, made))
                else:
                    empty.add(name)
        if batch and not _store(upload, dataset, batch, lambda _: None):
            return
        warnings.update(*(line.warnings for line, _ in batch))
        upload.update(progress=min((start + LINES_AT_ONCE) / len(names), 0.99))
    if empty:
        warnings.add(f"Skipped {len(empty)} lines with no text: {', '.join(sorted(empty)[:10])}.")
    gone = [name for name in known if name not in rows or name in empty]
    with transaction.atomic():
        if vectors.lock(dataset.pk) and _finish(parent, status="ready", progress=1, warnings=sorted(warnings)):
            for start in range(0, len(gone), 5000):
                documents.remove(parent.lines.filter(name__in=gone[start : start + 5000]))


def _store(
    parent: QuerySet[Document] | None, dataset: Dataset, batch: Batch, progress: Callable[[float], object]
) -> bool:
    """Stores files, or lines of `parent`, but none that was deleted or replaced meanwhile. Returns whether any was."""
    made, embedded = [chunk for _, own in batch for chunk in own], None
    try:
        embedded = vectors.for_new(dataset, made, progress)
    except Failure as failure:
        for document, _ in batch:
            document.warnings = [*document.warnings, f"{vectors.WARNING} {failure.message}"]
    with transaction.atomic():
        if (index := vectors.lock(dataset.pk)) is None:
            return False
        batch = _save_files(index, batch) if parent is None else _save_lines(index, batch, parent)
        for document, own in batch:
            for chunk in own:
                chunk.document_id, chunk.generation = document.pk, index.generation
            if dataset.questions:
                chunks.ASK.enqueue(document.pk)
        Chunk.objects.bulk_create([chunk for _, own in batch for chunk in own], batch_size=1000)
        vectors.attach(index, made, embedded)
        index.save()
    return bool(batch)


def _finish(document: Document, **fields: object) -> bool:
    """Unless it was deleted or replaced meanwhile."""
    unfinished = Document.objects.filter(pk=document.pk, file=document.file).exclude(status="ready")
    if done := unfinished.update(**fields, old_file="", old_suffix=""):
        documents.delete_file(document.old_file)
    return bool(done)


def _save_files(index: Index, batch: Batch) -> Batch:
    fields = ("text", "parser", "score", "warnings", "status", "progress", "error", "updated_at")
    saved = [(d, own) for d, own in batch if _finish(d, **{f: getattr(d, f) for f in fields})]
    index.removals += bool(Chunk.objects.filter(document__in=[d.pk for d, _ in saved]).only("pk").delete()[0])
    return saved


def _save_lines(index: Index, batch: Batch, parent: QuerySet[Document]) -> Batch:
    if (shared := parent.filter(status="processing").values(*Document.SETTINGS).first()) is None:
        return []
    lines = [line for line, _ in batch]
    replaced = Document.objects.filter(knowledge=lines[0].knowledge_id, name__in=[line.name for line in lines])
    others, source = replaced.exclude(parent=lines[0].parent), lines[0].parent and lines[0].parent.source_id
    unsynced = others.filter(parent__source=source).exclude(parent__status="ready") if source else others.none()
    if taken := others.exclude(pk__in=unsynced).first():  # else it has moved from a file that is still to be read
        named = taken.parent and taken.readers in ("", shared["readers"])  # its readers may know of that file
        other = f"a line of '{taken.parent}'" if named else "another document"
        raise Failure(f"The `_id` '{taken}' is already the name of {other}.")
    own = {row.pop("name"): row for row in replaced.values("name", *Document.SETTINGS)}
    if own:
        documents.remove(replaced)
        index.removals += 1
    for line in lines:
        vars(line).update(own.get(line.name, shared))
    Document.objects.bulk_create(lines)
    return batch
