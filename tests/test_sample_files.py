"""Evaluation samples, however their file was saved."""

from io import BytesIO

import openpyxl
import pytest

from aide.evals.samples import in_file


def behind_a_cover_sheet():
    (book := openpyxl.Workbook()).active.append(["Read me"])
    list(map(book.create_sheet().append, [["Question", "Ground truth"], ["Days?", 10]]))
    book.save(saved := BytesIO())
    return saved.getvalue()


FILES = {
    "fenced": b"```csv\nquestion,answer\nDays?,10\n```\n",
    "list": b'[\n {"question": "Days?", "answer": "10"}\n]',
    "nulls": b'\r{"input": "Days?", "expected": "10", "tools": null}\r',
    "workbook": behind_a_cover_sheet(),
}


@pytest.mark.parametrize("how", FILES)
def test_each_gives_the_same_sample(how):
    assert list(in_file(FILES[how]).values()) == [{"input": "Days?", "expected": "10"}]
