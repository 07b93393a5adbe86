"""Cuts Markdown into chunks that never cross a heading or a page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby

from markdown_it import MarkdownIt
from semantic_text_splitter import MarkdownSplitter, TextSplitter

from aide.sdk import Parsed

QUESTION, ANSWER = {"question", "questions", "q", "问题", "問題"}, {"answer", "answers", "a", "答案", "回答"}
RULE = re.compile(r"[ |:-]+")
_blocks = MarkdownIt("commonmark").disable("inline")
# A chunk's type, text, start and end.
Cut = tuple[str, str, int, int]


@dataclass
class Piece:
    heading: str
    page: int | None
    type: str
    text: str
    start: int
    end: int
    questions: str = ""


def _sections(text: str, offset: int) -> Iterator[tuple[int, str, int, int, int]]:
    """Each heading's level and title, and where it, its body and the next start. Level 0 comes before the first."""
    starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=offset))
    tokens, opened = _blocks.parse(text), (0, "", offset, offset)
    for i, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            first, last = token.map
            # Neither front matter nor several lines above a rule are a heading, whatever the specification says.
            front = first == 1 and token.markup == "-" and text.startswith("---")
            if last - first <= 2 and len(tokens[i + 1].content) <= 300 and not front:
                yield *opened, starts[first]
                opened = (int(token.tag[1]), tokens[i + 1].content, starts[first], starts[last])
    yield *opened, offset + len(text)


def _cells(row: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", row.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace("\\|", "|").replace("<br>", "\n") for cell in cells]


class Cutter:
    def __init__(self, min_size: int, max_size: int, overlap: int) -> None:
        self.min_size, self.max_size, self.splitter = min_size, max_size, MarkdownSplitter(max_size, overlap)

    def pieces(self, parsed: Parsed) -> list[Piece]:
        """Offsets are in the parts joined by blank lines."""
        text, offsets = "\n\n".join(parsed.parts), accumulate((len(part) + 2 for part in parsed.parts), initial=0)
        pages = enumerate(zip(parsed.parts, offsets, strict=False), 1)
        sections = [(page, *section) for page, (part, offset) in pages for section in _sections(part, offset)]
        sections = [section for section in sections if section[1] or text[section[4] : section[5]].strip()]
        path, pieces = list[tuple[int, str]](), []
        for i, (page, level, title, start, body, end) in enumerate(sections):
            if level:
                path = [*(above for above in path if above[0] < level), (level, title)]
            cuts = list(self._body(text[body:end], body))
            carried_on = i + 1 < len(sections) and not 0 < sections[i + 1][1] <= level
            if title and not cuts and not carried_on:
                cuts = [("heading", title, start, min(body, end))]
            heading = " > ".join(name for _, name in path if name)
            for kind, *rest in cuts:
                pieces.append(piece := Piece(heading, page if parsed.paged else None, kind, *rest))  # type: ignore[arg-type]
                piece.questions = " ".join(piece.text.partition("\n\n")[0].split()) if kind == "qa" else ""
        return pieces

    def _body(self, body: str, offset: int) -> Iterator[Cut]:
        prose, position = 0, 0
        for piped, group in groupby(body.split("\n") if "|" in body else (), lambda line: "|" in line):
            lines = list(group)
            size = sum(map(len, lines)) + len(lines)
            if piped and len(lines) > 2 and "-" in lines[1] and RULE.fullmatch(lines[1]):
                yield from self._prose(body[prose:position], offset + prose)
                yield from self._table(lines, offset + position)
                prose = position + size
            position += size
        yield from self._prose(body[prose:], offset + prose)

    def _prose(self, body: str, offset: int) -> Iterator[Cut]:
        for start, text in self.splitter.chunk_indices(body):
            end, lack = start + len(text), self.min_size - len(text)
            if lack > 0 and body[end:].strip():  # widened to a word's edge, if one is near
                end = max(body.find(" ", end + lack, end + lack + 20), 0) or min(end + lack, len(body.rstrip()))
            elif lack > 0 and body[:start].strip():
                start = body.rfind(" ", max(start - lack - 20, 0), max(start - lack, 0)) + 1 or max(start - lack, 0)
            yield "text", body[start:end], offset + start, offset + end

    def _table(self, lines: list[str], offset: int) -> Iterator[Cut]:
        starts = list(accumulate((len(line) + 1 for line in lines), initial=offset))
        names = [name.strip("*").casefold() for name in _cells(lines[0])]
        columns = [next((i for i, name in enumerate(names) if name in role), -1) for role in (QUESTION, ANSWER)]
        if -1 not in columns:
            for i, line in enumerate(lines[2:], 2):
                yield from self._pair(_cells(lines[0]), _cells(line), columns, starts[i], starts[i + 1] - 1)
            return
        header, first = f"{lines[0]}\n{lines[1]}\n", 2
        room = max(self.max_size - len(header), self.max_size // 2)
        for i in range(2, len(lines)):
            if i + 1 == len(lines) or starts[i + 2] - 1 - starts[first] > room:
                rows = "\n".join(lines[first : i + 1])
                for part in [rows] if len(rows) <= room else TextSplitter(room).chunks(rows):
                    yield "table", header + part, starts[first], starts[i + 1] - 1
                first = i + 1

    def _pair(self, names: list[str], cells: list[str], columns: list[int], start: int, end: int) -> Iterator[Cut]:
        question, answer = ((cells[i : i + 1] or [""])[0] for i in columns)
        others = [f"{n}: {c}" for i, (n, c) in enumerate(zip(names, cells, strict=False)) if c and i not in columns]
        for part in self.splitter.chunks("\n".join([answer, *others])) or [""] * bool(question):
            yield "qa", f"{question}\n\n{part}".strip(), start, end
