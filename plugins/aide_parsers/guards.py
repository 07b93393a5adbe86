"""Turns a file that cannot be read into a failure with its cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from zipfile import ZipFile

from aide.sdk import Failure

ZIP, OLE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
MAX_UNPACKED = 512 << 20


@contextmanager
def reading(kind: str, data: bytes) -> Iterator[None]:
    locked = Failure(f"The {kind} needs a password.")
    if data.startswith(OLE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise locked
    try:
        if data.startswith(ZIP) and sum(item.file_size for item in ZipFile(BytesIO(data)).infolist()) > MAX_UNPACKED:
            raise Failure(f"The {kind} unpacks to more than {MAX_UNPACKED >> 20} MB, as a zip bomb does.", "too_large")
        yield
    except Failure, MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        if "password" in str(error).lower():
            raise locked from None
        raise Failure(f"This is not a readable {kind} ({' '.join(str(error).split())[:120]}).") from None
