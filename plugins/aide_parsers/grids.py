"""The tables that a page draws with rules."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from aide_parsers.layout import Span, join, merge, phrases, rows
from aide_parsers.markdown import table

Box = tuple[float, float, float, float]
NEAR = 3
MAX_RULES = 3000  # more is a drawing


def ruled(words: list[Span], rules: list[Box]) -> list[Span]:
    """The words, with those inside each grid of rules replaced by its table."""
    for group in _touching(rules) if 5 < len(rules) < MAX_RULES else []:
        xs = _distinct(x for left, _, right, _ in group for x in (left, right))
        ys = _distinct(y for _, top, _, bottom in group for y in (top, bottom))
        upright = [rule for rule in group if rule[3] - rule[1] > NEAR]
        level = [rule for rule in group if rule[2] - rule[0] > NEAR]
        if len(xs) < 3 or len(ys) < 3 or len(xs) * len(ys) > MAX_RULES or not upright:
            continue
        owner: dict[tuple[int, int], tuple[int, int]] = {}
        for r, (top, bottom) in enumerate(pairwise(ys)):
            for c, (left, right) in enumerate(pairwise(xs)):
                if c and not _on(upright, left, (top + bottom) / 2):
                    owner[r, c] = owner[r, c - 1]
                else:
                    owner[r, c] = owner[r - 1, c] if r and not _on(level, (left + right) / 2, top) else (r, c)
        inside: dict[tuple[int, int] | None, list[Span]] = defaultdict(list)
        for word in words:
            at = bisect(ys, (word.top + word.bottom) / 2) - 1, bisect(xs, (word.left + word.right) / 2) - 1
            inside[None if word.table else owner.get(at)].append(word)
        outside = inside.pop(None, [])
        if len(inside) < max(4, len(set(owner.values())) / 5):
            continue
        for cell, found in list(inside.items()):
            if cell and any(len(phrases(row)) > 2 for row in rows(found)):  # columns with no rule between them
                spanned = {at: (cell[0], at[1]) for at in owner if owner[at] == cell}
                owner |= spanned
                del inside[cell]
                for word in found:
                    inside[cell[0], bisect(xs, (word.left + word.right) / 2) - 1].append(word)
        lines = {cell: [merge(row) for row in rows(found)] for cell, found in inside.items()}
        grid: list[list[str]] = []
        for cells, _ in groupby([lines.get(owner[r, c], []) for c in range(len(xs) - 1)] for r in range(len(ys) - 1)):
            grid += _band(cells)
        words = [*outside, Span(table(grid), xs[0], ys[0], xs[-1], ys[-1], xs[-1], table=True)]
    return words


def _band(cells: list[list[Span]]) -> list[list[str]]:
    """What lies between two rules: one row, or several if cells side by side hold stacks of figures."""
    stacks = [cell for cell in cells if len(cell) > 1 and not any(c.isalpha() for line in cell for c in line.text)]
    anchors = max(stacks, key=len) if len(stacks) > 1 else []
    band = [[""] * len(cells) for _ in range(len(anchors) or 1)]
    for column, cell in enumerate(cells):
        for line in cell:
            gaps = [abs(anchor.top - line.top) for anchor in anchors] or [0]
            label = all(len(c) < 2 for c in cells[:column]) and (not column or any(map(str.isalpha, line.text)))
            shared = len(cell) == 1 and (min(gaps) > line.size / 3 or label)
            for row in band if shared else [band[gaps.index(min(gaps))]]:
                row[column] = join(row[column], line.text)
    return band


def _on(rules: list[Box], x: float, y: float) -> bool:
    return any(a - NEAR <= x <= c + NEAR and b - NEAR <= y <= d + NEAR for a, b, c, d in rules)


def _distinct(values: Iterable[float]) -> list[float]:
    ordered = sorted(values)
    return ordered[:1] + [b for a, b in pairwise(ordered) if b - a > NEAR]


def _touching(rules: list[Box]) -> Iterator[list[Box]]:
    import numpy as np

    boxes = np.array(rules)
    free = np.ones(len(rules), bool)
    while free.any():
        group = [int(free.argmax())]
        free[group] = False
        for index in group:
            near = (boxes[:, :2] <= boxes[index, 2:] + NEAR) & (boxes[:, 2:] >= boxes[index, :2] - NEAR)
            found = np.flatnonzero(free & near.all(axis=1))
            free[found] = False
            group.extend(found.tolist())
        yield [rules[index] for index in group]
