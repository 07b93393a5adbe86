import io
import json
import os
import signal
import threading
from collections import Counter
from xml.etree import ElementTree

import openpyxl
import pytest
from harness import ROOT, Client, until
from playwright.sync_api import expect
from test_browser import ask
from test_content import everything
from test_strategies import set_up

from aide.publishing.models import App
from aide.sdk import Failure


@pytest.fixture
def experiment(company):
    def run(samples=None, evaluators=None, baseline=None, **fields):
        if samples:
            own = {"target": "app/bot", "dataset": "cases", "evaluators": list(evaluators), **fields}
            company.apply(eval_datasets={"cases": {"samples": samples}}, evaluators=evaluators, experiments={"e": own})
        started = company.api.ok("POST", "/api/benchmark/experiment/e/run", {"baseline": baseline})
        assert company.api.stopped(started["id"])["error"] is None
        return company.api.ok("GET", f"/api/benchmark/report/{started['id']}")

    return run


def means(report):
    return {key: each["mean"] for key, each in report["summary"].items()}


def test_the_command_passes_then_names_the_case_that_got_worse(installation, provider):
    samples = [{"input": "Say one", "expected": "one"}, {"input": "Say two", "expected": "TWO"}]
    installation.apply(
        {
            "providers": {"fake": {"base_url": provider.url}},
            "models": {"chat": {"provider": "fake", "name": "chat", "default": True}},
            "apps": {"plain": {"publish": True}},
            "eval_datasets": {"basics": {"samples": samples}},
            "evaluators": {"has": {"type": "contains"}},
            "experiments": {"smoke": {"target": "app/plain", "dataset": "basics", "evaluators": ["has"]}},
        }
    )
    assert "Passed." in installation.run("eval", "smoke").stdout
    provider.script("chat", "one")
    for _ in range(2):
        done = installation.run("eval", "smoke", "--junit", "out.xml", check=False)
        assert (done.returncode, "REGRESSED: Say two" in done.stdout, "Say one" in done.stdout) == (1, True, False)
    failed = ElementTree.parse(installation.home / "out.xml").findall("testcase[failure]")
    assert [case.get("name") for case in failed] == ["Say two", "thresholds and regressions"]
    assert "Passed." in installation.run("eval", "smoke", "--baseline", done.stdout.split()[1].rstrip(",")).stdout


def test_the_help_desk_passes_its_own_experiment_with_no_model(installation):
    installation.run("apply", ROOT / "examples/demo/demo.yaml")
    installation.run("ingest", "it-handbook", ROOT / "examples/demo/handbook")
    assert json.loads(installation.run("eval", "helpdesk", "--json").stdout)["count"] == 6


def test_each_check_passes_and_fails_and_a_judges_failure_is_no_zero(experiment, company, provider):
    provider.script("chat", '{"n":  7}')
    provider.script("judge", json.dumps({"reason": "Thin.", "relevance": 1, "faithfulness": 0.5}))
    company.apply(models={"judge": {"provider": "fake", "name": "judge"}})
    pairs = {
        "regex": [{"pattern": r"\d"}, {"pattern": "x"}],
        "json_schema": [{"json_schema": {"required": ["n"]}}, {"json_schema": {"required": ["m"]}}],
        "script": [{"code": f"def main(sample, text, outputs): return {n}, 'why'"} for n in (1, 0)],
        "latency": [{"seconds": 500}, {"seconds": 1e-9}],
        "cost": [{"cost": 1}, {"cost": 0}],
    }
    evaluators = {f"{kind}{i}": {"type": kind, **each} for kind, pair in pairs.items() for i, each in enumerate(pair)}
    expected = {key: 1 - int(key[-1]) for key in evaluators} | {"exact": 1, "judge": 0.75}
    evaluators |= {"exact": {"type": "exact"}}
    evaluators |= {"judge": {"type": "judge", "model": "judge", "dimensions": ["relevance", "faithfulness"]}}
    report = experiment([{"earlier": ["First"], "input": "Second", "expected": '{"N": 7}'}], evaluators)
    assert (means(report), report["passed"], report["cases"][0]["now"]["reasons"]["judge"]) == (expected, True, "Thin.")
    assert [m["content"] for m in provider.sent("chat")[1]["messages"][1:]] == ["First", '{"n":  7}', "Second"]
    provider.fail("judge", 400)
    report = experiment()
    assert (means(report)["judge"], report["problems"]) == (None, ["judge could not score 1 cases."])


def test_classification_retrieval_and_the_interval(experiment, company, provider):
    provider.script("chat", "a")
    samples = [{"input": f"Case {i}", "expected": label} for i, label in enumerate("aaab")]
    report = experiment(samples, {"c": {"type": "classification"}}, thresholds={"c macro_f1": 0.5})
    assert report["summary"]["c"]["confusion"] == {"a": {"a": 3}, "b": {"a": 1}}
    assert report["problems"] == ["c macro_f1 is 0.4286, under its threshold of 0.5."]
    provider.script("chat", "b")
    report = experiment()
    mean, low, high = report["summary"]["c"]["difference"]
    assert (mean, low, high > 0, [case["regressed"] for case in report["cases"]]) == (
        -0.5,
        -1,
        True,
        [True] * 3 + [False],
    )
    for name, text in [("x.md", "apples pears"), ("y.md", "apples")]:
        company.with_knowledge().upload(name, text)
    evaluators = {"r": {"type": "retrieval", "k": 1}, "n": {"type": "retrieval", "metric": "ndcg"}}
    sample = {"input": "apples pears", "documents": {"y.md": 2, "z.md": 1}}
    assert means(experiment([sample], evaluators, target="knowledge/kb", thresholds={})) == pytest.approx(
        {"r": 0, "n": 0.4796}, abs=1e-4
    )


def test_tools_with_effects_run_only_if_allowed(experiment, company, provider):
    wipe = {
        "type": "http",
        "method": "POST",
        "url": f"{provider.allowed}/v1/embeddings",
        "json": {"model": "wipe", "input": []},
    }
    company.apply(tools={"wipe": wipe}, agents={"bot": {"tools": ["wipe"]}})
    for allowed, asset, score in [(False, "a", 1), (True, "b", 0)]:
        provider.once("chat", provider.calls(("wipe", {"asset": "a", "now": True})))
        samples = [{"input": "Wipe it", "tools": [{"name": "wipe", "arguments": {"asset": asset}}]}]
        report = experiment(samples, {"t": {"type": "tool_calls"}}, allow_effects=allowed)
        assert (means(report), len(provider.sent("wipe"))) == ({"t": score}, allowed)


def test_tool_calls_count_those_of_tasks_on_a_board(experiment, company, provider):
    agents = {"bot": {"tools": ["clock"]}, "lead": {"strategy": "marketplace", "agents": ["bot"]}}
    company.apply(tools={"clock": {"type": "function", "function": "time"}}, agents=agents)
    provider.once("chat", provider.calls(("clock", {})))
    samples = [{"input": "Go", "inputs": {"tasks": [{"task": "Tell the time."}]}, "tools": ["clock"]}]
    assert means(experiment(samples, {"t": {"type": "tool_calls"}}, target="agent/lead")) == {"t": 1}


def test_an_experiment_survives_a_kill(installation, provider):
    sections = {
        "eval_datasets": {"d": {"samples": [{"input": f"Case {i}", "expected": "ok"} for i in range(12)]}},
        "evaluators": {"has": {"type": "exact"}},
        "experiments": {"e": {"target": "model/chat", "dataset": "d", "evaluators": ["has"], "at_once": 2}},
    }
    for _ in range(6):
        provider.once("chat", "ok")
    provider.script("chat", go := threading.Event(), "ok")
    run = (api := set_up(installation, provider, ["chat"], **sections)).ok(
        "POST", "/api/benchmark/experiment/e/run", {}
    )
    until(lambda: len(provider.requests) == 8)
    for role in ("web", "worker"):
        os.kill(installation.child(role), signal.SIGKILL)
    go.set()
    assert Client(installation.url, api.token).stopped(run["id"])["outputs"]["summary"] == {
        "has": {"mean": 1, "errors": 0}
    }
    assert Counter(Counter(request["messages"][-1]["content"] for request in provider.requests).values()) == {
        1: 10,
        2: 2,
    }


def test_samples_come_from_files_as_people_save_them(company):
    company.apply(eval_datasets={"cases": {}})
    book, rows = openpyxl.Workbook(), [["Our cases"], [], ["Question", "Answer"], ["几天？", 10]]
    list(map(book.active.append, rows))
    book.save(workbook := io.BytesIO())
    path = "/api/benchmark/dataset/cases/"
    for data in (
        workbook.getvalue(),
        "问题;答案\n\n几天？;10\n".encode("gbk"),
        '{"input": "几天？", "label": 10}\n'.encode("utf-16"),
    ):
        assert company.api.post(f"{path}import", files={"file": ("a", data)}).status_code == 204
        assert company.api.ok("GET", path)["samples"] == [{"input": "几天？", "expected": "10"}]
    assert "Row 2" in company.api.post(f"{path}import", files={"file": ("a", '{"input": "a"}\n{"inptu": "b"}')}).text


def test_a_case_from_a_conversation_is_erased_with_its_person(experiment, company):
    first = company.app.chat(marker := f"marker{company.tenant.key}", user="ann")
    run = company.app.chat("And then?", user="ann", conversation=first["conversation"])
    experiment([{"input": "Ours"}], {"fast": {"type": "latency", "seconds": 99}})
    company.api.ok("POST", "/api/benchmark/dataset/cases/from-run", {"run": run["id"]})
    assert {"input": "And then?", "earlier": [marker]} in [case["sample"] for case in experiment()["cases"]]
    company.app.ok("DELETE", "/api/app-runtime/personal-data?user=ann")
    assert (marker in everything(), experiment()["count"]) == (False, 1)


def test_versions_split_traffic_and_a_sample_is_reviewed(company, provider, sign_in):
    company.apply(models={"two": {"provider": "fake", "name": "two"}}, apps={"bot": {"model": "two", "publish": True}})
    company.apply(apps={"bot": {"trial_version": "1.0.0", "trial_share": 50}})
    provider.script("two", "new")
    arms = [[company.app.chat(user=f"u{n}")["text"] == "new" for _ in range(2)] for n in range(24)]
    assert {tuple(arm) for arm in arms} == {(True, True), (False, False)}
    company.apply(apps={"bot": {"trial_share": 0, "review_share": 100}})
    provider.script(
        "chat", json.dumps({"score": 0.25, "risk": "low", "problem": "unanswered", "root_cause": "", "suggestion": ""})
    )
    company.app.chat("Where is the canteen?")
    console = sign_in(company.api)
    until(lambda: "canteen" in console.get("/admin/unanswered/").text)
    with company.acting():
        assert "<b>0.25</b>" in console.get(f"/admin/publishing/app/{App.named('bot').pk}/versions/").text


def test_an_unanswered_question_becomes_a_pair(server, company, provider, page, sign_in):
    company.with_knowledge().upload("a.md", "apples")
    provider.script("chat", "I do not know.")
    for text in ("Where is the canteen?", "where is the CANTEEN"):
        company.app.chat(text)
    sign_in(company.api, page)
    page.goto(f"{server.url}/admin/unanswered/")
    expect(page.get_by_text("2 ×")).to_be_visible()
    page.get_by_label("Answer", exact=True).fill("On floor 2.")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.get_by_text("Nothing yet.")).to_be_visible()
    until(lambda: company.api.found("canteen"))


def test_from_a_thumbs_down_to_a_better_published_app(experiment, server, company, provider, page, sign_in):
    experiment(
        [{"input": "Hello", "expected": "hello"}], {"has": {"type": "contains"}}, required=True, thresholds={"has": 1}
    )
    sign_in(company.member("builder"), page)
    page.goto(f"{server.url}/chat/bot")
    ask(page, "Which port?")
    expect(page.get_by_role("button", name="Not helpful")).to_be_visible()
    verdict = {"score": 0, "risk": "low", "problem": "incomplete", "root_cause": "No port.", "suggestion": "Name it."}
    provider.once("chat", json.dumps(verdict))
    page.get_by_role("button", name="Not helpful").click()
    page.get_by_label("Comment").wait_for()
    page.goto(f"{server.url}/admin/evals/review/")
    page.get_by_role("link", name="Which port?").click()
    until(lambda: page.reload() and page.get_by_text("Name it.").count())
    page.get_by_label("Expected answer").fill("443")
    page.get_by_role("button", name="Add to the test set").click()

    def run(outcome):
        page.get_by_role("link", name="Experiments").first.click()
        page.get_by_role("button", name="Run now").click()
        expect(page.get_by_role("status").filter(has_text=outcome)).to_be_visible(timeout=30_000)

    run("Did not pass")
    page.get_by_role("link", name="Agents").first.click()
    page.get_by_role("link", name="bot", exact=True).click()
    page.locator("#id_prompt").fill("The port is 443.")
    page.get_by_role("button", name="Save", exact=True).click()
    page.wait_for_url("**/agent/")
    with pytest.raises(Failure, match="only once experiment/e has passed"):
        company.apply(apps={"bot": {"publish": True}})
    run("Passed")
    page.get_by_label("Against").select_option(index=2)
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Change +0.500")).to_be_visible()
    page.get_by_role("button", name="Publish app/bot").click()
    expect(page.get_by_role("heading", name="1.1.0")).to_contain_text("live")
    assert "443" in company.app.chat()["text"]


def test_a_later_turn_has_the_variables_of_earlier_ones_and_only_its_own_passages(experiment, company):
    api = company.with_knowledge()
    for name in ("apples", "zebras"):
        api.upload(f"{name}.txt", name)
    nodes = {
        "start": {"type": "start"},
        "find": {"type": "knowledge", "knowledge": ["kb"], "query": "{{ start.message }}"},
    }
    nodes["add"] = {"type": "assign", "values": {"seen": "{{ vars.seen }}{{ start.message }};"}}
    nodes["say"] = {"type": "answer", "text": "{{ vars.seen }}"}
    edges = ["start -> find", "find -> add", "add -> say"]
    company.apply(workflows={"flow": {"nodes": nodes, "edges": edges, "variables": {"seen": ""}}})
    sample = {"earlier": ["apples"], "input": "zebras", "expected": "apples;zebras;", "documents": ["zebras.txt"]}
    report = experiment(
        [sample], {"same": {"type": "exact"}, "r": {"type": "retrieval", "k": 1}}, target="workflow/flow"
    )
    assert means(report) == {"same": 1, "r": 1}


def test_a_run_that_failed_binds_no_later_one(experiment, provider):
    provider.script("chat", "a")
    samples = [{"input": f"Case {i}", "expected": label} for i, label in enumerate("abb")]
    assert not experiment(samples, {"same": {"type": "exact"}}, thresholds={"same": 0.6})["passed"]
    provider.script("chat", "b")
    assert experiment()["passed"]
