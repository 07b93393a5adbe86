import json

import pytest
from aiohttp import web
from harness import until
from playwright.sync_api import expect

from aide.knowledge.models import Knowledge, Mention, Relation

QUESTION = "Where was the founder of Zephyr Labs born?"
TEXTS = {
    "zephyr.md": "# Zephyr Labs\nIts founder is Quill Marlow.",
    "quill.md": "# Quill Marlow\nBorn in Tromsø, she sails.",
    **{f"other{i}.md": f"# Firm {i}\nThe founder of these labs was born somewhere." for i in range(6)},
}


@pytest.fixture
def graph(company):
    api = company.with_knowledge(embedded=True)
    company.apply(knowledge={"kb": {"engine": "mixed"}})
    sent = {name: api.send_file(name, text).json()["id"] for name, text in TEXTS.items()}
    return {name: api.settled(id)["id"] for name, id in sent.items()}


def paths(client, query=QUESTION, **options):
    return {hit["document"]: hit.get("path") for hit in client.search(query, mode="graph", **options)["results"]}


def entity_page(company):
    with company.acting():
        return f"/admin/knowledge/knowledge/{Knowledge.named('kb').pk}/entity/"


def test_a_second_hop_is_found_with_its_path_in_english_and_chinese(graph, company):
    api = company.api
    assert ("quill.md" in api.found(QUESTION, k=3, mode="hybrid"), "quill.md" in api.found(QUESTION, k=3)) == (
        False,
        True,
    )
    assert paths(api)["quill.md"] == ["zephyr.md, Zephyr Labs", "Quill Marlow"]
    before = set(Mention.unscoped.filter(tenant=company.tenant).values_list("pk", flat=True))
    api.upload("a.md", "# 青岚项目\n项目由数据平台组负责。")
    assert "b.md" not in paths(api, "青岚项目找谁")
    api.upload("b.md", "# 数据平台组\n分机是四四零零。")
    assert paths(api, "青岚项目找谁")["b.md"][-1] == "数据平台组"
    assert before < set(Mention.unscoped.filter(tenant=company.tenant).values_list("pk", flat=True))
    api.upload("c.md", "# 值班\ndpg 周末休息。")
    company.apply(glossaries={"g": {"terms": "数据平台组, DPG", "publish": True}})
    assert paths(api, "青岚项目找谁")["c.md"][-1] == "数据平台组"
    api.ok("DELETE", "/api/glossary/g/")
    assert not paths(api, "青岚项目找谁").get("c.md")


def test_a_title_links_for_as_long_as_the_reader_has_a_document_with_it(graph, company):
    api, reader = company.api, company.member("knowledge-editor")
    api.upload("a.md", "# 青岚项目\n项目由数据平台组负责。")
    api.upload("c.md", "# 值班\n数据平台组周末休息。")
    twins = [f"/api/document/{api.upload(f'b{i}.md', '# 数据平台组' + chr(10) + '分机')['id']}/" for i in range(2)]

    def reached(client):
        return {name for name, path in paths(client, "青岚找谁", k=20).items() if path and path[-1] == "数据平台组"}

    assert reached(reader) >= {"b0.md", "b1.md", "c.md"}
    api.ok("PATCH", twins[0], {"users": [api.user.username]})
    assert reached(reader) >= {"b1.md", "c.md"}
    api.ok("DELETE", twins[1])
    assert (reached(reader), reached(api) >= {"b0.md", "c.md"}) == (set(), True)


def test_what_a_model_finds_outlasts_a_restricted_title_and_a_refused_passage(company, provider):
    api, reader = company.with_knowledge(), company.member("knowledge-editor")
    company.apply(knowledge={"kb": {"engine": "graph"}})
    api.upload("bad.md", "A forbidden word")
    api.upload("secret.md", "# 数据平台组\n预算。", users=[api.user.username])
    api.upload("a.md", "# 青岚项目\n项目由数据平台组负责。")
    api.upload("b.md", "# 值班\n数据平台组周末休息。")
    assert "b.md" not in paths(reader, "青岚找谁")
    answer = provider.routes["/v1/chat/completions"]

    async def filtered(request):
        return web.Response(status=400) if "forbidden" in await request.text() else await answer(request)

    provider.routes["/v1/chat/completions"] = filtered
    provider.script("chat", json.dumps({"entities": ["数据平台组"], "relations": []}))
    company.apply(knowledge={"kb": {"graph_model": "chat"}})
    until(lambda: paths(reader, "青岚找谁").get("b.md"))
    assert api.ok("GET", "/api/knowledge/kb/graph-cost/?model=chat")["passages"] == 1


def test_the_graph_follows_permissions_edits_and_deletion(graph, company, provider, sign_in):
    api, reader = company.api, company.member("knowledge-editor")
    api.upload("notes.md", "# Notes\nAsk about the blue heron.")
    secret = api.upload("heron.md", "# Blue Heron\nZephyr Labs buys Kestrel Works.", users=[api.user.username])
    found = {"entities": ["Kestrel Works"], "relations": [["Zephyr Labs", "buys", "Kestrel Works"]]}
    answer = provider.routes["/v1/chat/completions"]

    async def extract(request):
        provider.once(
            "chat", json.dumps(found if "buys" in await request.text() else {"entities": [], "relations": []})
        )
        return await answer(request)

    provider.routes["/v1/chat/completions"] = extract
    cost = api.ok("GET", "/api/knowledge/kb/graph-cost/?model=chat")
    assert (cost["passages"], float(cost["cost"]) > 0, provider.sent("chat")) == (10, True, [])
    company.apply(knowledge={"kb": {"graph_model": "chat"}})
    until(
        lambda: (
            Relation.unscoped.filter(tenant=company.tenant).exists()
            and not api.ok("GET", "/api/knowledge/kb/graph-cost/?model=chat")["passages"]
        )
    )

    def seen(client):
        console, page = sign_in(client), entity_page(company)
        texts = [console.get(page, params={"q": q}).text for q in ("", "Kestrel", "Blue Heron")]
        texts.append(
            console.get(
                page, params={"id": console.get(page, params={"q": "Zephyr Labs"}).json()["neighbours"][0]["id"]}
            ).text
        )
        texts += [json.dumps(client.search(query)) for query in (QUESTION, "Notes")]
        texts += [client.get(f"/api/trace/{run['id']}/").text for run in client.ok("GET", "/api/trace/")["results"]]
        return {word for word in ("Kestrel", "Blue Heron", '"buys"') if word in "".join(texts)}

    assert (len(seen(api)), seen(reader), seen(company.member("builder"))) == (3, set(), set())
    api.ok("POST", f"/api/document/{secret['id']}/reprocess/")
    api.settled(secret["id"])
    until(lambda: Relation.unscoped.filter(tenant=company.tenant).exists())
    assert len(provider.sent("chat")) == 10 <= api.ok("GET", "/api/llm-usage/?model=chat")["count"]
    api.ok("DELETE", f"/api/document/{secret['id']}/")
    assert (seen(api), Relation.unscoped.filter(tenant=company.tenant).exists()) == (set(), False)
    (chunk,) = api.ok("GET", f"/api/chunk/?document={graph['zephyr.md']}")["results"]
    api.ok("PATCH", f"/api/chunk/{chunk['id']}/", {"text": "Its founder is unknown."})
    assert "quill.md" not in paths(api)


def test_entities_are_explored_merged_and_deleted_in_the_console(graph, server, company, page, sign_in):
    company.api.upload("boats.md", "# Boats\nThe skipper is Captain Marlow.")
    sign_in(company.member("knowledge-editor"), page)
    page.goto(server.url + entity_page(company).replace("entity", "graph"))
    page.get_by_role("button", name="Boats").click()
    page.get_by_role("button", name="Captain Marlow").click()
    expect(page.locator("#chosen")).to_have_text("Captain Marlow")
    expect(page.locator("#passages")).to_contain_text("The skipper")
    page.locator("#into").select_option(label="Quill Marlow")
    page.get_by_role("button", name="Merge into").click()
    expect(page.locator("#passages a")).to_have_count(3)
    found = sign_in(company.api).get(entity_page(company), params={"q": "Quill Marlow"}).json()["neighbours"]
    assert [node["name"] for node in found] == ["Quill Marlow"]
    assert "boats.md" in paths(company.api)
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#chosen")).to_be_empty()
    company.api.upload("later.md", "# Later\nWe met Captain Marlow.")
    assert {"quill.md", "boats.md", "later.md"}.isdisjoint(paths(company.api))


def test_lightrag_gets_only_what_everybody_may_read(company, provider):
    held = {"theirs": "their-own.pdf"}

    async def serve(request):
        body = await request.json()
        assert request.headers["X-API-Key"] == "k"
        held.update({f"doc-{name}": name for name in body.get("file_sources", ())})
        list(map(held.pop, body.get("doc_ids", ())))
        listed = [{"id": id, "file_path": name} for id, name in held.items()]
        return web.json_response({"documents": listed, "pagination": {"has_next": False}, "data": {"chunks": listed}})

    provider.routes |= dict.fromkeys(
        ["/query/data", *(f"/documents/{p}" for p in ("paginated", "texts", "delete_document"))], serve
    )
    api = company.with_knowledge()
    company.apply(knowledge={"kb": {"engine": "lightrag", "server_url": provider.allowed, "server_key": "k"}})
    api.upload("pay.md", "Salaries", users=[api.user.username])
    public = api.upload("a.md", "Apples")
    until(lambda: api.found("fruit") == ["a.md"] == api.found("fruit", mode="mixed"))
    api.ok("PATCH", f"/api/document/{public['id']}/", {"users": [api.user.username]})
    assert company.member("builder").found("fruit") == []
    until(lambda: list(held) == ["theirs"])
    assert "Salaries" not in str(provider.requests)
    api.upload("b.md", "Pears")
    until(lambda: len(held) == 2)
    company.apply(knowledge={"kb": {"engine": "hybrid"}})
    until(lambda: list(held) == ["theirs"])
