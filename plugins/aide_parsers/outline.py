"""The levels and numbers of a Word document's paragraphs, which their styles and lists decide."""

from contextlib import suppress
from typing import Any

# Begins the name of a bookmark that carries a paragraph's number through mammoth.
NUMBER = "aide-number-"
MAX_HEADING = 200


def _value(node: Any, path: str) -> str | None:
    found = None if node is None else node.find("/".join(f"{{*}}{step}" for step in path.split("/")))
    return None if found is None else _attribute(found, "val")


def _attribute(node: Any, name: str) -> str:
    return node.get(node.tag.partition("}")[0] + "}" + name, "")


def _by(root: Any, tag: str, name: str) -> dict[Any, Any]:
    return {} if root is None else {_attribute(node, name): node for node in root.iterfind(f"{{*}}{tag}")}


def _may_head(paragraph: Any) -> bool:
    """Cells, clauses and text that took its format from a heading have levels too."""
    text, in_cell = "".join(paragraph.itertext()).strip(), paragraph.getparent().tag.endswith("}tc")
    return not (in_cell or len(text) > MAX_HEADING or text.endswith(tuple(".;。；")))


class Outline:
    def __init__(self, styles: Any, numbering: Any) -> None:
        self.styles, self.lists = _by(styles, "style", "styleId"), _by(numbering, "num", "numId")
        self.designs = _by(numbering, "abstractNum", "abstractNumId")
        self.counts: dict[Any, dict[int, int]] = {}
        self.begun: set[tuple[str, str]] = set()

    def mark(self, paragraph: Any) -> None:
        """Gives it the style of Word's own heading of its level, and its number. Call it in reading order."""
        from lxml.etree import SubElement

        word, chain = paragraph.tag.removesuffix("p"), [paragraph]
        style = self.styles.get(_value(paragraph, "pPr/pStyle"))
        while style is not None and style not in chain:
            chain.append(style)
            style = self.styles.get(_value(style, "basedOn"))
        level, listed, depth = (
            next(filter(None, (_value(node, f"pPr/{path}") for node in chain)), "")
            for path in ("outlineLvl", "numPr/numId", "numPr/ilvl")
        )
        with suppress(ValueError):
            if listed in self.lists and paragraph.find("{*}pPr/{*}rPr/{*}del") is None:
                SubElement(paragraph, f"{word}bookmarkStart", {f"{word}name": self._next(listed, depth or "0")})
        if level in list("012345678") and _may_head(paragraph):
            own = paragraph.find("{*}pPr")
            own.insert(0, SubElement(own, f"{word}pStyle", {f"{word}val": f"Heading{min(int(level) + 1, 6)}"}))

    def _next(self, listed: str, depth: str) -> str:
        """Lists of one design count on together, unless one says where it starts."""
        design = self.designs.get(_value(self.lists[listed], "abstractNumId"))
        counts = {at: count for at, count in self.counts.get(design, {}).items() if at <= int(depth)}
        again = _value(_by(self.lists[listed], "lvlOverride", "ilvl").get(depth), "startOverride")
        if int(depth) not in counts or (again and (listed, depth) not in self.begun):
            counts[int(depth)] = int(again or _value(_by(design, "lvl", "ilvl").get(depth), "start") or 1) - 1
        counts[int(depth)] += 1
        self.counts[design] = counts
        self.begun.add((listed, depth))
        return f"{NUMBER}{counts[int(depth)]}"
