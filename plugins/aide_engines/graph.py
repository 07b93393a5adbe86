"""Search that spreads from the question's entities and best passages to the passages that share an entity."""

from collections.abc import Sequence
from contextlib import suppress

from aide.sdk import Context, Corpus, Engine, Failure, Link, Scores, ranked
from aide_engines.lightrag import LightRag
from aide_engines.plain import Hybrid

SEEDS = 3
# The share of what it lacks that a passage gains by being about an entity of the question.
NAMED = 0.3
# A link's worth with no match to the question, and to a passage that only mentions the entity; and what a hop keeps.
BARE, IN_PASSING, HOP = 0.3, 0.7, 0.9


async def spread(corpus: Corpus, queries: Sequence[str], start: Scores) -> Scores:
    """A passage reached from another scores by how well it matches what that one leaves of the question."""
    query, found = "\n".join(queries), Scores()
    for link in (named := await corpus.named(query)):
        own = start.get(link.chunk, 0)
        if link.about and (score := own + NAMED * link.rarity * (1 - own)) > found.get(link.chunk, 0):
            found[link.chunk], corpus.paths[link.chunk] = score, link
    found |= (seeds := dict(list(ranked(start | found).items())[:SEEDS]))
    asked = {link.entity for link in named}
    links, near = [link for link in await corpus.around(list(seeds)) if link.entity not in asked], Scores()
    with suppress(Failure):  # the first search has said why
        near = await corpus.vector(queries, len(links), {link.chunk for link in links} | seeds.keys()) if links else {}
    nearest = max(near.values(), default=1)
    for seed, strength in seeds.items():
        own_links = [link for link in links if link.origin == seed]
        rest = await corpus.beyond(query, seed, {link.chunk for link in own_links}) if own_links else {}
        worth: dict[Link, float] = {
            link: link.rarity
            * (1 if link.about else IN_PASSING)
            * (BARE + rest.get(link.chunk, 0) + near.get(link.chunk, 0) / nearest)
            for link in own_links
        }
        best = max(worth.values(), default=0) or 1
        for link, value in worth.items():
            if (score := strength * HOP * min(value, 1) * value / best) > found.get(link.chunk, 0):
                found[link.chunk], corpus.paths[link.chunk] = score, link
    for link in named:  # one that only mentions it, perhaps under another name, comes no higher than a search put it
        if link.chunk not in found:
            found[link.chunk] = start.get(link.chunk, NAMED * IN_PASSING * BARE * link.rarity)
            corpus.paths[link.chunk] = link
    return ranked(found)


class Graph(Engine):
    name, graphed = "graph", True

    async def search(self, ctx: Context, corpus: Corpus, queries: Sequence[str], depth: int) -> dict[str, Scores]:
        stages = await Hybrid().search(ctx, corpus, queries, depth)
        if "hybrid" not in stages:
            best = max(stages["keyword"].values(), default=1)
            stages["hybrid"] = {chunk: score / best for chunk, score in stages["keyword"].items()}
        return stages | {"graph": await spread(corpus, queries, stages["hybrid"])}


class Mixed(Graph, LightRag):
    name = "mixed"

    async def search(self, ctx: Context, corpus: Corpus, queries: Sequence[str], depth: int) -> dict[str, Scores]:
        stages = await super().search(ctx, corpus, queries, depth)
        try:
            stages |= await LightRag.search(self, ctx, corpus, queries, depth) if corpus.servers else {}
        except Failure as failure:
            corpus.notices.append(f"LightRAG was not searched. {failure.message}")
        top, fused = max(stages["hybrid"].values(), default=1) * HOP, dict(stages["hybrid"])
        for chunk, score in [*stages["graph"].items(), *((c, s * top) for c, s in stages.get("lightrag", {}).items())]:
            fused[chunk] = max(score, fused.get(chunk, 0))
        return stages | {"mixed": ranked(fused)}
