import json
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from harness import until
from test_knowledge import lines

from aide.core.models import Group


@pytest.fixture
def staff(company):
    """A builder in the group `hr`, and one outside it."""
    company.with_knowledge(embedded=True)
    company.apply(groups={"hr": {}})
    inside, outside = company.member("builder"), company.member("builder")
    with company.acting():
        inside.user.groups.add(Group.named("hr"))
        inside.user.department = "people"
        inside.user.save()
    return inside, outside


@pytest.fixture
def reranker(company, provider):
    async def rerank(request):
        body = await request.json()
        scores = [0.9 if "winner" in text else 0 for text in body["documents"]]
        return web.json_response({"results": [{"index": i, "relevance_score": s} for i, s in enumerate(scores)][::-1]})

    provider.routes["/v1/rerank"] = rerank
    company.apply(models={"judge": {"provider": "fake", "name": "judge", "kind": "rerank", "batch_size": 2}})


def test_a_restricted_document_is_left_out_before_ranking(company, staff):
    inside, outside = staff
    secret = "\n".join(json.dumps({"_id": f"s{i}", "text": "salary"}) for i in range(150))
    inside.upload("pay.jsonl", secret, groups="hr")
    outside.upload("open.md", "Ask about your salary at the desk")
    for mode in ("keyword", "vector", "hybrid"):
        assert outside.found("salary", mode=mode) == ["open.md"]
        assert inside.found("salary", mode=mode, k=1) == ["s0"]
    assert [c["document"] for c in company.app.chat("salary", user=inside.user.username)["citations"]] == ["open.md"]


def test_restricting_holds_at_once_on_citations_downloads_and_the_console(company, staff, provider, sign_in):
    inside, outside = staff
    provider.script("chat", "ok")
    path = f"/api/document/{(document := inside.upload('pay.md', 'salary bands'))['id']}/"
    run = outside.chat("salary", agent="bot")
    chunk = run["citations"][0]["chunk"]
    assert outside.get(f"{path}file/").text == "salary bands"
    assert inside.ok("PATCH", path, {"users": [inside.user.username]})["restricted"]
    assert (outside.found("salary"), inside.found("salary")) == ([], ["pay.md"])
    for page in (f"/api/run/{run['id']}", f"/api/trace/{run['id']}/", "/api/document/", "/api/chunk/"):
        assert "salary bands" not in outside.get(page).text
    assert [outside.get(page).status_code for page in (path, f"{path}file/", f"/api/chunk/{chunk}/")] == [404] * 3
    assert [outside.send_file("pay.md", "x").status_code, outside.delete("/api/knowledge/kb/").status_code] == [
        403,
        403,
    ]
    session = sign_in(outside)
    assert [session.get(f"/admin/knowledge/document/{document['id']}/{p}/").status_code for p in ("read", "file")] == [
        404
    ] * 2
    assert "pay.md" not in session.get("/admin/knowledge/document/").text


def test_replacing_copying_or_losing_its_group_does_not_open_a_document(company, staff):
    inside, outside = staff
    company.apply(knowledge={"other": {}})
    document = inside.upload("pay.md", "salary", groups="hr")
    inside.upload("pay.md", "salary bands")
    inside.settled(inside.ok("POST", f"/api/document/{document['id']}/copy/", {"dataset": "other"})["id"])
    both = {"knowledge": ["kb", "other"]}
    assert (inside.found("bands", **both), outside.found("bands", **both)) == (["pay.md"] * 2, [])
    company.api.ok("DELETE", "/api/group/hr/")
    assert (inside.found("bands", **both), len(company.member("administrator").found("bands", **both))) == ([], 2)


def test_filters_may_use_the_users_attributes(company, staff):
    inside = staff[0]
    for name, metadata in {"a": {"team": "people", "year": 2026}, "b": {"team": "sales"}, "c": {"team": ""}}.items():
        inside.upload(f"{name}.md", "policy", metadata=json.dumps(metadata))
    assert inside.found("policy", filters={"year": 2026}) == ["a.md"]
    assert inside.found("policy", filters={"team": ["sales", "none"]}) == ["b.md"]
    assert inside.found("policy", filters={"year": "{{ 2026 }}"}) == []
    company.apply(agents={"bot": {"filters": {"team": "{{ user.department }}"}}})
    asked = {"agent": "bot", "inputs": {"user": {"department": "sales"}}}
    assert [[c["document"] for c in who.chat("policy", **asked)["citations"]] for who in staff] == [["a.md"], []]


def test_expired_future_and_disabled_documents_leave_search(company):
    api, today = company.with_knowledge(), datetime.now(UTC).date()
    path = f"/api/document/{api.upload('a.md', 'policy')['id']}/"
    for change, found in [
        ({"valid_until": str(today - timedelta(2))}, []),
        ({"valid_until": str(today + timedelta(1)), "valid_from": str(today)}, ["a.md"]),
        ({"valid_from": str(today + timedelta(2)), "valid_until": None}, []),
        ({"valid_from": None, "enabled": False}, []),
        ({"enabled": True}, ["a.md"]),
    ]:
        api.ok("PATCH", path, change)
        assert api.found("policy") == found


def test_the_threshold_applies_to_the_score_shown(company, provider, reranker):
    api = company.with_knowledge(embedded=True)
    for name, text in {"a.md": "apples", "b.md": "apples one two three winner", "c.md": "apples too"}.items():
        api.upload(name, text)
    options = {"mode": "vector", "rerank_model": "judge"}
    (hit,) = api.search("apples", threshold=0.6, **options)["results"]
    assert (hit["document"], hit["score"], hit["scores"]["vector"] < 0.6) == ("b.md", 0.9, True)
    assert api.found("apples", threshold=0, **options) == ["b.md", "a.md", "c.md"]
    assert max(len(request["documents"]) for request in provider.sent("judge")) == 2
    company.apply(knowledge={"kb": {"rerank_model": "judge"}})
    provider.fail("judge", 500)
    found = api.search("apples")
    assert (found["results"][0]["document"], "not reranked" in found["notices"][0]) == ("a.md", True)


def test_neighbours_are_added_once(company):
    api = company.with_knowledge(max_size=60, min_size=0, overlap=25)
    text = " ".join(f"Sentence w{i} is here." for i in range(12))
    api.upload("a.md", text)
    plain, wide = (api.search("w0", k=1, neighbours=n)["results"][0]["text"] for n in (0, 2))
    assert text.startswith(wide)
    assert len(wide) > len(plain) + 40


def test_a_follow_up_is_rewritten_and_a_question_translated(company, provider):
    api = company.with_knowledge()
    api.upload("leave.md", "Parental leave lasts sixteen weeks")
    provider.script("chat", "parental leave")
    first = company.app.chat("产假")
    assert first["citations"] == []
    again = company.app.chat("How long?", conversation=first["conversation"])
    assert (again["citations"][0]["document"], again["text"]) == ("leave.md", "parental leave")
    company.apply(knowledge={"kb": {"translate": True}})
    assert api.found("产假") == ["leave.md"]
    assert "English" in provider.requests[-1]["messages"][0]["content"]


def test_a_connector_is_searched_beside_a_base(company, provider, reranker):
    async def wiki(request):
        return web.json_response(
            {"hits": {"hits": [{"doc": {"body": t}, "title": t[:6]} for t in ("apples", "winner x")]}}
        )

    provider.routes["/wiki"] = wiki
    provider.script("chat", "reworded")
    api = company.with_knowledge()
    api.upload("a.md", "apples")
    fields = {
        "results_field": "hits.hits",
        "text_field": "doc.body",
        "rewrite": "Use keywords.",
        "rerank_model": "judge",
    }
    company.apply(
        connectors={"wiki": {"url": f"{provider.allowed}/wiki", "api_key": "k", "parameters": {"size": 5}, **fields}},
        agents={"bot": {"connectors": ["wiki"]}},
    )
    run = api.chat("apples", agent="bot")
    assert [citation["document"] for citation in run["citations"]] == ["a.md", "winner", "apples"]
    assert api.ok("GET", f"/api/run/{run['id']}")["citations"][1]["text"] == "winner x"
    (sent,) = (request for request in provider.requests if request["path"] == "/wiki")
    assert (sent["query"], sent["size"], sent["headers"]["Authorization"]) == ("reworded", 5, "Bearer k")
    del provider.routes["/wiki"]
    found = api.search("apples", connectors=["wiki"])
    assert (len(found["results"]), "HTTP 404" in found["notices"][-1]) == (1, True)


def test_chunks_are_edited_disabled_and_given_questions(company, provider):
    api = company.with_knowledge(embedded=True)
    document = api.upload("a.md", "# A\napples\n# B\npears\n# C\nplums")
    one, two, _ = (f"/api/chunk/{c['id']}/" for c in api.ok("GET", f"/api/chunk/?document={document['id']}")["results"])
    assert api.found("apples", mode="keyword") == ["a.md"]
    api.ok("PATCH", one, {"text": "figs"})
    api.ok("PATCH", two, {"enabled": False})
    assert [len(api.found(word, mode="keyword")) for word in ("apples", "figs", "pears")] == [0, 1, 0]
    provider.script("chat", "1. Which stone fruit is blue\n- Other")
    api.ok("POST", f"/api/document/{document['id']}/questions/")
    asked = lambda: api.search("Which stone fruit is blue", mode="vector")["results"]  # noqa: E731
    until(lambda: [(hit["text"], round(hit["score"])) for hit in asked()] == [("figs", 1), ("plums", 1)])
    api.settled(api.ok("POST", f"/api/document/{document['id']}/reprocess/")["id"])
    assert [len(api.found(word, mode="keyword")) for word in ("apples", "figs", "pears", "blue")] == [0, 1, 0, 2]
    assert api.upload("a.md", "# A\nquinces")["warnings"] == ["Edited passages that the file has now replaced: 1."]


def test_questions_and_answers_typed_or_in_a_table(company):
    api = company.with_knowledge()
    api.upload("faq.csv", "问题,答案\n如何请假,在门户提交\nWhere is the desk,Floor 2\n".encode("gbk"))
    api.settled(
        api.ok("POST", "/api/document/", {"knowledge": "kb", "question": "Parking?", "answer": "Gate B|C\nFree"})["id"]
    )
    texts = [api.search(query)["results"][0]["text"] for query in ("请假", "desk", "parking")]
    assert texts == ["如何请假\n\n在门户提交", "Where is the desk\n\nFloor 2", "Parking?\n\nGate B|C\nFree"]
    assert {chunk["type"] for chunk in api.ok("GET", "/api/chunk/")["results"]} == {"qa"}


def test_datasets_have_their_own_sizes_models_and_questions(company, provider):
    api = company.with_knowledge(embedded=True)
    provider.script("chat", "What about zebras?")
    company.apply(
        models={"other": {"provider": "fake", "name": "other", "kind": "embedding"}},
        datasets={
            "small": {
                "knowledge": "kb",
                "max_size": 60,
                "min_size": 0,
                "overlap": 0,
                "embedding_model": "other",
                "questions": 1,
            }
        },
    )
    api.upload("a.md", "apples " * 20)
    api.upload("b.md", "apples " * 20, dataset="small")
    until(lambda: api.found("zebras", mode="keyword") == ["b.md"] * 3)
    until(lambda: sorted(api.found("apples", mode="vector")) == ["a.md", "b.md", "b.md", "b.md"])
    api.ok("DELETE", "/api/dataset/small/")
    assert api.found("apples") == ["a.md"]


def test_a_word_whose_accent_hides_a_stop_word_is_found(company):
    (api := company.with_knowledge()).upload("tea.md", "Le thé de Müller")
    assert api.found("thé") == api.found("Muller") == ["tea.md"]


def test_in_a_small_base_a_stray_keyword_does_not_bury_the_nearest_passage(company, provider):
    async def embed(request):
        near = [1 if "vacation" in t else 0.95 if "leave" in t else 0.7 for t in (await request.json())["input"]]
        return web.json_response(
            {"data": [{"index": i, "embedding": [c, (1 - c * c) ** 0.5]} for i, c in enumerate(near)]}
        )

    provider.routes["/v1/embeddings"] = embed
    notes = {f"n{i}": f"Note {i}" for i in range(40)}
    (api := company.with_knowledge(True)).upload("a.jsonl", lines(leave="Annual leave", ink="Ink allowance", **notes))
    assert sorted(api.found("vacation allowance", threshold=0.45)) == ["ink", "leave"]
