"""Takes a backup while the server runs."""

import hmac
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader

from aide.cli.backups import archive, tables
from aide.core.secrets import keys
from aide.knowledge.documents import files_of
from aide.knowledge.models import Document
from aide.runs.models import Attachment

PIECE = 1 << 20


def key_marks() -> list[str]:
    """They tell the secret keys apart, and do not give them away. The present one's is first."""
    return [hmac.new(key, b"mark", "sha256").hexdigest() for key in keys("backup")]


@contextmanager
def _snapshot() -> Iterator[None]:
    connection.ensure_connection()
    # On SQLite, the usual mode would take the write lock.
    connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield
    connection.close()  # the next one has the usual mode


def _named_files() -> set[str]:
    attached = {attachment.path for attachment in Attachment.unscoped.only("tenant").iterator()}
    return files_of(Document.unscoped.all()) | attached


def _copy(name: str, write: Callable[[Any], object]) -> bool:
    """Whether the file was there."""
    with ExitStack() as stack:
        try:
            piece = (file := stack.enter_context(default_storage.open(name))).read(PIECE)
        except Exception as error:  # some stores have an error of their own for a missing file
            if not isinstance(error, FileNotFoundError) and default_storage.exists(name):
                raise
            return False
        write({"file": name})
        while piece:
            write(b64encode(piece).decode())
            piece = file.read(PIECE)
    return True


def _rows(dropped: list[str], write: Callable[[Any], object]) -> int:
    loader, count = MigrationLoader(connection), 0
    migrations = sorted(key for key in loader.applied_migrations if key[0] in loader.migrated_apps)
    models = tables.at(migrations, "The database")
    write({"migrations": migrations, "keys": key_marks(), "last_ids": tables.last_ids(models), "dropped": dropped})
    for table, model in models.items():
        write({"table": table, "columns": list(tables.fields(model))})
        for row in tables.read(model):
            write(row)
            count += 1
    return count


def save(path: Path) -> Counter[str]:
    """Copies the files first, then takes snapshots until one names no file that was deleted before it was copied."""
    with archive.writing(path) as write:
        copied = {name: _copy(name, write) for name in sorted(_named_files())}
        while True:
            with _snapshot():
                named = _named_files()
                copied |= (late := {name: _copy(name, write) for name in sorted(named - copied.keys())})
                if all(late.values()):
                    rows, files = _rows(sorted(copied.keys() - named), write), sum(copied[name] for name in named)
                    return Counter(rows=rows, files=files, missing=len(named) - files)
