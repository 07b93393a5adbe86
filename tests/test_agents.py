"""The agent loop, its context, hooks and failover."""

import json
import threading

import pytest
from harness import text_of, until

ADD = {"type": "script", "code": "def main(a, b):\n    return {'sum': a + b}"}
PIXEL = b"\x89PNG\r\n\x1a\n" + bytes(20)


@pytest.fixture
def agent(company):
    company.apply(tools={"add": ADD, "clock": {"type": "function", "function": "time"}})

    def run(message="hello", **fields):
        company.apply(agents={"bot": fields})
        return company.api.chat(message, agent="bot")

    return run


def fragments(*pieces):
    return [
        {"choices": [{"delta": {"tool_calls": [{"index": i, "id": id, "function": {"name": n, "arguments": a}}]}}]}
        for i, id, n, a in pieces
    ]


def results(provider):
    return [
        m["content"].split("\n", 1)[1].rsplit("\n", 1)[0]
        for m in provider.sent("chat")[-1]["messages"]
        if m["role"] == "tool"
    ]


@pytest.mark.parametrize(
    "pieces",
    [
        [
            (0, "x", "add", '{"a":1,'),
            (1, "y", "add", '{"a":10,'),
            (0, None, None, '"b":2}'),
            (1, None, None, '"b":20}'),
        ],
        [(0, "x", "add", '{"a":1,'), (0, None, None, '"b":2}'), (0, "y", "add", '{"a":10,'), (0, "", None, '"b":20}')],
    ],
)
def test_parallel_calls_in_fragments_each_run_once(agent, provider, pieces):
    provider.once("chat", *fragments(*pieces))
    assert agent(tools=["add"])["status"] == "succeeded"
    assert results(provider) == ['{"sum": 3}', '{"sum": 30}']
    assert [m.get("tool_call_id") for m in provider.requests[-1]["messages"][-2:]] == ["x", "y"]


def test_a_models_mistakes_go_back_to_it(agent, provider):
    provider.once(
        "chat", *fragments((0, "x", "add", "{oops"), (1, "y", "rm", "{}"), (2, "z", "add", '{"a": 1, "b": "2"}'))
    )
    agent(tools=["add"])
    assert [
        words in result for words, result in zip(("not a JSON", "no tool", "TypeError"), results(provider), strict=True)
    ] == [True] * 3


def test_tool_choice(agent, provider):
    agent(tools=["add", "clock"], tool_choice="none")
    assert "tools" not in provider.requests[-1]
    provider.once("chat", provider.calls(("clock", {})))
    agent(tool_choice="clock")
    assert [request.get("tool_choice") for request in provider.requests[-2:]] == [
        {"type": "function", "function": {"name": "clock"}},
        None,
    ]


def test_limits_on_repeats_steps_cost_and_time(company, agent, provider):
    for _ in range(3):
        provider.once("chat", provider.calls(("add", {"a": 1, "b": 1})))
    assert agent(tools=["add"])["outputs"]["stopped"] == "repeated_calls"
    assert (
        company.api.ok("GET", "/api/audit/?object=tool/add&action=call")["count"],
        provider.requests[-1]["tool_choice"],
    ) == (2, "none")
    provider.once("chat", provider.calls(("add", {"a": 1, "b": 1})))
    assert agent(max_steps=1)["outputs"]["stopped"] == "max_steps"
    provider.once("chat", provider.calls(("add", {"a": 1, "b": 1})))
    assert "in cost" in agent(max_cost="0.00001")["error"]["message"]
    provider.script("chat", "so far", threading.Event())
    run = agent(max_seconds=0.5)
    assert (run["error"]["code"], run["text"]) == ("limit", "so far")


def test_structured_output_gets_one_repair(agent, provider):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    provider.once("chat", '{"n": "one"}')
    provider.script("chat", 'Here:\n```json\n{"n": 1}\n```')
    run = agent(output_schema=schema)
    assert (run["outputs"]["output"], run["text"]) == ({"n": 1}, '{"n": 1}')
    assert "answer.n" in provider.requests[-1]["messages"][-1]["content"]
    provider.script("chat", "no")
    assert (agent()["error"]["code"], len(provider.requests)) == ("invalid_output", 4)


def test_of_many_tools_the_most_relevant_are_offered(company, agent, provider):
    topics = {f"t{i}": {**ADD, "description": f"Handles topic{i} requests"} for i in range(30)}
    company.apply(tools=topics | {"resetPassword": ADD, "退款": {**ADD, "description": "办理退款"}})
    run = agent("please reset my password, then topic7 and 退款", tools=[*topics, "resetPassword", "退款"], max_tools=3)
    offered = [tool["function"]["name"] for tool in provider.requests[-1]["tools"]]
    assert sorted(offered) == ["__", "resetPassword", "t7"]
    (note,) = (s for s in company.api.ok("GET", f"/api/trace/{run['id']}/")["spans"] if s["kind"] == "note")
    assert note["output"]["tools"] == offered


def test_a_sub_agent_answers_its_caller_and_knowledge_can_be_a_tool(company, provider):
    company.with_knowledge().upload("a.md", "apples are red")
    company.apply(
        models={"inner": {"provider": "fake", "name": "inner"}},
        agents={
            "boss": {"agents": ["expert"]},
            "expert": {"model": "inner", "knowledge": ["kb"], "knowledge_as_tool": True},
        },
    )
    provider.once("chat", "Asking.", provider.calls(("expert", {"message": "colour?"})))
    provider.once("inner", provider.calls(("search_knowledge", {"query": "apples"})))
    provider.script("inner", "Red [1].")
    provider.script("chat", "They are red.")
    run = company.api.chat(agent="boss")
    assert (run["text"], results(provider), run["citations"][0]["document"]) == (
        "Asking.\n\nThey are red.",
        ["Red [1]."],
        "a.md",
    )
    assert "apples are red" in provider.sent("inner")[-1]["messages"][-1]["content"]


def test_context_keeps_to_its_budget_and_the_trace_says_what_was_cut(company, provider):
    company.apply(agents={"bot": {"context_tokens": 100}})
    provider.script("chat", "word " * 30)
    run = {"conversation": None}
    for i in range(4):
        run = company.api.chat(f"question {i}", agent="bot", conversation=run["conversation"])
    assert [m["content"] for m in provider.requests[-1]["messages"] if m["role"] == "user"] == [
        f"question {i}" for i in (1, 2, 3)
    ]
    assert "the first 2 messages of the history" in company.api.get(f"/api/trace/{run['id']}/").text


def test_prompt_templates_inherit_know_the_user_and_can_be_picked(company, agent, provider):
    company.api.user.department = "IT"
    company.api.user.save()
    base = {"body": "For {{ user.department }}: {% block tone %}plain{% endblock %}."}
    company.apply(prompts={"a": {"parent": "base", "body": "{% block tone %}warm{% endblock %}"}, "base": base})
    provider.once("chat", "2")
    agent(prompt="", prompts=["a", "base"], pick_prompts=True)
    assert provider.requests[-1]["messages"][0]["content"] == "For IT: plain."
    provider.once("chat", {"error": "down"})
    agent()
    assert provider.requests[-1]["messages"][0]["content"] == "For IT: warm.\n\nFor IT: plain."
    assert company.api.patch("/api/prompt/base/", json={"parent": "a"}).status_code == 422


def test_attachments_stay_with_their_conversation_and_their_owner(server, company, provider):
    def upload(name, content):
        return company.app.ok(
            "POST", "/api/app-runtime/files", data={"user": "alice"}, files={"file": (name, content)}
        )["id"]

    provider.script("chat", "ok")
    ids = [upload("a.png", PIXEL), upload("notes.txt", "退款政策".encode("gbk"))]
    assert (
        company.app.post("/api/app-runtime/chat", json={"message": "a", "user": "bob", "attachments": ids}).status_code
        == 404
    )
    run = company.app.chat(user="alice", attachments=ids)
    company.app.chat("again", user="alice", conversation=run["conversation"])
    image, text = provider.requests[-1]["messages"][-1]["content"]
    assert (image["image_url"]["url"][:22], "退款政策" in text["text"]) == ("data:image/png;base64,", True)
    link = f"/api/app-runtime/files/{ids[0]}"
    assert (company.app.get(f"{link}?user=alice").content, company.app.get(f"{link}?user=bob").status_code) == (
        PIXEL,
        404,
    )
    company.app.ok("DELETE", f"/api/app-runtime/conversations/{run['conversation']}?user=alice")
    until(lambda: not list(server.home.glob(f"files/attachments/{company.tenant.pk}/*")))


def hook(point, body, **fields):
    return {"type": "script", "point": point, "code": f"def main(event):\n    {body}", **fields}


def test_hooks_change_runs_models_and_tools_by_priority(company, agent, provider):
    hooks = {
        "second": hook("before_run", "return {'message': event['message'] + ' b'}", priority=2),
        "first": hook("before_run", "return {'message': event['message'] + ' a'}", priority=1, everywhere=True),
        "model": hook("before_model", "return {'messages': event['messages'][1:]}"),
        "arguments": hook("before_tool", "return {'arguments': {'a': 5, 'b': 5}}"),
        "result": hook("after_tool", "return {'result': event['result']['sum'] * 2}"),
        "unbound": hook("before_run", "return {'refuse': 'no'}"),
    }
    company.apply(hooks=hooks)
    provider.once("chat", provider.calls(("add", {"a": 1, "b": 1})))
    agent(tools=["add"], hooks=["second", "model", "arguments", "result"])
    assert (provider.requests[0]["messages"], results(provider)) == ([{"role": "user", "content": "hello a b"}], ["20"])
    assert agent(hooks=["unbound"])["error"] == {"code": "denied", "message": "no"}


@pytest.mark.parametrize("point", ["after_model", "after_run"])
def test_text_is_held_back_until_a_hook_has_seen_it(company, provider, point):
    company.apply(
        hooks={"mask": hook(point, "return {'text': event['text'].replace('secret', '***')}", everywhere=True)}
    )
    provider.script("chat", "the sec", 0.05, "ret")
    events = list(company.app.events(body={"message": "hi"}))
    assert (text_of(events), "sec" in json.dumps(events)) == ("the ***", False)


def test_a_guard_that_crashes_refuses(company, provider):
    company.apply(hooks={"check": hook("before_model", "return 1 / 0", everywhere=True)})
    assert ("guard 'check' failed" in company.app.chat()["error"]["message"], provider.requests) == (True, [])
    company.apply(hooks={"check": {"guard": False}})
    assert company.app.chat()["status"] == "succeeded"


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [(429, "spare"), (503, "spare"), ("slow", "spare"), ("cut", "spare"), (400, ""), ("late", "half")],
)
def test_failover_but_never_after_text(company, provider, trouble, expected):
    spares = {name: {"provider": "fake", "name": name} for name in ("down", "spare")}
    company.apply(models={"chat": {"fallbacks": ["down", "spare"], "first_token_timeout": 0.5}, **spares})
    provider.fail("down", 500)
    provider.script("spare", "spare")
    steps = {"slow": [30], "cut": [provider.CUT], "late": ["half", 0.7, provider.CUT]}
    provider.script("chat", *steps[trouble]) if trouble in steps else provider.fail("chat", trouble)
    run = company.app.chat()
    assert (run["text"], run["status"]) == (expected, "succeeded" if expected == "spare" else "failed")


def test_earlier_results_make_room_and_a_long_one_is_cut(agent, company, provider):
    company.apply(tools={"long": {"type": "script", "code": "def main(n):\n    return f'page{n} ' * 2000"}})
    for n in range(5):
        provider.once("chat", provider.calls(("long", {"n": n})))
    assert agent(tools=["long"], context_tokens=2000)["status"] == "succeeded"
    results = [m["content"] for m in provider.sent("chat")[-1]["messages"] if m["role"] == "tool"]
    assert ("was dropped" in results[0], "page4" in results[-1], "were cut" in results[-1]) == (True, True, True)
    assert sum(map(len, results)) < 4 * 2000
