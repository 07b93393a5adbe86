from dataclasses import dataclass, field
from typing import ClassVar, NotRequired, TypedDict

from aide.sdk.errors import Failure


@dataclass(slots=True)
class Parsed:
    """A document as Markdown: one string, or one for each page if it is `paged`."""

    parts: list[str]
    paged: bool = False
    warnings: list[str] = field(default_factory=list)
    # How much of the file was read, from 0 to 1. Below 1, the next parser of its suffix is tried too.
    score: float = 1


class Parser:
    """Those of one suffix form a chain, by `priority` from the lowest, and the best score wins."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    # Whether to run in a process of its own, under the time and memory limits.
    isolated: ClassVar[bool] = True
    priority: ClassVar[int] = 50

    def parse(self, data: bytes) -> Parsed:
        raise NotImplementedError


class Passage(TypedDict):
    document: str
    chunk: str
    heading: str
    page: int | None
    text: str
    score: float
    # The score of each stage that ranked it.
    scores: NotRequired[dict[str, float]]
    # How a graph search came to it: a passage's place if it started from one, then an entity.
    path: NotRequired[list[str]]


class Citation(Passage):
    n: int


def place(passage: Passage) -> str:
    """Where a passage is from, for people."""
    page = f"p. {passage['page']}" if passage["page"] else ""
    return ", ".join(filter(None, [passage["document"], page, passage["heading"]]))


class Found(TypedDict):
    results: list[Passage]
    mode: str
    # Why the search was not what was asked for, if it was not.
    notices: list[str]


# The first two take "~{" and "+Page" for Chinese, and pages that declare the last mean Windows-1252.
MISREADING = ("hz", "utf-7", "iso8859-1")


def decode(data: bytes) -> str:
    """The text in a file of any common encoding."""
    import chardet

    sample = data.replace(b"\x1b[", b" [")  # a terminal's colours would count as binary
    found = chardet.detect(sample, exclude_encodings=MISREADING, max_bytes=len(data) or 1, no_match_encoding=None)
    if found["encoding"] and found["confidence"] < 0.05:  # a word or two fit many, so choose among the usual ones
        usual = ("utf-8", "gb18030", "big5", "cp932", "cp1252")
        found = chardet.detect(sample, include_encodings=usual, no_match_encoding=None)
    try:
        return data.decode(found["encoding"] or "")
    except LookupError, UnicodeError:
        raise Failure("This is not text in any known encoding. Save it as UTF-8.") from None
