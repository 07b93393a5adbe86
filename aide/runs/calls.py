"""The run context's calls to models."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from aide.core import db
from aide.core.masking import masked
from aide.llm import breakers, catalog, gateway, routing, vectors
from aide.llm.models import Usage
from aide.runs import files
from aide.runs.hooks import Hooked
from aide.sdk import ChatMessage, Delta, Failure, Json, Reply, as_text

if TYPE_CHECKING:
    import numpy as np

# What a budget reserves for an answer with no `max_tokens`, and for an image that is sent.
USUAL_OUTPUT, IMAGE = 1000, " " * 4000
_embedding = asyncio.Lock()


class ModelCalls(Hooked):
    # The least `max_cost` of the agents around this span.
    max_cost: Decimal | None = None

    def usage(self) -> Json:
        return self._execution.run.usage()

    def check_cost(self, more: Decimal = Decimal(0)) -> None:
        if self.max_cost is not None and Decimal(self.usage()["cost"] or "inf") + more >= self.max_cost:
            raise Failure(f"The agent reached its limit of {self.max_cost} in cost.", "limit")

    async def _deployment(self, kind: str, key: str | None) -> catalog.Deployment:
        if found := await catalog.afind(kind, key, self._execution.specs.get(f"model/{key}") if key else None):
            return found
        raise catalog.missing(kind, key)

    @staticmethod
    async def has_model(model: str | None) -> bool:
        return model is not None or await catalog.afind("chat", None) is not None

    async def model(
        self, model: str | None, messages: Sequence[ChatMessage], *, say: bool = True, **parameters: Any
    ) -> Reply:
        given = {name: value for name, value in parameters.items() if value is not None}

        async def body(ctx: Self) -> Json:
            self.check_cost()
            event = await ctx.intercept("before_model", {"messages": [message.wire() for message in messages]})
            sent = event["messages"]
            if ctx.screen:  # the history is stored as it was typed
                sent = [m | {"content": ctx.screen.replaced(m["content"])} if m["role"] == "user" else m for m in sent]
            held = bool(await ctx.hooks("after_model"))
            output = await ctx._chat(
                await self._deployment("chat", model), sent, given, say and not held and not ctx.quiet
            )
            if held:
                output |= await ctx.intercept("after_model", {"text": output["text"]})
                ctx.say(output["text"] * say)
            return output

        traced = [{"role": m.role, **({"content": m.content} if m.trace is None else m.trace)} for m in messages]
        offered = {"tools": [tool["function"]["name"] for tool in given["tools"]]} if "tools" in given else {}
        input = {"messages": traced} | given | offered
        output = await self._span("llm", model or "default", input, body, "idempotent")
        return Reply(output["text"], output["reasoning"], output["finish_reason"], output["calls"], output.get("echo"))

    def _shown(self, model: catalog.Deployment, value: Any) -> Any:
        """As its provider may see it."""
        masking = self._execution.governor.preferences.mask_for_models and model.plugin.name != "local"
        return masked(value) if masking else value

    async def _meter(self, model: catalog.Deployment, texts: Iterable[str], output: int = 0) -> gateway.Meter:
        """Reserves what the call may use, and gives what settles it."""
        settle = await self._execution.governor.reserve(model, texts, output)

        def meter(call: Usage) -> None:
            call.agent = self.shared.get("agent", "")
            settle(call)
            self._execution.meter(call)

        return meter

    async def _chat(self, first: catalog.Deployment, messages: list[Json], parameters: Json, say: bool) -> Json:
        """Tries deployments in turn, for as long as nothing has reached the user."""
        waiting = await routing.line(first, messages, parameters, self._execution.governor.price)
        failed, again = list[str](), True
        while waiting:
            attempt = Attempt(self, waiting.pop(0), say)
            try:
                output = await attempt.run(messages, parameters, bool(waiting))
                return output | {"failed_over": failed} if failed else output
            except Failure as failure:
                if again and not waiting and 0 < failure.retry_after <= breakers.PATIENCE and attempt.started:
                    waiting, again = [attempt.model], False
                if attempt.heard or not failure.transient or not waiting:
                    raise
                failed.append(failure.message)
                if self._execution.governor.budgets:
                    await self._execution.journal.flush()  # which gives back what the attempt reserved
        raise catalog.missing("chat", first.key)

    async def embed(self, model: catalog.Deployment, texts: Sequence[str]) -> np.ndarray:
        """Vectors are never stored in a span, so a resumed run asks for them again."""
        vectors = []

        async def body(ctx: Self) -> Json:
            vectors.append(await gateway.embed(model, self._shown(model, texts), await self._meter(model, texts)))
            return {"dimensions": vectors[0].shape[1], "provider": model.plugin.name}

        await self._span("embedding", model.name, {"texts": len(texts)}, body, "idempotent", checkpoint=False)
        return vectors[0]

    async def vectors(self, texts: Sequence[str], keep: bool = False) -> np.ndarray | None:
        if (model := await catalog.afind("embedding", None)) is None:
            return None
        if not keep:
            return await self.embed(model, texts)
        if (kept := vectors.Kept(model, texts)).matrix is None:
            async with _embedding:  # the requests that come meanwhile wait for this one's
                if missing := await db.view(kept.load):
                    await db.write(kept.add, missing, await self.embed(model, missing))
                    await db.view(kept.load)
        return kept.matrix

    async def rerank(self, model: str, query: str, texts: Sequence[str]) -> list[float]:
        async def body(ctx: Self) -> list[float]:
            meter = await self._meter(found := await self._deployment("rerank", model), [query + t for t in texts])
            return await gateway.rerank(found, self._shown(found, query), self._shown(found, texts), meter)

        return await self._span("rerank", model, {"texts": len(texts)}, body, "idempotent", checkpoint=False)

    async def draw(self, model: str | None, prompt: str, **parameters: Any) -> str:
        async def body(ctx: Self) -> str:
            given = {name: value for name, value in parameters.items() if value is not None}
            meter = await self._meter(found := await self._deployment("image", model), [prompt], USUAL_OUTPUT)
            data = await gateway.draw(found, self._shown(found, prompt), given, meter)
            if not (kind := files.image_type(data)):
                raise Failure("What the model returned is not an image.", "provider_error")
            file = await db.view(files.keep, kind.replace("/", "."), data)
            if conversation := self._execution.run.conversation_id:
                await db.write(files.attach, [file.pk], conversation)
            return str(file.pk)

        return await self._span("image", model or "default", {"prompt": prompt}, body, "idempotent")


class Attempt:
    """One chat call to one deployment."""

    def __init__(self, ctx: ModelCalls, model: catalog.Deployment, say: bool) -> None:
        self.ctx, self.model, self.say = ctx, model, say
        self.started, self.first_at, self.heard = 0.0, 0.0, False
        self.streams = {"text": ctx.screen.stream(), "reasoning": ctx.screen.stream()} if ctx.screen else {}

    def passed(self, text: str, reasoning: str, last: bool = False) -> None:
        execution = self.ctx._execution
        if self.streams:
            text, reasoning = self.streams["text"].add(text, last), self.streams["reasoning"].add(reasoning, last)
        if reasoning:
            execution.feed.add({"type": "reasoning.delta", "text": reasoning})
        if text:
            execution.say(self.ctx._path, text.replace("\0", ""))

    def on_delta(self, delta: Delta) -> None:
        self.first_at = self.first_at or time.monotonic()
        if self.say and (delta.text or delta.reasoning):
            self.heard = True
            self.passed(delta.text, delta.reasoning)

    def sent(self, message: Json) -> Json:
        """A model's own words go back to it unmasked, since it may have signed them."""
        own = (rest := dict(message)).pop("echo", {}).get(self.model.name, {})
        return self.ctx._shown(self.model, rest) | own

    async def run(self, messages: list[Json], parameters: Json, hurried: bool) -> Json:
        ctx, model, breaker, used = self.ctx, self.model, breakers.of(self.model), Json()
        await breaker.admit(model, patient=not hurried)
        images = [IMAGE for m in messages if isinstance(m["content"], list) for _ in m["content"][1:]]
        sent = chain(routing.texts_in(messages), images, [model.identity], map(as_text, parameters.get("tools", ())))
        settle = await ctx._meter(model, sent, (model.parameters | parameters).get("max_tokens") or USUAL_OUTPUT)

        def meter(call: Usage) -> None:
            settle(call)
            used.update(input_tokens=call.input_tokens, output_tokens=call.output_tokens, cost=f"{call.cost:f}")

        self.started = time.monotonic()
        try:
            reply = await gateway.chat(model, list(map(self.sent, messages)), parameters, self.on_delta, meter, hurried)
        except Failure as failure:
            if not failure.fatal:
                breaker.failed(failure)
            raise
        breaker.succeeded(self.first_at - self.started)
        if ctx.screen:
            self.passed("", "", last=True)
            reply.text, reply.reasoning = ctx.screen.checked([reply.text, reply.reasoning], "answer")
        return {**vars(reply), "model": model.name, "provider": model.plugin.name, "usage": used}
