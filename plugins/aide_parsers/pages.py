"""Writes a document's lines as Markdown, with its headings and without its running headers and footers."""

import re
from collections import Counter
from itertools import pairwise
from statistics import median

from aide_parsers.layout import HYPHEN, MARKER, Span, join, read, rows
from aide_parsers.markdown import blocks, escape, heading

Outline = dict[tuple[int, str], int]


def key(title: str) -> str:
    """A heading without its numbering and spacing, which outlines often spell another way."""
    return re.sub(r"[\W\d]", "", title).casefold()


def write(pages: list[list[Span]], outline: Outline) -> list[str]:
    lines = [list(read(page)) for page in _without_running(pages)]
    sizes: Counter[int] = Counter()
    for line in (line for page in lines for line in page if not (line.table or line.scanned)):
        sizes[round(line.size)] += len(line.text)
    body = max(sizes, key=lambda size: sizes[size], default=0)
    large = sorted((size for size in sizes if size > body * 1.14), reverse=True)
    levels = {} if len(outline) > 2 else {size: level for level, size in enumerate(large, 1)}
    bold = sum(line.bold for page in lines for line in page) * 2 < sum(map(len, lines))
    if len(outline) <= 2 and bold:  # a line all in bold is the least of headings, unless most lines are so
        for number, page in enumerate(lines):
            for last, line, after in zip([None, *page], page, [*page[1:], None], strict=False):
                apart = (
                    not last or (not last.bold and line.top - last.bottom > line.size / 2) or last.size > body * 1.14
                )
                short = len(line.text) < 80 and not line.text.endswith((".", "。", ",")) and after and not after.bold
                if line.bold and apart and short and body <= round(line.size) <= body * 1.14:
                    outline[number, key(line.text)] = len(large) + 1
    return [_page(number, page, outline, levels) for number, page in enumerate(lines)]


def _without_running(pages: list[list[Span]]) -> list[list[Span]]:
    """Keeps the first of a row that recurs at one height, alike or counting pages, in a margin clear of the body."""
    lines = list(map(rows, pages))
    gaps = [[below[0].top - above[0].bottom for above, below in pairwise(page)] for page in lines]
    clear = min(median([gap for page in gaps for gap in page] or [0]), 20) + 5
    edges = []
    for number, page in enumerate(lines):
        cuts = [cut for cut, gap in enumerate(gaps[number], 1) if gap > clear]
        outer = [row for i, row in enumerate(page) if any(i < cut <= 2 or len(page) - 2 <= cut <= i for cut in cuts)]
        edges.append([(row, [_forms(span, number) for span in row]) for row in outer if len(row) < 5 and len(page) > 2])
    counts = Counter(form for edge in edges for _, cells in edge for forms in cells for form in forms)
    often = {form for form, count in counts.items() if count >= max(3, len(pages) * 0.3)}
    seen: set[tuple[object, ...]] = set()
    kept = []
    for spans, edge in zip(pages, edges, strict=True):
        running = {id(span) for row, cells in edge if all(seen & forms for forms in cells) for span in row}
        kept.append([span for span in spans if id(span) not in running])
        seen.update(*(often & forms for _, cells in edge for forms in cells))
    return kept


def _forms(span: Span, page: int) -> set[tuple[object, ...]]:
    text, height = span.text, round(span.top / 4)
    found = re.finditer(r"\d{1,6}", text) if span.size < 13 else []  # larger is a numbered heading
    numbers = (n for n in found if abs(int(n[0]) - page) < 30 or not any(map(str.isalpha, text)))
    counting = ((height, text[: n.start()], int(n[0]) - page, text[n.end() :]) for n in numbers)
    return set() if span.table or span.central else {(height, text), *counting}


def _page(number: int, lines: list[Span], outline: Outline, levels: dict[int, int]) -> str:
    done: list[tuple[int, str]] = []  # a heading's level, 0 for a paragraph or -1 for a table
    for last, line in zip([None, *lines], lines, strict=False):
        title = key(line.text) if len(line.text) < 120 and not line.scanned else ""
        level = -1 if line.table else outline.get((number, title), levels.get(round(line.size), 0)) if title else 0
        close = last and -line.size < line.top - last.bottom < line.size * 0.8 and line.left < last.right
        if last and level >= 0 and done[-1][0] == level and (close or last.text.endswith(HYPHEN)):
            short = last.right < line.right - 8 * line.size or last.right - last.left < 11 * last.size
            broken = (short or MARKER.fullmatch(line.text.partition(" ")[0])) and not last.text.endswith(HYPHEN)
            done[-1] = level, f"{done[-1][1]}\n{line.text}" if broken else join(done[-1][1], line.text)
        else:
            done.append((level, line.text))
    marked = (t if level < 0 else heading(level, t) if level and len(t) < 200 else escape(t) for level, t in done)
    text = re.sub(f"(.){HYPHEN}(?=(.))", lambda m: m[1] if m[1].islower() and m[2].islower() else m[0], blocks(marked))
    return re.sub(r"\.{5,}", " ... ", text.replace(HYPHEN, "-"))
