"""Limits on size, budgets, rate limits, prices and model routing."""

import csv
import io
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import UTC, datetime

import pytest
from aiohttp import web
from harness import Client, until
from test_strategies import models

from aide.core import loop
from aide.core.schemas import problem
from aide.llm import breakers, catalog
from aide.sdk import Failure


def status(client, **body):
    return client.post("/api/app-runtime/chat", json={"message": "hi", **body}).status_code


def test_what_is_too_large_is_refused_with_its_cause(company):
    api, asked = company.api, {"model": "bot", "messages": [{"role": "user", "content": "a" * 200_001}]}
    for answer, words in [
        (api.post("/api/document/", json="a" * (5 << 20)), "4 MB"),
        (api.post("/api/agent/", json=dict.fromkeys(range(10_001))), "10,000 names"),
        (api.post("/api/agent-runtime/chat", json={"attachments": [0] * 200_001}), "200,000 values"),
        (api.patch("/api/agent/bot/", json={"tools": ["a"] * 2001}), "up to 2,000"),
        (api.patch("/api/agent/bot/", json={"prompt": "{{ 1" + " + 1" * 50_000 + " }}"}), "5,000 characters"),
        (api.patch("/api/agent/bot/", json={"prompt": "{% if a %}" + "{% elif a %}" * 20_000}), "1,000 `elif`s"),
        (api.post("/api/retrieval/search", json={"query": "a", "filters": {"a": [1] * 1001}}), "at most 1000"),
        (api.post("/v1/chat/completions", json=asked), "200,000 characters"),
        (api.get("/api/run/pauses?" + "a&" * 1001), "number of GET/POST parameters"),
        (api.post("/api/document/", content="a", headers={"Content-Type": "multipart/form-data"}), "boundary"),
        (api.put("/api/run/pauses"), "method_not_allowed"),
    ]:
        assert (answer.is_client_error, words in answer.text) == (True, True), answer.text


def test_no_value_keeps_a_schemas_check_going():
    assert "timed out" in problem({"pattern": "^(a|aa)+$"}, "a" * 200 + "!", "x")
    assert [bool(problem({"pattern": "^a"}, value, "x")) for value in ("ab", "b", 1)] == [False, True, False]
    lists = ([{"a": i} for i in range(50_000)], [1, True, "1"], [1, 1.0], [{"a": 1, "b": 2}, {"b": 2, "a": 1}])
    assert [bool(problem({"uniqueItems": True}, each, "x")) for each in lists] == [False, False, True, True]


def test_a_budget_holds_against_fifty_at_once_over_two_processes(server, company, provider, sign_in):
    company.apply(
        agents={"bot": {"max_tokens": 200, "prompt": "word " * 25}},
        apps={"bot": {"publish": True}},
        budgets={"cap": {"app": "bot", "tokens": 2500}},
    )
    provider.script("chat", go := threading.Event(), "ok", usage=(40, 200))
    second = copy(server).up("--only", "web")
    try:
        with ThreadPoolExecutor(50) as pool:
            clients = [Client([server, second][i % 2].url, company.app.token) for i in range(50)]
            answers = [pool.submit(status, client, stream=i % 4 < 2) for i, client in enumerate(clients)]
            until(lambda: sum(answer.done() for answer in answers) >= 40 and provider.open_streams == 10)
            go.set()
        assert (Counter(answer.result() for answer in answers), len(provider.requests)) == ({200: 10, 429: 40}, 10)
    finally:
        second.stop()
    refusal = company.app.post(
        "/v1/chat/completions", json={"model": "bot", "messages": [{"role": "user", "content": "a"}]}
    )
    assert "'cap' of 2,500 tokens a month" in refusal.text
    assert ("-01 00:00 UTC" in refusal.text, int(refusal.headers["Retry-After"]) > 0) == (True, True)
    assert "2,400 tokens / 2,500 tokens" in sign_in(company.member("operator")).get("/admin/governance/budget/").text


def test_budgets_settle_count_from_the_periods_start_and_keep_to_their_scope(company, provider, mailbox):
    provider.script("chat", "ok", usage=(100, 400))
    company.app.chat(user="ann")
    company.apply(
        budgets={
            "own": {"each_user": True, "period": "day", "tokens": 2000, "warn_at": 50, "notify": ["a@example.com"]}
        }
    )
    assert [status(company.app, user=user) for user in ("ann", "ann", "bob")] == [200, 429, 200]
    assert "50% used" in until(lambda: mailbox)[0]["Subject"]
    company.apply(budgets={"own": {"tokens": 10**6}, "ci": {"token": "ci", "cost": 0}})
    assert [status(client) for client in (company.app_client("bot", name="ci"), company.app)] == [429, 200]
    company.apply(settings={"public_tokens_a_day": {"value": 10}})
    key = company.app_client("bot", origins=["https://a.example"]).ok("POST", "/api/app-runtime/visitor", {})["key"]
    assert status(Client(company.server.url, key)) == 429


def test_what_was_spent_counts_in_a_new_currency(company, provider):
    provider.script("chat", "ok", usage=(10**6, 0))
    company.apply(budgets={"cap": {"cost": 5}})
    assert status(company.app) == 200
    provider.script("chat", "ok", usage=(0, 0))
    company.apply(settings={"currency": {"value": "CNY"}, "rates": {"value": {"USD": 7}}})
    until(lambda: status(company.app) == 429)
    company.apply(settings={"rates": {"value": {"USD": 2}}})
    assert status(company.app) == 200


def test_a_rate_limit_is_a_bucket_for_each_user(company):
    company.apply(rate_limits={"fair": {"each_user": True, "per_minute": 2}})
    assert [status(company.app, user=user) for user in "aaab"] == [200, 200, 429, 200]
    refusal = company.app.post("/api/app-runtime/chat", json={"message": "hi", "user": "a"})
    assert ("'fair' allows 2" in refusal.text, 0 < int(refusal.headers["Retry-After"]) <= 30) == (True, True)


def test_cached_and_reasoning_tokens_and_currencies_reach_the_statement(company, provider):
    price = {"input": 10, "cached": 1, "output": 20, "reasoning": 40, "currency": "CNY"}
    company.apply(
        models={"chat": {"price": price, "name": "=chat"}},
        cost_centres={"sales": {}},
        apps={"bot": {"cost_centre": "sales"}},
        budgets={"all": {"cost_centre": "sales", "cost": 5}},
    )
    details = {"prompt_tokens_details": {"cached_tokens": 600}, "completion_tokens_details": {"reasoning_tokens": 30}}
    provider.script(
        "=chat", {"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 100, **details}}, usage=None
    )
    assert "cannot count CNY" in company.app.chat()["error"]["message"]
    company.apply(settings={"rates": {"value": {"CNY": 0.5}}})
    assert company.app.chat()["usage"] | {"cost": "0.0036", "currency": "USD"} == company.app.chat()["usage"]
    text = company.api.get(f"/api/statement/{datetime.now(UTC):%Y-%m}?cost_centre=sales").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["model"], row["cached_tokens"], row["cost"]) == ("'=chat", "1200", "0.0072")


@pytest.fixture
def smart(company, provider):
    for name in "abc":
        provider.script(name, name)

    def set_up(*deployments, **fields):
        prices = {name: row | {"price": {"input": 3 - i}} for i, (name, row) in enumerate(models(*"abc").items())}
        logical = {"smart": {"deployments": deployments, **fields}}
        company.apply(models=logical | prices, agents={"bot": {"model": "smart"}}, apps={"bot": {"publish": True}})
        return lambda message="hi", user="": company.app.chat(message, user=user)

    return set_up


def test_a_logical_model_chooses_by_task_weight_cost_and_latency(smart, provider):
    ask = smart({"model": "a"}, {"model": "b", "weight": 0}, {"model": "c", "task": "code"})
    assert [ask(text)["text"] for text in ("hi", "hi", "```x```")] == ["a", "a", "c"]
    ask = smart({"model": "a"}, {"model": "b"})
    assert {ask()["text"] for _ in range(25)} == {"a", "b"}
    assert smart({"model": "a"}, {"model": "c"}, routing="cost")()["text"] == "c"
    provider.script("c", 0.5, "c")
    smart({"model": "c"})()
    ask = smart({"model": "c"}, {"model": "a"}, routing="latency")
    assert [ask()["text"] for _ in range(4)] == ["a"] * 4
    provider.fail("a", 500)
    assert ask()["text"] == "c"
    with pytest.raises(Failure, match="either a provider"):
        smart({"model": "smart"})


def test_one_callers_failures_pause_only_them_and_several_open_the_breaker(smart, provider):
    ask = smart({"model": "a"})
    provider.fail("a", 500)
    assert ["keeps failing for you" in ask(user="ann")["error"]["message"] for _ in range(6)] == [False] * 5 + [True]
    for user in ("bob", "cy"):
        ask(user=user)
    assert ("is down" in ask(user="di")["error"]["message"], len(provider.sent("a"))) == (True, 7)


def test_a_breaker_closes_after_a_health_check_that_costs_no_tokens(company, provider):
    answers = [503, 200]

    async def listing(request):
        return web.json_response({}, status=answers.pop(0))

    provider.routes["/v1/models"], breaker = listing, breakers.Breaker()
    with company.acting():
        breaker.open_until, model = 1, catalog.find("chat", None)
        with pytest.raises(Failure, match="is down"):
            loop.wait(breaker.admit(model, True))
        breaker.open_until = 1
        loop.wait(breaker.admit(model, True))
    assert [request["path"] for request in provider.requests] == ["/v1/models"] * 2


def test_retry_after_is_waited_for_or_passed_on(smart, company, provider):
    answer, waits = provider.routes["/v1/chat/completions"], ["0.2", None, "120"]

    async def limited(request):
        wait = waits.pop(0) if json.loads(await request.read())["model"] == "a" else None
        return web.json_response({}, status=429, headers={"Retry-After": wait}) if wait else await answer(request)

    provider.routes["/v1/chat/completions"] = limited
    assert smart({"model": "a"})()["text"] == "a"
    ask = smart({"model": "a"}, {"model": "b", "weight": 0})
    assert ([ask()["text"] for _ in range(2)], len(provider.sent("a"))) == (["b", "b"], 3)
