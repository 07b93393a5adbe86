"""Features together."""

import pytest
from harness import until

from aide.core import bundles
from aide.sdk import Failure, json_in, matches

PAY = {"type": "script", "code": "def main(to):\n    return to", "confirm": True}


def hook(point, code):
    return {"type": "script", "point": point, "code": f"def main(event):\n    return {code}"}


def test_a_leaders_hooks_apply_once_and_its_schema_binds_the_answer(company, provider):
    hooks = {
        "pre": hook("before_run", "{'message': '>' + event['message']}"),
        "sign": hook("after_run", "{'text': event['text'] + '!'}"),
    }
    lead = {"strategy": "router", "agents": ["bot"], "hooks": list(hooks), "output_schema": {"required": ["a"]}}
    company.apply(hooks=hooks, agents={"lead": lead})
    provider.script("chat", '{"a": 1}')
    run = company.api.chat("hi", agent="lead")
    assert (provider.sent("chat")[0]["messages"][-1]["content"], run["text"]) == (">hi", '{"a": 1}!')
    assert run["outputs"]["output"] == {"a": 1}


def test_a_sub_agent_has_the_requests_inputs(company, provider):
    company.apply(agents={"bot": {"prompt": "Team {{ team }}"}, "lead": {"agents": ["bot"]}})
    provider.once("chat", provider.calls(("bot", {"message": "hi"})))
    company.api.chat(agent="lead", inputs={"team": "A"})
    assert provider.sent("chat")[1]["messages"][0]["content"] == "Team A"


def test_a_failed_attempt_leaves_its_budget_to_the_fallback(company, provider):
    models = {"spare": {"provider": "fake", "name": "spare"}, "chat": {"fallbacks": ["spare"]}}
    company.apply(models=models, budgets={"cap": {"tokens": 1900}})
    provider.fail("chat", 500)
    assert company.api.chat(agent="bot")["status"] == "succeeded"
    asked = {"model": "spare", "messages": [{"role": "user", "content": "hi"}], "max_tokens": -(10**9)}
    assert company.api.post("/v1/chat/completions", json=asked).status_code == 422


def test_an_approver_sees_what_masking_keeps_out_of_storage(company, provider):
    company.apply(tools={"pay": PAY}, settings={"mask_in_storage": {"value": True}})
    run = company.api.tool("pay", to="ann@example.com")
    (listed,) = company.api.ok("GET", "/api/run/pauses")["results"]
    assert "ann@example.com" in run["pause"]["prompt"] == listed["prompt"]


def test_a_task_cannot_be_approved_once_its_leader_has_ended(company, provider):
    lead = {"strategy": "marketplace", "agents": ["bot"]}
    company.apply(tools={"pay": PAY}, agents={"bot": {"tools": ["pay"]}, "lead": lead})
    provider.once("chat", provider.calls(("pay", {"to": "ann"})))
    asked = {"agent": "lead", "message": "go", "inputs": {"tasks": [{"task": "Pay."}]}}
    leader = next(company.api.events("/api/agent-runtime/chat", asked))["run"]
    (pause,) = until(lambda: company.api.ok("GET", "/api/run/pauses")["results"])
    company.api.ok("POST", f"/api/run/{leader}/cancel")
    assert company.api.resume({"id": pause["run"]}, pause["token"], approved=True).status_code == 409


def test_an_experiment_scores_a_workflow_whose_text_is_a_number(company):
    nodes = {"start": {"type": "start"}, "end": {"type": "end", "outputs": {"text": "{{ start.message | int }}"}}}
    company.apply(
        workflows={"flow": {"nodes": nodes, "edges": ["start -> end"]}},
        eval_datasets={"cases": {"samples": [{"input": "42", "expected": "42"}]}},
        evaluators={"same": {"type": "exact"}},
        experiments={"trial": {"target": "workflow/flow", "dataset": "cases", "evaluators": ["same"]}},
    )
    run = company.api.stopped(company.api.ok("POST", "/api/benchmark/experiment/trial/run", {})["id"])
    assert run["outputs"]["summary"]["same"]["mean"] == 1


def test_an_export_applies_elsewhere_with_any_text_and_a_trial(company, rival):
    prompt = "one\u2028two\x85\f\x1b\nthree"
    company.apply(apps={"new": {"prompt": prompt, "publish": True}})
    company.apply(apps={"new": {"greeting": "Hi", "publish": True}})
    company.apply(apps={"new": {"trial_version": "1.1.0", "trial_share": 10}})
    with company.acting():
        exported = bundles.as_yaml(bundles.export())
    rival.apply(exported)
    assert rival.api.ok("GET", "/api/app/new/")["prompt"] == prompt


def test_a_part_of_broken_json_is_no_answer():
    assert json_in('See [note]: {"a": 1}') == {"a": 1}
    with pytest.raises(Failure):
        json_in('{"name": "root", "children": [{"name": "kid"}, {"name": "ki')


def test_a_pattern_may_hold_chinese_punctuation():
    assert matches(r"订单号：(\d+)", "订单号：123 可以退款吗？") == matches(r"#(\d+)", "＃１２３") == ["123"]


def test_accents_and_soft_hyphens_do_not_hide_a_word(company):
    (api := company.with_knowledge()).upload("a.md", "The café's soft\u00adware")
    assert api.found("cafe") == api.found("software") == ["a.md"]
