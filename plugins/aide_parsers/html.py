"""HTML as Markdown. Word documents and books come through here too."""

import re
from typing import Any

from aide.sdk import Parsed, Parser, decode
from aide_parsers.guards import reading
from aide_parsers.markdown import blocks, escape, heading, table

SILENT = {"head", "title", "script", "style", "template", "svg", "select", "iframe", "annotation"}
STRUCK = ("del", "s", "strike")
BLOCKS = re.compile(
    "p|div|section|article|main|header|footer|aside|nav|blockquote|figure|figcaption|caption|dl|dt|dd|li|tr|td|th|"
    "tbody|form|fieldset|details|summary|address|center|hr|body|h[1-6]|ul|ol|pre|table"
)
AROUND = (
    "//nav | //ul[li/a[@hreflang]] | //*[@role='navigation' or @role='search' or @role='menu']"
    " | //*[self::header or self::footer or self::aside or self::ul or @role='banner' or @role='contentinfo']"
    "[not(ancestor::main or ancestor::article or ancestor::*[@role='main'])]"
    "[not(self::ul) or contains(@class, 'nav') or contains(@class, 'menu') or //main]"
)


class Html(Parser):
    name, suffixes = "html", (".html", ".htm", ".xhtml")

    def parse(self, data: bytes) -> Parsed:
        with reading("web page", data):
            root = tree(decode(data))
            for node in root.xpath(AROUND):
                if _navigation(node):
                    node.drop_tree()
            title = "" if root.xpath("//h1") else heading(1, root.findtext("head/title") or "")
            return Parsed([blocks([title, render(root)])])


def tree(text: str) -> Any:
    from lxml import html

    text = re.sub(r"(?i)</(?:body|html)\s*>", "", text)  # browsers show what follows these
    text = re.sub(r"(?i)<(title|script|style|iframe|textarea)\b[^<>]*/>", "", text)  # only XHTML closes these so
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    return html.document_fromstring(text.encode() if text.strip() else b"<p>", parser)


def _navigation(node: Any) -> bool:
    """Whether it is mostly links, as a page's content may sit in any element."""
    links = sum(len("".join(link.text_content().split())) for link in node.iter("a", "button", "label"))
    return links * 2 > len("".join(node.text_content().split())) and not node.xpath(".//h1 | .//main | .//article")


def render(node: Any, plain: bool = False) -> str:
    """What is inside an element. `plain` is for a cell or a heading, which holds no Markdown blocks."""
    done: list[str] = []
    run: list[str] = []

    def flush() -> None:
        text = "\n".join(" ".join(line.split()) for line in "".join(run).split("\n")).strip()
        done.append(text if plain else escape(text))
        run.clear()

    def walk(parent: Any) -> None:
        run.append((parent.text or "").replace("\n", " "))
        for child in parent:
            if child.tag in SILENT or not isinstance(child.tag, str):
                pass
            elif BLOCKS.fullmatch(child.tag):
                flush()
                done.append(_block(child, plain))
            elif child.tag in STRUCK and child.xpath(".//p | .//div | .//li | .//table"):
                flush()
                done.append(re.sub(r"(?m)^.+", r"~~\g<0>~~", render(child, True)))
            else:
                marks = {"br": "\n", "img": f" {child.get('alt', '')} "}
                power = child.tag == "sup" and (child.text or "").lstrip("-−").isdigit()
                struck = "~~" if child.tag in STRUCK and child.text_content().strip() else ""
                run.append("^" if power else marks.get(child.tag, struck))
                walk(child)
                run.append(struck)
            run.append((child.tail or "").replace("\n", " "))

    walk(node)
    flush()
    return blocks(done)


def _block(node: Any, plain: bool) -> str:
    if node.tag == "table":
        return _table(node, plain)
    if node.tag == "pre":
        for line_break in node.iter("br"):
            line_break.text = "\n"
        code = node.text_content().strip("\n")
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
        return code if plain else f"{fence}\n{code}\n{fence}"
    if re.fullmatch("h[1-6]", node.tag) and not plain:
        return heading(int(node.tag[1]), render(node, True))
    number = _number(node, "start")
    for item in node.iterfind("li") if node.tag == "ol" else ():
        item.set("value", str(number := _number(item, "value", number)))
        number += 1
    text = render(node, plain)
    if node.tag in ("ul", "ol"):
        return re.sub(r"\n\n(?=(?:-|\d+\.) )", "\n", text)
    if node.tag == "li" and text and not text.startswith(("#", "|")):
        mark = f"{node.get('value')}. " if node.getparent().tag == "ol" else "- "
        return mark + re.sub(r"\n(?=.)", "\n" + " " * len(mark), re.sub(r"\n\n(?=- )", "\n", text))
    return text


def _number(node: Any, name: str, usual: int = 1) -> int:
    value = node.get(name, "").strip()
    return max(int(value), int(name.endswith("span"))) if value.isdecimal() else usual


def _table(node: Any, plain: bool) -> str:
    def own(parent: Any, *tags: str) -> list[Any]:
        return [child for child in parent.iter(*tags) if next(child.iterancestors("table")) is node]

    rows = [own(row, "td", "th") for row in own(node, "tr")]
    layout = node.get("role") == "presentation" or node.xpath(".//td//h1 | .//td//h2[not(ancestor::table//th)]")
    if layout or max(map(len, rows), default=0) < 2 or sum(map(len, rows)) != len(own(node, "td", "th")):
        return render(node, plain)
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, cells in enumerate(rows):
        left = 0
        for cell in cells:
            while left in grid[top]:
                left += 1
            covered = dict.fromkeys(range(left, left + min(_number(cell, "colspan"), 1000)), render(cell, True))
            for row in grid[top : top + _number(cell, "rowspan")]:
                row.update(covered)
    texts = [[row.get(index, "") for index in range(max(row, default=-1) + 1)] for row in grid]
    body = "\n".join("; ".join(filter(None, row)) for row in texts) if plain else table(texts)
    return blocks([*(render(caption, plain) for caption in node.findall("caption")), body])
