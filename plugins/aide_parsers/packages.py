"""Word documents, slides and books: zip archives of XML."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from io import BytesIO
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from aide.sdk import Failure, Parsed, Parser, decode
from aide_parsers import word
from aide_parsers.guards import reading
from aide_parsers.html import render, tree
from aide_parsers.markdown import blocks, escape, heading, table
from aide_parsers.outline import NUMBER


class Docx(Parser):
    name, suffixes = "docx", (".docx",)

    def parse(self, data: bytes) -> Parsed:
        import mammoth

        with reading("Word document", data):
            html = mammoth.convert_to_html(
                word.mended(data),
                style_map="p[style-name='Title'] => h1:fresh",
                convert_image=mammoth.images.img_element(lambda image: {}),
            )
            root = tree(html.value)
            for back in root.xpath("//a[starts-with(@href, '#footnote-ref') or starts-with(@href, '#endnote-ref')]"):
                back.drop_tree()
            for mark in root.xpath("//li/a[starts-with(@id, $start)]", start=NUMBER):
                mark.getparent().set("value", mark.get("id").removeprefix(NUMBER))
            return Parsed([render(root)])


class Epub(Parser):
    name, suffixes = "epub", (".epub",)

    def parse(self, data: bytes) -> Parsed:
        with reading("EPUB book", data), ZipFile(BytesIO(data)) as book:
            path = fromstring(book.read("META-INF/container.xml")).findall(".//{*}rootfile")[0].attrib["full-path"]
            package = fromstring(book.read(path))
            files = {item.get("id"): unquote(item.attrib["href"]) for item in package.iterfind(".//{*}item")}
            chapters = [
                posixpath.normpath(posixpath.join(posixpath.dirname(path), files[item.get("idref")]))
                for item in package.iterfind(".//{*}itemref")
            ]
            if "META-INF/encryption.xml" in book.namelist():
                locked = fromstring(book.read("META-INF/encryption.xml")).iterfind(".//{*}CipherReference")
                if any(unquote(item.get("URI", "")) in chapters for item in locked):
                    raise Failure("The book is encrypted with DRM.")
            return Parsed([blocks(render(tree(decode(book.read(chapter)))) for chapter in chapters)])


class Pptx(Parser):
    name, suffixes = "pptx", (".pptx",)

    def parse(self, data: bytes) -> Parsed:
        from pptx import Presentation

        with reading("presentation", data):
            return Parsed([_slide(slide) for slide in Presentation(BytesIO(data)).slides], paged=True)


def _slide(slide: Any) -> str:
    for shape in slide.element.xpath("//*[local-name()='Choice'][1]/*[self::p:sp or self::p:graphicFrame]"):
        shape.getparent().getparent().addprevious(shape)  # one with an equation is saved beside a picture of it
    title = slide.shapes.title
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    return blocks(
        [
            heading(1, title.text) if title is not None and title.has_text_frame else "",
            *_shapes(shape for shape in slide.shapes if shape != title),
            escape("Notes: " + notes.text.replace("\v", "\n")) if notes and notes.text.strip() else "",
        ]
    )


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            lines = [line for line in shape.text_frame.paragraphs if line.text.strip()]
            marked = (("  " * (line.level - 1) + "- " if line.level else "") + line.text for line in lines)
            yield escape("\n".join(marked).replace("\v", "\n"))
        elif getattr(shape, "has_table", False):
            grid = [[cell.text for cell in row.cells] for row in shape.table.rows]
            for top, row in enumerate(shape.table.rows):
                for left, cell in enumerate(row.cells):
                    for covered in grid[top : top + cell.span_height] if cell.is_merge_origin else []:
                        covered[left : left + cell.span_width] = [cell.text] * cell.span_width
            yield table(grid)
        elif getattr(shape, "has_chart", False):
            yield _chart(shape.chart.part._element)


def _chart(chart: Any) -> str:
    """A chart's titles and values, from its XML, which is alike for every type of chart."""
    rows = [["Series", "Category", "Value"]]
    epoch = date(1904, 1, 1) if chart.xpath("c:date1904[not(@val='0' or @val='false')]") else date(1899, 12, 30)
    for series in chart.iterfind(".//{*}ser"):
        labels, *groups = [_points(level, epoch) for level in series.xpath("(c:cat|c:xVal)//*[c:pt]")] or [{}]
        for level in series.xpath("(c:val|c:yVal)//*[c:pt]"):
            for key, value in _points(level, epoch).items():
                above = [group.get(max((i for i in group if i <= key), default=key), "") for group in groups[::-1]]
                rows.append([series.findtext("{*}tx//{*}v", ""), " ".join([*above, labels.get(key, "")]), value])
    return blocks([escape(" ".join(text.text or "" for text in chart.iterfind(".//{*}t"))), table(rows)])


def _points(level: Any, epoch: date) -> dict[int, str]:
    points = {int(point.get("idx")): point.findtext("{*}v", "") for point in level.iterfind("{*}pt")}
    if re.search(r"(?i)yy|mmm|d[-/.]m|m[-/.]d", level.findtext("{*}formatCode", "")):
        with suppress(ValueError, OverflowError):
            return {key: str(epoch + timedelta(float(days))) for key, days in points.items()}
    return points
