"""Where a test set's samples come from: files, forms and traces."""

import re
from io import StringIO
from typing import Any
from uuid import UUID

import orjson
from django.db import transaction

from aide.core import audit
from aide.core.access import require
from aide.core.tables import Table
from aide.evals.models import MAX_SAMPLES, Dataset
from aide.runs import conversations, oversight
from aide.sdk import Failure, Json

HEADINGS = {
    "input": "input question query message prompt text 输入 问题",
    "expected": "expected answer expectedanswer expectedoutput reference label groundtruth"
    " 期望 答案 期望答案 标准答案 参考答案",
    "earlier": "earlier history 历史",
    "tools": "tools 工具",
    "documents": "documents document 文档",
    "inputs": "inputs variables 变量",
}
SHEET = Table(HEADINGS, MAX_SAMPLES, 10 << 20)


def _json(text: str, place: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError as error:
        raise Failure(f"{place} is not JSON: {error}.", status=422) from None


def _structured(number: int, column: str, cell: str) -> Any:
    if column in ("input", "expected"):
        return cell
    if cell.startswith(("[", "{")):
        return _json(cell, f"Row {number}: `{column}`")
    return [part.strip() for part in re.split("\n" if column == "earlier" else "[\n,，;；]", cell) if part.strip()]


def in_file(data: bytes) -> dict[int, Any]:
    """By row, from CSV, a workbook, JSON Lines or a JSON list."""
    if re.match(r"\s*\[\s*{", text := SHEET.text_of(data)):
        rows = dict(enumerate(_json(text, "The file"), 1))
    elif text.lstrip().startswith("{"):
        rows = {n: _json(line, f"Row {n}") for n, line in enumerate(StringIO(text, None), 1) if line.strip()}
    else:
        rows, unknown = SHEET.read(text)
        if unknown and not any(row.keys() & {"expected", "tools", "documents"} for row in rows.values()):
            cause = (
                f"The column '{unknown[0]}' is not known. If it holds the answers, name it `expected`; else remove it."
            )
            raise Failure(cause, status=422)
        return {n: {column: _structured(n, column, cell) for column, cell in row.items()} for n, row in rows.items()}
    return {
        n: {SHEET.column(k) or k: v for k, v in row.items() if v is not None} if isinstance(row, dict) else row
        for n, row in rows.items()
    }


@transaction.atomic
def change(key: str, add: Any = (), remove: str = "", owner: str = "") -> None:
    """Makes a new version."""
    require("change", Dataset.named(key))
    dataset = Dataset.objects.select_for_update().get(key=key)
    dataset.ids = [id for id in dataset.ids if id != remove]
    dataset.extend(add, owner, "Row")
    dataset.save()
    dataset.saved()


def add_run(key: str, pk: UUID, expected: str) -> None:
    run = oversight.readable(pk)
    before: Any = conversations.history(run.history, 50) if isinstance(run.history, str) else []
    sent = [{"role": m.role, "content": m.content} for m in before] or (
        run.history if isinstance(run.history, list) else []
    )
    sample: Json = {"input": run.input.get("message", ""), "inputs": run.input.get("inputs", {}), "expected": expected}
    earlier = [message["content"] for message in sent[: run.input.get("asked")] if message["role"] == "user"]
    change(key, [sample | {"earlier": earlier[-50:]}], owner=run.owner)
    audit.record("export", f"run/{run.pk}", run=run.pk)
