import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from functools import partial
from pathlib import Path

from pydantic import Field

from aide.sdk import Config, Content, Failure, Item, Source
from aide_sources.common import MAX_BYTES


def _target(root: Path, path: Path) -> Path | None:
    """The ordinary, visible file inside the root that the path leads to."""
    real = Path(os.path.realpath(path))
    visible = real.is_relative_to(root) and not any(part.startswith(".") for part in real.relative_to(root).parts)
    return real if visible and real.is_file() else None


def _read(root: Path, path: Path) -> Content:
    try:
        if not (real := _target(root, path)):
            raise Failure(f"{path.name} is no longer in the folder.")
        if real.stat().st_size > MAX_BYTES:
            raise Failure(f"{path.name} is larger than {MAX_BYTES >> 20} MB.")
        return Content(real.read_bytes(), path.suffix.lower())
    except OSError as error:
        raise Failure(f"{path.name} cannot be read: {error.strerror}.") from error


def _walk(root: Path, folder: Path) -> Iterator[Item]:
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$"))):
        if not path.is_symlink() and path.is_dir():
            yield from _walk(root, path)
        elif real := _target(root, path):
            name, stat = os.fsencode(path.relative_to(root)).decode(errors="backslashreplace"), real.stat()
            yield Item(name, partial(asyncio.to_thread, _read, root, path), f"{stat.st_mtime_ns}:{stat.st_size}")


class Folder(Source):
    name, label, addresses = "folder", "Folder", ()
    privileged = files = True

    class Config(Config):
        path: str = Field(pattern=r"^[^\x00]+$", description="A folder on the server.")

    async def items(self) -> AsyncIterator[Item]:
        root = Path(await asyncio.to_thread(os.path.realpath, str(self.config.path)))
        try:
            found = await asyncio.to_thread(lambda: list(_walk(root, root)))
        except OSError as error:
            raise Failure(f"{error.filename} cannot be read: {error.strerror}.") from error
        for item in found:
            yield item
