"""Bundles and the REST API."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import pytest
from harness import ROOT, first

from aide.core import bundles
from aide.core.models import Revision
from aide.core.schemas import problem
from aide.sdk import Failure

BUNDLE = """\
apps:
  desk: {target: agent/desk, publish: true}
agents:
  desk:
    name: no
    model: big
    knowledge: [手册]
    prompt: |
      First line.
        Second: line.
knowledge:
  手册:
models:
  big: {provider: own, name: big, price: {input: 0.15, output: 0.60, valid_from: 2026-01-01}}
providers:
  own: {type: deepseek, api_key: sk-another-secret}
"""


def summary(changes):
    return [(change.action, change.object, *change.fields) for change in changes]


def test_applying_twice_changes_nothing_and_an_edit_names_its_fields(company):
    assert [change.action for change in company.apply(BUNDLE)] == ["created"] * 5
    assert company.apply(BUNDLE) == []
    assert summary(company.apply(BUNDLE.replace("First", "1st").replace("sk-another", "sk-new"))) == [
        ("updated", "provider/own", "api_key"),
        ("updated", "agent/desk", "prompt"),
        ("updated", "app/desk", "published"),
    ]
    with company.acting():
        assert Revision.objects.filter(ref="agent/desk").count() == 2


def test_an_export_holds_no_secret_and_rebuilds_the_same_objects(company, rival):
    company.apply(BUNDLE)
    with company.acting():
        text = bundles.as_yaml(exported := bundles.export())
    assert "sk-" not in text
    assert company.apply(text) == []
    rival.apply(text)
    with rival.acting():
        assert bundles.export() == exported


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: no", "nmae: no", "line 5: agents.desk.nmae: Unknown field"),
        ("model: big", "model: huge", "line 6: agents.desk.model: Nothing has the key 'huge'"),
        ("knowledge:\n", "knowlege:\n", "line 11: knowlege: Unknown section"),
        ("agent/desk", "agent/none", "line 2: apps.desk.target: agent/none was not found"),
        ("input: 0.15", "input: -1", "line 14: models.big.price.0.input: "),
        ("name: big,", "name: big, kind: embedding,", "line 6: agents.desk.model: 'big' is not a chat model"),
        ("First line.", "{{ oops", "line 8: agents.desk.prompt: Template error"),
        ("name: no", "model: twice", "line 6: found duplicate key"),
        ("  手册:", "  手册: [a]", "line 12: knowledge.手册: Expected"),
        ("deepseek", "acme", "line 16: providers.own.type: "),
        ("  desk: {", "  a b: {", "line 2: apps.a b.key: Use letters"),
    ],
)
def test_an_error_gives_its_line_and_key_and_nothing_is_saved(company, old, new, message):
    with pytest.raises(Failure) as raised:
        company.apply(BUNDLE.replace(old, new))
    assert raised.value.message.startswith(message)
    assert company.api.get("/api/model-provider/own/").status_code == 404


def test_a_bundle_that_explodes_is_refused(company):
    aliases = "\n".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12))
    for text in (f"a0: &a0 [1]\n{aliases}", "a: &a [*a]", "[" * 5000):
        with pytest.raises(Failure, match=r"may hold|not readable|Expected|line"):
            company.apply(text)


def test_the_api_creates_reads_updates_and_deletes(company):
    api = company.member("builder")
    made = api.ok("POST", "/api/agent/", {"key": "new", "prompt": "Hi", "model": "chat"})
    assert api.ok("GET", "/api/agent/new/") == made
    assert api.ok("PUT", "/api/agent/new/", {**made, "top_k": 7}) == {**made, "top_k": 7}
    assert api.ok("PATCH", "/api/agent/new/", {"prompt": "Ho"})["top_k"] == 7
    assert [row["key"] for row in api.ok("GET", "/api/agent/")["results"]] == ["bot", "new"]
    for body, words in [({"key": "new"}, "taken"), ({"key": "x", "promt": ""}, "promt: Unknown"), ([], "dictionary")]:
        response = api.post("/api/agent/", json=body)
        assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text
    assert "cannot change" in api.patch("/api/agent/new/", json={"key": "other"}).text
    assert company.api.delete("/api/model/chat/").json()["detail"] == "It is still used by agent/new."
    api.ok("DELETE", "/api/agent/new/")
    assert api.get("/api/agent/new/").headers["Content-Type"] == "application/problem+json"


def test_the_reference_describes_every_answer_and_its_examples_work(company, provider):
    api = company.api
    document = api.ok("GET", "/api/openapi.json")
    operations = {(method, path): each for path, some in document["paths"].items() for method, each in some.items()}
    assert [
        name for name, each in operations.items() if "content" not in each["responses"].get("200", ["content"])
    ] == []
    assert "knowledge" in [each["name"] for each in operations["get", "/api/document/"]["parameters"]]
    schemas = document["components"]["schemas"]
    assert ("knowledge" in schemas["Dataset"]["properties"], "function" in json.dumps(schemas["Tool"])) == (True, True)

    def described(method, route, path, **sent):
        answer = api.request(method, path, **sent)
        shape = operations[method, route]["responses"][str(answer.status_code)]["content"]["application/json"]["schema"]
        assert problem(shape | {"components": document["components"]}, answer.json(), path) is None
        return answer.json()

    examples = bundles.load((ROOT / "aide/api/reference.yaml").read_text())["examples"]
    for route, body in examples.items():
        route = path = urljoin("/api/", route)
        if "resume" in route:
            provider.once("chat", provider.calls(("clock", {})))
            api = company.app_client("hr")
            run = first(api.events(body=examples["app-runtime/chat"]), "run.paused")["run"]
            path, body = route.format(id=run["id"]), body | {"token": run["pause"]["token"]}
        assert described("post", route, path, json=body).get("error") is None
    api = company.api
    assert described("get", "/api/trace/{id}/", f"/api/trace/{run['id']}/")["status"] == "succeeded"
    described("post", "/api/document/", "/api/document/", data={"knowledge": "policies"}, files={"file": ("a.md", "a")})


def test_a_value_of_the_wrong_shape_is_refused_or_made_right(company):
    api, deep = company.api, json.loads("[" * 60 + "]" * 60)
    for path, body, words in [
        ("agent/", {"key": "a", "agents": [{}]}, "agents: Give a list of"),
        ("budget/", {"key": "a", "tokens": 1, "notify": 1}, "notify: Give a list"),
        ("app-token/", {"app": "bot", "origins": True}, "origins: Give a list"),
        ("agent/", {"key": "a", "options": {"a": "\0"}}, "NUL"),
        ("agent/", {"key": "a", "options": {"a": deep}}, "nested 40 deep"),
        ("agent-runtime/chat", {"agent": "bot", "message": "a", "inputs": {"a": deep}}, "nested 40 deep"),
    ]:
        answer = api.post(f"/api/{path}", json=body)
        assert (answer.status_code, words in answer.text) == (422, True), answer.text
    assert api.post(
        "/api/agent/", content=r'{"\ud800": 1}', headers={"Content-Type": "application/json"}
    ).is_client_error
    assert api.send_file("a.md", "a", "\0").status_code == 422
    assert api.ok("GET", f"/api/chunk/?document={10**30}")["count"] == 0
    company.apply(grants={"all": {"permissions": ["run:app"], "everyone": True, "when": []}})
    assert api.ok("GET", "/api/grant/all/")["when"] == {}


def test_changes_at_once_to_different_fields_are_all_kept(company):
    with ThreadPoolExecutor(3) as pool:
        for n in range(2, 8):
            changes = [{"top_k": n}, {"name": str(n)}, {"prompt": str(n)}]
            list(pool.map(lambda change: company.api.ok("PATCH", "/api/agent/bot/", change), changes))
            saved = company.api.ok("GET", "/api/agent/bot/")
            assert (saved["top_k"], saved["name"], saved["prompt"]) == (n, str(n), str(n))
