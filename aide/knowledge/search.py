"""Search, as a step of a run. Its results hold no text, so that they can be stored: `read` adds that."""

import re
from collections import defaultdict
from typing import Any

from django.core.exceptions import ValidationError

from aide import registry
from aide.core import db
from aide.core.cache import per_generation
from aide.core.fields import pairs
from aide.knowledge import connectors, passages
from aide.knowledge.corpus import Corpus
from aide.knowledge.models import Knowledge, glossaries
from aide.runs.context import RunContext
from aide.sdk import ChatMessage, Failure, Found, Json, Link, Retrieval

CANDIDATES = 100
RERANKED = 30
MAX_QUERY = 2000  # characters; the rest of a longer question is not searched for
read, closed = passages.read, passages.closed


@per_generation
def bases() -> dict[str, Knowledge]:
    return {base.key: base for base in Knowledge.objects.select_related("rerank_model")}


def _filters(filters: Json) -> dict[str, list[str]]:
    """An empty value, such as an attribute that the user lacks, matches nothing."""
    lists = {name: given if isinstance(given, list) else [given] for name, given in filters.items()}
    try:
        return {name: [pairs({name: v})[name] for v in values if v not in ("", None)] for name, values in lists.items()}
    except ValidationError as error:
        raise Failure(f"filters: {error.message}", status=422) from None


async def _translated(ctx: RunContext, query: str, notices: list[str]) -> list[str]:
    language = "English" if re.search(r"[\u4e00-\u9fff]", query) else "Simplified Chinese"
    asked = [
        ChatMessage("system", f"Translate into {language}. Give only the translation."),
        ChatMessage("user", query),
    ]
    try:
        return [text] if (text := (await ctx.model(None, asked, say=False)).text.strip()[:MAX_QUERY]) else []
    except Failure as failure:
        notices.append(f"The question was not translated. {failure.message}")
        return []


async def rerank(ctx: RunContext, model: str, query: str, hits: list[Json], notices: list[str]) -> list[Json]:
    shown = await db.read(read, hits)
    try:
        scores = await ctx.rerank(model, query, [f"{each['heading']}\n{each['text']}".strip() or "-" for each in shown])
    except Failure as failure:
        notices.append(f"The passages were not reranked. {failure.message}")
        return hits
    for hit, score in zip(hits, scores, strict=True):
        hit["score"] = hit["scores"]["rerank"] = round(score, 6)
    return sorted(hits, key=lambda hit: -hit["score"])


async def search(ctx: RunContext, query: str, retrieval: Retrieval) -> Found:
    query, k, notices = query.strip()[:MAX_QUERY], retrieval.get("k", 10), list[str]()
    known = await bases.get()
    chosen = [known[key] for key in retrieval.get("knowledge", ()) if key in known]
    notices += [f"knowledge/{key} no longer exists." for key in retrieval.get("knowledge", ()) if key not in known]
    reranker = retrieval.get("rerank_model") or next((b.rerank_model.key for b in chosen if b.rerank_model), None)
    size, filters = max(k, RERANKED) if reranker else k, _filters(retrieval.get("filters") or {})
    queries = [
        await glossaries.rewritten(query, [base.pk for base in chosen]),
        *(await _translated(ctx, query, notices) if any(b.translate for b in chosen) else ()),
    ]
    groups, rankings, mode = defaultdict(list), [], "external"
    for base in chosen if query else ():
        groups[retrieval.get("mode") or base.engine].append(base)
    for name, group in groups.items():
        corpus = Corpus(ctx, group, filters, notices)
        stages = await registry.engines.get(name)().search(ctx, corpus, queries, max(CANDIDATES, size))
        *_, (mode, scores) = stages.items()
        rankings.append([_hit(chunk, mode, stages, corpus.paths.get(chunk)) for chunk in list(scores)[:size]])
    for key in retrieval.get("connectors", ()):
        try:
            own, hits = await connectors.search(ctx, key, query)
        except Failure as failure:
            notices.append(f"connector/{key} was not searched. {failure.message}")
        else:
            rankings.append((await rerank(ctx, own, query, hits, notices) if own and hits else hits)[:size])
    hits = _merged([ranking for ranking in rankings if ranking])
    if reranker and hits:
        hits = await rerank(ctx, reranker, query, hits, notices)
    threshold = retrieval.get("threshold")
    results: list[Any] = [hit for hit in hits if threshold is None or hit["score"] >= threshold][:k]
    if retrieval.get("neighbours") and results:
        await db.read(passages.widen, results, retrieval["neighbours"])
    return {"results": results, "mode": mode, "notices": notices}


def _hit(chunk: int, last: str, stages: dict[str, dict[int, float]], link: Link | None) -> Json:
    scores = {name: round(stage[chunk], 6) for name, stage in stages.items() if chunk in stage}
    hit = {"chunk": str(chunk), "score": scores[last], "scores": scores}
    return hit | {"link": [link.origin, link.mention]} if link else hit


def _merged(rankings: list[list[Json]]) -> list[Json]:
    """Scores from different engines or systems do not compare, so each is taken as a share of its own best."""
    for ranking in rankings if len(rankings) > 1 else ():
        best = ranking[0]["score"] or 1
        for hit in ranking:
            hit["score"] = hit["scores"]["merged"] = round(hit["score"] / best, 6)
    return sorted((hit for ranking in rankings for hit in ranking), key=lambda hit: -hit["score"])
