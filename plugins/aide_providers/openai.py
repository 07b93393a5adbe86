"""OpenAI's protocol, read directly: a client library would cost several times the rest of a turn."""

import base64
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Any, cast
from urllib.parse import urlsplit

import orjson

from aide.sdk import Delta, Embeddings, Failure, Json, ModelProvider, Ranking, Response, Tokens, estimate, is_transient
from aide_providers.prices import list_prices

MAX_BYTES = 256 << 20
# Servers name reasoning in several ways, and some refuse to get it back under another's name.
ECHOED = ("reasoning_content", "reasoning", "thinking_blocks")
BROKEN_OFF = ("error", "aborted", "insufficient_system_resource")


def tokens(usage: dict[str, Any] | None) -> Tokens | None:
    if not usage:
        return None
    total, output = int(usage.get("total_tokens") or 0), int(usage.get("completion_tokens") or 0)
    given = int(usage.get("prompt_tokens") or max(total - output, 0))
    output = max(output, total - given)  # some count reasoning only in the total
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    used = Tokens(given, output, min(int(cached or 0), given), min(int(reasoning or 0), output))
    return used if given or output else None


def retry_after(headers: Mapping[str, str]) -> float:
    """In seconds. It is given as those, or as a date."""
    text = headers.get("retry-after", "").strip()
    if date := parsedate_tz(text):
        return max(mktime_tz(date) - time.time(), 0)
    return float(text) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) else 0


def absorb(delta: Delta, chunk: dict[str, Any]) -> None:
    """Adds one `chat.completion.chunk` to a delta."""
    if chunk.get("error"):
        raise Failure(_cause(chunk), "provider_error", transient=True)
    for choice in chunk.get("choices") or ():
        piece = choice.get("delta") or choice.get("message") or {}
        delta.text += piece.get("content") or piece.get("refusal") or ""
        delta.reasoning += piece.get("reasoning_content") or piece.get("reasoning") or ""
        delta.calls += piece.get("tool_calls") or ()
        delta.echo += [(name, piece[name]) for name in ECHOED if piece.get(name)]
        delta.finish_reason = choice.get("finish_reason") or delta.finish_reason
    if chunk.get("usage"):
        delta.tokens = tokens(chunk["usage"])
    if delta.finish_reason in BROKEN_OFF:
        raise Failure(f"The provider broke off its answer ({delta.finish_reason}).", "provider_error", transient=True)


def chance(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def ranking(answer: dict[str, Any], count: int) -> Ranking:
    scores = {row["index"]: float(row["relevance_score"]) for row in answer["results"]}
    if not all(0 <= score <= 1 for score in scores.values()):  # some servers give logits
        scores = {i: chance(logit) for i, logit in scores.items()}
    return Ranking([scores.get(i, 0) for i in range(count)], tokens(answer.get("usage")))


def _cause(body: Any) -> str:
    body = body[0] if body and isinstance(body, list) else body  # Gemini's
    error = body.get("error", body) if isinstance(body, dict) else body
    return str(error.get("message", error) if isinstance(error, dict) else error)[:500].replace("\0", "")


async def probe_at(provider: ModelProvider, url: str, headers: dict[str, str]) -> None:
    """Any other refusal says nothing, since a server need not list its models, nor a key be allowed to."""
    async with provider.http.request("GET", url, headers=headers, timeout=3) as response:
        if response.status == 401:
            raise Failure("It refuses the API key.", "provider_error")
        if is_transient(response.status):
            raise Failure("It is down or overloaded.", "provider_error", transient=True)


class OpenAI(ModelProvider):
    name, label = "openai", "OpenAI, or any compatible server"
    base_url, key_variable = "https://api.openai.com/v1", "OPENAI_API_KEY"
    # How the vendor's own hosts end, in any region.
    domains: tuple[str, ...] = (".api.openai.com", ".openai.azure.com")

    @property
    def at_vendor(self) -> bool:
        return f".{urlsplit(self.endpoint.base_url).hostname}".endswith(self.domains)

    def address(self, path: str) -> str:
        return self.endpoint.base_url.rstrip("/") + path

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.endpoint.api_key}"} if self.endpoint.api_key else {}

    async def probe(self) -> None:
        await probe_at(self, self.address("/models"), self.headers)

    def adapted(self, body: Json) -> Json:
        """A chat request, as this vendor needs it."""
        if "max_tokens" in body and self.name == OpenAI.name and self.at_vendor:
            body["max_completion_tokens"] = body.pop("max_tokens")  # its reasoning models refuse the older name
        return body

    @asynccontextmanager
    async def _post(self, path: str, body: dict[str, Any]) -> AsyncIterator[Response]:
        url, headers, endpoint = self.address(path), self.headers, self.endpoint
        async with self.http.request(
            "POST", url, headers=headers, json=body, timeout=endpoint.timeout, max_bytes=MAX_BYTES, idempotent=True
        ) as response:
            try:
                if response.status != 200:
                    data = await response.read()
                    cause = _cause(orjson.loads(data)) if data.startswith((b"{", b"[")) else "Check the base URL."
                    raise Failure(
                        f"The provider answered HTTP {response.status}. {cause}",
                        "provider_error",
                        transient=is_transient(response.status),
                        retry_after=retry_after(response.headers),
                    )
                yield response
            except ValueError, KeyError, TypeError, AttributeError:
                message = f"Its answer (HTTP {response.status}) is not in OpenAI's format. Check the base URL."
                raise Failure(message, "provider_error") from None

    async def chat(self, model: str, messages: list[Json], parameters: Json) -> AsyncIterator[Delta]:
        body = {**parameters, "model": model, "messages": messages}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        async with self._post("/chat/completions", self.adapted(body)) as response:
            if "text/event-stream" not in response.headers.get("Content-Type", ""):
                absorb(delta := Delta(), orjson.loads(await response.read()))
                yield delta
                return
            rest, finished = b"", False
            async for data in response.chunks():
                *lines, rest = (rest + data).split(b"\n")
                delta = Delta()
                try:
                    for line in lines:
                        if not line.startswith(b"data:") or not (payload := line[5:].strip()):
                            continue
                        if payload != b"[DONE]":
                            absorb(delta, orjson.loads(payload))
                        elif not (finished or delta.finish_reason):
                            delta.finish_reason = "stop"
                except Failure:
                    yield delta  # the text that came before the error
                    raise
                finished = finished or bool(delta.finish_reason)
                yield delta

    async def embed(self, model: str, texts: list[str], parameters: dict[str, Any]) -> Embeddings:
        body = {**parameters, "model": model, "input": texts, "encoding_format": "float"}
        async with self._post("/embeddings", body) as response:
            answer = orjson.loads(await response.read())
            rows = sorted(answer["data"], key=lambda row: row.get("index", 0))
            return Embeddings([row["embedding"] for row in rows], tokens(answer.get("usage")))

    async def rerank(self, model: str, query: str, texts: list[str], parameters: dict[str, Any]) -> Ranking:
        """OpenAI has no such call. This is Cohere's and Jina's, which compatible servers copy."""
        body = {**parameters, "model": model, "query": query, "documents": texts, "top_n": len(texts)}
        async with self._post("/rerank", body) as response:
            return ranking(orjson.loads(await response.read()), len(texts))

    async def draw(self, model: str, prompt: str, parameters: dict[str, Any]) -> tuple[bytes, Tokens | None]:
        async with self._post("/images/generations", {**parameters, "model": model, "prompt": prompt}) as response:
            answer = orjson.loads(await response.read())
            (image, *_), usage = answer["data"], answer.get("usage")
            used = Tokens(usage["input_tokens"], usage["output_tokens"]) if usage and "input_tokens" in usage else None
            if image.get("b64_json"):
                return base64.b64decode(image["b64_json"]), used
            async with self.http.request("GET", image["url"], max_bytes=20 << 20) as download:
                return await download.read(), used

    def list_prices(self, model: str) -> dict[int, tuple[float, ...]]:
        return list_prices(self.name, model) if self.at_vendor else {}


class DeepSeek(OpenAI):
    name, label, domains = "deepseek", "DeepSeek", (".deepseek.com",)
    base_url, key_variable = "https://api.deepseek.com", "DEEPSEEK_API_KEY"

    def adapted(self, body: Json) -> Json:
        """It thinks by default. It then refuses to be made to call a tool, and any answer that has no reasoning."""
        if body.get("tool_choice", "auto") not in ("auto", "none"):
            body.pop("reasoning_effort", None)
            body["thinking"] = {"type": "disabled"}
        if "tools" in body:
            blank = {"reasoning_content": " "}
            body["messages"] = [blank | each if each["role"] == "assistant" else each for each in body["messages"]]
        return body


class Qwen(OpenAI):
    name, label, domains = "dashscope", "Qwen (DashScope)", (".aliyuncs.com",)
    base_url, key_variable = "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"
    batch_size = 10

    def address(self, path: str) -> str:
        return super().address(path).replace("/compatible-mode/v1/rerank", "/compatible-api/v1/reranks")


class MiMo(OpenAI):
    name, label, domains = "xiaomi_mimo", "Xiaomi MiMo", (".api.xiaomimimo.com",)
    base_url, key_variable = "https://api.xiaomimimo.com/v1", "XIAOMI_MIMO_API_KEY"


class Ollama(OpenAI):
    name, label, domains = "ollama", "Ollama", ()
    base_url, key_variable = "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY"

    async def chat(self, model: str, messages: list[Json], parameters: Json) -> AsyncIterator[Delta]:
        """It cuts a prompt to its context, of 2,048 tokens or more, and only its count of tokens shows that."""
        asked = [each for each in messages if each["role"] == "system" or each is messages[-1]]
        size = sum(estimate(" ".join(each["content"].split())) for each in asked if isinstance(each["content"], str))
        async with aclosing(cast(AsyncGenerator[Delta], super().chat(model, messages, parameters))) as stream:
            async for delta in stream:
                yield delta
                if delta.tokens and 2000 < (read := delta.tokens.input) < size / 2:
                    message = f"It read only {read:,} of about {size:,} tokens. Raise OLLAMA_CONTEXT_LENGTH."
                    raise Failure(message, "provider_error")
