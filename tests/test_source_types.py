"""The built-in source types, against servers and files of the tests' own."""

import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import boto3
import pytest
from aiohttp import web
from harness import SERVER_URL
from moto.server import ThreadedMotoServer

from aide.core import http, loop
from aide.sdk import Failure
from aide_sources import S3, Confluence, Folder, Links, Pairs, Sql, Sqlite, Yuque


def listed(kind, trusted=True, **fields):
    async def collect():
        return [item async for item in kind(kind.Config(**fields), http.Client(trusted)).items()]

    items = loop.wait(collect())
    assert len({item.name for item in items}) == len(items)
    return {item.name: item for item in items}


def body(item):
    return loop.wait(item.load()).data.decode("utf-8-sig")


def answers(*replies):
    """Gives each reply in turn, then repeats the last. A number is a status."""
    left = list(replies)

    async def serve(request):
        reply = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(reply, int):
            return web.Response(status=reply, headers={"Retry-After": "0"})
        return web.json_response(reply)

    return serve


def test_links(provider):
    async def page(request):
        return web.Response(body="你好".encode("gbk"), content_type="text/html", charset="gbk")

    provider.routes |= {"/p.html": page, "/a.pdf": answers(429), "/1/b.pdf": answers(301)}
    urls = [f"{provider.origin}/{path}" for path in ("p.html?x=1", "a.pdf", "1/b.pdf", "2/b.pdf")]
    items, host = listed(Links, urls=urls), urlsplit(provider.origin).netloc
    assert list(items) == [f"{host}/p.html?x=1", "a.pdf", f"{host}/1/b.pdf", f"{host}/2/b.pdf"]
    assert body(items[f"{host}/p.html?x=1"]) == "你好"
    with pytest.raises(Failure, match="too many requests"):
        body(items["a.pdf"])
    with pytest.raises(Failure, match="another region"):  # S3 gives no Location
        body(items[f"{host}/1/b.pdf"])
    with pytest.raises(Failure, match="private address"):
        body(listed(Links, False, urls=urls)["a.pdf"])


@pytest.mark.parametrize(
    ("path", "kind", "data", "suffix"),
    [
        ("/a.csv", "application/vnd.ms-excel", b"a,b", ".csv"),
        ("/a.jsonl", "text/plain", b"{}", ".jsonl"),
        ("/a.tsv", "text/plain", b"a\tb", ".tsv"),
        ("/a.csv", "text/html", b"<p>", ".html"),
        ("/download", "application/octet-stream", b"%PDF-1.7", ".pdf"),
    ],
)
def test_a_link_is_read_as_what_it_is(provider, path, kind, data, suffix):
    async def serve(request):
        return web.Response(body=data, content_type=kind)

    provider.routes[path] = serve
    [item] = listed(Links, urls=[provider.origin + path]).values()
    assert loop.wait(item.load()).suffix == suffix


def test_a_link_of_an_unknown_type_names_it(provider):
    provider.routes["/data"] = answers({})
    [item] = listed(Links, urls=[f"{provider.origin}/data"]).values()
    with pytest.raises(Failure, match="application/json"):
        body(item)


def test_pairs():
    [item] = listed(Pairs, pairs=[{"question": "a, b?", "answer": "是"}]).values()
    assert body(item) == 'question,answer\r\n"a, b?",是\r\n'


@pytest.mark.parametrize(("email", "path", "scheme"), [("a@b.test", "/search", "Basic"), (None, "", "Bearer")])
def test_confluence(provider, email, path, scheme):
    def page(key, above=(), readers=()):
        read = {"restrictions": {"user": {"results": []}, "group": {"results": readers}}}
        own = {"id": key, "title": key, "status": "current", "version": {"number": 1}}
        return own | {"restrictions": {"read": read}, "ancestors": [{"id": one} for one in above]}

    elsewhere = provider.origin.replace("127.0.0.1", "localhost")
    first = {"results": [page("1"), page("2", "3")], "_links": {"next": f"{elsewhere}/other?cursor=c"}}
    last = {"results": [page("3", readers=[{"name": "hr"}]), page("4", "9"), page("5", "1")], "_links": {}}
    code = "<ac:plain-text-body><![CDATA[a < b]]></ac:plain-text-body>"
    provider.routes[f"/rest/api/content{path}"] = answers(first, 429, last, first, 500)
    code += '<time datetime="2030-01-02" /> <ac:link><ri:page ri:content-title="VPN" /></ac:link>'
    stored = {"title": "T", "body": {"storage": {"value": code}}}
    provider.routes["/api/v2/pages/1" if email else "/rest/api/content/1"] = answers(stored)
    fields = {"url": provider.origin, "space": "S", "email": email, "token": "t"}
    items = listed(Confluence, **fields)
    assert [name for name, item in items.items() if not item.restricted] == ["1", "5"]
    assert body(items["1"]) == "<h1>T</h1><pre>a &lt; b</pre>2030-01-02 <ac:link>VPN</ac:link>"
    sent = {(one["headers"]["Host"], one["headers"]["Authorization"].split()[0]) for one in provider.requests}
    assert sent == {(urlsplit(provider.origin).netloc, scheme)}
    with pytest.raises(Failure, match="500"):
        listed(Confluence, **fields)


def test_yuque(provider):
    docs = [{"id": n, "title": "文", "status": s, "public": p} for n, (s, p) in enumerate([(1, 1), (0, 1), (1, 0)])]
    first, last, empty = ({"data": part, "meta": {"total": 3}} for part in (docs[:2], docs[2:], []))
    provider.routes |= {
        "/api/v2/repos/g/b": answers({"data": {"public": 1}}),
        "/api/v2/repos/g/b/docs": answers(first, 429, last, first, empty),
        "/api/v2/repos/g/b/docs/0": answers({"data": {"title": "文", "body": "字"}}),
    }
    fields = {"url": provider.origin, "book": "g/b", "token": "t"}
    items = listed(Yuque, **fields)
    assert [item.restricted for item in items.values()] == [False, True, True]
    assert body(items["文 (0)"]) == "# 文\n\n字"
    with pytest.raises(Failure, match="before its end"):
        listed(Yuque, **fields)


def test_folder(tmp_path):
    (root := tmp_path / "root").joinpath("sub").mkdir(parents=True)
    for path in (root / "sub/a.md", root / ".hidden.md", tmp_path / "outside.md"):
        path.write_text("text")
    (root / "link.md").symlink_to(tmp_path / "outside.md")
    with (root / "big.txt").open("wb") as big:
        big.truncate(101 << 20)
    items = listed(Folder, path=str(root))
    assert (list(items), body(items["sub/a.md"])) == (["big.txt", "sub/a.md"], "text")
    with pytest.raises(Failure, match="100 MB"):
        body(items["big.txt"])
    with pytest.raises(Failure, match="cannot be read"):
        listed(Folder, path=str(root / "missing"))


def test_s3(monkeypatch, request):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "1")
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    request.addfinalizer(server.stop)
    url, keys = f"http://127.0.0.1:{server.get_host_and_port()[1]}", ["d/a.md", "d/中 文+.txt"]
    store = boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id="a", aws_secret_access_key="s")
    store.create_bucket(Bucket="docs")
    for key in [*keys, "other.md"]:
        store.put_object(Bucket="docs", Key=key, Body=key.encode())
    fields = {"bucket": "docs", "prefix": "d/", "endpoint": url, "access_key": "a", "secret_key": "s"}
    assert [body(item) for item in listed(S3, **fields).values() if item.version] == keys
    with pytest.raises(Failure, match="private address"):
        listed(S3, False, **fields)


@pytest.mark.parametrize("kind", [Sqlite, Sql] if SERVER_URL else [Sqlite])
def test_queries(kind, tmp_path):
    query = "SELECT 1 AS id, 'A' AS t, '5%' AS rate, 'x' AS tag UNION SELECT 2, 'B', NULL, 'y';"
    if kind is Sql:
        url = urlsplit(SERVER_URL)
        fields = {"host": url.hostname, "port": url.port, "database": url.path[1:], "user": url.username}
        fields["password"] = url.password or "unused"
        with pytest.raises(Failure, match="private address"):
            listed(kind, False, query=query, **fields)
    else:
        fields = {"path": str(tmp_path / "a.db")}
        with closing(sqlite3.connect(fields["path"])) as db:
            db.execute("CREATE TABLE t (id)")
    item = listed(kind, query=query, title_column="t", metadata_columns=["tag"], **fields)["A"]
    assert (body(item), item.metadata) == ("# A\n\n**rate**: 5%", {"tag": "x"})
    for change, words in [
        ({"max_rows": 1}, "more than 1 rows"),
        ({"id_column": "no"}, "no column named no"),
        ({"query": "SELECT 1 AS id UNION ALL SELECT 1"}, "of its own"),
        ({"query": "CREATE TEMP TABLE u (id int)"}, "query failed"),
        ({"query": "SELECT 1 AS id; SELECT 2 AS id"}, "query failed"),
        ({"query": "ATTACH ':memory:' AS other"}, "query failed"),
    ]:
        with pytest.raises(Failure, match=words):
            listed(kind, **{"query": query, **fields, **change})
