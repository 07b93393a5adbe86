"""Loads a backup into an empty installation, in one transaction."""

import hashlib
import re
import tempfile
from base64 import b64decode
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DataError, connection, transaction
from django.db.models import Count

from aide.cli.backups import archive, tables
from aide.core import db, setup
from aide.core.models import Role
from aide.knowledge import hnsw
from aide.knowledge.models import Index
from aide.sdk import Failure, Json

# How many rows first use makes, and the tables that hold nobody's work.
FIRST_USE = {"core_tenant": 1, "core_user": 1, "core_role": len(Role.READY_MADE)}
INCIDENTAL = {"django_migrations", "django_content_type", "django_session", "auth_permission", "core_tally", "core_job"}


def verified(path: Path) -> Json:
    """Reads all of it, and gives its heading."""
    heading: Json = {}
    for section, _ in archive.sections(path):
        heading = section if "migrations" in section else heading
        name = str(section.get("file", "none"))
        if {"", ".", ".."} & set(name.split("/")) or re.search(r"[\\\0]|^\w:", name):
            raise Failure(f"{path} holds a path that leaves the store: {name!r}.")
    if not heading.keys() >= {"migrations", "keys", "last_ids", "dropped"}:
        raise Failure(f"{path} is not a Fusion AIDE backup.")
    return heading


def _clear() -> None:
    """Drops an empty installation's tables, which may be of a later state than the backup's."""
    ours = {*connection.introspection.django_table_names(), "django_migrations"}
    present, postgres = sorted(ours & set(connection.introspection.table_names())), connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        if postgres and present:
            cursor.execute(f"LOCK TABLE {', '.join(present)}")
        for table in (table for table in present if table not in INCIDENTAL):
            among = "WHERE object NOT IN ('user/admin', 'user:1')" if table == "core_auditentry" else ""
            if db.query(f"SELECT 1 FROM {table} {among} LIMIT 1 OFFSET {FIRST_USE.get(table, 0)}", []):
                raise Failure(f"This installation holds data (in {table}). Restore into a new one.")
        for table in present:
            cursor.execute(f"DROP TABLE {table}{' CASCADE' * postgres}")


def _checks_first(execute: Any, sql: str, *rest: Any) -> Any:
    """PostgreSQL alters no table that has checks pending."""
    if connection.vendor == "postgresql" and re.search(r"(?i)(^|;)\s*(ALTER|CREATE|DROP)\b", sql):
        connection.check_constraints()
    return execute(sql, *rest)


def _put(name: str, pieces: Iterator[str], undo: ExitStack) -> None:
    """The same file may be there already, when only the database is new."""
    with tempfile.TemporaryFile() as draft:
        draft.writelines(map(b64decode, pieces))
        draft.seek(0)
        if not default_storage.exists(name):
            undo.callback(default_storage.delete, name)
            default_storage.save(name, File(draft))
            return
        there: Any = default_storage.open(name)
        with there:
            if hashlib.file_digest(there, "sha256").digest() != hashlib.file_digest(draft, "sha256").digest():
                raise Failure(f"The store already holds another file named {name}. Restore into an empty one.")


def restore(path: Path, heading: Json) -> None:
    migrations = [(app, name) for app, name in heading["migrations"]]
    models, dropped = tables.at(migrations, str(path)), set(heading["dropped"])
    with ExitStack() as undo:
        with connection.constraint_checks_disabled(), transaction.atomic():
            _clear()
            setup.create_schema(migrations)
            for section, lines in archive.sections(path):
                if "file" in section and section["file"] not in dropped:
                    _put(section["file"], lines, undo)
                elif table := section.get("table"):
                    try:
                        tables.write(models[table], section["columns"], lines)
                    except (DataError, KeyError) as error:
                        raise Failure(f"A row of {table} does not fit: {str(error).splitlines()[0]}") from None
            connection.check_constraints()
            tables.count_on_from(heading["last_ids"])
            with connection.execute_wrapper(_checks_first):
                call_command("migrate", verbosity=0, skip_checks=True)
            tables.count_on_from(heading["last_ids"])  # SQLite forgets a counter when a migration remakes its table
            call_command("createcachetable", verbosity=0)
            Index.unscoped.update(graphed="")
            large = Index.unscoped.alias(vectors=Count("embeddings")).filter(vectors__gte=hnsw.FROM_VECTORS)
            large.update(added=hnsw.FROM_VECTORS)  # so that a worker builds their HNSW indexes
        undo.pop_all()
