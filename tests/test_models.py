import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from django.test import override_settings

from aide import registry
from aide.cli.checks.content import _health
from aide.llm import catalog
from aide.sdk import Failure, Tokens


def test_usage_may_come_alone_and_frames_may_be_empty_or_split(company, provider):
    frame = 'data:{"choices":[{"delta":{"content":"你好\\u0000"}}]}\r\n\r\n'.encode()
    steps = [
        {"choices": []},
        b": ping\n\n",
        frame[:39],
        0.05,
        frame[39:],
        {"choices": [], "usage": {"total_tokens": 12}},
    ]
    provider.script("chat", *steps, usage=None)
    run = company.app.chat()
    assert (run["text"], run["usage"]["input_tokens"] + run["usage"]["output_tokens"]) == ("你好", 12)


def test_usage_is_estimated_and_marked_if_the_provider_gives_none(company, provider):
    provider.script("chat", "退款政策", "abcdefgh", usage=None)
    company.app.chat()
    (call,) = company.api.ok("GET", "/api/llm-usage/")["results"]
    assert (call["estimated"], call["output_tokens"]) == (True, 6)


def test_the_price_valid_today_applies_at_once_even_to_a_published_app(company, provider):
    today = datetime.now(UTC).date()
    day = lambda offset: str(today + timedelta(offset))  # noqa: E731
    prices = [
        {"input": 100},
        {"input": 3, "output": 4, "currency": "CNY", "valid_from": day(-9)},
        {"input": 200, "valid_from": day(-5), "valid_until": day(-2)},
        {"input": 300, "valid_from": day(2)},
    ]
    company.apply(models={"chat": {"price": prices}})
    provider.script("chat", "a")
    assert company.app.chat()["usage"] == {"input_tokens": 10, "output_tokens": 5, "cost": "0.00005", "currency": "CNY"}


def test_identity_and_parameters_reach_the_provider(company, provider):
    model = {"identity": "You are Aide.", "parameters": {"temperature": 1, "top_p": 0.5}}
    company.apply(models={"chat": model}, agents={"bot": {"temperature": 0, "max_tokens": 9}})
    company.api.chat(agent="bot")
    (sent,) = provider.requests
    assert (sent["temperature"], sent["top_p"], sent["max_tokens"]) == (0, 0.5, 9)
    assert sent["messages"][0] == {"role": "system", "content": "You are Aide.\n\nBe brief."}


def test_there_is_one_default_of_a_kind(company, provider):
    company.apply(models={"other": {"provider": "fake", "name": "other", "default": True}})
    company.app.chat()
    assert provider.requests[0]["model"] == "other"
    company.api.ok("DELETE", "/api/model/other/")
    assert "Set AIDE_MODEL" in company.app.chat()["error"]["message"]


@pytest.mark.parametrize(
    ("setting", "plugin", "name", "address"),
    [
        ("deepseek/deepseek-flash", "deepseek", "deepseek-flash", "https://api.deepseek.com"),
        ("ollama/library/qwen3", "ollama", "library/qwen3", "http://127.0.0.1:11434/v1"),
        ("gemini/gemini-2.5-pro", "litellm", "gemini/gemini-2.5-pro", ""),
    ],
)
def test_one_setting_names_a_model(company, monkeypatch, setting, plugin, name, address):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "usual")
    with override_settings(ENVIRONMENT_MODELS={"chat": (setting, "", "")}), company.acting():
        found = catalog.find("chat", catalog.ENVIRONMENT)
    assert (type(found.plugin), found.name) == (registry.providers.get(plugin), name)
    assert (found.plugin.endpoint.base_url, found.plugin.endpoint.api_key == "usual") == (address, plugin == "deepseek")
    assert bool(found.listed) == (plugin != "ollama")


def test_list_prices_hold_in_every_region_and_follow_the_length_of_the_prompt(company):
    def cost(name, address, *tokens):
        with override_settings(ENVIRONMENT_MODELS={"chat": (name, address, "")}):
            return catalog._from_environment("chat").cost(Tokens(*tokens))[0]

    for model in (
        ("dashscope/qwen-plus", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
        ("openai/gpt-5.4", "https://eu.api.openai.com/v1/"),
    ):
        assert 0 < cost(*model, 1000) * 400 < cost(*model, 400_000)
    assert cost("openai/gpt-image-2", "", 0, 1000) > 0 == cost("openai/gpt-5.4", "https://notapi.openai.com.test", 1000)


CLOCK = {"tools": {"clock": {"type": "function", "function": "time"}}, "agents": {"bot": {"tools": ["clock"]}}}


def test_reasoning_and_signatures_go_back_as_they_came_and_only_to_their_model(company, provider):
    company.apply(**CLOCK, models={"spare": {"provider": "fake", "name": "spare"}, "chat": {"fallbacks": ["spare"]}})
    step, signature = provider.calls(("clock", {}), reasoning="late."), {"google": {"thought_signature": "c2ln"}}
    step["choices"][0]["delta"]["tool_calls"][0]["extra_content"] = signature
    provider.once("chat", {"choices": [{"delta": {"reasoning": "It is "}}]}, step)
    provider.once("chat", {"choices": [{"delta": {}, "finish_reason": "insufficient_system_resource"}]})
    assert company.api.chat(agent="bot")["status"] == "succeeded"
    own, other = (provider.sent(model)[-1]["messages"][-2] for model in ("chat", "spare"))
    assert (own["reasoning"], own["tool_calls"][0]["extra_content"]) == ("It is late.", signature)
    assert own.keys() - {"reasoning"} == other.keys() == {"role", "content", "tool_calls"}


def test_deepseek_does_not_think_when_made_to_call_a_tool(company, provider):
    company.apply(**CLOCK, providers={"fake": {"type": "deepseek"}})
    company.apply(agents={"bot": {"tool_choice": "clock"}})
    provider.once("chat", provider.calls(("clock", {})))
    company.api.chat(agent="bot")
    forced, free = provider.requests
    assert (forced["thinking"], "thinking" in free) == ({"type": "disabled"}, False)
    assert free["messages"][-2]["reasoning_content"] == " "

    company.apply(tools={"clock": {"enabled": False}, "sums": {"type": "function", "function": "calculator"}})
    company.apply(agents={"bot": {"tools": ["clock", "sums"]}})
    company.api.chat(agent="bot")
    assert (len(provider.requests[-1]["tools"]), "tool_choice" in provider.requests[-1]) == (1, False)


def test_a_prompt_that_ollama_cut_is_a_failure(company, provider):
    company.apply(providers={"fake": {"type": "ollama"}})
    provider.script("chat", "A guess.", usage=(4096, 3))
    assert company.app.chat("word " * 4000)["status"] == "succeeded"
    assert "OLLAMA_CONTEXT_LENGTH" in company.app.chat("退款" * 5000)["error"]["message"]


def test_reasoning_that_is_only_in_the_total_is_counted(company, provider):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    provider.script("chat", "a", {"choices": [], "usage": usage}, usage=None)
    assert company.app.chat()["usage"]["output_tokens"] == 105


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_the_doctor_notices_a_wrong_key(company, provider, kind):
    async def listing(request):
        return web.json_response({}, status=200 if "right" in str(request.headers) else 401)

    provider.routes["/v1/models"] = listing
    company.apply(providers={"fake": {"type": kind}})
    with company.acting(), pytest.raises(Failure, match="refuses the API key"):
        list(_health("It", "chat", "chat"))
    company.apply(providers={"fake": {"api_key": "right"}})
    with company.acting():
        assert [finding.message for finding in _health("It", "chat", "chat")] == ["It answers."]


def test_anthropic_through_litellm(company, provider):
    events = [
        {
            "type": "message_start",
            "message": {"id": "m", "role": "assistant", "usage": {"input_tokens": 7, "output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Bonjour"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}},
        {"type": "message_stop"},
    ]

    first = []

    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for name, value in deltas:
            kind = f"{name.replace('partial', 'input')}_delta"
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, name: value}}
        yield {"type": "content_block_stop", "index": index}

    async def messages(request):
        sent = first.pop() if first else events
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sent)
        return web.Response(text=body, content_type="text/event-stream")

    provider.routes["/v1/messages"] = messages
    company.apply(
        providers={"fake": {"type": "anthropic", "base_url": provider.origin}},
        models={"chat": {"parameters": {"api_base": f"{provider.origin}/elsewhere"}}},
    )
    run = company.app.chat()
    assert (run["text"], run["usage"]["input_tokens"], run["usage"]["output_tokens"]) == ("Bonjour", 7, 3), run
    assert provider.requests[0]["headers"]["x-api-key"] == "sk-very-secret-key"

    company.apply(**CLOCK, settings={"mask_for_models": {"value": True}})
    thought = {"type": "thinking", "thinking": "Ask a@b.example.", "signature": "c2ln"}
    pieces, hidden = [("thinking", "Ask "), ("thinking", "a@b.example.")], {"type": "redacted_thinking", "data": "eA"}
    blocks = [
        *block(0, {"type": "thinking", "thinking": ""}, *pieces, ("signature", "c2ln")),
        *block(1, hidden),
        *block(2, {"type": "tool_use", "id": "t1", "name": "clock", "input": {}}, ("partial_json", "{}")),
    ]
    first.append([events[0], *blocks, events[-2] | {"delta": {"stop_reason": "tool_use"}}, events[-1]])
    assert company.api.chat(agent="bot")["text"] == "Bonjour"
    assert provider.requests[-1]["messages"][-2]["content"][:2] == [thought, hidden]

    del events[3:]
    run = company.app.chat()
    assert (run["status"], run["text"]) == ("failed", "Bonjour")
    provider.fail("chat", 529)
    assert "Scripted failure" in company.app.chat()["error"]["message"]


def test_a_local_onnx_model_in_a_folder(company, tmp_path):
    import numpy as np
    import onnx
    from onnx import TensorProto, helper, numpy_helper
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = {"[PAD]": 0, "[UNK]": 0, "car": 1, "automobile": 1, "pear": 2}
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    files = {
        "config.json": {"hidden_size": 3, "pad_token_id": 0},
        "tokenizer_config.json": {"model_max_length": 16, "pad_token": "[PAD]"},
        "special_tokens_map.json": {},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["out"])],
        "lookup",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["b", "t"])
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, ["b", "t", 3])],
        [numpy_helper.from_array(np.eye(3, dtype=np.float32)[list(words.values())], "table")],
    )
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "model.onnx"
    )
    company.apply(
        providers={"here": {"type": "local"}},
        models={"mini": {"provider": "here", "name": str(tmp_path), "kind": "embedding", "default": True}},
    )
    api = company.with_knowledge()
    assert [api.upload(f"{word}.txt", word)["warnings"] for word in ("car", "pear")] == [[], []]
    assert api.found("automobile") == ["car.txt"]

    scorer = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["each"]),
            helper.make_node("ReduceMax", ["each"], ["out"], axes=[1], keepdims=0),
        ],
        "scorer",
        list(graph.input),
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, ["b", 1])],
        [numpy_helper.from_array(np.array([[-3], [-3], [-3], [-3], [3]], dtype=np.float32), "table")],
    )
    shutil.copytree(tmp_path, cross := tmp_path / "cross")
    onnx.save(
        helper.make_model(scorer, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), cross / "model.onnx"
    )
    company.apply(models={"cross": {"provider": "here", "name": str(cross), "kind": "rerank"}})
    api.upload("both.txt", "car pear")
    results = api.search("automobile", rerank_model="cross")["results"]
    assert [(hit["document"], round(hit["score"], 2)) for hit in results] == [("both.txt", 0.95), ("car.txt", 0.05)]

    api.upload("long.txt", "other " * 30 + "pear")  # past the 16 tokens that the models take
    assert "long.txt" in api.found("pear", mode="vector", threshold=0.01)
    scores = {hit["document"]: hit["score"] for hit in api.search("other", rerank_model="cross")["results"]}
    assert round(scores["long.txt"], 2) == 0.95


def test_a_class_may_be_named_like_a_number_and_thinking_alone_is_no_answer(company, provider):
    nodes = {
        "start": {"type": "start"},
        "kind": {"type": "classify", "text": "x", "classes": {"0": "bad", "1": "good"}},
        "ask": {"type": "llm", "prompt": "x"},
    }
    company.apply(workflows={"flow": {"nodes": nodes, "edges": ["start -> kind", "kind.0 -> ask"]}})
    provider.once("chat", "1")
    provider.once("chat", {"choices": [{"delta": {"reasoning_content": "Hm"}, "finish_reason": "length"}]})
    assert "gave no answer" in company.api.flow()["error"]["message"]
