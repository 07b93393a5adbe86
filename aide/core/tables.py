"""Reads a table with known columns, as spreadsheets save it. The knowledge parsers give no row numbers."""

import csv
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from aide.sdk import Failure, decode, folded


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
    return str(value)


def _as_csv(sheet: Any) -> str:
    csv.writer(out := StringIO()).writerows(map(_cell, row) for row in sheet.to_python(skip_empty_area=False))
    return out.getvalue()


@dataclass
class Table:
    # Each column's headings, with spaces between. The first column must be there.
    headings: dict[str, str]
    max_rows: int
    max_bytes: int

    def text_of(self, data: bytes) -> str:
        """Of a workbook, the first sheet that has the header, as CSV."""
        if len(data) > self.max_bytes:
            raise Failure(f"The file may hold {self.max_bytes >> 20} MB. Split it.")
        if not data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            return decode(data)
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            packed = ZipFile(BytesIO(data)).infolist() if data.startswith(b"PK") else []
            if sum(part.file_size for part in packed) > 10 * self.max_bytes:
                raise Failure("The workbook is too large once it is unpacked. Save it as CSV.")
            book = CalamineWorkbook.from_filelike(BytesIO(data))
            sheets = (_as_csv(book.get_sheet_by_name(name, load_merged_cells=False)) for name in book.sheet_names)
            return next(filter(self._header, sheets), "")
        except (CalamineError, BadZipFile) as error:
            raise Failure(f"The workbook cannot be read: {error}.") from None

    def column(self, heading: str) -> str | None:
        plain = re.sub(r"[\W_]", "", folded(heading))
        return next((column for column, headings in self.headings.items() if plain in headings.split()), None)

    def _header(self, text: str) -> tuple[int, str] | None:
        """The row, and the delimiter, that give the most known headings."""
        found, first = [], next(iter(self.headings))
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                for number, row in enumerate(islice(csv.reader(StringIO(text, None), delimiter=delimiter), 50), 1):
                    if first in (known := set(map(self.column, row[:100])) - {None}):
                        found.append((len(known), number, delimiter))
        return max(found, key=lambda each: each[0])[1:] if found else None

    def read(self, text: str) -> tuple[dict[int, dict[str, str]], list[str]]:
        """The filled cells by row number and column, and the headings that are not known."""
        if (found := self._header(text)) is None:
            first = next(iter(self.headings))
            raise Failure(f"No row has the heading '{first}'. The columns are: {', '.join(self.headings)}.")
        top, delimiter = found
        table: list[list[str]] = []
        try:
            for row in csv.reader(StringIO(text, None), delimiter=delimiter, skipinitialspace=True, strict=True):
                table.append(
                    [unicodedata.normalize("NFC", re.sub("[\0\u200b\ufeff]", "", cell)).strip() for cell in row]
                )
        except csv.Error as error:
            raise Failure(f"Row {len(table) + 1}: a quote is out of place ({error}).") from None
        columns, rows = list(map(self.column, header := table[top - 1])), {}
        if twice := [column for column in self.headings if columns.count(column) > 1]:
            raise Failure(f"Row {top}: two columns are the {twice[0]}.")
        for number, cells in enumerate(table[top:], top + 1):
            if any(cells[len(header) :]):
                raise Failure(
                    f"Row {number} has more cells than the header. Put quotes around a cell with '{delimiter}'."
                )
            if "".join(cells) not in ("", "```") and cells != header:  # a fence, if it was copied from a chat
                rows[number] = {column: cell for column, cell in zip(columns, cells, strict=False) if column and cell}
        if not 0 < len(rows) <= self.max_rows:
            raise Failure(f"The file has {len(rows):,} rows. It may have from 1 to {self.max_rows:,}.")
        return rows, [heading for heading, column in zip(header, columns, strict=True) if heading and not column]
