"""Rewrites what mammoth skips in a Word document as what it reads."""

import re
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from aide_parsers.outline import Outline

# What stands before and after a part of a construct.
MARKS = {"num": ("", ""), "den": ("", ""), "sup": ("^", ""), "sub": ("_", ""), "lim": ("_", ""), "deg": ("^", " ")}
SEPARATORS = {"mr": ", ", "m": "; ", "eqArr": "; "}
ALIKE = {"cr": "br", "ptab": "tab", "dstrike": "strike"}


def _linear(node: Any) -> str:
    """An equation as one line of text."""
    kind = node.tag.rpartition("}")[2]

    def sign(name: str, usual: str) -> str:
        found = node.find(f"{{*}}{kind}Pr/{{*}}{name}")
        return usual if found is None else "".join(found.attrib.values())

    if kind == "t":
        return node.text or ""
    parts = [_linear(child) for child in node.iterchildren("{*}*") if not child.tag.endswith(("Pr", "}del"))]
    text = SEPARATORS.get(kind, "").join(parts)
    if kind in MARKS and text:
        bare = text.isalnum() and (kind != "den" or len(text) == 1 or text.isdigit())
        return (text if bare else f"({text})").join(MARKS[kind])
    if kind == "f":
        text = ("¦" if sign("type", "bar") == "noBar" else "/").join(parts)  # without a bar it is a binomial
    if kind == "d":
        return sign("begChr", "(") + sign("sepChr", "|").join(parts) + sign("endChr", ")")
    if kind == "nary":
        return f"{sign('chr', '∫')}{''.join(parts[:-1])} {parts[-1]}"
    if kind == "rad":
        return f"√{''.join(parts[:-1])}({parts[-1]})"
    if kind in ("acc", "bar"):
        return text + sign("chr", "\u0302" if kind == "acc" else "\u0305")
    if kind in ("f", "sSup", "sSub", "sSubSup", "fName") and node.getnext() is not None:
        return f"{text} "  # or what follows would join an exponent or a denominator
    return text


def _spelt_out(root: Any, outline: Outline) -> bytes:
    from lxml import etree

    word = f"{{{etree.QName(root).namespace}}}"
    etree.strip_elements(root, "{*}Choice")  # mammoth reads the fallback, which says the same
    for paragraph in root.iter(f"{word}p"):
        outline.mark(paragraph)
    for equation in list(root.iter("{*}oMathPara", "{*}oMath")):
        if not equation.getparent().tag.endswith("}oMathPara"):
            text = "; ".join(_linear(line).strip() for line in equation.iter("{*}oMath"))
            etree.SubElement(run := etree.Element(f"{word}r"), f"{word}t").text = text
            equation.getparent().replace(equation, run)
    etree.strip_elements(root, f"{word}rt")  # the reading above a character
    etree.strip_tags(root, f"{word}fldSimple", f"{word}ruby", f"{word}rubyBase")
    for node in root.iter(f"{word}br"):
        node.attrib.clear()  # the end of a page or a column ends a line too
    for node in root.iter(*(word + tag for tag in ALIKE)):
        node.tag = word + ALIKE[node.tag.removeprefix(word)]
    return etree.tostring(root)


def mended(document: bytes) -> BytesIO:
    from lxml import etree

    def part(name: str) -> Any:
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
        return etree.fromstring(old.read(name), parser) if name in old.namelist() else None

    with ZipFile(BytesIO(document)) as old, ZipFile(copy := BytesIO(), "w") as new:
        outline = Outline(part("word/styles.xml"), part("word/numbering.xml"))
        for name in old.namelist():
            text = re.search(r"(?:document|notes)\d*\.xml$", name)
            new.writestr(name, _spelt_out(part(name), outline) if text else old.read(name))
    return copy
