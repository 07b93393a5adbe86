"""Which tools a model is told of."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any

from aide.core.access import current
from aide.core.cache import per_generation
from aide.runs.context import RunContext
from aide.sdk import Failure, Json, Offer
from aide.tools import discovery
from aide.tools.models import Policed, Server, Tool


@per_generation
def live() -> dict[str, Any]:
    """Every enabled tool and server by reference, as it is now."""
    related = ("approver", "judge_model")
    rows: list[Any] = list(Tool.objects.filter(enabled=True).select_related(*related).prefetch_related("roles"))
    rows += Server.objects.filter(enabled=True).select_related(*related, "health").prefetch_related("roles")
    for row in rows:
        row.principals = {f"r{role.pk}" for role in row.roles.all()}
    return {row.ref: row for row in rows}


def is_granted(row: Policed) -> bool:
    return not row.granted or current().superuser or not current().principals.isdisjoint(vars(row)["principals"])


def _words(text: str) -> list[int]:
    from aide.core.terms import terms

    return terms(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))["hash"].tolist()


@lru_cache(100)
def _index(names: tuple[str, ...], descriptions: tuple[str, ...]) -> dict[int, list[int]]:
    """The tools that hold each word. One that has it in its name is there twice."""
    holders = defaultdict(list)
    for i, (name, description) in enumerate(zip(names, descriptions, strict=True)):
        for word in (*_words(name), *_words(f"{name} {description}")):
            holders[word].append(i)
    return dict(holders)


def _most_relevant(tools: list[tuple[str, str, Json]], query: str, k: int) -> list[tuple[str, str, Json]]:
    """By the rarity of the words that each shares with the request."""
    _, names, specs = zip(*tools, strict=True)
    index, scores = _index(names, tuple(map(itemgetter("description"), specs))), [0.0] * len(tools)
    for holders in filter(None, map(index.get, _words(query[:2000]))):
        weight = math.log(1 + len(tools) / len(holders))
        for i in holders:
            scores[i] += weight
    return [tools[i] for i in sorted(sorted(range(len(tools)), key=scores.__getitem__, reverse=True)[:k])]


async def offers(ctx: RunContext, tools: Sequence[str], servers: Sequence[str], query: str, k: int) -> list[Offer]:
    rows = await live.get()
    found = [(ref, key, ctx.spec(ref)) for key in tools if (row := rows.get(ref := f"tool/{key}")) and is_granted(row)]
    for key in servers:
        if (row := rows.get(ref := f"mcp/{key}")) and is_granted(row):
            with suppress(Failure):  # the console shows why
                health = row.health if row.health.approved is not None else await discovery.look(row)
                found += [(ref, tool["name"], tool) for tool in health.approved if health.changed is None]
    made: dict[str, Offer] = {}
    for ref, tool, spec in _most_relevant(found, query, k) if len(found) > k else found:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", tool)[:60]  # what providers allow
        name = f"{name}_{len(made)}" if name in made else name
        description = spec["description"] if name == tool else f"{tool}: {spec['description']}"
        made[name] = Offer(name=name, description=description, parameters=spec["input_schema"], target=ref, tool=tool)
    return list(made.values())
