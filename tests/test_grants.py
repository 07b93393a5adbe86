"""Grants, scoped tokens, reading others' traces, and the audit log."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import psycopg
import pytest
from harness import SERVER_URL, Client

from aide.core.models import Definition, UserToken
from aide.runs.oversight import WITHHELD


@pytest.fixture
def granted(company):
    def member(*permissions, roles=()):
        client = company.member(*roles)
        company.apply(grants={client.user.username: {"permissions": permissions, "users": [client.user.username]}})
        return client

    return member


def test_a_grant_opens_one_object_and_binding_needs_the_right_to_use(company, granted, sign_in):
    company.with_knowledge()
    company.apply(knowledge={"payroll": {}}, agents={"other": {}})
    hidden = company.api.upload("pay.md", "apples", "payroll")
    person = granted("change:agent/bot", "change:knowledge/kb", "run:knowledge/kb")
    assert [[row["key"] for row in person.ok("GET", f"/api/{kind}/")["results"]] for kind in ("agent", "dataset")] == [
        ["bot"],
        ["kb"],
    ]
    assert [person.get(path).status_code for path in ("/api/agent/other/", f"/api/document/{hidden['id']}/")] == [
        404,
        404,
    ]
    assert person.post("/api/agent/", json={"key": "new"}).status_code == 403
    assert (person.upload("a.md", "apples")["status"], person.send_file("a.md", "a", "payroll").status_code) == (
        "ready",
        403,
    )
    assert person.post("/api/retrieval/search", json={"knowledge": ["payroll"], "query": "a"}).status_code == 403
    assert "may not bind" in person.patch("/api/agent/bot/", json={"knowledge": ["payroll"]}).text
    console = sign_in(person)
    with company.acting():
        pages = [
            "",
            "knowledge/document/",
            "knowledge/document/add/",
            "knowledge/dataset/add/",
            f"agents/agent/{Definition.find('agent/bot').pk}/change/",
        ]
    assert [page for page in pages if "payroll" in console.get(f"/admin/{page}").text] == []
    assert ["/admin/agents/agent/" in (menu := console.get("/admin/").text), "/admin/llm/model/" in menu] == [
        True,
        False,
    ]
    company.apply(agents={"bot": {"knowledge": ["payroll"]}})
    person.ok("PATCH", "/api/agent/bot/", {"prompt": "What is bound may stay."})
    company.api.ok("DELETE", "/api/knowledge/kb/")
    company.apply(knowledge={"kb": {}})
    assert person.get("/api/knowledge/kb/").status_code == 403


def test_a_grant_can_depend_on_attributes(company):
    company.apply(
        apps={"bot": {"public": False}},
        grants={"sales": {"permissions": ["run:app/bot"], "everyone": True, "when": {"department": "Sales"}}},
    )
    person = company.member("user")
    for department, expected in [("", 403), ("sales", 200), ("Legal", 403)]:
        person.user.department = department
        person.user.save()
        assert person.post("/api/app-runtime/chat", json={"app": "bot", "message": "a"}).status_code == expected


def test_others_traces_need_their_own_grant_are_audited_and_hide_restricted_passages(company, granted, sign_in):
    author = company.member("user")
    company.with_knowledge().upload("pay.md", "Salaries are 42000", users=[author.user.username])
    company.apply(apps={"two": {"target": "agent/bot", "public": True, "publish": True}})
    plain, other, quoting = (
        author.chat(text, app=app) for text, app in [("hi", "bot"), ("hi", "two"), ("salaries", "bot")]
    )
    later = author.chat("again", app="bot", conversation=quoting["conversation"])
    assert company.member("administrator").get(f"/api/trace/{plain['id']}/").status_code == 404
    reader = granted("view:trace/bot")
    assert [reader.get(f"/api/trace/{run['id']}/").status_code for run in (plain, other)] == [200, 404]
    (entry,) = company.api.ok("GET", f"/api/audit/?run={plain['id']}")["results"]
    assert (entry["actor"], entry["action"]) == (f"user:{reader.user.pk}", "read")
    console = sign_in(reader)
    for run in (quoting, later):
        pages = [reader.get(f"/api/trace/{run['id']}/"), console.get(f"/admin/runs/run/{run['id']}/change/")]
        pages.append(reader.get(f"/api/agent-session/{run['conversation']}/"))
        assert ("42000" in run["text"], {("42000" in page.text, WITHHELD in page.text) for page in pages}) == (
            True,
            {(False, True)},
        )


def test_scoped_and_short_lived_tokens_and_deactivation(server, company, sign_in):
    person = company.member("builder")
    session = sign_in(person)
    with company.acting():
        scoped = Client(server.url, UserToken(user=person.user, permissions=["view:agent", "view:audit"]).issue())
    assert [scoped.get(f"/api/{kind}/").status_code for kind in ("agent", "tool", "audit")] == [200, 403, 403]
    assert scoped.post("/api/token", json={"permissions": ["view:tool"]}).status_code == 403
    brief = Client(server.url, scoped.ok("POST", "/api/token", {"seconds": 60})["token"])
    assert [
        brief.get("/api/agent/").status_code,
        brief.get("/api/tool/").status_code,
        brief.post("/api/token", json={}).status_code,
    ] == [200, 403, 403]
    UserToken.unscoped.filter(user=person.user).exclude(parent=None).update(expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    person.user.save()
    assert brief.get("/api/agent/").status_code == 401
    for person.user.is_active in (False, True):
        person.user.save()
    assert (person.get("/api/agent/").status_code, session.get("/chat/").status_code) == (401, 302)


def test_changes_are_audited_alike_from_anywhere_with_no_secret(server, company, sign_in, tmp_path):
    company.api.ok("PATCH", "/api/model-provider/fake/", {"api_key": "sk-second-secret", "timeout": 5})
    (tmp_path / "b.yaml").write_text("groups: {staff: {name: One}}")
    server.run("apply", tmp_path / "b.yaml", "--tenant", company.tenant.key)
    with company.acting():
        pk = Definition.find("group/staff").pk
    sign_in(admin := company.member("administrator")).post(f"/admin/core/group/{pk}/change/", data={"name": "Two"})
    admin.ok("DELETE", "/api/group/staff/")
    entries = (log := company.api.get("/api/audit/")).json()["results"]
    assert [(e["action"], e["changes"]) for e in entries if e["object"] == "group/staff"] == [
        ("delete", {}),
        ("change", {"name": ["One", "Two"]}),
        ("create", {"name": [None, "One"]}),
    ]
    changes = next(e["changes"] for e in entries if e["object"] == "provider/fake")
    assert (changes, "secret" in log.text) == ({"timeout": ["60", "5"], "api_key": ["(hidden)"] * 2}, False)


def test_keys_rotate_and_the_doctor_finds_a_tampered_log(installation, provider):
    def sql(statement):
        with closing(
            psycopg.connect(installation.env["AIDE_DATABASE_URL"])
            if SERVER_URL
            else sqlite3.connect(installation.home / "aide.sqlite3")
        ) as database:
            database.execute(statement)
            database.commit()
        return installation.run("doctor", check=False).stdout

    installation.env["AIDE_SECRET_KEY"] = "old"
    tool = {
        "type": "http",
        "url": f"{provider.allowed}/v1/embeddings",
        "method": "POST",
        "json": {"model": "t", "input": []},
    }
    installation.apply(
        {
            "providers": {"fake": {"base_url": provider.url, "api_key": "sk-kept"}},
            "models": {"chat": {"provider": "fake", "name": "chat"}},
            "tools": {"t": tool | {"auth": "bearer", "secret": "t-kept"}},
            "groups": {"a": {}, "b": {}},
            "settings": {"mask_in_storage": {"value": True}},
        }
    )
    installation.apply(
        {"tools": {"pay": {"type": "script", "code": "def main(to):\n  return len(to)", "confirm": True}}}
    )
    paused = json.loads(installation.run("run", "tool/pay", "--input", "to=ann@example.com", "--json").stdout)
    installation.env["AIDE_SECRET_KEY"] = "new"
    assert "saved under another" in installation.run("rotate", check=False).stderr
    installation.run("rotate", AIDE_OLD_SECRET_KEYS="old")
    installation.run("run", "model/chat", "hi")
    installation.run("run", "tool/t")
    assert [request["headers"]["Authorization"] for request in provider.requests] == ["Bearer sk-kept", "Bearer t-kept"]
    api = Client(installation.up().url, installation.run("token", "user/admin").stdout)
    assert api.resume(paused, approved=True).json()["outputs"] == {"result": len("ann@example.com")}
    installation.stop()
    assert "whole" in installation.run("doctor", check=False).stdout
    assert "last 1 entries" in sql("DELETE FROM core_auditentry WHERE action = 'call' AND object = 'tool/pay'")
    assert "was edited" in sql("UPDATE core_auditentry SET actor = 'user:9' WHERE object = 'group/a'")
    assert "removed or moved" in sql("DELETE FROM core_auditentry WHERE object = 'group/b'")
