"""Syncing, through the `feed` source of tests/site/aide_probe.py."""

import sqlite3
from contextlib import closing

import pytest
from aiohttp import web
from django.utils import timezone
from harness import until

from aide.core.models import Job
from aide.knowledge.models import Source
from aide.sdk import Failure


class Feed:
    def __init__(self, company, provider):
        self.company, self.api, self.rows = company, company.with_knowledge(embedded=True), []
        self.fields = {"type": "feed", "url": f"{provider.allowed}/feed", "token": "t0ken", "dataset": "kb"}
        provider.routes["/feed"] = self.serve

    async def serve(self, request):
        return web.json_response(self.rows)

    def report(self):
        with self.company.acting():
            until(lambda: not Job.objects.exists())
        return self.api.ok("GET", "/api/source/feed/sync/")["report"]

    def sync(self, *rows):
        self.report()
        self.rows = list(rows)
        self.api.ok("POST", "/api/source/feed/sync/")
        return self.report()


@pytest.fixture
def feed(company, provider):
    made = Feed(company, provider)
    company.apply(sources={"feed": made.fields | {"everyone": True}})
    return made


def row(name, text, version="1", **more):
    return {"name": name, "text": text, "version": version, **more}


def test_only_changes_are_indexed_and_deletions_follow(feed, provider):
    assert (
        feed.sync(row("a", "apples"), row("b", "pears"), row("c", "plums", ""), row("d", "figs")) == "4 new or changed."
    )
    embedded = len(provider.sent("embed"))
    report = feed.sync(row("a", None), row("b", "limes", "2", metadata={"team": "x"}), row("c", "plums", ""))
    assert (report, len(provider.sent("embed"))) == ("1 deleted, 2 unchanged, 1 new or changed.", embedded + 1)
    assert sorted(feed.api.found("apples pears plums figs", mode="keyword")) == ["feed/a", "feed/c"]
    assert feed.api.found("limes", filters={"team": "x"}) == ["feed/b"]


def test_a_failed_or_empty_listing_deletes_nothing(feed):
    feed.sync(row("a", "apples"), row("b", "pears"))
    assert feed.sync(row("a", "apples"), None) == "Failed: The feed broke off."
    assert "listed nothing" in feed.sync()
    assert "b: It is gone." in feed.sync(row("a", "apples"), row("b", None, "2"))
    assert len(feed.api.found("apples pears", mode="keyword")) == 2


def test_a_source_names_its_readers_and_never_opens_what_its_origin_restricts(company, feed):
    feed.sync(row("a", "apples"), row("b", "apples"))
    feed.sync(row("a", "apples"), row("b", "apples", restricted=True))
    assert feed.api.found("apples") == ["feed/a"]
    with pytest.raises(Failure, match="groups: Either name"):
        company.apply(sources={"feed": {"everyone": False}})
    company.apply(groups={"hr": {}}, sources={"feed": {"everyone": False, "groups": ["hr"]}})
    assert company.app.chat("apples")["citations"] == []
    assert (
        company.member("builder").patch("/api/source/feed/", json={"everyone": True, "groups": []}).status_code == 422
    )


def test_a_schedule_syncs_and_moves_on(company, feed):
    company.apply(sources={"feed": {"schedule": "0 3 * * *", "time_zone": "Asia/Shanghai"}})
    feed.report()
    feed.rows = [row("a", "apples")]
    stored = Source.unscoped.filter(tenant=company.tenant)
    stored.update(next_at=timezone.now())
    until(lambda: feed.api.found("apples"))
    assert (stored.get().next_at > timezone.now(), stored.get().next_at.hour) == (True, 19)
    assert feed.api.patch("/api/source/feed/", json={"schedule": "61 * * * *"}).status_code == 422


def test_a_plugins_settings_are_validated_and_its_secrets_kept(company, feed, provider):
    feed.report()
    assert provider.requests[-1]["headers"]["X-Token"] == "t0ken"
    assert company.apply(sources={"feed": feed.fields}) == []
    shown = feed.api.ok("GET", "/api/source/feed/")
    assert (shown["url"], "t0ken" in str(shown), "t0ken" in str(vars(Source.unscoped.get(tenant=company.tenant)))) == (
        feed.fields["url"],
        False,
        False,
    )
    builder = company.member("builder")
    for change, words in [
        ({"ulr": "x"}, "ulr: Unknown field"),
        ({"url": []}, "url: "),
        ({"url": provider.url}, "token: Enter it again"),
    ]:
        assert words in builder.patch("/api/source/feed/", json=change).json()["detail"]


def test_the_console_makes_a_form_of_a_plugins_settings(company, feed, provider, sign_in):
    session = sign_in(company.member("builder"))
    assert "A JSON feed" in session.get("/admin/knowledge/source/add/").text
    dataset = Source.unscoped.get(tenant=company.tenant).dataset_id
    form = {
        "key": "two",
        "setting_url": feed.fields["url"],
        "setting_token": "other",
        "dataset": dataset,
        "time_zone": "UTC",
    }
    assert "Either name" in session.post("/admin/knowledge/source/add/?type=feed", data=form).text
    assert session.post("/admin/knowledge/source/add/?type=feed", data=form | {"everyone": "on"}).status_code == 302
    until(lambda: "other" in [request["headers"].get("X-Token") for request in provider.requests])


def test_a_folder_is_for_superusers_and_syncs_from_the_command_line(server, company, tmp_path):
    api = company.with_knowledge()
    (tmp_path / "a.md").write_text("apples")
    (tmp_path / "tool.exe").write_text("x")
    source = {"key": "disk", "type": "folder", "path": str(tmp_path), "dataset": "kb", "everyone": True}
    assert "Only a superuser" in company.member("administrator").post("/api/source/", json=source).text
    api.ok("POST", "/api/source/", source)
    until(lambda: api.found("apples") == ["disk/a.md"])
    (tmp_path / "a.md").rename(tmp_path / "b.md")
    assert server.run("sync", "disk", "--tenant", company.tenant.key).stdout == "1 deleted, 1 new or changed.\n"
    assert api.found("apples") == ["disk/b.md"]


def test_a_row_loses_null_metadata_and_stays_disabled_when_its_title_is_shared(company, tmp_path):
    api = company.with_knowledge()

    def after(script):
        with closing(sqlite3.connect(tmp_path / "t.db")) as db:
            db.executescript(script)
        columns = {"query": "SELECT * FROM t", "title_column": "title", "metadata_columns": ["team"]}
        source = {"type": "sqlite", "path": str(tmp_path / "t.db"), "dataset": "kb", "everyone": True}
        company.apply(sources={"db": source | columns})
        api.ok("POST", "/api/source/db/sync/")
        with company.acting():
            until(lambda: not Job.objects.exists())
        return {document["name"]: document for document in api.ok("GET", "/api/document/")["results"]}

    beta = after("CREATE TABLE t (id, title, body, team); INSERT INTO t VALUES (2, 'Beta', 'figs', 'x')")["db/Beta"]
    api.ok("PATCH", f"/api/document/{beta['id']}/", {"enabled": False, "metadata": {"team": "x", "own": "y"}})
    assert after("UPDATE t SET team = NULL")["db/Beta"]["metadata"] == {"own": "y"}
    shared = after("INSERT INTO t VALUES (5, 'Beta', 'limes', NULL)")
    assert {name: row["enabled"] for name, row in shared.items()} == {"db/Beta (2)": False, "db/Beta (5)": True}
