"""The Markdown that every format is written in."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate


def escape(text: str) -> str:
    """Plain text, with only what would become a heading or a fence disarmed."""
    return re.sub(r"(?m)^ *(?=#{1,6}(?:\s|$)|```|~~~|(?:-+|=+)[ \t]*$)", r"\\", text)


def heading(level: int, text: str) -> str:
    return f"{'#' * min(level, 6)} {' '.join(text.split())}" if text.strip() else ""


def blocks(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def table(grid: Iterable[Sequence[str]], merges: bool = True) -> str:
    """A pipe table with one header row, after its titles. With `merges`, a repeated cell may be a merged one."""
    rows = [cells for row in grid if any(cells := [cell.strip() for cell in row])]
    filled = [sum(map(bool, row)) for row in rows]
    widest = max(filled, default=0)
    start = 0
    for row, count in zip(rows[:-1], filled, strict=False):
        alone = (len(set(row) - {""}) if merges else count) == 1 and (widest > 2 or count > 1 or bool(row[0]))
        if widest < 2 or not (alone or (count == 2 and widest > 4 and row[0].endswith((":", "：")))):
            break
        start += 1
    if not any(len(set(row) - {""}) > 1 for row in rows[start:]):
        start = 0
    titles = [escape(_once(row)) for row in rows[:start]]
    rows = rows[start:]
    used = sorted({index for row in rows for index, cell in enumerate(row) if cell})
    rows = [[row[index] if index < len(row) else "" for index in used] for row in rows]
    grouped = len(rows) > 2 and len(used) > 2 and _groups(*rows[:3])
    if grouped and all(rows[1]) and len(set(rows[1])) == len(used):  # the names below need no more
        titles.append(escape(_once(rows.pop(0))))
    elif grouped or (merges and len(rows) > 2 and _subheads(*rows[:2])):
        above: Iterable[str] = accumulate(rows[0], lambda last, cell: cell or last)
        rows[:2] = [[_once(pair) for pair in zip(above, rows[1], strict=True)]]
    lines = ["|" + "|".join(map(_cell, row)) + "|" for row in rows]
    if lines:
        lines.insert(1, "|---" * len(used) + "|")
    return blocks([*titles, "\n".join(lines)])


def _once(cells: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, cells)))


def _groups(top: list[str], names: list[str], first: list[str]) -> bool:
    """Whether the top row only labels groups of columns: it is sparse, and words come between it and figures."""
    worded = [any(map(str.isalpha, name)) for name in names]
    figures = any(word and cell[:1].isdigit() for word, cell in zip(worded, first, strict=True))
    return len(set(top) - {""}) * 2 <= len(top) and all(worded[1:]) and figures


def _subheads(top: list[str], below: list[str]) -> bool:
    """Whether the second row is header too: one cell spans both rows, and another spans columns."""
    down = top[0] == below[0] or any(a and a == b for a, b in zip(top, below, strict=True))
    return down and any(top[i] and top[i] == top[i + 1] and below[i] != below[i + 1] for i in range(len(top) - 1))


def _cell(text: str) -> str:
    text = "<br>".join(filter(None, map(str.strip, text.replace("|", r"\|").splitlines())))
    return f"{text} " if text.endswith("\\") else text  # or it would escape the pipe after it
