"""Takes positioned words, rules and the outline out of a PDF."""

import math
import re
from collections.abc import Iterator
from ctypes import c_float, c_int, create_string_buffer
from itertools import pairwise
from typing import Any

from aide.sdk import Failure, Parsed, Parser
from aide_parsers.grids import NEAR, Box, ruled
from aide_parsers.guards import reading
from aide_parsers.layout import HYPHEN, Span, phrases
from aide_parsers.pages import key, write

BOLD = re.compile(rb"(?i)bold|black|-medi$|cmbx")
WORD = re.compile(f"[^\\s\0{HYPHEN}]+{HYPHEN}?")


class Pdf(Parser):
    name, suffixes = "pdf", (".pdf",)

    def parse(self, data: bytes) -> Parsed:
        import pypdfium2 as pdfium

        pages, skipped = [], []
        try:
            document = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            locked = error.err_code == pdfium.raw.FPDF_ERR_PASSWORD
            raise Failure("The PDF needs a password." if locked else "This is not a readable PDF.") from None
        with reading("PDF", data):
            document.init_forms()
            for page in document if document.formenv else []:
                page.flatten()  # what is filled in becomes text of the page, once that is loaded again
                page.close()
            for number, page in enumerate(document, 1):
                spans = _spans(page)
                if _scanned(page, spans):
                    if found := self.scan(page):
                        spans = found
                    else:
                        skipped.append(str(number))
                pages.append(spans)
                page.close()
            outline = {
                (target.get_index(), key(mark.get_title())): mark.level + 1
                for mark in document.get_toc()
                if (target := mark.get_dest())
            }
        if not any(pages):
            raise Failure("The PDF has no text layer.")
        warnings = [f"Skipped pages with no text layer: {', '.join(skipped)}."] if skipped else []
        return Parsed(write(pages, outline), True, warnings, 1 - len(skipped) / len(pages))

    def scan(self, page: Any) -> list[Span]:
        """The text of a page that has no text layer, which only OCR can read."""
        return []


def _scanned(page: Any, spans: list[Span]) -> bool:
    """Whether a page shows something but has no text, or no more than a stamp on a picture that fills it."""
    from pypdfium2 import raw

    if not spans:
        return any(page.get_objects())
    if sum(len(span.text) for span in spans) > 40:
        return False
    pictures = (picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return any((c - a) * (d - b) > 0.8 * math.prod(page.get_size()) for a, b, c, d in pictures)


def _upright(left: float, bottom: float, right: float, top: float, turn: int) -> Box:
    """A box as the reader sees it, for text that is turned by so many quarters."""
    for _ in range(turn):
        left, bottom, right, top = bottom, -right, top, -left
    return left, -top, right, -bottom


def _spans(page: Any) -> list[Span]:
    from pypdfium2 import raw

    layer = page.get_textpage()
    handle, count = layer.raw, layer.count_chars()
    text = layer.get_text_range()
    if len(text) != count:  # positions are by character, and the text may leave some out
        text = "".join(chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF)) for index in range(count))
    a, b, matrix, font = raw.FS_RECTF(), raw.FS_RECTF(), raw.FS_MATRIX(), create_string_buffer(128)

    def box(start: int, end: int, turn: int) -> Box:
        raw.FPDFText_GetLooseCharBox(handle, start, a)
        raw.FPDFText_GetLooseCharBox(handle, end - 1, b)
        return _upright(min(a.left, b.left), min(a.bottom, b.bottom), max(a.right, b.right), max(a.top, b.top), turn)

    turned: dict[int, list[Span]] = {}
    text = text.replace("\2", HYPHEN)
    for word in WORD.finditer(text):
        start, end = word.span()
        raw.FPDFText_GetMatrix(handle, start, matrix)
        raw.FPDFText_GetFontInfo(handle, start, font, len(font), None)
        turn, bold = round(math.atan2(matrix.b, matrix.a) / math.pi * 2) % 4, bool(BOLD.search(font.value))
        size = abs(raw.FPDFText_GetFontSize(handle, start)) * math.hypot(matrix.c, matrix.d) or 1
        whole = box(start, end, turn)
        pieces = [(word[0], whole)]
        if whole[2] - whole[0] > (end - start) * size * (0.7 if word[0].isascii() else 1.05):
            # Too wide for its letters: cells may follow each other with no space between them.
            gaps = (i for i in range(start + 1, end) if box(i, i + 1, turn)[0] - box(i - 1, i, turn)[2] > size * 0.6)
            pieces = [(text[i:j], box(i, j, turn)) for i, j in pairwise([start, *gaps, end])]
        for letters, place in pieces:
            paired = letters.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            turned.setdefault(turn, []).append(Span(paired, *place, size, bold))
    spans: list[Span] = []
    left, low, right, high = page.get_bbox()
    for turn, words in sorted(turned.items(), key=lambda item: -len(item[1])):
        found = phrases(words if spans else ruled(words, list(_rules(page, turn))))
        shift = max(s.bottom for s in spans) + 50 - min(s.top for s in found) if spans else 0
        _, top, _, bottom = _upright(left, low, right, high, turn)
        for span in found:
            span.central = min(span.top - top, bottom - span.bottom) > (bottom - top) / 6
            span.top += shift  # text that runs another way follows the rest
            span.bottom += shift
        spans += found
    return spans


def _rules(page: Any, turn: int) -> Iterator[Box]:
    """The straight edges of what the page strokes, and the thin bars that it fills."""
    from pypdfium2 import raw

    x, y, fill, stroke = c_float(), c_float(), c_int(), c_int()
    for path in page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1):
        left, bottom, right, top = path.get_bounds()
        raw.FPDFPath_GetDrawMode(path, fill, stroke)
        if min(right - left, top - bottom) <= NEAR:
            if max(right - left, top - bottom) > NEAR:
                yield _upright(left, bottom, right, top, turn)
        elif stroke.value:
            matrix, last = path.get_matrix(), (0.0, 0.0)
            for index in range(raw.FPDFPath_CountSegments(path)):
                segment = raw.FPDFPath_GetPathSegment(path, index)
                raw.FPDFPathSegment_GetPoint(segment, x, y)
                point = matrix.on_point(x.value, y.value)
                (left, right), (bottom, top) = map(sorted, zip(last, point, strict=True))
                straight = raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO
                if straight and min(right - left, top - bottom) < 1:
                    yield _upright(left, bottom, right, top, turn)
                last = point
