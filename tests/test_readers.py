"""Nothing opens a document by accident."""

import pytest
from harness import until
from test_console_writes import console, save  # noqa: F401
from test_knowledge import lines

from aide.console.site import url
from aide.knowledge.models import Dataset, Document


@pytest.fixture
def api(company):
    company.apply(groups={"fin": {}})
    return company.with_knowledge()


@pytest.fixture
def bob(company):
    return company.member("knowledge-editor")


def test_a_line_has_its_files_readers_and_stays_with_it(api, bob):
    file = api.upload("set.jsonl", lines(a="apples"))["id"]
    line = f"/api/document/{api.ok('GET', '/api/document/?name=a')['results'][0]['id']}/"
    for refused in (api.patch(line, json={"groups": ["fin"]}), api.post(f"{line}reprocess/")):
        assert (refused.status_code, "set.jsonl" in refused.text) == (409, True)
    api.ok("PATCH", f"/api/document/{file}/", {"groups": ["fin"]})
    assert (api.found("apples"), bob.found("apples")) == (["a"], [])
    assert "another document" in bob.upload("mine.jsonl", lines(a="figs"))["error"]


@pytest.mark.parametrize(("name", "old"), [("red.md", "salary"), ("red.jsonl", lines(a="salary"))])
def test_a_replacement_never_shows_the_old_text_to_new_readers(api, bob, name, old):
    broken, wider = bytes(range(256)), {"users": bob.user.username}
    api.upload(name, old, groups="fin")
    assert api.send_file(name, broken, **wider).status_code == 409
    assert api.upload(name, broken)["status"] == "failed"
    assert api.send_file(name, broken, **wider).status_code == 409
    assert (len(api.found("salary")), bob.found("salary")) == (1, [])
    api.upload(name, old)
    assert api.upload(name, old, **wider)["groups"] == ["fin"]
    assert len(bob.found("salary")) == 1


def test_a_document_whose_readers_were_deleted_opens_only_on_purpose(api, bob, console):  # noqa: F811
    one, two = (api.upload(name, "salary", groups="fin")["id"] for name in ("a.md", "b.md"))
    api.ok("DELETE", "/api/group/fin/")
    page = url(Document, "change", one)
    assert save(console, page).status_code == 302
    for kind in ("users", "groups"):
        api.ok("PATCH", f"/api/document/{two}/", {kind: []})
    assert bob.found("salary") == []
    assert "Open it to everybody" in console.get(page).text
    save(console, page, reopen="on")
    api.ok("PATCH", f"/api/document/{two}/", {"users": [], "groups": []})
    assert sorted(bob.found("salary")) == ["a.md", "b.md"]


def test_a_sources_document_has_the_sources_readers(company, api, console):  # noqa: F811
    pairs = [{"question": "Pears?", "answer": "In autumn."}]
    company.apply(sources={"faq": {"type": "pairs", "dataset": "kb", "everyone": True, "pairs": pairs}})
    pk = until(lambda: api.ok("GET", "/api/document/")["results"])[0]["id"]
    refused = api.patch(f"/api/document/{pk}/", json={"groups": ["fin"]})
    assert (refused.status_code, "source/faq" in refused.text) == (409, True)
    assert "source/faq" in save(console, url(Document, "change", pk), users=api.user.pk).text
    assert save(console, url(Document, "change", pk), metadata="team: a").status_code == 302
    assert not api.settled(pk)["restricted"]


def test_half_a_pair_comes_back_as_it_was_typed(company, api, console):  # noqa: F811
    with company.acting():
        page = console.post(url(Document, "add"), data={"dataset": Dataset.named("kb").pk, "answer": "In autumn."}).text
    assert ("Type both" in page, "In autumn." in page) == (True, True)


@pytest.mark.parametrize(
    ("name", "old", "new"), [("a.md", "figs", "plums"), ("a.jsonl", lines(a="figs"), lines(a="x"))]
)
def test_a_file_outlasts_replacements_that_fail(api, company, server, name, old, new):
    def stored():
        return sorted(path.read_bytes() for path in server.home.glob(f"files/documents/{company.tenant.pk}/*"))

    old, new, broken = (each if isinstance(each, bytes) else each.encode() for each in (old, new, bytes(range(256))))
    path = f"/api/document/{api.upload(name, old)['id']}/"
    for content in (broken * 2, broken):
        assert api.upload(name, content)["status"] == "failed"
        assert api.get(f"{path}file/").content == old
    assert stored() == [broken, old]
    api.upload(name, new)
    until(lambda: stored() == [new])
    api.upload(name, broken)
    api.ok("DELETE", path)
    assert stored() == []
