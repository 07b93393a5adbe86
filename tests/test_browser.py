import re
import threading

from harness import Client, until
from playwright.sync_api import expect

expect.set_options(timeout=20_000)


def ask(page, text):
    """`page` may be a frame. After a link, the box is there before the script that listens to it."""
    box = page.get_by_label("Message")
    until(lambda: box.evaluate("() => document.readyState") == "complete")
    box.fill(text)
    box.press("Enter")


def test_the_demo_answers_with_a_citation(installation, page):
    installation.up("--demo")
    page.goto(installation.url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(re.search(r"with password (\S+)", installation.log.read_text())[1])
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="IT help desk").click()
    ask(page, "What does VPN error 809 mean?")
    page.get_by_role("button", name="Source 1").click()
    expect(page.locator("details[open]")).to_contain_text("vpn.md · VPN > Error 809")
    expect(page.locator("details[open]")).to_contain_text("TCP 443")


def test_citations_in_other_styles_are_buttons_and_a_form_starts_from_its_defaults(
    server, company, provider, page, sign_in
):
    for name in "ab":
        company.with_knowledge().upload(f"{name}.md", "pears")
    provider.script(
        "chat", "Both [1, 2]，这个【2】, not [1, 9]. **注意：**3~5 天或 7~9 天\n\n$$\nx\n=\ny\n$$\n\n[1]: a"
    )
    sign_in(company.member("user"), page)
    page.goto(f"{server.url}/chat/bot")
    ask(page, "pears")
    expect(page.locator(".answer .marker")).to_have_text(["1", "2", "2", "1"])
    expect(page.locator(".answer .text")).to_contain_text("]. 注意：3~5 天或 7~9 天")
    expect(page.locator(".answer .maths.block math")).to_be_visible()

    fields = {"gift": {"type": "boolean", "default": True}, "size": {"options": ["S", "M"], "default": "M"}}
    nodes = {"start": {"type": "start"}, "ask": {"type": "human", "prompt": "Which?", "fields": fields}}
    nodes["say"] = {"type": "answer", "text": "{{ ask.gift }} {{ ask.size }}"}
    company.apply(
        workflows={"order": {"nodes": nodes, "edges": ["start -> ask", "ask -> say"]}},
        apps={"order": {"target": "workflow/order", "public": True, "publish": True}},
    )
    page.goto(f"{server.url}/chat/order")
    ask(page, "hello")
    page.locator(".pause").get_by_role("button", name="Send").click()
    expect(page.locator(".answer .text")).to_have_text("true M")


def test_streaming_rejoining_and_stop(server, company, provider, page, sign_in):
    provider.script("chat", "**bold** start", more := threading.Event(), " middle", threading.Event())
    sign_in(company.member("user"), page)
    page.goto(f"{server.url}/chat/bot")
    ask(page, "hello")
    expect(page.locator(".answer strong")).to_have_text("bold")
    page.reload()
    expect(page.locator(".answer .text")).to_have_text("bold start")
    more.set()
    expect(page.locator(".answer .text")).to_have_text("bold start middle")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    until(lambda: provider.open_streams == 0)
    provider.fail("chat", 500)
    ask(page, "again")
    expect(page.locator(".answer .error")).to_contain_text("HTTP 500")
    assert [message["content"] for message in provider.requests[-1]["messages"]][1:3] == [
        "hello",
        "**bold** start middle",
    ]


def test_a_models_text_runs_no_script_and_loads_no_image(server, company, provider, page, sign_in):
    image = f"{provider.origin}/pixel.png"
    provider.script(
        "chat", f"<img src='{image}' onerror='window.ran=1'>\n\n![x]({image}) [go](javascript:window.ran=1) end"
    )
    sign_in(company.member("user"), page)
    page.goto(f"{server.url}/chat/bot")
    ask(page, "<b>hi</b>")
    expect(page.locator(".answer")).to_contain_text("end")
    expect(page.locator(".question")).to_have_text("<b>hi</b>")
    assert page.locator(".answer img, .answer a[href]").count() == 0
    assert [request["path"] for request in provider.requests] == ["/v1/chat/completions"]


def test_the_enter_that_confirms_pinyin_does_not_send(server, company, page, sign_in):
    sign_in(company.member("user"), page)
    page.goto(f"{server.url}/chat/bot")
    page.get_by_label("Message").fill("你好")
    page.get_by_label("Message").dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    assert page.locator(".question").count() == 0
    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_have_text("你好")


def test_from_a_file_to_a_published_app_in_the_console(server, company, provider, page, sign_in):
    def save(button="_save", **fields):
        for name, value in fields.items():
            page.locator(f"#id_{name}").fill(value)
        page.locator(f"[name={button}]").click()

    sign_in(company.member("administrator"), page)
    page.goto(f"{server.url}/admin/")
    page.get_by_role("link", name="Add knowledge base").click()
    provider.embedding.clear()
    company.apply(models={"embed": {"provider": "fake", "name": "embed", "kind": "embedding", "default": True}})
    save(key="fruit")
    page.locator("#files").set_input_files({"name": "pears.md", "mimeType": "text/plain", "buffer": b"Pears ripen."})
    expect(page.locator("[data-busy]")).to_be_visible()
    provider.embedding.set()
    expect(page.locator(".field-state")).to_have_text("ready")

    documents = page.url
    page.get_by_role("link", name="Publish it as an app").click()
    save()
    page.get_by_role("row", name="fruit").get_by_role("link", name="Chat").click()
    ask(page, "pears?")
    expect(page.locator(".sources")).to_contain_text("pears.md")

    page.goto(documents)
    page.get_by_role("link", name="pears.md").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    save(questions="When is fruit ready?")
    page.goto(f"{server.url}/admin/knowledge/knowledge/")
    page.get_by_role("link", name="Test search").click()
    page.locator("#id_query").fill("fruit")
    page.get_by_role("button", name="Search").last.click()
    expect(page.locator(".aide-table")).to_contain_text("Pears ripen.")
    expect(page.locator(".aide-table th")).to_contain_text(["Keyword", "Hybrid"])

    page.goto(f"{server.url}/admin/agents/agent/add/")
    page.get_by_label("fruit").check()
    save(key="grocer", prompt="Talk of fruit.")
    page.get_by_role("link", name="Publish it as an app").click()
    save("_continue")
    expect(page.get_by_text("Version 1.0.0").first).to_be_visible()
    page.get_by_role("link", name="New token").click()
    save()
    run = Client(server.url, page.locator("#token").inner_text()).chat("pears?")
    assert run["citations"][0]["document"] == "pears.md"

    company.apply(grants={"traces": {"permissions": ["view:trace"], "everyone": True}})
    page.goto(f"{server.url}/admin/runs/run/{run['id']}/change/")
    page.locator("summary", has_text="retrieval").click()
    expect(page.locator("details[open]")).to_contain_text("Pears ripen.")


def test_the_api_reference_loads_from_this_server_alone(server, page):
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.partition("/api")[0].partition("/static")[0]))
    page.goto(f"{server.url}/api/docs")
    expect(page.get_by_text("OpenAI-compatible")).to_be_visible()
    assert {host for host in hosts if host.startswith("http")} == {server.url}


def test_confirming_in_the_chat_and_approving_in_the_inbox(server, company, provider, page, sign_in):
    boss, asker = company.member("user"), company.member("user")
    risky = {
        "type": "function",
        "function": "calculator",
        "confirm": True,
        "risk": "high",
        "approver": boss.user.username,
    }
    company.apply(tools={"sum": risky}, agents={"bot": {"tools": ["sum"]}}, apps={"bot": {"publish": True}})
    provider.once("chat", provider.calls(("sum", {"expression": "6 * 7"})))
    sign_in(asker, page)
    page.goto(f"{server.url}/chat/bot")
    ask(page, "hello")
    expect(page.locator(".pause")).to_contain_text("6 * 7")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".pause")).to_contain_text("somebody else")
    chat = page.url
    sign_in(boss, page)
    page.goto(f"{server.url}/inbox/")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("succeeded")
    sign_in(asker, page)
    page.goto(chat)
    expect(page.locator(".answer")).to_contain_text("42")


def test_a_tools_arguments_are_rows_and_not_json(server, company, page, sign_in):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "description": "Any"}}, "required": ["n"]}
    company.apply(tools={"twice": {"type": "script", "code": "def main(n, unit=''): pass", "input_schema": schema}})
    sign_in(company.member("builder"), page)
    page.goto(f"{server.url}/admin/tools/tool/")
    page.get_by_role("link", name="twice").click()
    page.get_by_role("button", name="Add a field").first.click()
    page.keyboard.type("unit")
    page.get_by_label("Required").last.uncheck()
    with page.expect_navigation():
        page.locator("[name=_save]").click()
    schema["properties"]["unit"] = {"type": "string"}
    assert company.api.ok("GET", "/api/tool/twice/")["input_schema"] == schema
