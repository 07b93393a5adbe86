import math
from collections.abc import Sequence

from aide.sdk import Context, Corpus, Engine, Failure, Scores, ranked, scaled


class Keyword(Engine):
    name = "keyword"

    async def search(self, ctx: Context, corpus: Corpus, queries: Sequence[str], depth: int) -> dict[str, Scores]:
        return {"keyword": await corpus.keyword(queries, depth)}


class Vector(Engine):
    name = "vector"

    async def search(self, ctx: Context, corpus: Corpus, queries: Sequence[str], depth: int) -> dict[str, Scores]:
        return {"vector": await corpus.vector(queries, depth)}


class Hybrid(Engine):
    name = "hybrid"

    async def search(self, ctx: Context, corpus: Corpus, queries: Sequence[str], depth: int) -> dict[str, Scores]:
        stages = {"keyword": await corpus.keyword(queries, depth)}
        try:
            stages["vector"] = await corpus.vector(queries, depth)
        except Failure as failure:
            corpus.notices.append(f"Searched by keyword only. {failure.message}")
            return stages
        rankings, total = [scaled(scores, depth) for scores in stages.values() if scores], Scores()
        few = len(stages["vector"]) < depth  # too few to tell what stands out
        weights = [1 if few else 1 / _deviation(ranking, depth) for ranking in rankings]
        for ranking, weight in zip(rankings, weights, strict=True):
            share = weight / sum(weights)
            total |= {chunk: total.get(chunk, 0) + share * score for chunk, score in ranking.items()}
        return stages | {"hybrid": ranked(total)}


def _deviation(scores: Scores, depth: int) -> float:
    """Dividing by it gives standard scores, so a ranking whose best stand out counts for more than a flat one."""
    count = max(depth, len(scores))  # those that it lacks scored zero
    mean, square = sum(scores.values()) / count, sum(score * score for score in scores.values()) / count
    return math.sqrt(max(square - mean * mean, 1 / count))
