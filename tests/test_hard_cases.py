"""Faults known from other platforms, in the variants that no test of their own area covers."""

import asyncio
import json
import os
import signal
import threading

import pytest
from aiohttp import web
from harness import Client, until
from test_knowledge import leftovers
from test_retrieval import reranker  # noqa: F401
from test_workflows import calls, define, node  # noqa: F401

NO_NETWORK = """
import os, sys
def refuse(event, args):
    address = args[1] if event == "socket.connect" else args if event == "socket.getaddrinfo" else None
    if isinstance(address, tuple) and address[0] != "127.0.0.1":
        print(address[0], file=open(os.environ["ATTEMPTS"], "a"))
        raise OSError("There is no network.")
sys.addaudithook(refuse)
"""


def test_reasoning_goes_back_with_its_tool_calls_in_every_turn(company, provider):
    answer = provider.routes["/v1/chat/completions"]

    async def strict(request):
        lacking = any(
            m.get("tool_calls") and not m.get("reasoning_content") for m in (await request.json())["messages"]
        )
        return web.json_response({}, status=400) if lacking else await answer(request)

    provider.routes["/v1/chat/completions"], conversation = strict, None
    company.apply(tools={"clock": {"type": "function", "function": "time"}}, agents={"bot": {"tools": ["clock"]}})
    for thought in ("First.", "Second."):
        provider.once("chat", provider.calls(("clock", {}), reasoning_content=thought))
        run = company.api.chat(agent="bot", conversation=conversation)
        assert (run["status"], provider.requests[-1]["messages"][-2]["reasoning_content"]) == ("succeeded", thought)
        conversation = run["conversation"]


def test_each_class_of_a_classifier_may_have_two_edges_in_any_order(define, provider):  # noqa: F811
    edges = ["start -> kind", "kind.x -> a", "kind.y -> c", "kind.x -> b", "kind.y -> d"]
    says = {name: node("answer", text=name) for name in "abcd"}
    for drawn in (edges, edges[::-1]):
        api = define(edges=drawn, kind=node("classify", text="?", classes={"x": "", "y": ""}), **says)
        for chosen, said in (("x", "ab"), ("y", "cd")):
            provider.once("chat", chosen)
            assert sorted(api.flow()["text"]) == list(said)


@pytest.mark.parametrize("body", [{"json": {"q": "{{x}}"}}, {"body": '{"q":"{{x}}"}'}])
def test_a_value_cannot_break_a_json_body(company, calls, body):  # noqa: F811
    company.apply(tools={"post": {"type": "http", "method": "POST", "url": calls.url, **body}})
    for x in ('a", "extra": "\\\n', ["a", "b"]):
        assert company.api.tool("post", x=x)["status"] == "succeeded"
        assert json.loads(calls[-1]) == {"q": x}


def test_a_long_passage_is_reranked_in_parts(company, provider, reranker):  # noqa: F811
    api = company.with_knowledge(max_size=20_000)
    company.apply(models={"judge": {"max_input_tokens": 512}})
    api.upload("long.md", "apples " + "fill " * 1600 + "winner")
    api.upload("short.md", "apples")
    hits = api.search("apples", rerank_model="judge")["results"]
    assert [(hit["document"], hit["score"]) for hit in hits] == [("long.md", 0.9), ("short.md", 0)]
    assert max(len(text) for request in provider.sent("judge") for text in request["documents"]) <= 512 * 4


def test_no_other_visitor_continues_a_conversation(company):
    public = company.app_client("bot", origins=["https://a.example"])
    alice, bob = (Client(company.server.url, public.ok("POST", "/api/app-runtime/visitor", {})["key"]) for _ in "ab")
    body = {"message": "Go on", "conversation": alice.chat()["conversation"]}
    assert [each.post("/api/app-runtime/chat", json=body).status_code for each in (bob, alice)] == [404, 200]


def test_a_worker_killed_after_its_first_batch_leaves_no_duplicates(server, company, provider):
    api, embed = company.with_knowledge(embedded=True), provider.routes["/v1/embeddings"]
    company.apply(models={"embed": {"batch_size": 1}})
    released = threading.Event()

    async def only_the_first(request):
        while "apples" not in await request.text() and not released.is_set():
            await asyncio.sleep(0.02)
        return await embed(request)

    provider.routes["/v1/embeddings"] = only_the_first
    document = api.send_file("a.md", "# A\napples\n# B\npears\n# C\nplums").json()["id"]
    until(lambda: len(provider.requests) > 1)
    os.kill(server.child("worker"), signal.SIGKILL)
    released.set()
    assert (api.settled(document)["status"], leftovers(company)) == ("ready", (3, 3, 1))


def test_a_first_upload_and_answer_need_no_network_and_no_cache(installation, provider, tmp_path):
    """Only a process of its own has empty caches. The hook sees what libraries dial, but not our own client."""
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    installation.env |= dict.fromkeys(("HOME", "XDG_CACHE_HOME", "HF_HOME", "TMPDIR", "PYTHONPATH"), str(tmp_path))
    installation.env |= {"ATTEMPTS": str(attempts := tmp_path / "attempts")}
    installation.env |= {"AIDE_MODEL": "openai/chat", "AIDE_MODEL_BASE_URL": provider.url}
    installation.apply({"knowledge": {"kb": {}}, "agents": {"bot": {"knowledge": ["kb"]}}})
    (tmp_path / "a.html").write_text("<p>员工每年享有十天带薪年假</p>")
    installation.run("ingest", "kb", tmp_path / "a.html")
    assert "十天" in installation.run("run", "agent/bot", "年假").stdout
    assert not attempts.exists(), attempts.read_text()
