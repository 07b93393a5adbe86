"""ONNX models, in this process."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from aide.sdk import Embeddings, Failure, ModelProvider, Ranking
from aide_providers.openai import chance

FILES = ["*.json", "*.txt", "model.onnx*", "onnx/model.onnx*"]
POOLINGS = {"cls_token": "CLS", "lasttoken": "LAST_TOKEN"}
_loading = threading.Lock()


def _folder(name: str) -> Path:
    from huggingface_hub import constants, snapshot_download

    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        return Path(snapshot_download(name, allow_patterns=FILES, local_files_only=True))
    except OSError:
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)  # its client overflows at 25 days
        return Path(snapshot_download(name, allow_patterns=FILES))


def _embedder(alias: str, folder: Path, described: dict[str, Any], pooling: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import PoolingType

    stated = folder / "1_Pooling/config.json"
    modes = orjson.loads(stated.read_bytes()) if stated.exists() else {}
    own = (way for name, way in POOLINGS.items() if modes.get(f"pooling_mode_{name}"))
    TextEmbedding.add_custom_model(
        alias,
        pooling=PoolingType(pooling.upper() or next(own, "MEAN")),
        normalization=True,
        dim=orjson.loads((folder / "config.json").read_bytes())["hidden_size"],
        **described,
    )
    return TextEmbedding(alias, specific_model_path=str(folder))


def _cross_encoder(alias: str, folder: Path, described: dict[str, Any], pooling: str) -> Any:
    from fastembed.rerank.cross_encoder import TextCrossEncoder

    TextCrossEncoder.add_custom_model(alias, **described)
    return TextCrossEncoder(alias, specific_model_path=str(folder))


@cache
def _load(make: Callable[..., Any], name: str, pooling: str) -> Any:
    try:
        from fastembed.common.model_description import ModelSource
    except ImportError:
        raise Failure("Local models need the extra `local`: pip install 'fusion-aide[local]'.", "no_model") from None
    try:
        folder = _folder(name)
        file = next((file for file in ("onnx/model.onnx", "model.onnx") if (folder / file).exists()), None)
        if file is None:
            raise ValueError("it has no model.onnx or onnx/model.onnx")
        return make(uuid.uuid4().hex, folder, {"sources": ModelSource(hf=name), "model_file": file}, pooling)
    except Exception as error:
        raise Failure(f"It could not be loaded: {str(error).splitlines()[0]}", "no_model") from None


def _loaded(make: Callable[..., Any], name: str, pooling: str = "") -> Any:
    with _loading:
        return _load(make, name, pooling)


def _parts(loaded: Any, text: str, query: str = "") -> Iterator[str]:
    """Each within the model's limit, since the library would drop the rest."""
    tokenizer = loaded.model.tokenizer
    limit = tokenizer.truncation["max_length"]
    room = max(limit - len(tokenizer.encode(query).ids) - 2, limit // 2)
    while True:
        offsets = tokenizer.encode(head := text[: room * 30], add_special_tokens=False).offsets
        cut = max(offsets[room][0], 1) if len(offsets) > room else len(head)
        yield text[:cut]
        if not (text := text[cut:]):
            return


def _vector(loaded: Any, text: str) -> Any:
    parts = list(_parts(loaded, text))
    vectors = loaded.embed(parts, batch_size=1)
    return sum(vector * (len(part) / len(text) if text else 1) for part, vector in zip(parts, vectors, strict=True))


def _score(loaded: Any, query: str, text: str) -> float:
    return chance(max(loaded.rerank(query, list(_parts(loaded, text, query)), batch_size=1)))


class Local(ModelProvider):
    """Texts go through one at a time, since padding costs a CPU more than batching saves."""

    name, label = "local", "ONNX embedding and reranking in process (name a Hugging Face repository or a folder)"
    guarded, privileged = False, True

    async def embed(self, model: str, texts: list[str], parameters: dict[str, Any]) -> Embeddings:
        loaded = await asyncio.to_thread(_loaded, _embedder, model, parameters.get("pooling", ""))
        return Embeddings(await asyncio.to_thread(lambda: [_vector(loaded, text) for text in texts]))

    async def rerank(self, model: str, query: str, texts: list[str], parameters: dict[str, Any]) -> Ranking:
        loaded = await asyncio.to_thread(_loaded, _cross_encoder, model)
        return Ranking(await asyncio.to_thread(lambda: [_score(loaded, query, text) for text in texts]))
