"""An export of our own making, with each kind of node that is converted."""

import json
from itertools import pairwise

from aiohttp import web

from aide.core import importing
from aide_importers.dify import Dify

MODEL = {"provider": "x", "name": "gpt-x", "completion_params": {"temperature": 0.5, "top_p": 1}}


def export(url):
    def selector(text):
        return text.split(".")

    nodes = {
        "1": {"type": "start", "variables": [{"variable": "words", "type": "paragraph", "required": True}]},
        "2": {
            "type": "code",
            "code_language": "python3",
            "code": "def main(text):\n    return {'items': text.split()}",
            "variables": [{"variable": "text", "value_selector": selector("1.words")}],
        },
        "3": {
            "type": "iteration",
            "iterator_selector": selector("2.items"),
            "output_selector": selector("4.output"),
            "start_node_id": "3s",
        },
        "3s": {"type": "iteration-start"},
        "4": {
            "type": "template-transform",
            "template": "{{ w | upper }}",
            "variables": [{"variable": "w", "value_selector": selector("3.item")}],
        },
        "5": {
            "type": "if-else",
            "cases": [
                {
                    "case_id": "true",
                    "conditions": [
                        {"variable_selector": selector("3.output"), "comparison_operator": "contains", "value": "B"}
                    ],
                }
            ],
        },
        "6": {
            "type": "http-request",
            "method": "post",
            "url": url,
            "headers": "Authorization: Bearer abc",
            "body": {"type": "json", "data": '{"all": {{#3.output#}}, "q": "{{#sys.query#}}"}'},
        },
        "7": {
            "type": "llm",
            "model": MODEL,
            "prompt_template": [{"role": "system", "text": "Keep {{braces}} {{#1.words#}}"}],
        },
        "8": {"type": "variable-aggregator", "variables": [selector("6.body"), selector("7.text")]},
        "9": {
            "type": "assigner",
            "items": [
                {
                    "variable_selector": selector("conversation.n"),
                    "operation": "+=",
                    "input_type": "constant",
                    "value": 2,
                }
            ],
        },
        "10": {"type": "answer", "answer": "{{#conversation.n#}} {{#8.output#}}"},
        "11": {"type": "code", "code_language": "python3", "code": "import numpy\ndef main():\n    return {}"},
        "12": {"type": "tool", "tool_name": "weather"},
        "13": {"type": "knowledge-retrieval", "dataset_ids": ["abc"], "query_variable_selector": selector("sys.query")},
        "14": {"type": "answer", "title": "Stray", "answer": "x"},
    }
    links = "1>2 2>3 3s>4 3>5 5.true>6 5.false>7 6>8 7>8 8>9 9>10 1>13 5.never>11 11>12"
    nodes["5"]["cases"].append(
        {"case_id": "never", "conditions": [{"variable_selector": selector("1.words"), "comparison_operator": "empty"}]}
    )
    edges = [
        {"source": a.partition(".")[0], "sourceHandle": a.partition(".")[2] or "source", "target": b}
        for a, b in (link.split(">") for link in links.split())
    ]
    graph = {
        "nodes": [
            {"id": id, "data": data, "parentId": "3" if id in ("3s", "4") else None} for id, data in nodes.items()
        ],
        "edges": edges,
    }
    return {
        "app": {"name": "Demo", "mode": "advanced-chat"},
        "workflow": {"graph": graph, "conversation_variables": [{"name": "n", "value": 1}]},
    }


def imported(server, company, path, app):
    path.write_text(json.dumps(app))
    return server.run("import", "dify", path, "--tenant", company.tenant.key).stderr


def test_a_workflow_runs_and_what_did_not_carry_over_is_listed(server, company, provider, tmp_path):
    async def echo(request):
        return web.Response(body=await request.read())

    provider.routes["/echo"] = echo
    notes = imported(server, company, tmp_path / "demo.yml", export(f"{provider.allowed}/echo"))
    for words in (
        "script2: it cannot run",
        "import numpy",
        "todo1:",
        "weather",
        "'Stray' is not connected",
        "credentials",
        "gpt-x",
        "top_p",
        "Fill knowledge/demo-1",
    ):
        assert words in notes
    assert "abc" not in company.api.get("/api/workflow/demo/").text

    def run(words):
        return company.api.ok(
            "POST", "/api/workflow-execution/", {"workflow": "demo", "message": 'say "hi"', "inputs": {"words": words}}
        )["text"]

    assert run("a b") == '3 {"all":["A","B"],"q":"say \\"hi\\""}'
    assert "Keep {{braces}} c" in run("c")


def test_lists_numbers_statuses_and_extraction_behave_as_in_dify(company, provider):
    def bound(**selectors):
        return [{"variable": name, "value_selector": text.split(".")} for name, text in selectors.items()]

    below = {"variable_selector": ["s", "n"], "comparison_operator": "<", "value": "5"}
    twice = {"code": "def main(x):\n    return {'both': [x, x]}", "outputs": {"both": {"type": "array[number]"}}}
    fields = [{"name": "city", "type": "string", "required": True}, {"name": "days", "type": "number"}]
    request = {"method": "get", "url": f"{provider.allowed}/missing", "params": "keyword:a\napi_key:hunter2"}
    handled = {"error_strategy": "default-value", "default_value": [{"key": "body", "value": "none"}]}
    nodes = {
        "s": {"type": "start", "variables": [{"variable": "n", "type": "number"}]},
        "if": {"type": "if-else", "conditions": [below]},
        "l": {"type": "code", "code_language": "python3", "code": "def main():\n    return {'all': [1, 2]}"},
        "i": {"type": "iteration", "iterator_selector": ["l", "all"], "output_selector": ["t", "both"]},
        "t": {"type": "code", "code_language": "python3", "variables": bound(x="i.item"), **twice},
        "h": {"type": "http-request", **request, **handled},
        "x": {"type": "parameter-extractor", "query": ["h", "body"], "parameters": fields},
        "e": {"type": "end", "outputs": bound(flat="i.output", body="h.body", ok="x.__is_success", days="x.days")},
    }
    nodes["i"]["start_node_id"] = "t"
    graph = {
        "nodes": [{"id": id, "data": data, "parentId": "i" if id == "t" else None} for id, data in nodes.items()],
        "edges": [
            {"source": a, "sourceHandle": "false", "target": b} for a, b in pairwise(n for n in nodes if n != "t")
        ],
    }
    with company.acting():
        made = importing.convert(Dify, {"flow.yml": json.dumps({"app": {}, "workflow": {"graph": graph}}).encode()}, {})
    assert ("keyword" in str(made.bundle), "hunter2" in str(made)) == (True, False)
    company.apply(**made.bundle)
    for answer, ok in (('{"city": "Oslo"}', 1), ("No idea.", 0)):
        provider.script("chat", answer)
        assert company.api.flow()["outputs"] == {"flat": [1, 1, 2, 2], "body": "none", "ok": ok, "days": 0}
    assert company.api.flow(n=3)["outputs"] == {}


def test_a_chat_app_becomes_an_agent(server, company, tmp_path):
    config = {"model": MODEL, "pre_prompt": "Speak {{language}} {#1}", "opening_statement": "Hi"}
    assert "opening statement" in imported(
        server, company, tmp_path / "old.yml", {"app": {"mode": "chat"}, "model_config": config}
    )
    assert "Speak Chinese {#1}" in company.api.chat(agent="old", inputs={"language": "Chinese"})["text"]


def test_a_classifier_a_loop_and_a_list_run(server, company, provider, tmp_path):
    def add(selector):
        return {"variable_selector": selector, "operation": "+=", "input_type": "constant", "value": 2}

    classes = [{"id": "a", "name": "Fruit"}, {"id": "b", "name": "Other"}]
    nodes = {
        "1": {"type": "start"},
        "2": {"type": "question-classifier", "classes": classes, "query_variable_selector": ["sys", "query"]},
        "3": {
            "type": "loop",
            "start_node_id": "3s",
            "loop_variables": [{"label": "n", "var_type": "number", "value_type": "constant", "value": "1"}],
            "break_conditions": [{"variable_selector": ["3", "n"], "comparison_operator": "≥", "value": "5"}],
        },
        "3s": {"type": "loop-start"},
        "4": {"type": "assigner", "items": [add(["3", "n"])]},
        "5": {
            "type": "list-operator",
            "variable": ["env", "sizes"],
            "order_by": {"enabled": True, "value": "desc"},
            "limit": {"enabled": True, "size": 2},
        },
        "6": {"type": "answer", "answer": "{{#2.class_name#}} {{#3.n#}} {{#5.result#}} {{#5.last_record#}}"},
        "7": {"type": "answer", "answer": "No"},
    }
    links = [("1", "source", "2"), ("2", "a", "3"), ("2", "b", "7"), ("3s", "source", "4")]
    links += [("3", "source", "5"), ("5", "source", "6")]
    graph = {
        "nodes": [{"id": id, "data": d, "parentId": "3" if id in ("3s", "4") else None} for id, d in nodes.items()],
        "edges": [dict(zip(("source", "sourceHandle", "target"), link, strict=True)) for link in links],
    }
    workflow = {"graph": graph, "environment_variables": [{"name": "sizes", "value": [1, 3, 2]}]}
    imported(server, company, tmp_path / "more.yml", {"app": {"mode": "advanced-chat"}, "workflow": workflow})
    for said, text in [("1", "Fruit 5 [3, 2] 2"), ("2", "No")]:
        provider.script("chat", said)
        assert company.api.ok("POST", "/api/workflow-execution/", {"workflow": "more", "message": "a"})["text"] == text


def converted(company, **parts):
    with company.acting():
        made = importing.convert(Dify, {"flow.yml": json.dumps({"app": {"mode": "workflow"}, **parts}).encode()}, {})
    company.apply(**made.bundle)
    return made.bundle


def test_a_text_that_is_json_is_pasted_into_a_body(company, provider):
    given = [{"variable": "s", "value_selector": ["1", "s"]}]
    body = {"type": "json", "data": '{"model": "pasted", "input": [], "n": {{#2.output#}}, "s": "{{#2.output#}}"}'}
    nodes = {
        "1": {"type": "start", "variables": [{"variable": "s", "type": "paragraph"}]},
        "2": {"type": "template-transform", "template": "{{ s }}\n", "variables": given},
        "3": {"type": "http-request", "method": "post", "url": f"{provider.allowed}/v1/embeddings", "body": body},
    }
    edges = [{"source": a, "target": b, "sourceHandle": "source"} for a, b in pairwise(nodes)]
    converted(company, workflow={"graph": {"nodes": [{"id": i, "data": n} for i, n in nodes.items()], "edges": edges}})
    company.api.flow(s="[42]")
    assert [(sent["n"], sent["s"]) for sent in provider.sent("pasted")] == [([42], "[42]")]


def test_a_chat_apps_form_carries_over(company, provider):
    form = [
        {"select": {"variable": "lang", "label": "Language", "default": "French"}},
        {"text-input": {"variable": "user", "required": True}},
    ]
    bundle = converted(company, model_config={"pre_prompt": "{{lang}} for {{user}}", "user_input_form": form})
    assert bundle["apps"]["flow"]["inputs"] == {"user_": "user"}
    assert "French for Bob" in company.api.chat(agent="flow", inputs={"user_": "Bob"})["text"]
