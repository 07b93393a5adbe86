import gzip
import threading
from datetime import UTC, datetime

import pytest
from aiohttp import web
from harness import ROOT, until
from playwright.sync_api import expect
from test_apps import SECRET, signed
from test_browser import ask

from aide.runs import files
from aide.runs.models import Attachment

RICH = """It costs $5 or $6, and $x^2$ grows.

```python
def f(): return "a"
```

```mermaid
graph LR; A-->B
```

| a | b |
|---|---|
| 1 | 2 |
"""


def serious(page):
    page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())
    found = page.evaluate("axe.run()")["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]


@pytest.fixture
def chat(server, company, page, sign_in):
    sign_in(company.member("builder"), page)
    page.goto(f"{server.url}/chat/bot")
    return page


def answered(page, count):
    expect(page.get_by_role("button", name="Regenerate")).to_have_count(count)


def test_editing_regenerating_and_moving_between_branches(chat, provider):
    for count, text in enumerate(("one", "two"), 1):
        ask(chat, text)
        answered(chat, count)
    chat.get_by_role("button", name="Edit").first.click()
    chat.get_by_role("textbox", name="Edit").fill("uno")
    chat.locator(".asked").get_by_role("button", name="Send").click()
    expect(chat.locator(".actions")).to_contain_text("2 / 2")
    chat.get_by_role("button", name="Regenerate").click()
    expect(chat.locator(".actions")).to_contain_text("3 / 3")
    chat.get_by_label("Previous version").click()
    expect(chat.locator(".actions")).to_contain_text("2 / 3")
    chat.get_by_label("Previous version").click()
    expect(chat.locator(".question")).to_have_text(["one", "two"])
    ask(chat, "three")
    answered(chat, 3)
    assert [m["content"] for m in provider.requests[-1]["messages"][1::2]] == ["one", "two", "three"]


def test_rating_renaming_searching_and_deleting(server, chat, provider, company, sign_in):
    chat.locator("#picker").set_input_files({"name": "n.txt", "mimeType": "text/plain", "buffer": b"Pears ripen."})
    expect(chat.get_by_label("Remove")).to_be_visible()
    ask(chat, "fruit")
    chat.get_by_role("button", name="Not helpful").click()
    assert "Pears ripen." in provider.requests[-1]["messages"][-1]["content"]
    chat.get_by_label("Comment").fill("Too short.")
    chat.get_by_label("Comment").press("Enter")
    expect(chat.get_by_text("Thank you.")).to_be_visible()
    assert "Too short." in sign_in(company.api).get("/admin/runs/feedback/").text
    chat.on("dialog", lambda dialog: dialog.accept("Orchard"))
    chat.get_by_label("Rename").click()
    expect(chat.locator(".row a")).to_have_text("Orchard")
    for text, count in [("stone", 0), ("fruit", 1)]:
        chat.get_by_label("Search conversations").fill(text)
        expect(chat.locator(".row")).to_have_count(count)
    chat.get_by_label("Delete").click()
    expect(chat.locator(".row, .question")).to_have_count(0)


def test_an_old_messages_image_still_shows(chat, company):
    picture = chat.screenshot(clip={"x": 0, "y": 0, "width": 8, "height": 8})
    chat.locator("#picker").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": picture})
    expect(chat.get_by_label("Remove")).to_be_visible()
    for count in (1, 2):
        ask(chat, "look")
        answered(chat, count)
    with company.acting():
        Attachment.objects.update(created_at=datetime(2020, 1, 1, tzinfo=UTC))
    files.sweep()
    chat.reload()
    expect(chat.locator(".question img")).to_have_js_property("naturalWidth", 8)


def test_rich_answers_and_steps_are_accessible_and_load_late(server, chat, provider, company):
    company.apply(
        tools={"sum": {"type": "function", "function": "calculator"}},
        agents={"bot": {"tools": ["sum"], "prompt": "For {{ team }}."}},
        apps={"bot": {"inputs": {"team": "Team"}, "greeting": "**Hi**", "suggestions": ["Show me"], "publish": True}},
    )
    scripts = []
    chat.on("response", lambda response: response.url.endswith(".js") and scripts.append(response))
    chat.reload()
    assert 10_000 < sum(len(gzip.compress(script.body())) for script in scripts) < 120_000
    provider.script("chat", RICH)
    provider.once("chat", provider.calls(("sum", {"expression": "6 * 7"})))
    chat.get_by_role("button", name="Show me").click()
    expect(chat.get_by_label("Team")).to_be_focused()
    assert provider.requests == []
    chat.get_by_label("Team").fill("sales")
    chat.get_by_role("button", name="Show me").click()
    for part in ("math msup", ".hljs-keyword", "img[alt=Chart]", "table"):
        expect(chat.locator(f".answer {part}").first).to_be_visible()
    expect(chat.locator(".answer")).to_contain_text("It costs $5 or $6")
    assert provider.requests[0]["messages"][0]["content"].startswith("For sales.")
    chat.get_by_text("Steps", exact=True).click()
    expect(chat.locator(".timeline pre")).to_contain_text(["6 * 7", "42"])
    for scheme, width in [("light", 1200), ("dark", 1200), ("light", 380)]:
        chat.emulate_media(color_scheme=scheme)
        chat.set_viewport_size({"width": width, "height": 800})
        assert serious(chat) == []
    for path in ("/chat/", "/inbox/", "/skills/", "/debug/bot"):
        chat.goto(server.url + path)
        assert serious(chat) == []


def test_comparing_two_prompts_changes_nothing_until_one_is_saved(server, chat, provider, company, sign_in):
    assert sign_in(company.member("user")).get("/debug/bot").status_code == 404
    chat.goto(f"{server.url}/debug/bot")
    chat.get_by_role("textbox", name="Prompt").last.fill("Be bold.")
    ask(chat, "hello")
    expect(chat.locator(".answer[aria-busy=false]")).to_have_count(2)
    assert sorted(request["messages"][0]["content"] for request in provider.requests) == ["Be bold.", "Be brief."]
    assert company.api.ok("GET", "/api/agent/bot/")["prompt"] == "Be brief."
    with chat.expect_navigation():
        chat.get_by_role("button", name="Save to the agent").last.click()
    assert company.api.ok("GET", "/api/agent/bot/")["prompt"] == "Be bold."


def test_chinese(server, company, chat):
    chat.set_extra_http_headers({"Accept-Language": "zh-CN"})
    chat.reload()
    chat.get_by_label("消息").fill("你好")
    chat.get_by_role("button", name="发送").click()
    expect(chat.get_by_role("button", name="重新生成")).to_be_visible()
    company.apply(budgets={"none": {"tokens": 0}})
    chat.get_by_role("button", name="重新生成").click()
    expect(chat.locator(".answer .error")).to_contain_text("预算已用完")
    chat.goto(f"{server.url}/admin/workflows/workflow/add/")
    chat.locator("#id_key").fill("a b")
    chat.locator("[name=_save]").click()
    expect(chat.get_by_text("并以文字或数字开头")).to_be_visible()
    chat.locator("#id_key").fill("flow")
    chat.locator("[name=_save]").click()
    chat.get_by_label("节点类型").get_by_role("button", name="回答").click()
    expect(chat.get_by_text("向用户发送文本。")).to_be_visible()


def test_the_widget_on_another_site_forgets_the_last_person(server, company, provider, page):
    company.apply(apps={"bot": {"identity_secret": SECRET}})
    token = company.app_client("bot", origins=[provider.allowed]).token
    tag = f'<script src="{server.url}/embed/widget.js" data-app="bot" data-token="{token}"></script>'

    async def shop(request):
        return web.Response(text=f"<!doctype html><title>Shop</title>{tag}", content_type="text/html")

    provider.routes["/shop"], frame = shop, page.frame_locator("iframe")
    assert len(gzip.compress(company.app.get("/embed/widget.js").content)) < 5000
    page.goto(f"{provider.allowed}/shop")
    page.get_by_role("button", name="Chat").click()
    ask(frame, "as a guest")
    answered(frame, 1)
    provider.script("chat", "For Alice", threading.Event())
    page.evaluate("identity => [aide.identify(identity), aide.ask('as Alice')]", signed("alice"))
    expect(frame.locator(".answer .text")).to_have_text("For Alice")
    for identity, titles in [(signed("bob"), []), (None, ["as a guest"]), (signed("alice"), ["as Alice"])]:
        with page.expect_response(
            lambda r, old=page.frames: "/conversations?" in r.url and r.frame not in old
        ) as listed:
            page.evaluate("identity => aide.identify(identity)", identity)
        assert [row["title"] for row in listed.value.json()["results"]] == titles
        expect(frame.locator(".answer")).to_have_count(0)

    refusals = []
    page.on("console", lambda message: refusals.append(message.text))
    page.goto(f"{provider.origin}/shop")
    page.get_by_role("button", name="Chat").click()
    until(lambda: page.wait_for_timeout(50) or any("frame-ancestors" in text for text in refusals))
