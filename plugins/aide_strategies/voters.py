"""The three ways to tell a request's intent. Each gives its confidence by intent, where None is `none of them`."""

import asyncio
from collections.abc import Mapping
from itertools import chain
from typing import Any

from aide.sdk import Context, Json, ask_json, matches, mentions, quoted, record

Vote = dict[str | None, float]
# An intent scores the mean of its nearest examples. The threshold turns away this share of the examples themselves.
NEAREST, TURNED_AWAY = 3, 0.04
_neighbours: dict[int, Neighbours] = {}


def by_rules(intents: Mapping[str, Json], message: str) -> Vote:
    hits = {
        key: sum(mentions(message, word) for word in intent["keywords"])
        + sum(bool(matches(pattern, message)) for pattern in intent["patterns"])
        for key, intent in intents.items()
        if intent["keywords"] or intent["patterns"]
    }
    return {key: (1 - 0.2**count) * count / sum(hits.values()) for key, count in hits.items() if count}


class Neighbours:
    def __init__(self, matrix: Any, counts: list[int]) -> None:
        import numpy as np

        self.matrix, self.counts, sizes = matrix, counts, np.array(counts)
        places = np.arange(max(counts))
        # Each intent's rows of the matrix, padded with the index of a score that never wins.
        self.rows = np.where(places < sizes[:, None], (sizes.cumsum() - sizes)[:, None] + places, len(matrix))
        best = []
        for row in np.flatnonzero(np.repeat(sizes > 1, sizes))[:: len(matrix) // 1000 + 1]:
            (cosines := matrix @ matrix[row])[row] = -2
            best.append(self.scores(cosines).max())
        self.threshold = float(np.quantile(best, TURNED_AWAY)) if best else 0.5

    def near(self, vector: Any) -> Any:
        import numpy as np

        return self.scores(np.einsum("ij,j->i", self.matrix, vector))  # BLAS would wait for its threads

    def scores(self, cosines: Any) -> Any:
        import numpy as np

        nearest = np.sort(np.append(cosines, -2)[self.rows])[:, -NEAREST:]
        return np.where(real := nearest > -2, nearest, 0).sum(1) / np.maximum(real.sum(1), 1)


async def by_similarity(ctx: Context, intents: Mapping[str, Json], message: str, threshold: float | None) -> Vote:
    examples = {key: intent["examples"] for key, intent in intents.items() if intent["examples"]}
    if not examples or (matrix := await ctx.vectors(tuple(chain(*examples.values())), keep=True)) is None:
        return {}
    counts, known = list(map(len, examples.values())), _neighbours.get(id(matrix))
    if known is None or known.counts != counts:
        known = _neighbours[id(matrix)] = await asyncio.to_thread(Neighbours, matrix, counts)
        if len(_neighbours) > 50:
            del _neighbours[next(iter(_neighbours))]
    asked: Any = await ctx.vectors([message])
    scores, least = known.near(asked[0]), known.threshold if threshold is None else threshold
    if (best := float(scores.max())) < least:
        return {None: 0.5}
    return {list(examples)[scores.argmax()]: min(0.5 + 0.5 * (best - least) / max(1 - least, 1e-6), 1)}


async def by_model(ctx: Context, model: str | None, intents: Mapping[str, Json], message: str) -> tuple[Vote, bool]:
    """And whether it finds the request urgent."""
    menu = "\n".join(
        f"- {key}: {each['description'] or '; '.join(each['examples'][:2])}" for key, each in intents.items()
    )
    schema = record(
        intent={"enum": [*intents, None]},
        confidence={"type": "number", "minimum": 0, "maximum": 1, "default": 0.8},
        urgent={"type": "boolean", "default": False},
    )
    said = await ask_json(
        ctx, model, f"Which intent is the request's, if any?\n{menu}", quoted("request", message), schema
    )
    return {said["intent"]: said["confidence"]}, said["urgent"]
