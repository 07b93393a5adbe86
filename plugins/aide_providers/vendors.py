"""Every vendor with a protocol of its own, through LiteLLM."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from aide.sdk import Delta, Embeddings, Failure, Json, ModelProvider, Ranking, is_transient
from aide_providers.openai import absorb, probe_at, ranking, retry_after, tokens
from aide_providers.prices import list_prices

# LiteLLM takes addresses and credentials as arguments too, so only these of a model's parameters are passed as such.
PARAMETERS = {
    *("temperature", "top_p", "top_k", "max_tokens", "stop", "seed", "presence_penalty", "frequency_penalty"),
    *("reasoning_effort", "thinking", "response_format", "dimensions", "input_type", "tools", "tool_choice"),
    *("max_completion_tokens", "parallel_tool_calls"),
}


@cache
def _litellm() -> Any:
    # Unless told otherwise, it fetches these tables from its makers and reads a .env file as it is imported.
    for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"):
        os.environ[f"LITELLM_LOCAL_{table}"] = "True"
    os.environ |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_TELEMETRY_DISABLED": "true"}
    import litellm

    litellm.suppress_debug_info = litellm.disable_hf_tokenizer_download = True
    return litellm


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except Failure:
        raise
    except Exception as error:  # it raises a class of its own for each vendor's each error
        raise Failure(
            str(error).partition("\n")[0][:500],
            "provider_error",
            transient=is_transient(getattr(error, "status_code", 0) or 0),
            retry_after=retry_after(getattr(error, "litellm_response_headers", None) or {}),
        ) from None


def _thought(message: Json) -> Json:
    """Thinking is streamed in pieces, and must go back in whole blocks, each with its signature."""
    blocks, block = list[Json](), Json()
    for piece in message.get("thinking_blocks", ()):
        block = block | piece | ({"thinking": block["thinking"] + piece.get("thinking", "")} if block else {})
        if block.get("signature") or block.get("data"):
            blocks, block = [*blocks, {name: value for name, value in block.items() if name != "index"}], {}
    return message | {"thinking_blocks": blocks} if "thinking_blocks" in message else message


class LiteLLM(ModelProvider):
    name, label = "litellm", "Another vendor, through LiteLLM (name models VENDOR/NAME)"
    guarded, privileged = False, True
    prefix = ""

    def _arguments(self, model: str, parameters: dict[str, Any]) -> dict[str, Any]:
        endpoint = self.endpoint
        extra = {name: value for name, value in parameters.items() if name not in PARAMETERS}
        return {
            **{name: value for name, value in parameters.items() if name in PARAMETERS},
            **({"extra_body": extra} if extra else {}),
            "model": self.prefix + model,
            "api_key": endpoint.api_key or None,
            "api_base": endpoint.base_url or None,
            "timeout": endpoint.timeout,
            "max_retries": 0,
        }

    async def chat(self, model: str, messages: list[Json], parameters: Json) -> AsyncIterator[Delta]:
        litellm = await asyncio.to_thread(_litellm)
        with _failures():
            stream = await litellm.acompletion(
                **self._arguments(model, parameters),
                messages=list(map(_thought, messages)),
                stream=True,
                stream_options={"include_usage": True},
            )
            try:
                async for chunk in stream:
                    absorb(delta := Delta(), chunk.model_dump())
                    yield delta
            finally:
                await stream.aclose()

    async def embed(self, model: str, texts: list[str], parameters: dict[str, Any]) -> Embeddings:
        litellm = await asyncio.to_thread(_litellm)
        with _failures():
            answer = (await litellm.aembedding(**self._arguments(model, parameters), input=texts)).model_dump()
        return Embeddings([row["embedding"] for row in answer["data"]], tokens(answer.get("usage")))

    async def rerank(self, model: str, query: str, texts: list[str], parameters: dict[str, Any]) -> Ranking:
        litellm = await asyncio.to_thread(_litellm)
        with _failures():
            answer = await litellm.arerank(**self._arguments(model, parameters), query=query, documents=texts)
            return ranking(answer.model_dump(), len(texts))

    def list_prices(self, model: str) -> dict[int, tuple[float, ...]]:
        vendor, _, name = (self.prefix + model).partition("/")
        return list_prices(vendor, name) if self.endpoint.base_url.rstrip("/") == self.base_url else {}


class Anthropic(LiteLLM):
    name, label = "anthropic", "Anthropic"
    base_url, key_variable = "https://api.anthropic.com", "ANTHROPIC_API_KEY"
    privileged, prefix = False, "anthropic/"

    async def probe(self) -> None:
        url = self.endpoint.base_url.rstrip("/").removesuffix("/v1") + "/v1/models"
        await probe_at(self, url, {"x-api-key": self.endpoint.api_key, "anthropic-version": "2023-06-01"})
