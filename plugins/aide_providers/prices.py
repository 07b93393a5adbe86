"""LiteLLM's price table, read as a file: importing the package takes two seconds."""

import re
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import orjson

from aide.sdk import Json


def _amounts(row: Json, tier: str = "") -> tuple[float, ...]:
    given = row[f"input_cost_per_token{tier}"]
    made = row.get(f"output_cost_per_token{tier}") or row.get("output_cost_per_image_token", 0)
    cached, reasoning = row.get(f"cache_read_input_token_cost{tier}"), row.get("output_cost_per_reasoning_token")
    return tuple(amount * 1e6 for amount in (given, made, cached or given, reasoning or made))


@lru_cache(1000)
def list_prices(vendor: str, model: str) -> dict[int, tuple[float, ...]]:
    spec = find_spec("litellm")
    assert spec and spec.origin
    rows = orjson.loads(Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes())
    row = rows.get(f"{vendor}/{model}") or rows.get(model, {})
    tiers = [tier for tier in (row, *row.get("tiered_pricing", ())) if "input_cost_per_token" in tier]
    long = re.findall(r"\binput_cost_per_token(_above_(\d+)k_tokens)\b", " ".join(row))
    prices = {int(tier.get("range", [0])[0]): _amounts(tier) for tier in tiers}
    return prices | {int(thousands) * 1000: _amounts(row, tier) for tier, thousands in long}
