import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from pydantic import Field, SecretStr

from aide.sdk import Config, Content, Failure, Item, Source
from aide_sources.common import expecting, fetch_json, names, text

PAGE = 100


class Yuque(Source):
    name, label = "yuque", "Yuque"

    class Config(Config):
        url: str = Field("https://www.yuque.com", description="The address of Yuque, or of your space on it.")
        book: str = Field(pattern=r"^[\w.-]+(/[\w.-]+)?$", description="The book, as group/book or its id.")
        token: SecretStr = Field(description="A token that can read the book.")

    async def items(self) -> AsyncIterator[Item]:
        with expecting(self.label):
            audience = (await self._get(""))["data"]["public"]
            docs: dict[str, Any] = {}
            while True:
                before = len(docs)
                answer = await self._get(f"/docs?offset={before}&limit={PAGE}")
                docs |= {str(doc["id"]): doc for doc in answer["data"]}
                total = answer.get("meta", {}).get("total")
                if len(answer["data"]) < PAGE if total is None else len(docs) >= total:
                    break
                if len(docs) == before:
                    raise Failure("Yuque's listing stopped before its end.")
            titles = {key: doc["title"] or key for key, doc in docs.items() if doc.get("type", "Doc") == "Doc"}
            for key, name in names(titles).items():
                doc = docs[key]  # `public` is 0 for private, 1 for everybody and 2 for the organisation
                restricted = str(doc.get("status")) != "1" or doc.get("public") not in (audience, 1, audience or 2)
                yield Item(name, partial(self._load, key), doc.get("content_updated_at") or "", restricted)

    async def _load(self, key: str) -> Content:
        with expecting(self.label):
            doc = (await self._get(f"/docs/{key}"))["data"]
            return await text(f"# {doc['title']}\n\n{doc['body'] or ''}", ".md")

    async def _get(self, path: str) -> Any:
        await asyncio.sleep(0.01)  # Yuque allows 100 requests a second
        url = f"{self.config.url.rstrip('/')}/api/v2/repos/{self.config.book}{path}"
        return await fetch_json(self.http, url, {"X-Auth-Token": self.config.token.get_secret_value()})
