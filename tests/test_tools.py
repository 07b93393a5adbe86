"""Tool types, and the gateway in front of them."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import jwt
import pytest
from aiohttp import web
from harness import SERVER_URL, until


class Service:
    """Answers with each of `statuses` in turn, and then 200."""

    def __init__(self, company, provider):
        self.company, self.url, self.seen, self.statuses = company, f"{provider.allowed}/api", [], []
        provider.routes["/api"] = provider.routes["/api/a b?"] = self.serve

    async def serve(self, request):
        self.seen.append({"url": request.raw_path, "headers": request.headers, "body": await request.text()})
        body = {"n": len(self.seen), "echo": request.headers.get("X-Key")}
        return web.json_response(body, status=self.statuses.pop(0) if self.statuses else 200)

    def tool(self, **fields):
        self.company.apply(tools={"t": {"type": "http", "url": self.url, **fields}})
        return self.company.api


@pytest.fixture
def service(company, provider):
    return Service(company, provider)


def script(company, body):
    company.apply(tools={"s": {"type": "script", "code": f"def main():\n    {body}"}})
    return company.api.tool("s")


def test_values_stay_values_in_a_request(service):
    fields = {
        "query": {"q": "{{ x }}", "none": "{{ missing }}"},
        "json": {"q": "{{ x }}", "list": "{{ y }}", "in": "<{{ y }}>"},
    }
    api = service.tool(method="POST", url=f"{service.url}/{{{{ part }}}}", headers={"X-Note": "{{ note }}"}, **fields)
    awkward = 'a"\\\n&b={{ 1 }}'
    assert api.tool("t", part="a b?", x=awkward, y=["a", "b"])["status"] == "succeeded"
    assert service.seen[0]["url"] == "/api/a%20b%3F?q=a%22%5C%0A%26b%3D%7B%7B+1+%7D%7D"
    assert json.loads(service.seen[0]["body"]) == {"q": awkward, "list": ["a", "b"], "in": '<["a", "b"]>'}
    assert [
        api.tool("t", **inputs)["status"] for inputs in ({"part": ".."}, {"part": "a b?", "note": "a\r\nX: y"})
    ] == ["failed"] * 2
    assert len(service.seen) == 1
    assert api.patch("/api/tool/t/", json={"url": "https://{{ host }}/"}).status_code == 422


def test_the_secret_and_a_signed_identity_are_sent_and_errors_are_mapped(company, service):
    api = service.tool(auth="header", auth_name="X-Key", secret="hunter22", errors={404: "No such asset."})
    assert "hunter22" not in str(api.tool("t", user={"username": "root"}))
    headers = service.seen[0]["headers"]
    key = jwt.PyJWKSet.from_dict(api.ok("GET", "/api/identity/keys")).keys[0]
    claims = jwt.decode(headers["X-AIDE-Identity"], key, ["EdDSA"], audience=service.url.removesuffix("/api"))
    assert (headers["X-Key"], claims["username"]) == ("hunter22", api.user.username)
    service.statuses = [404]
    assert api.tool("t")["error"]["message"] == "No such asset."


def test_a_private_address_is_refused(service, provider):
    assert "AIDE_ALLOWED_NETWORKS" in service.tool(url=f"{provider.origin}/api").tool("t")["error"]["message"]


def test_arguments_and_results_are_validated(service):
    api = service.tool(input_schema={"properties": {"a": {"type": "number"}}}, output_schema={"required": ["id"]})
    assert (api.tool("t", a="x")["error"]["code"], service.seen) == ("invalid_arguments", [])
    assert api.tool("t", a=1)["error"]["code"] == "invalid_result"


def test_only_what_is_idempotent_is_retried_and_the_breaker_opens(service):
    service.statuses = [503]
    assert service.tool().tool("t")["outputs"]["result"]["n"] == 2
    api, service.statuses = service.tool(method="POST"), [500] * 9
    assert [api.tool("t")["error"]["code"] for _ in range(6)] == ["tool_error"] * 5 + ["breaker_open"]
    assert len(service.seen) == 7
    assert service.tool(fallback={"n": 0}).tool("t")["outputs"] == {"result": {"n": 0}}


def test_the_cache_and_quota_are_for_each_user_and_the_rate_for_all(company, service):
    service.tool(cache_seconds=60, daily_quota=2)
    alice, bob = company.member("builder"), company.member("builder")
    assert [who.tool("t")["outputs"]["result"]["n"] for who in (alice, alice, bob)] == [1, 1, 2]
    assert (alice.tool("t")["error"]["code"], bob.tool("t")["status"]) == ("rate_limited", "succeeded")
    service.tool(daily_quota=None, rate_limit=0)
    assert "0 calls a minute" in bob.tool("t")["error"]["message"]
    entries = company.api.ok("GET", "/api/audit/?action=call")["results"]
    assert [entry["outcome"] for entry in entries[::-1]] == [
        "succeeded",
        "cached",
        "succeeded",
        "rate_limited",
        "cached",
        "rate_limited",
    ]


def test_a_grant_hides_a_tool_and_stays_closed_without_its_role(company, service, provider):
    company.apply(roles={"ops": {}})
    service.tool(roles=["ops"])
    company.apply(agents={"bot": {"tools": ["t"]}}, apps={"bot": {"publish": True}})
    inside, outside = company.member("builder", "ops"), company.member("builder")
    assert (inside.tool("t")["status"], outside.tool("t")["error"]["code"]) == ("succeeded", "denied")
    company.app.chat()
    assert "tools" not in provider.requests[-1]
    company.api.ok("DELETE", "/api/role/ops/")
    company.apply(tools={"t": {"owner": "Another"}})
    assert outside.tool("t")["error"]["code"] == "denied"


def test_a_high_risk_waits_for_its_approver_who_is_told_by_mail(company, service, mailbox):
    boss = company.member()
    boss.user.email = "boss@example.com"
    boss.user.save()
    api = service.tool(method="POST", json="{{ asset }}", risk="high", approver=boss.user.username)
    run = api.tool("t", asset="LT-42")
    assert (run["status"], run["pause"]["token"]) == ("paused", None)
    assert "/inbox/" in until(lambda: [m for m in mailbox if m["To"] == "boss@example.com"])[0].get_payload()
    (waiting,) = boss.ok("GET", "/api/run/pauses")["results"]
    assert ("LT-42" in waiting["prompt"], api.resume(run, waiting["token"], approved=True).status_code) == (True, 404)
    service.tool(json="edited meanwhile")
    assert boss.resume(run, waiting["token"], approved=True).json()["outputs"] == {}
    assert [request["body"] for request in service.seen] == ['"LT-42"']
    assert "own call" in service.tool(approver=api.user.username).tool("t")["error"]["message"]


def test_a_rejected_or_revoked_call_is_not_made(service):
    api = service.tool(confirm=True)
    rejected, revoked = api.tool("t"), api.tool("t")
    service.tool(confirm=False)
    assert api.resume(rejected, approved=False).json()["error"]["code"] == "rejected"
    service.tool(enabled=False)
    assert (api.resume(revoked, approved=True).json()["error"]["code"], service.seen) == ("denied", [])


def test_a_second_model_judges_a_call_against_the_request(company, service, provider):
    company.apply(models={"judge": {"provider": "fake", "name": "judge"}})
    service.tool(judge_model="judge")
    company.apply(agents={"bot": {"tools": ["t"]}})
    for verdict, calls in [("REFUSE: not asked for", 0), ("Allowing it would be wrong", 0), ("ALLOW", 1)]:
        provider.script("judge", verdict)
        provider.once("chat", provider.calls(("t", {})))
        company.api.chat("what time is it", agent="bot")
        assert len(service.seen) == calls
    assert "what time is it" in provider.sent("judge")[0]["messages"][1]["content"]


def test_runaway_scripts_end_in_a_clear_error_while_chats_go_on(company, tmp_path):
    company.apply(tools={"spin": {"type": "script", "code": "def main():\n    while True: pass"}})
    (secret := tmp_path / "secret").write_text("x")
    with ThreadPoolExecutor() as pool:
        spinning = pool.submit(company.api.tool, "spin")
        assert company.app.chat()["status"] == "succeeded"
        assert not spinning.done()
        for body, words in {
            "x = []\n    while True: x.append('a' * 10**6)": "memory limit",
            f"return open('{secret}').read()": "Permission denied",
            "import os\n    return os.environ": "not supported",
            "import socket": "No module",
        }.items():
            assert words in script(company, body)["error"]["message"]
    assert "time limit" in spinning.result()["error"]["message"]
    assert script(company, "return caller['username']")["outputs"]["result"] == company.api.user.username


def test_the_built_in_functions_and_search(company, provider):
    async def page(request):
        return web.Response(text="<script>x</script><h1>Pears</h1><p>They ripen.</p>", content_type="text/html")

    async def search(request):
        query = request.query.get("q") or (await request.json())["query"]
        return web.json_response({"results": [{"title": query, "url": "u", "content": "c"}]})

    provider.routes |= {"/page": page, "/search": search}
    tools = {name: {"type": "function", "function": name} for name in ("time", "calculator", "fetch")}
    company.apply(
        tools=tools
        | {name: {"type": "web_search", "service": name, "url": provider.allowed} for name in ("searxng", "tavily")}
    )
    result = lambda key, **inputs: company.api.tool(key, **inputs)["outputs"].get("result")  # noqa: E731
    assert result("time", time_zone="Asia/Shanghai")["time"].endswith("+08:00")
    assert [result("calculator", expression=text) for text in ("2^10 + sqrt(16)", "[1].pop()", "1/0")] == [
        1028,
        None,
        None,
    ]
    assert (result("fetch", url=f"{provider.allowed}/page"), result("fetch", url=f"{provider.origin}/page")) == (
        "# Pears\n\nThey ripen.",
        None,
    )
    assert [result(name, query="a&b")[0]["title"] for name in ("searxng", "tavily")] == ["a&b"] * 2

    async def blocked(request):
        return web.json_response({"results": [], "unresponsive_engines": [["duckduckgo", "CAPTCHA"]]})

    provider.routes["/search"] = blocked
    assert "CAPTCHA" in company.api.tool("searxng", query="a")["error"]["message"]


def test_the_sql_tool_only_reads(company, provider):
    """Without PostgreSQL, only that the address is guarded."""
    server = urlsplit(SERVER_URL or provider.origin)
    login = {
        "host": "127.0.0.1",
        "port": server.port,
        "database": "postgres",
        "user": server.username or "u",
        "password": server.password or "p",
    }
    company.apply(tools={"db": {"type": "sql", **login}})
    assert "private address" in company.api.tool("db", sql="SELECT 1")["error"]["message"]
    if SERVER_URL:
        company.apply(tools={"db": {"host": "localhost"}})
        assert company.api.tool("db", sql="SELECT 1.5 AS n")["outputs"]["result"] == [{"n": "1.5"}]
        assert company.api.tool("db", sql="CREATE TABLE t (a int)")["status"] == "failed"


def test_an_agent_is_a_tool_and_the_console_has_a_form_to_try_it(company, provider, sign_in):
    provider.script("chat", "Forty-two")
    company.apply(tools={"ask": {"type": "target", "target": "agent/bot"}})
    session = sign_in(company.member("builder"))
    address = re.search(r"/admin/tools/tool/\d+/test/", session.get("/admin/tools/tool/").text)[0]
    assert "Forty-two" in session.post(address, data={"message": "hi"}).text
    form = {
        "key": "new",
        "setting_url": "https://example.com/a",
        "setting_method": "GET",
        "setting_auth": "bearer",
        "setting_query": "q: {{ q }}",
    }
    form |= {"risk": "low", "timeout": 9, "retries": 1, "cache_seconds": 0}
    assert session.post("/admin/tools/tool/add/?type=http", data=form).status_code == 302
    assert company.api.ok("GET", "/api/tool/new/")["query"] == {"q": "{{ q }}"}
