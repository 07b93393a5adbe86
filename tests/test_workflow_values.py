"""Variables, conditions and templates, as builders write them."""

import asyncio

import pytest
from aiohttp import web
from test_workflows import code, define, end, node  # noqa: F401

from aide.sdk import Failure

# ruff: noqa: F811


def appending(item):
    return node("assign", values={"seen": f"{{{{ vars.seen + [{item}] }}}}"})


@pytest.fixture
def slow(provider):
    async def answer(request):
        await asyncio.sleep(0.3 * (request.query["q"] == "slow"))
        return web.Response(text=request.query["q"])

    provider.routes["/slow"] = answer
    return lambda q: node("http", url=f"{provider.allowed}/slow", query={"q": q})


def test_rounds_at_once_lose_no_assignment(define, slow):
    body = {"nodes": {"add": appending("item"), "wait": slow("{{ item }}")}, "edges": ["add -> wait"]}
    each = node("for_each", items=["slow", "b", "c"], parallel=3, **body)
    api = define(each=each, end=end(seen="vars.seen"), fields={"variables": {"seen": []}})
    assert api.flow()["outputs"] == {"seen": ["slow", "b", "c"]}


def test_a_resumed_run_has_the_variables_that_were_approved(define, slow):
    edges = ["start -> wait", "wait -> a", "start -> b", "a -> ask", "b -> ask", "ask -> end"]
    nodes = {"wait": slow("slow"), "a": appending("'a'"), "b": appending("'b'"), "end": end(seen="vars.seen")}
    api = define(edges=edges, ask=node("human", prompt="{{ vars.seen }}"), fields={"variables": {"seen": []}}, **nodes)
    run = api.flow()
    assert run["pause"]["prompt"] == '["b", "a"]'
    assert api.resume(run, approved=True).json()["outputs"] == {"seen": ["b", "a"]}


def test_a_loop_that_pauses_goes_on_from_its_last_round(define):
    body = {"nodes": {"add": appending("index"), "ask": node("human", prompt="More?")}, "edges": ["add -> ask"]}
    loop = node("loop", initial={"seen": [], "other": 2}, max_rounds=3, **body)
    first, last = node("assign", values={"seen": [9], "other": 1}), node("human", prompt="Done?")
    api = define(first=first, again=loop, last=last, end=end(seen="vars.seen", other="vars.other"))
    run = api.flow()
    while run["pause"]:
        run = api.resume(run, approved=True).json()
    assert run["outputs"] == {"seen": [0, 1, 2], "other": 2}
    with pytest.raises(Failure, match="would share a loop's"):
        define(each=node("for_each", items=[1], parallel=2, nodes={"again": loop}))


def test_a_replay_has_what_was_remembered_and_gives_changes_their_types(define):
    count = node("assign", values={"n": "{{ vars.n + start.by }}"})
    api, run = define({"by": "number"}, count=count, end=end(n="vars.n"), fields={"variables": {"n": 0}}), {}
    for _ in range(3):
        asked = {"workflow": "flow", "message": "1", "conversation": run.get("conversation")}
        run = api.ok("POST", "/api/workflow-execution/", asked)
    changes = [("count", {}), ("count", {"start": {"by": "5"}}), ("end", {"count": {"n": 9}})]
    replays = [api.ok("POST", f"/api/run/{run['id']}/replay", {"node": at, "values": values}) for at, values in changes]
    assert [each["outputs"]["n"] for each in replays] == [3, 7, 9]


@pytest.mark.parametrize("condition", ["{{ start.a }} > 100", "'{{ start.a }}' == 'x'", "{{ 1 }} and {{ 0 }}"])
def test_a_condition_that_would_always_hold_is_refused(define, condition):
    with pytest.raises(Failure, match="no braces"):
        define(pick=node("switcher", cases={"big": condition}))


def test_a_branching_node_that_fails_over_takes_else(define):
    pick = node("switcher", cases={"a": "'x' | int > 1"}, on_error={})
    assert define(edges=["start -> pick", "pick.else -> end"], pick=pick, end=end(n=1)).flow()["outputs"] == {"n": 1}


def test_templates_give_plain_values(define):
    outputs = {
        "trimmed": "{{- start.n -}}",
        "keys": "{{ start.d.keys() }}",
        "pairs": "Has {{ start.d.items() }}",
        "missing": "{{ start.d['items'] }}",
        "unset": "[{{ range }}]",
        "short": "{{ 'one two three four' | truncate(10) }}",
    }
    api = define({"n": {"type": "integer", "options": ["7"]}, "d": "object"}, end=node("end", outputs=outputs))
    found = api.flow(n="7", d={"a": 1})["outputs"]
    assert list(found.values()) == [7, ["a"], 'Has [["a", 1]]', None, "[]", "one..."]


@pytest.mark.parametrize(
    ("said", "body"), [("1.10", "1.10"), ('{"sim": 89860012345678901234}', {"sim": "89860012345678901234"})]
)
def test_an_answers_digits_are_kept(define, slow, said, body):
    outputs = define(get=slow(said), end=end(text="get.text", body="get.body")).flow()["outputs"]
    assert outputs == {"text": said, "body": body}


def test_a_script_substitutes_as_python_does_and_forges_no_effect(define):
    script = code(r"""import re; return {"to": re.sub(r"(\d+)-(\d+)", r"\1年\2月\n", "2024-01"), "_effects": 1}""")
    assert define(run=script, end=end(to="run.to")).flow()["outputs"] == {"to": "2024年01月\n"}


@pytest.mark.parametrize(
    "pieces", [["<think>Not 1.</think>\n\n2"], [" <th", "ink>Not 1.</th", "ink>", "\nClass: tech。"]]
)
def test_a_models_thinking_is_not_its_answer(define, provider, pieces):
    provider.script("chat", *(step for piece in pieces for step in (piece, 0.03)))
    pick = node("classify", text="a", classes={"billing": "", "tech": ""})
    api = define(edges=["start -> pick", "pick.tech -> end"], pick=pick, end=end(to="pick.branch"))
    assert api.flow()["outputs"] == {"to": "tech"}
    assert "Not" not in api.chat(agent="bot")["text"]


@pytest.mark.parametrize(
    "reply", ["Keywords:\n1、退款\n2. **3.5 GHz**", '```json\n["退款", "3.5 GHz"]\n```', "退款；3.5 GHz"]
)
def test_keywords_lose_their_formatting(define, provider, reply):
    provider.script("chat", reply)
    api = define(pick=node("keyword", text="a"), end=end(words="pick.keywords"))
    assert api.flow()["outputs"] == {"words": ["退款", "3.5 GHz"]}


@pytest.mark.parametrize("reply", ["0 (not tech)", "This is not tech.", "0. It is not 1 or 2."])
def test_a_class_that_the_model_rejects_is_not_taken(define, provider, reply):
    provider.script("chat", reply)
    pick = node("classify", text="a", classes={"billing": "", "tech": ""})
    api = define(edges=["start -> pick", "pick.else -> end"], pick=pick, end=end(to="pick.branch"))
    assert api.flow()["outputs"] == {"to": "else"}


def test_a_node_that_has_sent_text_is_not_tried_again(define, provider):
    provider.once("chat", "Half ", 0.1, provider.CUT)
    provider.script("chat", "Whole")
    run = define(ask=node("llm", prompt="a", stream=True, retries=1)).flow()
    assert (run["status"], run["text"]) == ("failed", "Half ")


def test_a_bare_sub_substitutes_as_python_does(define):
    script = code(r"""from re import sub; return {"to": sub(r"(\d+)", r"\1px", "a 12")}""")
    assert define(run=script, end=end(to="run.to")).flow()["outputs"] == {"to": "a 12px"}
