"""Searching somebody else's API."""

import hashlib
from typing import Any

import orjson
from yarl import URL

from aide.core.cache import per_generation
from aide.core.http import Client
from aide.knowledge.models import Connector
from aide.runs.context import RunContext
from aide.sdk import ChatMessage, Failure, Json, NotFound, as_text

MAX_RESULTS, MAX_TEXT = 50, 8000


@per_generation
def known() -> dict[str, Connector]:
    return {connector.key: connector for connector in Connector.objects.select_related("rerank_model")}


def _at(value: Any, path: str) -> Any:
    for name in filter(None, path.split(".")):
        value = value.get(name) if isinstance(value, dict) else None
    return value


async def _ask(connector: Connector, query: str) -> list[Json]:
    sent, key = {**(connector.parameters or {}), connector.query_field: query}, connector.api_key.reveal("Its API key")
    posts = connector.method == "POST"
    texts = {name: list(map(as_text, value if isinstance(value, list) else [value])) for name, value in sent.items()}
    url = connector.url if posts else str(URL(connector.url).update_query(texts))
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with Client().request(
        connector.method, url, headers=headers, json=sent if posts else None, timeout=10, idempotent=True
    ) as response:
        if response.status != 200:
            raise Failure(f"It answered HTTP {response.status}.")
        try:
            rows = _at(orjson.loads(await response.read()), connector.results_field)
        except orjson.JSONDecodeError:
            raise Failure("Its answer is not JSON.") from None
    if not isinstance(rows, list) or (rows and not any(_at(row, connector.text_field) for row in rows)):
        raise Failure(f"Its answer has no list at '{connector.results_field}' with text at '{connector.text_field}'.")
    hits = []
    for rank, row in enumerate(rows[:MAX_RESULTS], 1):
        text, title = (
            str(_at(row, path) or "").replace("\0", "") for path in (connector.text_field, connector.title_field)
        )
        chunk, score = f"{connector.key}:{hashlib.sha256(text.encode()).hexdigest()[:12]}", round(1 / rank, 6)
        hit = {"chunk": chunk, "document": title[:500] or connector.key, "text": text[:MAX_TEXT]}
        hits.append(hit | {"score": score, "scores": {"external": score}})
    return [hit for hit in hits if hit["text"]]


async def search(ctx: RunContext, key: str, query: str) -> tuple[str | None, list[Json]]:
    """The key of its own reranking model, and its results, scored by their rank."""
    if (connector := (await known.get()).get(key)) is None:
        raise NotFound("It")
    if connector.rewrite:
        asked = [ChatMessage("system", f"{connector.rewrite}\nGive only the new query."), ChatMessage("user", query)]
        query = (await ctx.model(None, asked, say=False)).text.strip() or query
    hits = await ctx.step(connector.ref, lambda _: _ask(connector, query), effect="idempotent")
    return connector.rerank_model.key if connector.rerank_model else None, [
        {**hit, "scores": {**hit["scores"]}} for hit in hits
    ]
