import html
import io
import json
import re
import zipfile

from aiohttp import web
from harness import until

from aide.agents.models import Skill
from aide.core import importing
from aide_importers.openapi import OpenApi

SKILL = (
    "---\nname: expenses\ndescription: Files expense claims.\nkeywords: 报销, receipt\n---\nUse the form in forms.md."
)
FILES = {
    "expenses/SKILL.md": SKILL,
    "expenses/forms.md": "Form F-17",
    "expenses/scripts/total.py": "def main(items):\n    return sum(items)\n\nif __name__ == '__main__':\n    main()",
    "expenses/scripts/upload.py": "import requests",
    "expenses/scripts/setup.sh": "echo",
}


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def system(provider):
    return provider.requests[-1]["messages"][0]["content"]


def test_a_skill_is_imported_and_loads_only_when_needed(server, company, provider, tmp_path):
    (archive := tmp_path / "skill.zip").write_bytes(zipped(FILES))
    done = server.run("import", "skill", archive, "--tenant", company.tenant.key)
    assert [name in done.stderr for name in ("upload.py cannot run", "setup.sh cannot run", "total.py")] == [
        True,
        True,
        False,
    ]
    clock = {"clock": {"type": "function", "function": "time"}}
    company.apply(tools=clock, skills={"expenses": {"tools": ["clock"]}}, agents={"bot": {"skills": ["expenses"]}})
    company.api.chat("hello", agent="bot")
    assert (
        "Files expense claims." in system(provider),
        "forms.md" in system(provider),
        "clock" in str(provider.requests[-1]["tools"]),
    ) == (True, False, False)
    company.api.chat("我要报销", agent="bot")
    assert "Use the form" in system(provider)
    provider.once("chat", provider.calls(("load_skill", {"skill": "expenses"})))
    script = {"skill": "expenses", "file": "scripts/total.py", "arguments": {"items": [40, 2]}}
    provider.once(
        "chat",
        provider.calls(
            ("load_skill", {"skill": "expenses", "file": "forms.md"}), ("run_skill_script", script), ("clock", {})
        ),
    )
    said = [m["content"] for m in json.loads(company.api.chat("hello", agent="bot")["text"]) if m["role"] == "tool"]
    assert [words in each for words, each in zip(("Use the form", "F-17", "42", "weekday"), said, strict=True)] == [
        True
    ] * 4


def test_the_market_serves_what_was_reviewed(company, provider, sign_in):
    company.apply(agents={"bot": {"installed_skills": True}})
    member = company.member("builder")
    session = sign_in(member)
    session.post("/skills/", data={"key": "tidy", "description": "Tidies up.", "body": "Reviewed text"})
    assert (
        session.post("/skills/", data={"add": "tidy"}).status_code,
        member.post("/api/skill/tidy/approve/").status_code,
    ) == (404, 403)
    company.api.ok("POST", "/api/skill/tidy/approve/")
    member.ok("PATCH", "/api/skill/tidy/", {"body": "Edited text"})
    assert "Reviewed" not in member.chat("tidy", agent="bot")["text"]
    session.post("/skills/", data={"add": "tidy"})
    assert "Reviewed text" in member.chat("tidy", agent="bot")["text"]
    other = company.member("builder")
    assert "Reviewed" not in other.chat("tidy", agent="bot")["text"]
    company.apply(skills={"tidy": {"roles": ["builder"]}})
    assert "Reviewed text" in other.chat("tidy", agent="bot")["text"]
    with company.acting():
        assert (
            "Edited text"
            in session.post(f"/admin/agents/skill/{Skill.named('tidy').pk}/test/", data={"message": "tidy"}).text
        )


def test_a_folder_reloads_and_reports_what_is_broken(server):
    stored = Skill.unscoped.filter(folder="claims")
    (folder := server.home / "skills/claims").mkdir(parents=True)
    (folder / "SKILL.md").write_text(SKILL)
    until(lambda: stored.filter(key="expenses", problem=""))
    (folder / "SKILL.md").write_text("no front matter")
    until(lambda: stored.filter(problem__contains="must start with", body__contains="Use the form"))
    (folder / "SKILL.md").write_text(SKILL.replace("Use the", "Take the"))
    until(lambda: stored.filter(problem="", body__contains="Take the form"))


def pets(version, url):
    pet = {
        "type": "object",
        "required": ["id", "name"],
        "properties": {"id": {"readOnly": True}, "name": {"type": "string"}},
    }
    pet["properties"]["mother"] = {"$ref": "#/x/Pet"}
    old, tags = version == "2.0", {"type": "array", "items": {"type": "string"}}
    get = [
        {"name": "pet-id", "in": "path", "required": True},
        {"name": "tags", "in": "query"} | (tags if old else {"schema": tags}),
    ]
    body = {"schema": {"$ref": "#/x/Pet"}}
    post = (
        {"parameters": [{"name": "pet", "in": "body", **body}]}
        if old
        else {"requestBody": {"content": {"application/json": body}}}
    )
    where = (
        {"swagger": version, "schemes": ["http"], "host": url.partition("//")[2]}
        if old
        else {"openapi": version, "servers": [{"url": url}]}
    )
    upload = {"post": {"requestBody": {"content": {"image/png": {}}}}}
    paths = {
        "/pets/{pet-id}": {"get": {"operationId": "getPet", "parameters": get}},
        "/pets": {"post": post},
        "/photo": upload,
    }
    return json.dumps({**where, "x": {"Pet": pet}, "paths": paths})


def test_openapi_parameters_are_sent_in_their_styles(company, provider):
    async def serve(request):
        return web.json_response([request.query_string, request.content_type, request.headers["Authorization"]])

    span = {"type": "object", "properties": {"from": {"type": "integer"}, "to": {"type": "integer"}}}
    parameters = [
        {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}},
        {"name": "tags", "in": "query", "style": "pipeDelimited", "schema": {"type": "array"}},
        {"name": "age", "in": "query", "style": "deepObject", "schema": span},
        {"name": "page", "in": "query", "schema": span},
        {"name": "free", "in": "query", "schema": {"type": "object"}},
        {"name": "Authorization", "in": "header", "required": True, "schema": {"type": "string"}},
    ]
    body = {"content": {"application/xml": {}, "application/merge-patch+json": {}}}
    paths = {"/pets/{id}": {"patch": {"operationId": "mend", "parameters": parameters, "requestBody": body}}}
    files, provider.routes["/pets/7"] = {"a": json.dumps({"openapi": "3.1.0", "paths": paths}).encode()}, serve
    with company.acting():
        tool = importing.convert(OpenApi, files, {"base_url": provider.allowed}).bundle["tools"]["mend"]
    assert list(tool["input_schema"]["properties"]) == ["id", "tags", "age", "page", "body"]
    company.apply(tools={"mend": tool | {"confirm": False, "secret": "Key abcd"}})
    run = company.api.tool("mend", id="7", tags=["a", "b"], age={"from": 1}, page={"to": 2}, body={})
    assert run["outputs"]["result"] == ["tags=a|b&age[from]=1&to=2", "application/merge-patch+json", "***"]
    assert company.api.tool("mend", id="")["error"]["code"] == "invalid_arguments"


def test_openapi_operations_become_tools_in_the_console(company, provider, sign_in):
    async def serve(request):
        return web.json_response({"url": request.raw_path, "body": await request.text()})

    provider.routes |= {"/pets/7": serve, "/pets": serve}
    session = sign_in(company.member("builder"))
    for version, query in {"2.0": "tags=a%2Cb", "3.0.3": "tags=a&tags=b", "3.1.0": "tags=a&tags=b"}.items():
        form = {"kind": "openapi", "key_prefix": f"v{version}-"}
        preview = session.post(
            "/admin/import/", data=form, files={"file": ("pets.json", pets(version, provider.allowed))}
        ).text
        assert "POST /photo was left out" in preview
        session.post(
            "/admin/import/",
            data={"bundle": html.unescape(re.search(r'name="bundle" value="(.*?)"', preview, re.S)[1])},
        )
        assert (
            company.api.tool(f"v{version}-getPet", pet_id=7, tags=["a", "b"])["outputs"]["result"]["url"]
            == f"/pets/7?{query}"
        )
        run = company.api.tool(f"v{version}-post-pets", body={"name": "Rex"})
        assert company.api.resume(run, approved=True).json()["outputs"]["result"]["body"] == '{"name":"Rex"}'


def test_openapi_schemas_that_are_put_together(company):
    base = {"type": "object", "properties": {"id": {"readOnly": True}, "name": {"pattern": r"^\p{L}+$"}}}
    pet = {"nullable": True, "allOf": [base, {"required": ["id", "name"]}]}
    ids = {"name": "ids", "in": "query", "explode": False, "schema": {"allOf": [{"type": "array"}]}}
    add = {"parameters": [ids], "requestBody": {"content": {"application/json": {"schema": pet}}}}
    paths = {"/pets": {"post": add | {"operationId": "add", "security": [{"one": [], "two": []}]}}}
    files = {"a": json.dumps({"openapi": "3.0.3", "paths": paths}).encode()}
    with company.acting():
        made = importing.convert(OpenApi, files, {"base_url": "http://localhost:1"})
    company.apply(**made.bundle)
    statuses = [company.api.tool("add", body=body)["status"] for body in ({"name": "Rex"}, None, {})]
    assert (statuses, "join" in made.bundle["tools"]["add"]["query"]["ids"]) == (["paused", "paused", "failed"], True)
    assert all(words in " ".join(made.notes) for words in ("one and two", "is not checked"))
