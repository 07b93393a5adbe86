"""Evaluation samples, however their file was saved."""

from io import BytesIO

import openpyxl
import pytest

from aide.evals.samples import in_file
from aide.sdk import Failure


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


def test_a_column_that_may_hold_the_answers_is_not_dropped():
    assert in_file(b"id,question,answer\n7,Days?,10") == {2: {"input": "Days?", "expected": "10"}}
    with pytest.raises(Failure, match="'Right reply' is not known"):
        in_file(b"question,Right reply\nDays?,10")
