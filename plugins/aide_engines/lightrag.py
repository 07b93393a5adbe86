"""A LightRAG server. Each chunk is a document there, whose name leads back to the chunk."""

import re
from collections.abc import Sequence
from itertools import count
from typing import Any
from zlib import crc32

import orjson

from aide.sdk import Context, Corpus, Engine, Failure, Http, Json, Scores, Server, ranked

BATCH, MAX_QUERY = 100, 64 << 10


async def _call(http: Http, server: Server, method: str, path: str, body: Json) -> Any:
    url, headers = server.url.rstrip("/") + path, {"X-API-Key": server.key} if server.key else {}
    async with http.request(method, url, headers=headers, json=body, timeout=60) as response:
        data = await response.read()
    if response.status != 200 or not data.startswith(b"{"):
        cause = data[:200].decode(errors="replace")
        raise Failure(f"LightRAG answered HTTP {response.status}: {cause}", "lightrag", 502)
    return orjson.loads(data)


class LightRag(Engine):
    name, synced = "lightrag", True

    async def search(self, ctx: Context, corpus: Corpus, queries: Sequence[str], depth: int) -> dict[str, Scores]:
        if not corpus.servers:
            raise Failure("The knowledge base has no `server_url`.")
        query, scores = queries[0][:MAX_QUERY].ljust(3, "?"), Scores()
        asked = {"query": query, "mode": "mix", "chunk_top_k": min(depth, 30), "enable_rerank": False}
        for server in corpus.servers:
            found = (await _call(ctx.http, server, "POST", "/query/data", asked)).get("data") or {}
            names = " ".join(str(chunk.get("file_path")) for chunk in found.get("chunks", ()))
            ids = list(map(int, dict.fromkeys(re.findall(rf"{server.name}-(\d{{1,18}})-", names))))
            scores |= {chunk: 5 / (5 + rank) for rank, chunk in enumerate(await corpus.allowed(ids))}
        return {"lightrag": ranked(scores)}

    async def sync(self, http: Http, server: Server, chunks: dict[int, str]) -> bool:
        """It deletes only while it is idle, so that comes first."""
        wanted, held = {f"{server.name}-{id}-{crc32(text.encode())}": text for id, text in chunks.items()}, Json()
        for page in count(1):
            paging = {"page": page, "page_size": 200, "sort_field": "id"}
            listing = await _call(http, server, "POST", "/documents/paginated", paging)
            held |= {each["id"]: each["file_path"] for each in listing["documents"]}
            if not listing["pagination"]["has_next"]:
                break
        if stale := [id for id, name in held.items() if name.startswith(f"{server.name}-") and name not in wanted]:
            await _call(
                http, server, "DELETE", "/documents/delete_document", {"doc_ids": stale, "delete_llm_cache": True}
            )
            return False
        names = sorted(wanted.keys() - held.values())
        for some in (names[start : start + BATCH] for start in range(0, len(names), BATCH)):
            await _call(
                http, server, "POST", "/documents/texts", {"texts": [wanted[n] for n in some], "file_sources": some}
            )
        return True
