"""Workbooks and delimited text."""

import csv
import re
from collections import Counter
from datetime import datetime, time
from io import BytesIO, StringIO
from itertools import islice
from typing import Any
from zipfile import ZipFile

from aide.sdk import Failure, Parsed, Parser, decode
from aide_parsers.guards import OLE, ZIP, reading
from aide_parsers.html import Html
from aide_parsers.markdown import blocks, heading, table

MAX_CELLS = 20_000_000
BLANK = {
    "Formula cells with no saved result are blank: {}. Open and save the workbook.": re.compile(
        rb"<c (?![^>]*t=\"str\")[^>]*>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v></v>)?\s*</c>"
    ),
    "Cells that hold an error, such as #N/A, are blank: {}.": re.compile(rb'<c [^>]*t="e"'),
}


class Workbook(Parser):
    name, suffixes, priority = "workbook", (".xlsx", ".xlsm", ".xls", ".ods", ".csv"), 55

    def parse(self, data: bytes) -> Parsed:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        with reading("workbook", data):
            book = CalamineWorkbook.from_filelike(BytesIO(data))
            every = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            hidden = [sheet.name for sheet in every if sheet.visible != SheetVisibleEnum.Visible]
            sheets = {sheet.name: _sheet(book, sheet.name) for sheet in every if sheet.name not in hidden}
            text = blocks(blocks([heading(1, name), body]) for name, body in sheets.items() if body)
            warnings = [f"Hidden sheets are left out: {', '.join(hidden)}."] if hidden else []
            return Parsed([text], warnings=warnings + (_blanks(data) if data.startswith(ZIP) else []))


def _sheet(book: Any, name: str) -> str:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ODS
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    grid = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in merged or []:
        if top < len(grid) and left < len(grid[top]):
            for row in grid[top : bottom + 1]:
                row[left : right + 1] = [grid[top][left]] * len(row[left : right + 1])
    return table(grid)


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value).upper() if isinstance(value, bool) else str(value)


def _blanks(data: bytes) -> list[str]:
    with ZipFile(BytesIO(data)) as book:
        sheets = (book.read(name) for name in book.namelist() if "worksheets/" in name)
        counts = Counter(warning for sheet in sheets for warning, cell in BLANK.items() for _ in cell.finditer(sheet))
    return [warning.format(count) for warning, count in counts.items()]


class Csv(Parser):
    name, suffixes, isolated = "csv", (".csv", ".tsv"), False

    def parse(self, data: bytes) -> Parsed:
        if data.startswith((ZIP, OLE)):
            raise Failure("This is not delimited text.")
        with reading("CSV file", data):
            text = decode(data).lstrip("\ufeff")
            if declared := re.match(r'"?sep=(.)"?\r?\n', text):
                text = text[declared.end() :]
            fits = {mark: fit for mark in "\t;,|" if (fit := _fit(text[:65536], mark))}
            delimiter = declared[1] if declared else max(fits, key=fits.__getitem__, default=",")
            rows = list(_rows(text, delimiter))
            if len(rows) * max(map(len, rows), default=0) > MAX_CELLS:
                raise Failure(f"A table may hold {MAX_CELLS:,} cells. Split the file.", "too_large")
            parsed = Parsed([table(rows, merges=False)])
            try:
                sum(1 for _ in _rows(text, delimiter, strict=True))
            except csv.Error as error:
                parsed.warnings.append(f"A stray quote may have joined cells or rows ({error}).")
            return parsed


def _rows(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fit(text: str, delimiter: str) -> tuple[int, ...]:
    """Whether the first quotes agree with it, how many rows it splits alike, how few quotes it cuts, and the width.

    Unlike `csv.Sniffer`, this allows for titles.
    """
    sample = [row for row in islice(_rows(text, delimiter), 200) if len(row) > 1]
    widths, cut = Counter(map(len, sample)), sum(cell.count('"') % 2 for row in sample for cell in row)
    agrees = not re.match(rf'"[^"]*"(?!{re.escape(delimiter)})[\t;,|]', text)
    return max(((agrees, rows, -cut, width) for width, rows in widths.items()), default=())


class Export(Parser):
    """The web pages and delimited text that many systems export under a workbook's suffix."""

    name, suffixes, priority = "export", (".xls", ".xlsx"), 60

    def parse(self, data: bytes) -> Parsed:
        text = "" if data.startswith((ZIP, OLE)) else decode(data)
        if re.search(r"(?i)<t[dh]\b", text):
            return Html().parse(data)
        if re.search(r"[\t,;].*[\r\n]", text) and not text.lstrip().startswith("<"):
            return Csv().parse(data)
        raise Failure("Save it again as XLSX.")
