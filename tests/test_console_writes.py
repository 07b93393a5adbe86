"""What the console's forms and buttons change."""

import io
import zipfile
from collections import defaultdict

import lxml.html
import pytest
from harness import until
from test_console import busy  # noqa: F401

from aide.console.admin import site
from aide.console.site import url
from aide.core import bundles
from aide.core.models import Definition, Group, User
from aide.knowledge.models import Dataset, Document
from aide.runs.models import Conversation, Run


@pytest.fixture
def console(company, sign_in):
    return sign_in(company.api)


def save(session, address, **changes):
    """Sends the page's form as a browser would."""
    page, fields = lxml.html.fromstring(session.get(address).text), defaultdict(list)
    form = next(form for form in page.forms if form.get("id", "").endswith("_form"))
    for name, value in form.form_values():
        fields[name].append(value.removeprefix("\n").replace("\n", "\r\n"))
    return session.post(address, data=fields | changes)


def act(session, model, action, *rows, **more):
    return session.post(url(model), data={"action": action, "_selected_action": list(rows), **more})


def page_of(company, ref, view="change"):
    with company.acting():
        return url(type(row := Definition.find(ref)), view, row.pk)


def test_saving_any_form_as_it_opens_changes_nothing(busy, console):  # noqa: F811
    busy.apply(agents={"bot": {"prompt": "\nOne\n  two\n"}}, apps={"bot": {"publish": True}})
    with busy.acting():
        before = bundles.as_yaml(bundles.export())
        kinds = [kind for kind in Definition.kinds().values() if "change" in site._registry[kind].offers]
        pages = [url(kind, "change", row.pk) for kind in kinds for row in kind.objects.all()]
    assert [page for page in pages if save(console, page).status_code != 302] == []
    with busy.acting():
        assert bundles.as_yaml(bundles.export()) == before


def test_a_document_is_typed_restricted_disabled_copied_and_deleted(company, console):
    api, reader = company.with_knowledge(), company.member("knowledge-editor")
    company.apply(groups={"hr": {}}, knowledge={"other": {}})
    with company.acting():
        base, other, group = Dataset.named("kb").pk, Dataset.named("other").pk, Group.named("hr").pk
    console.post(url(Document, "add"), data={"dataset": base, "question": "Pears?", "answer": "In autumn."})
    pk = api.settled(api.ok("GET", "/api/document/")["results"][0]["id"])["id"]
    assert reader.found("autumn") == ["Pears?"]

    save(console, url(Document, "change", pk), groups=group, metadata="team: a")
    assert (reader.found("autumn"), api.found("autumn", filters={"team": "a"})) == ([], ["Pears?"])
    for action, found in [("disable", []), ("enable", ["Pears?"])]:
        act(console, Document, action, pk)
        assert api.found("autumn") == found
    console.post(url(Document, "act", pk), data={"do": "reprocess"})
    assert api.settled(pk)["groups"] == ["hr"]

    copy = console.post(url(Document, "act", pk), data={"dataset": other}).headers["Location"].split("/")[-3]
    assert (api.settled(copy)["knowledge"], reader.found("autumn", knowledge=["other"])) == ("other", [])
    console.post(url(Document, "delete", copy), data={"post": "yes"})
    act(console, Document, "delete_selected", pk, post="yes")
    assert api.found("autumn", knowledge=["kb", "other"]) == []


def test_a_long_document_is_read_a_page_at_a_time(company, console):
    pk = company.with_knowledge().upload("a.md", "\n".join(f"# part{i}\ntext{i}." for i in range(60)))["id"]
    page = console.get(f"{url(Document, 'read', pk)}?page=2").text
    assert ("text49." in page, "text50." in page, "text59." in page) == (False, True, True)


def test_people_are_erased_or_deleted_with_what_they_said(company, console):
    ann, bob = company.member("user"), company.member("user")
    for person in (ann, bob):
        person.chat(app="bot")
    act(console, User, "erase", ann.user.pk)
    act(console, User, "delete_selected", bob.user.pk, post="yes")
    with company.acting():
        assert not Conversation.objects.exists()
        assert list(User.objects.filter(pk__in=[ann.user.pk, bob.user.pk])) == [ann.user]


def test_samples_are_typed_uploaded_taken_from_a_run_and_removed(company, console):
    company.apply(eval_datasets={"cases": {}})
    address, run = page_of(company, "eval-dataset/cases", "samples"), company.api.chat("Third?", agent="bot")["id"]
    console.post(address, data={"input": "First?", "expected": "Yes"})
    console.post(address, files={"file": ("a.csv", 'question,tools\nSecond?,"add, clock"')})
    console.post(url(Run, "keep", run), data={"dataset": address.split("/")[-3], "expected": "No"})
    first = lxml.html.fromstring(console.get(address).text).xpath("//*[@name='remove']/@value")[0]
    console.post(address, data={"remove": first})
    assert company.api.ok("GET", "/api/benchmark/dataset/cases/")["samples"] == [
        {"input": "Second?", "tools": ["add", "clock"]},
        {"input": "Third?", "expected": "No"},
    ]


def test_an_app_is_rolled_back_a_run_replayed_and_a_job_started(company, console, provider):
    company.apply(
        agents={"bot": {"prompt": "Be long."}},
        apps={"bot": {"publish": True}},
        schedules={"job": {"target": "app/bot", "message": "hi"}},
    )
    console.post(page_of(company, "app/bot", "versions"), data={"version": "1.0.0"})
    run = company.api.chat(app="bot")
    assert "Be brief." in run["text"]
    step = company.api.ok("GET", f"/api/trace/{run['id']}/")["spans"][-1]["id"]
    again = console.post(url(Run, "replay", run["id"]), data={"step": step}).headers["Location"].split("/")[-3]
    assert (again != run["id"], company.api.stopped(again)["text"]) == (True, run["text"])
    console.post(page_of(company, "schedule/job", "start"))
    until(lambda: len(provider.sent("chat")) == 3)


def test_a_skill_goes_to_the_market_and_off_it(company, console):
    company.apply(skills={"tidy": {"description": "Tidies desks.", "body": "Tidy."}})
    pk, listed = page_of(company, "skill/tidy").split("/")[-3], []
    for action in ("submit", "approve", "reject"):
        act(console, Definition.kinds()["skill"], action, pk)
        listed.append("Tidies desks." in console.get("/skills/").text)
    assert listed == [False, True, False]


def test_deleting_names_what_goes_too_and_what_breaks_and_versions_still_open(company, console):
    company.apply(budgets={"cap": {"tokens": 5, "app": "bot"}})
    assert "Budgets: 1" in console.get(page_of(company, "app/bot", "delete")).text
    address = page_of(company, "agent/bot", "delete")
    assert "to be changed: app/bot" in console.get(address).text
    console.post(address, data={"post": "yes"})
    page = console.get(page_of(company, "app/bot", "versions")).text
    assert ("1.0.0" in page, "agent/bot was not found" in page) == (True, True)


def test_a_tool_that_becomes_another_function_takes_its_arguments(company, console):
    company.apply(tools={"t": {"type": "function", "function": "time"}})
    save(console, page_of(company, "tool/t"), setting_function="calculator")
    assert company.api.tool("t", expression="2^3")["outputs"] == {"result": 8}


def test_a_plugins_wrong_setting_is_named_in_its_form(company, console):
    company.apply(tools={"web": {"type": "http", "url": "https://example.com/a"}})
    assert "must start with http" in save(console, page_of(company, "tool/web"), setting_url="{{ host }}").text


def test_a_person_restores_downloads_exports_and_deletes_their_file(company, provider, sign_in):
    company.apply(agents={"bot": {"files": True}}, apps={"bot": {"publish": True}})
    own, run, versions = sign_in(person := company.member("user")), {}, []
    for text in ("one", "two"):
        provider.once("chat", provider.calls(("write_file", {"path": "a.md", "content": text})))
        run = person.chat(app="bot", conversation=run.get("conversation"))
        versions.append(f"/files/{run['outputs']['files'][0]['id']}")
    own.post(versions[0], data={"restore": ""})
    (latest,) = person.ok("GET", "/api/app-runtime/spaces")["results"]
    assert own.get(f"/files/{latest['id']}?download").text == "one"
    exported = zipfile.ZipFile(io.BytesIO(own.post("/privacy/", data={"export": ""}).content))
    assert [exported.read(name) for name in exported.namelist() if name.endswith("a.md")].count(b"one") == 2
    own.post(versions[1], data={"delete": ""})
    assert person.ok("GET", "/api/app-runtime/spaces")["results"] == []


def test_deleting_warns_of_what_uses_it(company, console):
    nodes = {"start": {"type": "start"}, "ask": {"type": "tool", "tool": "clock"}}
    company.apply(
        tools={"clock": {"type": "function", "function": "time"}},
        agents={"bot": {"tools": ["clock"]}, "other": {"prompt": "Mind the clock."}},
        workflows={"flow": {"nodes": nodes, "edges": ["start -> ask"]}},
    )
    page = console.get(page_of(company, "tool/clock", "delete")).text
    assert [ref in page for ref in ("agent/bot", "workflow/flow", "agent/other")] == [True, True, False]
