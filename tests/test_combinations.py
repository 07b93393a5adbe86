"""Features together."""

import threading

import pytest
from harness import Client, until
from playwright.sync_api import expect
from test_browser import ask

from aide.core import bundles
from aide.core.models import Group, UserToken
from aide.messaging import replies
from aide.sdk import Failure, json_in, matches
from aide.signin.roster import Roster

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
    assert json_in('See [note], [[b]] and {"a": ...}: {"a": 1}') == {"a": 1}
    with pytest.raises(Failure):
        json_in('{"name": "root", "children": [{"name": "kid"}, {"name": "ki')


def test_a_pattern_may_hold_chinese_punctuation():
    assert matches(r"订单号：(\d+)", "订单号：123 可以退款吗？") == matches(r"#(\d+)", "＃１２３") == ["123"]


def test_accents_and_soft_hyphens_do_not_hide_a_word(company):
    (api := company.with_knowledge()).upload("a.md", "The café's soft\u00adware")
    assert api.found("cafe") == api.found("software") == ["a.md"]


def scoped(company, user, *permissions):
    with company.acting():
        return Client(company.server.url, UserToken(user=user, permissions=list(permissions)).issue())


def test_a_limited_token_stays_limited_after_a_pause_and_reaches_nothing_else_of_its_user(company):
    company.apply(groups={"board": {}})
    company.with_knowledge().upload("pay.md", "zebra", groups="board")
    nodes = {"start": {"type": "start"}, "ask": {"type": "human", "prompt": "Go?"}}
    nodes["find"] = {"type": "knowledge", "knowledge": ["kb"], "query": "zebra"}
    company.apply(workflows={"flow": {"nodes": nodes, "edges": ["start -> ask", "ask -> find"]}})
    limited, own = scoped(company, company.api.user, "run:workflow/flow"), company.api.chat(agent="bot")
    done = limited.resume(limited.flow(), approved=True).json()
    assert (done["status"], done["citations"]) == ("succeeded", [])
    assert [run["id"] for run in limited.ok("GET", "/api/trace/")["results"]] == [done["id"]]
    assert limited.get(f"/api/run/{own['id']}").status_code == 404
    assert limited.delete("/api/app-runtime/personal-data").status_code == 403


def test_a_restricted_answer_reaches_no_overseer_by_a_review_a_memory_or_a_new_file(company, provider):
    company.apply(groups={"board": {}}, roles={"watch": {"permissions": ["view:trace"]}})
    api, watcher = company.with_knowledge(), company.member("watch")
    company.apply(agents={"bot": {"memory": "user"}, "plain": {"memory": "user"}})
    api.upload("pay.md", "salary zebra", groups="board")
    provider.once("chat", "It is zebra.")
    api.ok("POST", "/api/app-runtime/feedback", {"run": api.chat("salary", agent="bot")["id"], "rating": "down"})
    until(lambda: any(m["kind"] == "episode" for m in api.ok("GET", "/api/app-runtime/memories")["results"]))
    api.chat("salary again", agent="plain")
    bonus = api.upload("bonus.md", "bonus zebra")["id"]
    api.chat("bonus", agent="bot")
    api.ok("PATCH", f"/api/document/{bonus}/", {"groups": ["board"]})
    api.upload("bonus.md", "bonus zebra.")
    until(lambda: [run for run in watcher.ok("GET", "/api/trace/?target=review")["results"] if run["ended_at"]])
    for run in watcher.ok("GET", "/api/trace/")["results"]:
        assert "zebra" not in watcher.get(f"/api/trace/{run['id']}/").text, run["target"]


def test_a_new_app_gets_nothing_of_a_deleted_one_with_its_key(company):
    limited = scoped(company, company.api.user, "run:app/bot")
    limited.chat(app="bot")
    company.api.ok("DELETE", "/api/app/bot/")
    company.apply(apps={"bot": {"publish": True}})
    assert limited.get("/api/run/pauses").status_code == 401
    assert company.api.ok("GET", "/api/app-runtime/conversations?app=bot")["results"] == []


def test_a_budget_that_is_changed_back_counts_what_was_spent_meanwhile(company, provider):
    provider.script("chat", "Hi", usage=(10, 5))
    company.apply(budgets={"cap": {"tokens": 5000}})
    company.app.chat()
    company.apply(budgets={"cap": {"period": "day", "tokens": 10**6}})
    provider.script("chat", "Hi", usage=(9000, 5))
    company.app.chat()
    company.apply(budgets={"cap": {"period": "month", "tokens": 5000}})
    assert company.app.post("/api/app-runtime/chat", json={"message": "hi"}).status_code == 429


def test_a_groups_name_may_hold_a_comma(company):
    company.apply(groups={"sales": {"name": "Sales"}, "emea": {"name": "Sales, EMEA"}})
    with company.acting():
        (change,) = Roster(f'username,groups\nc{company.tenant.key},"Sales, EMEA"', dry_run=True).changes
    assert "groups emea;" in change


def test_an_agents_own_hook_holds_though_its_workflow_has_it_too(company, provider):
    nodes = {"start": {"type": "start"}, "ask": {"type": "agent", "agent": "bot", "message": "x", "stream": False}}
    nodes["end"] = {"type": "end", "outputs": {"said": "{{ ask.text }}"}}
    company.apply(
        hooks={"hide": hook("after_run", "{'text': event['text'].replace('42', '**')}")},
        agents={"bot": {"hooks": ["hide"]}},
        workflows={"flow": {"nodes": nodes, "edges": ["start -> ask", "ask -> end"], "hooks": ["hide"]}},
    )
    provider.script("chat", "It is 42")
    assert company.api.flow()["outputs"] == {"said": "It is **"}


def test_a_limited_token_has_no_memory_or_file_from_another_app(company, provider):
    apps = {"bot": {"publish": True}, "other": {"target": "agent/bot", "publish": True}}
    company.apply(agents={"bot": {"memory": "user"}}, apps=apps)
    provider.script("chat", "Noted")
    api = company.api
    file = api.ok("POST", "/api/app-runtime/files?app=bot", files={"file": ("pay.txt", b"90k")})["id"]
    api.chat("My salary is 90k", app="bot", attachments=[file])
    until(lambda: api.ok("GET", "/api/app-runtime/memories")["results"])
    limited = Client(company.server.url, api.ok("POST", "/api/token", {"permissions": ["run:app/other"]})["token"])
    for client, knows in ((limited, False), (api, True)):
        client.chat(question := f"My salary? {knows}", app="other")
        assert ("90k" in str(next(sent for sent in provider.sent("chat") if question in str(sent)))) == knows
        assert client.get(f"/api/app-runtime/files/{file}").is_success == knows


def test_deleting_an_app_withdraws_its_approvals(company, provider):
    company.apply(tools={"pay": PAY}, agents={"bot": {"tools": ["pay"]}}, apps={"bot": {"publish": True}})
    provider.once("chat", provider.calls(("pay", {"to": "ann"})))
    run = company.api.chat(app="bot")
    company.api.ok("DELETE", "/api/app/bot/")
    assert (run["status"], company.api.stopped(run["id"])["status"]) == ("paused", "cancelled")
    assert company.api.ok("GET", "/api/run/pauses")["results"] == []


def test_groups_whose_names_are_alike(company):
    text = f'username,groups\nu{company.tenant.key},"C++ Team;C# Team;Équipe;équipe;Sales, EMEA;Night Shift"\n'
    company.apply(groups={"night-shift": {}})
    with company.acting():
        Roster(text)
        assert sorted(Group.objects.values_list("name", flat=True)) == [
            "",
            "C# Team",
            "C++ Team",
            "Sales, EMEA",
            "Équipe",
        ]


def test_a_replaced_question_takes_its_approval_and_later_files_with_it(company, provider):
    company.apply(tools={"pay": PAY}, agents={"bot": {"tools": ["pay"]}}, apps={"bot": {"publish": True}})
    api, first = company.app, company.app.chat("one")
    file = api.ok("POST", "/api/app-runtime/files", files={"file": ("a.txt", b"the invoice")})["id"]
    provider.once("chat", provider.calls(("pay", {"to": "ann"})))
    second = api.chat("two", conversation=first["conversation"], attachments=[file])
    assert "the invoice" in str(provider.requests[-1])
    edited = api.chat("three", conversation=first["conversation"], replaces=first["id"])
    assert (second["status"], api.stopped(second["id"])["status"]) == ("paused", "cancelled")
    assert "the invoice" not in edited["text"]


def test_a_question_that_is_still_being_answered_is_known_to_the_next(company, provider):
    provider.once("chat", go := threading.Event(), "ok")
    talk = next(company.app.events(body={"message": "My order is 12"}))["conversation"]
    until(lambda: provider.open_streams)
    assert "My order is 12" in company.app.chat("Where is it?", conversation=talk)["text"]
    go.set()


def test_a_messenger_gets_doubts_and_sources_and_no_internals(company):
    run = {"status": "succeeded", "text": "梨【1】", "citations": [{"n": 1, "document": "pears.md"}]}
    with company.acting():
        doubted = replies.worded(run | {"outputs": {"verification": {"passed": False}}})
        assert doubted == "梨【1】\n\nThe sources do not support all of this answer.\n\n[1] pears.md"
        assert replies.worded(run | {"text": "", "outputs": {"finish_reason": "stop"}}).strip() == "Done."


def test_the_page_follows_an_approval_that_is_given_elsewhere(company, provider, server, page, sign_in):
    boss = company.member()
    pay = PAY | {"confirm": False, "risk": "high", "approver": boss.user.username}
    company.apply(tools={"pay": pay}, agents={"bot": {"tools": ["pay"]}}, apps={"bot": {"publish": True}})
    provider.once("chat", provider.calls(("pay", {"to": "ann"})))
    provider.script("chat", "Paid")
    sign_in(company.member("user"), page)
    page.goto(f"{server.url}/chat/bot")
    ask(page, "Pay Ann")
    expect(page.locator("#messages")).to_contain_text("Waiting for somebody")
    (pause,) = boss.ok("GET", "/api/run/pauses")["results"]
    boss.resume({"id": pause["run"]}, pause["token"], approved=True)
    expect(page.locator(".answer .text")).to_have_text("Paid")
