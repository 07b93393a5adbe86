import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from aide.console.admin import site
from aide.console.site import url
from aide.core.models import Tenant
from aide.knowledge.models import Knowledge, Proposal
from aide.runs import files


@pytest.fixture
def busy(company, provider):
    company.with_knowledge(embedded=True).upload("a.md", "apples <script>alert(1)</script>")
    secrets = dict.fromkeys(("signing_secret", "bot_token"), "sk-very-secret-key")
    feed = {"type": "feed", "token": "sk-very-secret-key", "dataset": "kb", "everyone": True}
    company.apply(
        groups={"staff": {}}, connectors={"wiki": {"url": provider.url}}, sources={"feed": feed | {"url": provider.url}}
    )
    company.apply(
        tools={"clock": {"type": "function", "function": "time"}},
        mcp={"remote": {"type": "http", "url": f"{provider.allowed}/mcp", "token": "sk-very-secret-key"}},
        hooks={"pass": {"type": "script", "point": "before_run", "code": "def main(event): pass"}},
        workflows={"flow": {"name": "<script>alert(1)</script>", "webhook_secret": "sk-very-secret-key"}},
        skills={"tidy": {"description": "Tidies.", "body": "<script>alert(1)</script>"}},
        prompts={"base": {"body": "<script>alert(1)</script> {{ topic }}"}},
        intents={"any": {"description": "<script>alert(1)</script>"}},
        categories={"all": {"name": "<script>alert(1)</script>"}},
        channels={"im": {"type": "slack", "app": "bot", "url": provider.allowed, **secrets}},
    )
    company.apply(
        cost_centres={"sales": {}},
        eval_datasets={"cases": {"samples": [{"input": "<script>alert(1)"}]}},
        evaluators={"fast": {"type": "latency", "seconds": 9}},
        experiments={"trial": {"target": "app/bot", "dataset": "cases", "evaluators": ["fast"]}},
        schedules={"nightly": {"target": "agent/bot", "message": "hi"}},
        alerts={"slow": {"metric": "latency", "above": 99}},
        identity_providers={
            "sso": {"type": "feishu", "client_id": "a", "client_secret": "sk-very-secret-key", "url": provider.allowed}
        },
        budgets={"cap": {"cost": 5, "tokens": 10**6}},
        rate_limits={"fair": {"per_minute": 1000}},
        sensitive_policies={"house": {"rules": [{"words": ["<script>alert(1)"]}]}},
        glossaries={"hr": {"terms": "<script>alert(1)", "publish": True}},
        settings={"currency": {"value": "USD"}},
        grants={"traces": {"permissions": ["change:trace"], "everyone": True, "when": {"department": "Audit"}}},
    )
    company.api.tool("clock")
    with company.acting():
        Proposal.objects.create(file=files.keep("a.md", b"", "<script>alert(1)"), knowledge=Knowledge.named("kb"))
    run = company.app.chat("apples <script>alert(1)</script>")
    company.app.ok(
        "POST", "/api/app-runtime/feedback", {"run": run["id"], "rating": "down", "comment": "<script>alert(1)"}
    )
    return company


def test_every_page_opens_for_its_own_tenant_and_for_no_other(busy, rival, sign_in):
    for company in (busy, rival):
        company.apply(roles={"administrator": {"permissions": ["*", "change:trace"]}})
    own, other = sign_in(busy.member("administrator")), sign_in(rival.member("administrator"))
    for model, admin in site._registry.items():
        if model is Tenant:
            assert own.get(url(model)).status_code == 403
            continue
        with busy.acting():
            detail = url(model, "change", model.objects.first().pk)
            pages = [
                url(model, name, model.objects.first().pk)
                for name in admin.pages
                if name not in ("act", "call", "start", "release", "replay", "keep")
            ]
        assert [other.get(page).status_code for page in pages] == [404] * len(pages)
        for address in (
            url(model),
            detail,
            *(page for page in pages if "/file/" not in page),
            *([url(model, "add")] if "add" in admin.offers else []),
        ):
            page = own.get(address)
            assert page.status_code == 200, address
            assert "sk-very-secret-key" not in page.text
            assert "<script>alert" not in page.text
        for name in model.PLUGINS.all() if hasattr(model, "PLUGINS") else ():
            assert name in ("exact", "contains") or "setting_" in own.get(f"{url(model, 'add')}?type={name}").text, name
        assert other.get(detail).status_code in (302, 404), detail
    assert busy.api.user.username not in other.get("/admin/core/usertoken/add/").text


def test_lists_take_no_more_queries_as_they_grow(busy, settings):
    settings.ALLOWED_HOSTS = ["testserver"]
    (client := Client()).force_login(busy.api.user)

    def queries():
        counts = {}
        for model in site._registry:
            with CaptureQueriesContext(connection) as captured:
                assert client.get(url(model)).status_code == 200
            counts[model.__name__] = len(captured)
        return counts

    pool = ThreadPoolExecutor(1)  # Playwright may have left an event loop in this thread
    pool.submit(queries).result()  # fills the caches
    before = pool.submit(queries).result()
    for name in "bcd":
        busy.api.upload(f"{name}.md", name)
        busy.app.chat()
        busy.member()
        busy.apply(agents={name: {"model": "chat"}}, knowledge={name: {"embedding_model": "embed"}})
        busy.apply(apps={name: {"target": f"agent/{name}", "publish": True}})
        busy.apply(models={name: {"provider": "fake", "name": name}})
    pool.submit(queries).result()
    assert pool.submit(queries).result() == before
    assert max(before.values()) <= 14, before


def test_the_console_follows_roles(company, sign_in):
    assert sign_in(company.member("user")).get("/admin/").status_code == 302
    builder = sign_in(company.member("builder"))
    assert "/admin/llm/provider/" not in builder.get("/admin/").text
    assert [builder.get(f"/admin/{page}/").status_code for page in ("agents/agent", "llm/provider", "core/user")] == [
        200,
        403,
        403,
    ]


def test_an_administrator_cannot_become_a_superuser(company, sign_in):
    member = company.member("administrator")
    session, root = sign_in(member), company.api.user
    form = {"username": "x" + root.username, "is_active": "on", "is_superuser": "on", "new_password": "long enough one"}
    assert session.post(f"/admin/core/user/{root.pk}/change/", data=form).status_code == 403
    assert session.post("/admin/core/user/add/", data=form).status_code == 302
    assert not type(root).unscoped.get(username=form["username"]).is_superuser
    assert "valid choice" in session.post("/admin/core/usertoken/add/", data={"user": root.pk}).text


def test_a_superuser_adds_a_tenant_and_works_in_it(company, sign_in):
    session, key = sign_in(company.api), f"new-{company.tenant.key}"
    assert session.post("/admin/core/tenant/add/", data={"key": key}).status_code == 302
    session.post("/admin/core/tenant/", data={"action": "switch", "_selected_action": Tenant.objects.get(key=key).pk})
    assert not re.search(r">\s*bot\s*<", session.get("/admin/agents/agent/").text)
    assert "builder" in session.get("/admin/core/role/").text


def test_an_empty_key_box_keeps_the_key(company, provider, sign_in):
    session = sign_in(company.api)
    address = re.search(r"/admin/llm/provider/\d+/change/", session.get("/admin/llm/provider/").text)[0]
    assert session.post(address, data={"type": "openai", "base_url": provider.url, "timeout": 9}).status_code == 302
    company.app.chat()
    assert provider.requests[0]["headers"]["Authorization"] == "Bearer sk-very-secret-key"


def test_names_and_values_are_lines_that_keep_their_types(company, sign_in):
    variables = {"count": 0, "code": "007", "note": "a: b\nc\u2028d", "seen": [{"x": None}]}
    company.apply(workflows={"flow": {"variables": variables}})
    session = sign_in(company.member("builder"))
    address = re.search(r"/admin/workflows/workflow/\d+/change/", session.get("/admin/workflows/workflow/").text)[0]
    shown = unescape(re.search(r'(?s)<textarea name="variables".*?>(.*?)</textarea>', session.get(address).text)[1])
    assert "as name: value" in session.post(address, data={"time_zone": "UTC", "variables": "count"}).text
    assert session.post(address, data={"time_zone": "UTC", "variables": f"{shown}\r\nwho：小明"}).status_code == 302
    assert company.api.ok("GET", "/api/workflow/flow/")["variables"] == variables | {"who": "小明"}


def test_a_model_can_be_tried_and_a_job_with_no_schedule_says_so(company, provider, sign_in):
    session = sign_in(company.api)
    assert "Show all" not in (listing := session.get("/admin/llm/model/").text)
    provider.fail("chat", 401)
    assert "HTTP 401" in session.post(re.search(r"/admin/llm/model/\d+/test/", listing)[0], data={"message": "hi"}).text
    session.post("/admin/observing/schedule/add/", data={"key": "job", "target": "agent/bot", "time_zone": "UTC"})
    assert "It has no schedule" in session.get("/admin/observing/schedule/").text


def test_a_form_that_is_refused_as_it_is_saved_keeps_what_was_typed(company, sign_in):
    company.apply(workflows={"flow": {}}, knowledge={"kb": {}})
    form = {
        "key": "desk",
        "target": "workflow/flow",
        "greeting": "An hour of work",
        "review_share": 0,
        "trial_share": 0,
    }
    with company.acting():
        form["knowledge"] = Knowledge.named("kb").pk
    page = sign_in(company.api).post("/admin/publishing/app/add/", data=form).text
    assert "nodes have their own" in page
    assert "An hour of work</textarea>" in page
    assert company.api.get("/api/app/desk/").status_code == 404
