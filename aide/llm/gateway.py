"""Calls to models. Each one, however it ends, is reported to its meter."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from aide.llm.catalog import Deployment
from aide.llm.models import Usage
from aide.llm.routing import texts_in
from aide.llm.thinking import Thinking
from aide.sdk import Delta, Failure, Json, Reply, Tokens, ToolCall, as_text, estimate, without

if TYPE_CHECKING:
    import numpy as np

Meter = Callable[[Usage], None]


@dataclass
class _Call:
    received: list[str] = field(default_factory=list)
    tokens: Tokens | None = None


@contextmanager
def _metered(model: Deployment, meter: Meter, sent: Sequence[str]) -> Iterator[_Call]:
    call, status = _Call(), "failed"
    try:
        yield call
        status = "succeeded"
    except asyncio.CancelledError:
        status = "cancelled"
        raise
    except Failure as failure:
        if failure.fatal:  # not the provider's
            raise
        message = f"Model '{model.name}' failed: {without(failure.message, model.plugin.endpoint.api_key)}"
        answer = 429 if failure.retry_after else max(failure.status, 502)
        raise Failure(message, failure.code, answer, failure.transient, failure.retry_after) from None
    finally:
        refused = status == "failed" and not any(call.received)  # and so is not billed
        tokens = call.tokens or (
            Tokens(0) if refused else Tokens(sum(map(estimate, sent)), estimate("".join(call.received)))
        )
        usage = Usage(provider=model.provider, model=model.name, status=status, estimated=not (call.tokens or refused))
        usage.input_tokens, usage.output_tokens = tokens.input, tokens.output
        usage.cached_tokens, usage.reasoning_tokens = tokens.cached, tokens.reasoning
        usage.cost, usage.currency = model.cost(tokens)
        meter(usage)


async def chat(
    model: Deployment,
    messages: list[Json],
    parameters: Json,
    on_delta: Callable[[Delta], None],
    meter: Meter,
    hurried: bool,
) -> Reply:
    """`hurried` if there is another model to try, should this one be slow to start."""
    if model.identity:  # many servers allow only one system message, and only at the start
        prompt = [messages[0]["content"]] if messages and messages[0]["role"] == "system" else []
        messages = [{"role": "system", "content": "\n\n".join([model.identity, *prompt])}, *messages[len(prompt) :]]
    text, reasoning, fragments, echo, finish_reason = [], [], list[Json](), Json(), None
    thinking = Thinking()
    with _metered(model, meter, texts_in(messages)) as call:
        stream = cast(AsyncGenerator[Delta], model.plugin.chat(model.name, messages, model.parameters | parameters))
        try:
            async with asyncio.timeout(model.first_token_timeout if hurried else None) as waiting, aclosing(stream):
                async for delta in stream:
                    thinking.move(delta)
                    if hurried and (delta.text or delta.reasoning or delta.calls):
                        waiting.reschedule(None)
                    text.append(delta.text)
                    reasoning.append(delta.reasoning)
                    fragments += delta.calls
                    for name, piece in delta.echo:
                        echo[name] = echo[name] + piece if name in echo else piece
                    call.received += (delta.reasoning, delta.text, *map(str, delta.calls))
                    call.tokens, finish_reason = delta.tokens or call.tokens, delta.finish_reason or finish_reason
                    on_delta(delta)
        except TimeoutError:
            raise Failure(f"It sent nothing within {model.first_token_timeout:g} seconds.", "timeout") from None
        if finish_reason is None:
            raise Failure("The stream was cut before the answer was complete.", "connection_lost")
    kept = {model.name: echo} if fragments and echo else None
    return Reply("".join(text), "".join(reasoning), finish_reason, _assembled(fragments), kept)


def _assembled(fragments: list[Json]) -> list[ToolCall]:
    """Fragments are collected by index, and a new id begins a new call."""
    calls, open_at = list[ToolCall](), dict[Any, ToolCall]()
    for fragment in fragments:
        index, id, function = fragment.get("index"), fragment.get("id") or "", fragment.get("function") or {}
        if index not in open_at or (id and open_at[index]["id"] not in (id, "")):
            calls.append({"id": "", "name": "", "arguments": ""})
            open_at[index] = calls[-1]
        call = open_at[index]
        call["id"], call["name"] = call["id"] or id, call["name"] or function.get("name") or ""
        call["arguments"] += as_text(function.get("arguments") or "")
        if fragment.get("extra_content"):
            call["extra_content"] = fragment["extra_content"]
    return [call | {"id": call["id"] or f"call_{i}"} for i, call in enumerate(calls)]


async def embed(model: Deployment, texts: Sequence[str], meter: Meter) -> np.ndarray:
    """One unit vector for each text, in order, within the model's limits on a request."""
    import numpy as np

    requests, batches = _batches(model, texts, model.max_input_tokens), list[np.ndarray]()
    pieces = [pair for request in requests for pair in zip(*request, strict=True)]
    for _, batch in requests:
        with _metered(model, meter, batch) as call:
            result = await model.plugin.embed(model.name, batch, model.parameters)
            call.tokens = result.tokens
            shapes = {len(vector) for vector in result.vectors} | {known.shape[1] for known in batches[:1]}
            if len(result.vectors) != len(batch) or len(shapes) != 1 or 0 in shapes:
                raise Failure("It did not return one vector of one size for each text.", "provider_error")
            batches.append(np.asarray(result.vectors, dtype=np.float32))
    vectors = np.concatenate(batches)
    if len(pieces) > len(texts):
        weighted = vectors * np.array([[len(piece)] for _, piece in pieces], dtype=np.float32)
        vectors = np.add.reduceat(weighted, np.searchsorted([i for i, _ in pieces], range(len(texts))))
    return np.nan_to_num(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


def _split(text: str, limit: int | None) -> list[str]:
    if not limit or len(text) < 2 or estimate(text) * 2 <= limit:  # real tokenizers can need twice the estimate
        return [text]
    middle = len(text) // 2
    cut = max(text.rfind(" ", middle // 2, middle + 1), 0) or middle
    return _split(text[:cut], limit) + _split(text[cut:], limit)


async def rerank(model: Deployment, query: str, texts: Sequence[str], meter: Meter) -> list[float]:
    """How well each text answers the query. One that had to be split scores as its best part."""
    limit = model.max_input_tokens and max(model.max_input_tokens - 2 * estimate(query), model.max_input_tokens // 4)
    scores = [0.0] * len(texts)
    for owners, batch in _batches(model, texts, limit):
        with _metered(model, meter, [query + text for text in batch]) as call:
            result = await model.plugin.rerank(model.name, query, batch, model.parameters)
            call.tokens = result.tokens
        for owner, score in zip(owners, result.scores, strict=True):
            scores[owner] = max(scores[owner], float(score))
    return scores


async def draw(model: Deployment, prompt: str, parameters: Json, meter: Meter) -> bytes:
    with _metered(model, meter, [prompt]) as call:
        data, call.tokens = await model.plugin.draw(model.name, prompt, model.parameters | parameters)
    return data


def _batches(model: Deployment, texts: Sequence[str], limit: int | None) -> list[tuple[list[int], list[str]]]:
    """Requests within the model's limits: the pieces of each, and the index of the text that each piece is from."""
    pieces = [(i, piece) for i, text in enumerate(texts) for piece in _split(text, limit)]
    size = model.batch_size or model.plugin.batch_size
    groups = [pieces[start : start + size] for start in range(0, len(pieces), size)]
    return [([i for i, _ in group], [piece for _, piece in group]) for group in groups]
