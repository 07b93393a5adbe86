import base64
import hmac
import json
import threading
import time

import httpx
import pytest
from aiohttp import web
from django.utils import timezone
from harness import first, text_of, until

from aide.runs.models import Pause
from aide.sdk import Failure
from aide.workflows.models import Workflow

PIXEL = b"\x89PNG\r\n\x1a\n" + bytes(20)


def node(type, **settings):
    return {"type": type, **settings}


def end(**outputs):
    return node("end", outputs={name: f"{{{{ {value} }}}}" for name, value in outputs.items()})


def code(body, **inputs):
    return node("script", code=f"def main({', '.join(inputs)}):\n    {body}", inputs=inputs)


@pytest.fixture
def define(company):
    """Saves nodes as a chain from `start`, unless edges are given."""

    def save(inputs=None, edges=None, key="flow", fields=None, **nodes):
        nodes = {"start": node("start", inputs=inputs or {}), **nodes}
        chain = [f"{a} -> {b}" for a, b in zip(nodes, list(nodes)[1:], strict=False)]
        company.apply(workflows={key: {"nodes": nodes, "edges": edges or chain, **(fields or {})}})
        return company.api

    return save


@pytest.fixture
def calls(provider):
    """The bodies sent to its `url`, which answers with each of `statuses` and then 200."""

    async def serve(request):
        seen.append(await request.text())
        return web.json_response({"n": len(seen)}, status=seen.statuses.pop(0) if seen.statuses else 200)

    seen = type("Seen", (list,), {"statuses": [], "url": f"{provider.allowed}/mock"})()
    provider.routes["/mock"] = serve
    return seen


def test_a_branch_a_person_and_a_join(define):
    api = define(
        {"amount": "number", "reason": "string"},
        ["start -> size", "size.large -> review", "size.else -> done", "review -> done"],
        size=node("switcher", cases={"large": "start.amount > 100", "a": "start.amount > 1000"}),
        review=node("human", prompt="Refund {{ start.amount }}?"),
        done=end(
            amount="start.amount", reason="start.reason", approved="review.approved | default(true)", review="review"
        ),
    )
    assert api.flow(amount="40", reason=7)["outputs"] == {"amount": 40, "reason": "7", "approved": True, "review": {}}
    run = api.flow(amount=9000, reason="{{ 7 * 7 }}")
    assert run["pause"]["prompt"] == "Refund 9000?"
    outputs = api.resume(run, approved=False).json()["outputs"]
    assert (outputs["approved"], outputs["reason"], api.resume(run, approved=True).status_code) == (
        False,
        "{{ 7 * 7 }}",
        409,
    )
    assert "inputs.amount: 'lots' is not of type" in api.flow(amount="lots", reason="x")["error"]["message"]


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 0), (0, 1), (0, 0)])
def test_a_join_waits_for_both_sides_and_runs_once(define, a, b):
    edges = ["one.yes -> join", "start -> slow", "slow -> one", "start -> two", "two.yes -> join", "two.yes -> also"]
    cases = {name: node("switcher", cases={"yes": f"start.{which}"}) for name, which in (("one", "a"), ("two", "b"))}
    says = {name: node("answer", text=f"{name};") for name in ("join", "also")}
    run = define({"a": "number", "b": "number"}, edges, slow=node("mark", wait=0.1), **cases, **says).flow(a=a, b=b)
    assert run["text"] == "also;" * b + "join;" * (a or b)


@pytest.mark.parametrize(
    ("nodes", "edges", "words"),
    [
        ({"a": node("mark"), "b": node("mark")}, ["start -> a", "a -> b", "b -> a"], "in a cycle"),
        ({"a": node("mark"), "b": node("mark")}, ["start -> a"], "b: It cannot be reached"),
        (
            {"a": node("mark"), "b": end(x="a.tag")},
            ["start -> a", "start -> b"],
            "b: It uses 'a', which is not upstream",
        ),
        (
            {"a": node("switcher", cases={"x": "1"})} | {"b": node("mark")},
            ["start -> a", "a -> b"],
            "a: The edge 'a -> b' must leave by one of: x, else",
        ),
        ({"a": node("llm", promt="x")}, None, "a: prompt: Field required"),
        ({"a": node("llm", prompt="x", model="none")}, None, "a: model/none was not found"),
        ({"a": node("nope")}, None, "a: No installed plugin"),
        ({"a": node("for_each", items=[], nodes={"b": end(x="c.y")})}, None, "a/b: It uses 'c'"),
    ],
)
def test_saving_reports_problems_by_node(define, nodes, edges, words):
    with pytest.raises(Failure, match=words):
        define(edges=edges, **nodes)


def test_retries_timeouts_error_branches_and_defaults(define, calls):
    calls.statuses += [500, 500]
    edges = ["start -> get", "get -> slow", "slow.error -> bad", "slow -> never", "bad -> done"]
    run = define(
        edges=edges,
        get=node("http", url=calls.url, retries=2),
        slow=node("mark", wait=5, timeout=0.1),
        never=node("answer", text="never"),
        bad=code("return 1 / 0") | {"on_error": {"result": 0}},
        done=end(n="get.body.n", slow="slow.error", bad="bad.result"),
    ).flow()
    assert (run["text"], run["outputs"]) == (
        "",
        {"n": 3, "slow": "Node 'slow': It did not finish within 0.1 seconds.", "bad": 0},
    )


def test_retry_continues_from_the_failed_node_and_replay_starts_a_new_run(company, define, calls):
    post = node("http", method="POST", url=calls.url, json={"q": "{{ start.x }}"})
    api = define({"x": "string"}, one=post, two=post, done=end(x="start.x", one="one.body.n", two="two.body.n"))
    calls.statuses += [200, 500]
    run = api.flow(x=(awkward := 'a"\\\n'))
    assert run["error"]["message"].startswith("Node 'two': It answered HTTP 500")
    assert api.ok("POST", f"/api/run/{run['id']}/retry")["outputs"] == {"x": awkward, "one": 1, "two": 3}
    assert json.loads(calls[0]) == {"q": awkward}
    replay = {"node": "two", "values": {"start": {"x": "new"}}}
    again = api.ok("POST", f"/api/run/{run['id']}/replay", replay)
    assert (again["id"] != run["id"], again["outputs"]) == (True, {"x": "new", "one": 1, "two": 4})
    assert api.ok("POST", f"/api/run/{run['id']}/replay", replay | {"only": True})["outputs"]["body"] == {"n": 5}
    assert company.member("builder").post(f"/api/run/{run['id']}/replay", json=replay).status_code == 404


@pytest.mark.parametrize("parallel", [1, 3])
def test_for_each_keeps_order_its_bound_and_the_token_total(define, provider, parallel):
    provider.script("chat", 0.05, "ok", usage=(6, 4))
    body = {"nodes": {"ask": node("llm", prompt="{{ item }}")}, "output": "{{ index }}{{ ask.text }}"}
    api, most = (
        define(
            each=node("for_each", items="{{ range(12) | list }}", parallel=parallel, **body),
            done=end(all="each.output"),
        ),
        0,
    )
    watcher = threading.Thread(target=lambda: results.append(api.flow()))
    results = []
    watcher.start()
    while watcher.is_alive():
        most = max(most, provider.open_streams)
        time.sleep(0.005)
    assert (results[0]["outputs"]["all"], most <= parallel, most > 1) == (
        [f"{i}ok" for i in range(12)],
        True,
        parallel > 1,
    )
    assert results[0]["usage"]["input_tokens"] + results[0]["usage"]["output_tokens"] == 120


def test_a_loops_variables_survive_a_pause(define):
    add = {"nodes": {"add": node("assign", values={"n": "{{ vars.n + index }}"})}}
    api = define(
        sum=node("loop", initial={"n": 0}, until="vars.n > 5", **add),
        bounded=node("loop", max_rounds=3, output="{{ item }}x"),
        ask=node("human", prompt="?"),
        done=end(n="vars.n", rounds="sum.rounds", bounded="bounded"),
    )
    outputs = api.resume(api.flow(), approved=True).json()["outputs"]
    assert outputs == {"n": 6, "rounds": 4, "bounded": {"output": "xxx", "rounds": 3, "done": False}}


def test_a_workflow_is_a_chat_app_that_streams_and_remembers(company, define, provider):
    company.with_knowledge().upload("a.md", "apples are red")
    provider.script("chat", "Red", go := threading.Event(), " [1].")
    define(
        fields={"variables": {"turns": 0}},
        count=node("assign", values={"turns": "{{ vars.turns + 1 }}"}),
        find=node("knowledge", knowledge=["kb"], query="{{ start.message }}"),
        ask=node("llm", prompt="{{ find.text }}", history=5, stream=True),
        sign=node("answer", text=" #{{ vars.turns }}"),
    )
    company.apply(apps={"bot": {"target": "workflow/flow", "publish": True}})
    events = company.app.events(body={"message": "apples"})
    assert first(events, "text.delta")["text"] == "Red"
    go.set()
    *rest, last = events
    assert (text_of(rest), last["run"]["citations"][0]["document"]) == (" [1]. #1", "a.md")
    assert company.app.chat("apples", conversation=last["run"]["conversation"])["text"] == "Red [1]. #2"
    assert (len(provider.requests[-1]["messages"]), company.app.chat("apples")["text"][-2:]) == (3, "#1")
    company.api.ok("DELETE", "/api/knowledge/kb/")
    assert "are red" not in company.api.get(f"/api/trace/{last['run']['id']}/").text


def test_the_model_nodes(company, define, provider):
    async def draw(request):
        return web.json_response({"data": [{"b64_json": base64.b64encode(PIXEL).decode()}]})

    provider.routes["/v1/images/generations"] = draw
    company.apply(models={"art": {"provider": "fake", "name": "art", "kind": "image", "default": True}})
    for reply in ("2", '{"n": "many"}', '{"n": "3"}', "1. VPN\n2. 密码", "A pixel"):
        provider.once("chat", reply)
    edges = [
        "start -> kind",
        "kind.退款 -> data",
        "kind.退款 -> words",
        "data -> picked",
        "picked -> art",
        "art -> seen",
        "seen -> done",
        "words -> done",
    ]
    api = define(
        edges=edges,
        kind=node("classify", text="x", classes={"praise": "", "退款": "refunds"}),
        data=node("extract", text="x", fields={"n": "integer"}),
        words=node("keyword", text="My vpn broke", words=["VPN", "mail"]),
        picked=node("keyword", text="x"),
        art=node("image", prompt="a pixel"),
        seen=node("image", action="describe", prompt="What is it?", image="{{ art.file }}"),
        done=end(n="data.n", words="words.keywords", picked="picked.keywords", seen="seen.text", url="art.url"),
    )
    outputs = api.flow()["outputs"]
    assert api.get(outputs.pop("url")).content == PIXEL
    assert outputs == {"n": 3, "words": ["VPN"], "picked": ["VPN", "密码"], "seen": "A pixel"}


def test_agents_tools_workflows_templates_and_mail(company, define, provider, mailbox):
    provider.script("chat", "From the agent")
    company.apply(tools={"sum": {"type": "function", "function": "calculator"}})
    define({"n": "number"}, key="inner", twice=code("return n * 2", n="{{ start.n }}"), done=end(n="twice.result"))
    api = define(
        {"to": "string"},
        ask=node("agent", agent="bot", message="hi"),
        add=node("tool", tool="sum", arguments={"expression": "1 + 2"}),
        sub=node("workflow", workflow="inner", inputs={"n": "{{ add.result }}"}),
        text=node("template", template="{{ ask.text }}: {{ n }}", inputs={"n": "{{ sub.n }}"}),
        send=node("mail", to="{{ start.to }}", subject="退款\nBcc: x@example.com", text="{{ text.output }}"),
    )
    assert (api.flow(to="a@example.com")["text"], api.flow(to="a@example.com\nBcc: b@example.com")["status"]) == (
        "",
        "failed",
    )
    (mail,) = (each for each in mailbox if each["To"] == "a@example.com")
    assert (mail.get_payload().strip(), mail["X-RcptTo"]) == ("From the agent: 6", "a@example.com")


def test_a_deadline_takes_the_error_branch(company, define):
    ask = node("human", prompt="?", assignee=company.member().user.username, deadline_hours=1)
    api = define(edges=["start -> ask", "ask.error -> late"], ask=ask, late=node("answer", text="Too late"))
    run = api.flow()
    Pause.unscoped.filter(run=run["id"]).update(deadline=timezone.now())
    until(lambda: api.ok("GET", f"/api/run/{run['id']}")["text"] == "Too late")


def test_cron_and_a_signed_webhook_start_runs_once(company, define, calls):
    triggers = {
        "schedule": "0 3 * * *",
        "schedule_inputs": {"x": "cron"},
        "webhook_secret": "whsec_" + base64.b64encode(b"k" * 24).decode(),
    }
    define({"x": "string"}, fields=triggers, post=node("http", method="POST", url=calls.url, body="{{ start.x }}"))
    Workflow.unscoped.filter(tenant=company.tenant).update(next_at=timezone.now())
    until(lambda: calls == ["cron"])

    def deliver(key=b"k" * 24, age=0):
        body, stamp = b'{"x": "hook"}', str(int(time.time() - age))
        signature = base64.b64encode(hmac.digest(key, f"event1.{stamp}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": "event1", "webhook-timestamp": stamp, "webhook-signature": f"v1,{signature}"}
        return httpx.post(f"{company.server.url}/api/webhook/{company.tenant.key}/flow", content=body, headers=headers)

    assert [deliver(key=b"other").status_code, deliver(age=900).status_code] == [401, 401]
    assert deliver().json() == deliver().json()
    until(lambda: calls == ["cron", "hook"])


@pytest.mark.parametrize(
    "template",
    [
        "{{ start.name[:3] }}",
        "{% set start = start.name %}{{ start | replace('ie', '') }}",
        "{% filter replace('x', start.name[0:-2]) %}x{% endfilter %}",
    ],
)
def test_a_variable_has_its_value_wherever_a_template_names_it(define, template):
    assert define({"name": "string"}, say=node("answer", text=template)).flow(name="Annie")["text"] == "Ann"


def test_a_sliced_variable_must_be_upstream_too(define):
    with pytest.raises(Failure, match="'later', which is not upstream"):
        define(say=node("answer", text="{{ later.text[:3] }}"), later=node("answer", text="x"))
