"""The backup file: gzipped JSON Lines. An object starts a section, whose lines are rows or a file's pieces."""

import gzip
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import orjson

from aide.sdk import Failure, Json

MARK, VERSION, END = b"fusion-aide backup ", 1, {"end": True}


@contextmanager
def writing(path: Path) -> Iterator[Callable[[Any], object]]:
    """Gives what writes a line. The file gets its name only once it is whole."""
    if os.path.lexists(path):
        raise Failure(f"{path} exists already. Choose another name.")
    handle, draft = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)  # mode 0600
    try:
        with os.fdopen(handle, "wb") as file:
            with gzip.GzipFile("", "wb", 3, file) as packed:
                packed.write(b"%s%d\n" % (MARK, VERSION))
                yield (write := lambda line: packed.write(orjson.dumps(line) + b"\n"))
                write(END)
            file.flush()
            os.fsync(handle)
        path.touch(0o600, exist_ok=False)  # a rename alone would overwrite, and not every disk has hard links
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _lines(path: Path) -> Iterator[tuple[Json, Any]]:
    """Each line, with the object that started its section."""
    section: Json = {}
    version = b""
    try:
        with gzip.open(path) as packed:
            if not (first := packed.readline(40)).startswith(MARK):
                raise ValueError
            if int(version := first.removeprefix(MARK)) > VERSION:
                raise Failure(f"{path} was made by a newer version of Fusion AIDE. Upgrade first.")
            for line in map(orjson.loads, packed):
                yield (section := line if isinstance(line, dict) else section), line
        if section != END:
            raise EOFError
    except gzip.BadGzipFile, zlib.error, EOFError, ValueError:
        raise Failure(f"{path} is {'cut short or damaged' if version else 'not a Fusion AIDE backup'}.") from None


def sections(path: Path) -> Iterator[tuple[Json, Iterator[Any]]]:
    for section, lines in groupby(_lines(path), lambda pair: pair[0]):
        yield section, (line for _, line in lines if not isinstance(line, dict))
