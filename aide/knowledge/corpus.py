from collections import defaultdict
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from aide.core import db
from aide.knowledge import visibility
from aide.knowledge.models import Index, Knowledge
from aide.knowledge.vectors import Embedded
from aide.llm import catalog
from aide.runs.context import RunContext
from aide.sdk import Failure, Link, Scores, Server, ranked, scaled

EMBEDDING_SECONDS = 10  # somebody is waiting, and keywords can answer
INDEXES = """SELECT i.*, d.knowledge_id AS base FROM knowledge_index i JOIN knowledge_dataset d ON d.id = i.dataset_id
    WHERE d.knowledge_id IN ({}) AND i.generation > 0"""


class Corpus:
    """Implements `aide.sdk.Corpus`."""

    def __init__(
        self, ctx: RunContext, bases: list[Knowledge], filters: dict[str, list[str]], notices: list[str]
    ) -> None:
        self.ctx, self.bases, self.filters, self.notices = ctx, bases, filters, notices
        self.paths: dict[int, Link] = {}
        self._embedded: dict[str, Embedded] = {}

    @property
    def servers(self) -> list[Server]:
        return [server for base in self.bases if (server := base.server())]

    def views(self) -> list[tuple[Index, Any]]:
        if self._views is None:
            indexes = Index.unscoped.raw(INDEXES.format(",".join(str(base.pk) for base in self.bases)))
            self._views = [(index, visibility.view(index, self.filters)) for index in indexes]
        return self._views

    _views: list[tuple[Index, Any]] | None = None

    async def keyword(self, queries: Sequence[str], depth: int) -> Scores:
        def work() -> Scores:
            from aide.knowledge.ranking import by_keyword  # NumPy loads here, off the event loop

            return by_keyword([view for _, view in self.views()], "\n".join(queries), depth)

        return await db.read(work)

    async def beyond(self, query: str, chunk: int, among: Collection[int]) -> Scores:
        def work() -> Scores:
            from aide.knowledge.ranking import beyond

            held = db.query("SELECT terms FROM knowledge_chunk WHERE id = %s", [chunk])
            return beyond([view for _, view in self.views()], query, held[0][0] if held else b"", among)

        return await db.read(work)

    def _allowed(self, chunks: Sequence[int]) -> list[int]:
        kept = {chunk for _, view in self.views() for chunk in view.allowed(list(chunks))}
        return [chunk for chunk in chunks if chunk in kept]

    async def allowed(self, chunks: Sequence[int]) -> list[int]:
        return await db.read(self._allowed, chunks)

    async def named(self, query: str) -> list[Link]:
        def work() -> list[Link]:
            from aide.knowledge.graph import building, walking

            bases: Any = {base.pk: base for base in self.bases}
            if False in [building.ready(index, bases[vars(index)["base"]]) for index, _ in self.views()]:
                self.notices.append("The graph is still being built.")
            return walking.named(self.views(), list(bases), query, self._allowed)

        return await db.view(work)

    async def around(self, chunks: Sequence[int]) -> list[Link]:
        from aide.knowledge.graph import walking

        return await db.read(lambda: walking.around(self.views(), chunks, self._allowed))

    async def vector(self, queries: Sequence[str], depth: int, among: Collection[int] | None = None) -> Scores:
        spaces, found, failures = defaultdict(list), [], []
        for index, view in self._views if self._views is not None else await db.read(self.views):
            spaces[index.space].append((index, view))
        for alike in spaces.values():
            try:
                scores = await self._within(alike, queries, depth, among)
            except Failure as failure:
                failures.append(failure)
                continue
            if scores is None:  # a new model took over while the query was being embedded
                self._views = None
                return await self.vector(queries, depth, among)
            found.append(scores)
        if failures and not found:
            raise failures[0]
        if among is None and (failures or any(index.incomplete for index, _ in self.views())):
            self.notices.append("Some passages are found by keyword only, until they are embedded.")
        # Cosines of different models do not compare, but a chunk is in one space only.
        return found[0] if len(found) == 1 else ranked({c: s for f in found for c, s in scaled(f, depth).items()})

    async def _within(
        self, alike: list[tuple[Index, Any]], queries: Sequence[str], depth: int, among: Collection[int] | None
    ) -> Scores | None:
        from aide.knowledge.ranking import by_vector

        if among is not None:  # never worth a call of its own
            known = self._embedded.get(alike[0][0].space)
            return await db.read(by_vector, alike, known.vectors, depth, among) if known else {}
        serving = alike[0][0].model
        if not (model := serving and await catalog.afind("embedding", serving["key"], serving["frozen"])):
            raise Failure("No embedding model is set up, or it has not indexed the documents yet.", "no_model", 503)
        endpoint = replace(model.plugin.endpoint, timeout=min(model.plugin.endpoint.timeout, EMBEDDING_SECONDS))
        hurried = copy(model)
        hurried.plugin = type(model.plugin)(endpoint, model.plugin.http)
        embedded = Embedded(model, await self.ctx.embed(hurried, queries))
        if embedded.space != alike[0][0].space:
            await db.write(
                lambda: Index.objects.filter(pk__in=[index.pk for index, _ in alike]).update(incomplete=True)
            )
            raise Failure("The embedding model now gives another size, so the index is being rebuilt.", "no_model", 503)
        self._embedded[embedded.space] = embedded
        return await db.read(by_vector, alike, embedded.vectors, depth)
