import csv
import io
from collections.abc import AsyncIterator
from functools import partial

from pydantic import Field

from aide.sdk import Config, Item, Source
from aide_sources.common import text


class Pair(Config):
    question: str = Field(min_length=1)
    answer: str = Field(min_length=1)


class Pairs(Source):
    name, label, addresses = "pairs", "Questions and answers", ()

    class Config(Config):
        pairs: list[Pair] = Field(description='A JSON list, such as [{"question": "Why?", "answer": "Because."}].')

    async def items(self) -> AsyncIterator[Item]:
        if self.config.pairs:
            table = io.StringIO()
            csv.writer(table).writerows([("question", "answer"), *((p.question, p.answer) for p in self.config.pairs)])
            yield Item(f"{self.label}.csv", partial(text, table.getvalue(), ".csv"))
