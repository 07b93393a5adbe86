"""Word's equations, which mammoth skips, as one line of text each."""

from io import BytesIO
from typing import Any
from zipfile import ZipFile

# What stands before and after a part of a construct.
MARKS = {"num": ("", ""), "den": ("", ""), "sup": ("^", ""), "sub": ("_", ""), "lim": ("_", ""), "deg": ("^", " ")}
SEPARATORS = {"mr": ", ", "m": "; ", "eqArr": "; "}


def _linear(node: Any) -> str:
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


def _spelt_out(part: bytes) -> bytes:
    from lxml import etree

    root = etree.fromstring(part, etree.XMLParser(resolve_entities=False, huge_tree=True))
    word = f"{{{etree.QName(root).namespace}}}"
    for equation in list(root.iter("{*}oMathPara", "{*}oMath")):
        if not equation.getparent().tag.endswith("}oMathPara"):
            text = "; ".join(_linear(line).strip() for line in equation.iter("{*}oMath"))
            etree.SubElement(run := etree.Element(f"{word}r"), f"{word}t").text = text
            equation.getparent().replace(equation, run)
    return etree.tostring(root)


def as_text(document: bytes) -> BytesIO:
    """The same document, with a run of text in place of each equation."""
    with ZipFile(BytesIO(document)) as old:
        names = [name for name in old.namelist() if name.endswith(".xml") and b"oMath>" in old.read(name)]
        if not names:
            return BytesIO(document)
        with ZipFile(copy := BytesIO(), "w") as new:
            for name in old.namelist():
                new.writestr(name, _spelt_out(old.read(name)) if name in names else old.read(name))
    return copy
