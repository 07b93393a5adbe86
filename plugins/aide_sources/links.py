import mimetypes
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from email.message import Message
from functools import partial
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from pydantic import Field

from aide.sdk import Config, Content, Failure, Item, Source
from aide_sources.common import fetch

OFFICE = "application/vnd.openxmlformats-officedocument"
SUFFIXES = {kind: suffix for suffix, kind in mimetypes.types_map.items() if kind.startswith("image/")} | {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/plain": ".txt",
    "text/markdown": ".md",
    "text/csv": ".csv",
    "application/pdf": ".pdf",
    "application/epub+zip": ".epub",
    "application/vnd.ms-excel": ".xls",
    f"{OFFICE}.wordprocessingml.document": ".docx",
    f"{OFFICE}.spreadsheetml.sheet": ".xlsx",
    f"{OFFICE}.presentationml.presentation": ".pptx",
    "image/jpeg": ".jpg",
    "image/tiff": ".tiff",
    "image/webp": ".webp",
}
DOCUMENTS = {*SUFFIXES.values(), ".jpeg", ".tif"} - {".html"}
TEXTS = (".md", ".csv", ".tsv", ".jsonl")  # which servers often label as plain text or as a workbook


def _names(url: str) -> tuple[str, str, str]:
    """From the shortest to the most exact."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Failure("One of the links is malformed.") from None
    path = PurePosixPath(unquote(parts.path))
    place = parts.netloc.rpartition("@")[2] + unquote(parts.path).rstrip("/") + (parts.query and f"?{parts.query}")
    return path.name if path.suffix.lower() in DOCUMENTS else place, place, f"{parts.scheme}://{place}"


class Links(Source):
    name, label, addresses = "links", "Links", ()

    class Config(Config):
        urls: list[str] = Field(description="The addresses of web pages or files.")

    async def items(self) -> AsyncIterator[Item]:
        links = {_names(url.strip()): url.strip() for url in self.config.urls}
        counts = Counter(name for choices in links for name in set(choices))
        for choices, url in links.items():
            yield Item(next((name for name in choices if counts[name] == 1), choices[-1]), partial(self._load, url))

    async def _load(self, url: str) -> Content:
        header = Message()
        data, header["Content-Type"] = await fetch(self.http, url)
        kind = header.get_content_type() if header["Content-Type"] else ""
        own = PurePosixPath(unquote(urlsplit(url).path)).suffix.lower()
        suffix = ".pdf" if data.startswith(b"%PDF-") else SUFFIXES.get(kind, own)
        if suffix in (".txt", ".xls") and own in TEXTS:
            suffix = own
        if not suffix:
            raise Failure(f"The link has no file suffix, and its type ({kind or 'none'}) cannot be read.")
        if suffix in (".html", ".txt", *TEXTS) and (charset := header.get_content_charset()):
            with suppress(LookupError, ValueError):  # the parser detects the encoding if the header is wrong
                body = data.decode("gb18030" if charset in ("gb2312", "gbk") else charset).removeprefix("\ufeff")
                data = body.encode("utf-8-sig" if suffix == ".html" else "utf-8")  # the mark outranks a <meta> tag
        return Content(data, suffix)
