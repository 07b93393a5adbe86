"""Puts the positioned text of a page in reading order, and finds its tables that have no rules."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from aide_parsers.markdown import table

HYPHEN = "\ufffe"  # one at the end of a line
CJK = re.compile("[\u2e80-\u9fff\uff00-\uffef]")
MARKER = re.compile(r"[•●○◦▪■·\uf000-\uf8ff]|\(?\w{1,2}[.)]")


@dataclass(slots=True)
class Span:
    """Text in a box, measured from the top left."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    size: float
    bold: bool = False
    table: bool = False
    scanned: bool = False  # so its size is a guess
    central: bool = False  # too far from the top and the bottom to be a header or a footer


def join(first: str, second: str) -> str:
    tight = not first or first.endswith(HYPHEN) or (CJK.match(first[-1]) and CJK.match(second))
    return first + ("" if tight else " ") + second


def merge(spans: list[Span]) -> Span:
    return Span(
        " ".join(span.text for span in spans),
        spans[0].left,
        min(span.top for span in spans),
        spans[-1].right,
        max(span.bottom for span in spans),
        max(spans, key=lambda span: len(span.text)).size,
        all(span.bold for span in spans),
        spans[0].table,
        spans[0].scanned,
    )


def phrases(words: Iterable[Span]) -> list[Span]:
    """Joins the words that follow each other closely on a line."""
    runs: list[list[Span]] = []
    for word in words:
        if runs and _level(last := runs[-1][-1], word):
            reach = 3 if len(runs[-1]) == 1 and MARKER.fullmatch(last.text) else 0.85
            if -last.size < word.left - last.right < reach * max(last.size, word.size):
                runs[-1].append(word)
                continue
        runs.append([word])
    return list(map(merge, runs))


def _level(a: Span, b: Span) -> bool:
    overlap = min(a.bottom, b.bottom) - max(a.top, b.top)
    return not (a.table or b.table) and overlap > min(a.bottom - a.top, b.bottom - b.top) / 2


def rows(spans: Iterable[Span]) -> list[list[Span]]:
    found: list[list[Span]] = []
    for span in sorted(spans, key=lambda span: span.top):
        if found and _level(found[-1][0], span):
            found[-1].append(span)
        else:
            found.append([span])
    return [sorted(row, key=lambda span: span.left) for row in found]


def _prose(spans: list[Span]) -> bool:
    wide = sum(span.right - span.left > 11 * span.size for span in spans)
    return wide >= 3 and wide * 5 >= len(rows(spans)) * 2


def read(spans: list[Span]) -> Iterator[Span]:
    """Lines and tables in reading order: where prose stands side by side, the left column comes first."""
    lines = rows(spans)
    edges = Counter(round(span.left) for span in spans if span.right - span.left > 11 * span.size)
    for edge, _ in edges.most_common(6):
        start = 0
        for crossed, count in groupby([any(s.left < edge - 4 < s.right for s in row) for row in lines]):
            run = lines[start : start + len(list(count))]
            left = [span for row in run for span in row if span.left < edge - 4]
            right = [span for row in run for span in row if span.left >= edge - 4]
            if not crossed and _prose(left) and _prose(right):
                above, below = lines[:start], lines[start + len(run) :]
                for part in ([s for row in above for s in row], left, right, [s for row in below for s in row]):
                    yield from read(part)
                return
            start += len(run)
    for split, group in groupby(lines, lambda row: len(row) > 1 and not any("....." in s.text for s in row)):
        run = list(group)
        if split and len(run) > 1 and sum(map(len, run)) >= 6 and (text := _table(run)):
            yield replace(run[0][0], text=text, table=True)
        else:
            yield from map(merge, run)


def _table(run: list[list[Span]]) -> str:
    """Columns are the stretches that cells cover, but for the cells that bridge two."""
    columns: list[tuple[float, float]] = []
    for row in sorted(run, key=len, reverse=True):
        for span in row:
            hits = [i for i, (left, right) in enumerate(columns) if span.left < right and left < span.right]
            if not hits:
                columns.append((span.left, span.right))
            elif len(hits) == 1:
                left, right = columns[hits[0]]
                columns[hits[0]] = min(left, span.left), max(right, span.right)
    columns.sort()
    grid = [[""] * len(columns) for _ in run]
    for cells, row in zip(grid, run, strict=True):
        for span in row:
            overlaps = [min(right, span.right) - max(left, span.left) for left, right in columns]
            index = overlaps.index(max(overlaps))
            cells[index] = join(cells[index], span.text)
    return table(grid) if len(columns) > 1 else ""
