import pytest
from playwright.sync_api import expect

from aide.workflows.models import Workflow

expect.set_options(timeout=20_000)


@pytest.fixture
def editor(server, company, page, sign_in):
    company.apply(workflows={"flow": {}})
    sign_in(company.member("builder"), page)
    page.set_viewport_size({"width": 1700, "height": 1000})
    page.goto(f"{server.url}/admin/workflows/workflow/{Workflow.unscoped.get(tenant=company.tenant).pk}/editor/")
    return page


def box(page, id):
    return page.locator(f".react-flow__node[data-id={id}]")


def palette(page, label):
    return page.get_by_label("Node types").get_by_role("button", name=label, exact=True)


def stored(company, page):
    expect(page.locator(".toolbar [role=status]")).to_have_text("Saved")
    return company.api.ok("GET", "/api/workflow/flow/")


def test_a_workflow_is_built_by_dragging_then_run_approved_and_published(company, editor, mailbox):
    page, before = editor, "start"
    box(page, "start").click()
    page.get_by_label("Add to Inputs").click()
    page.get_by_label("Inputs name 1").fill("amount")
    page.get_by_label("Inputs value 1").select_option("number")
    for label, id, y in [("Person", "human", 520), ("Mail", "mail", 640), ("Answer", "answer", 760)]:
        palette(page, label).drag_to(page.locator(".react-flow__pane"), target_position={"x": 600, "y": y})
        box(page, before).locator(".source:not(.on-error)").drag_to(box(page, id).locator(".target"))
        before = id
    expect(box(page, "human").locator(".problem")).to_be_visible()
    box(page, "human").click()
    page.get_by_label("Prompt", exact=True).fill("Refund ")
    page.get_by_label("Insert a variable into Prompt").select_option("start.amount")
    box(page, "mail").click()
    for label, text in {
        "To": "desk@example.com",
        "Subject": "Refund",
        "Text": "Approved: {{ human.approved }}",
    }.items():
        page.get_by_label(label, exact=True).fill(text)
    box(page, "answer").click()
    page.get_by_label("Text", exact=True).fill("Done")
    assert stored(company, page)["edges"] == ["start -> human", "human -> mail", "mail -> answer"]

    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_label("amount").fill("40")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(box(page, "human").locator(".paused")).to_be_visible()
    expect(page.locator("#outcome")).to_contain_text("Refund 40")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".box.succeeded")).to_have_count(4)
    assert [mail.get_payload().strip() for mail in mailbox if mail["To"] == "desk@example.com"] == ["Approved: true"]

    box(page, "answer").click()
    page.get_by_label("Text", exact=True).fill("Changed")
    page.get_by_text("Run it").click()
    page.get_by_role("button", name="Run this node alone").click()
    expect(page.locator("aside pre").last).to_contain_text("Changed")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_role("alert")).to_contain_text("Published as app/flow, version 1")
    assert company.app_client("flow").chat("7")["pause"]["prompt"] == "Refund 7"

    page.get_by_role("button", name="History").click()
    page.get_by_label("Compare with").select_option(index=2)
    expect(page.locator(".diff")).to_contain_text("+    text: Changed")
    page.get_by_role("button", name="succeeded").last.click()
    expect(page.locator(".toolbar [role=status]")).to_have_text("A past run")
    box(page, "answer").click()
    expect(page.get_by_label("Text", exact=True)).to_have_value("Done")


def test_the_keyboard_undo_copy_and_a_plugins_node(company, editor):
    page = editor
    box(page, "start").focus()
    page.keyboard.press("Enter")
    palette(page, "Mark").press("Enter")
    page.get_by_label("Tag", exact=True).fill("{{ start.message }}")
    box(page, "mark").focus()
    for keys in ("Control+c", "Control+v", "Control+v"):
        page.keyboard.press(keys)
    expect(box(page, "mark3")).to_be_visible()
    page.keyboard.press("Control+z")
    page.get_by_role("button", name="Tidy").click()
    box(page, "mark2").click()
    page.keyboard.press("Delete")
    box(page, "start").click()
    page.get_by_label("Id", exact=True).fill("begin")
    page.keyboard.press("Tab")
    saved = stored(company, page)
    assert (saved["edges"], saved["nodes"]["mark"]["tag"], len(saved["nodes"])) == (
        ["begin -> mark"],
        "{{ begin.message }}",
        2,
    )


def test_a_stale_tab_keeps_its_edits_and_overwrites_nothing(company, editor):
    stale = editor.context.new_page()
    stale.goto(editor.url)
    for page, label in [(editor, "Mark"), (stale, "End")]:
        box(page, "start").click()
        palette(page, label).click()
        expect(box(page, label.lower())).to_be_visible()
        stored(company, editor)
    expect(stale.get_by_role("alert")).to_contain_text("Somebody else saved")
    assert (list(stored(company, editor)["nodes"]), box(stale, "end").count()) == (["start", "mark"], 1)


def test_numbers_and_names_are_typed_key_by_key_and_a_renamed_case_keeps_its_edge(company, editor):
    nodes = {"start": {"type": "start"}, "pick": {"type": "switcher", "cases": {"o": "start", "mid": "true"}}}
    nodes["ask"] = {"type": "llm", "prompt": "{{ start | tojson }}"}
    company.apply(
        workflows={"flow": {"nodes": nodes, "edges": ["start -> pick", "pick.mid -> ask", "pick.else -> ask"]}}
    )
    (page := editor).reload()
    box(page, "ask").click()
    page.get_by_label("Temperature").press_sequentially("0.05")
    box(page, "pick").click()
    page.get_by_label("Cases name 2").clear()
    page.get_by_label("Cases name 2").press_sequentially("order")
    page.get_by_label("Cases name 1").clear()
    page.get_by_label("Cases name 1").press_sequentially("elsewhere")
    box(page, "start").click()
    for id in ("my-start", "begin"):
        page.get_by_label("Id", exact=True).fill(id)
        page.keyboard.press("Tab")
    expect(box(page, "begin")).to_be_visible()
    saved = stored(company, page)
    assert (saved["nodes"]["ask"]["temperature"], saved["nodes"]["ask"]["prompt"]) == (0.05, "{{ begin | tojson }}")
    assert saved["nodes"]["pick"]["cases"] == {"elsewhere": "begin", "order": "true"}
    assert saved["edges"] == ["begin -> pick", "pick.order -> ask", "pick.else -> ask"]
