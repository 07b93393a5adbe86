"""Backup, restore and the doctor, by the real commands."""

import base64
import gzip
import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
from conftest import MAIL_PORT
from harness import ROOT, SERVER_URL, Client, Installation, free_port, until

from aide.cli.backups import restoring, saving
from aide.knowledge.models import Document
from aide.testing import ScriptedProvider

KEY = "a-long-enough-key-for-the-tests-of-maintenance"
pytestmark = pytest.mark.timeout(400)


def sql(site, statement):
    url = site.env.get("AIDE_DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(site.home / "aide.sqlite3", timeout=30)) as database:
        cursor = database.execute(statement)
        rows = cursor.fetchall() if cursor.description else []
        database.commit()
    return rows


def doctor(site, **env):
    done = site.run("doctor", "--json", check=False, **env)
    findings = json.loads(done.stdout)["findings"]
    assert all(each["fix"] for each in findings if each["level"] != "ok")
    assert done.returncode == any(each["level"] == "fault" for each in findings)
    assert "hunter2" not in done.stdout + done.stderr
    return lambda level: "\n".join(f"{each['check']}: {each['message']}" for each in findings if each["level"] == level)


def seen(site, made):
    api, app = Client(site.url, made.user), Client(site.url, made.app)
    return {
        "run": app.ok("GET", f"/api/run/{made.run['id']}"),
        "document": api.ok("GET", f"/api/document/{made.document}/"),
        "download": app.get(f"/api/app-runtime/files/{made.file}").content,
        "hits": [(hit["document"], round(hit["score"], 4)) for hit in api.search("when do pears ripen")["results"]],
        "export": site.run("export").stdout,
    }


def contents(path):
    """Each table's rows and each file's pieces."""
    found = {}
    for line in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()[1:]):
        if isinstance(line, dict):
            lines = found[line.get("table") or line.get("file")] = []
        else:
            lines.append(line)
    return found


@pytest.fixture(scope="module")
def made():
    """A backup, taken on SQLite while chats run."""
    provider, site = ScriptedProvider(), Installation(secret_key=KEY)
    site.env.pop("AIDE_DATABASE_URL", None)
    site.env.pop("AIDE_REDIS_URL", None)
    try:
        price = {"input": "0.123456", "output": 2}
        site.apply(
            {
                "providers": {"fake": {"base_url": provider.url, "api_key": "sk-hunter2"}},
                "models": {
                    "chat": {"provider": "fake", "name": "chat", "default": True, "price": price},
                    "embed": {"provider": "fake", "name": "embed", "kind": "embedding"},
                },
                "knowledge": {key: {"embedding_model": "embed"} for key in ("kb", "large")},
                "agents": {"bot": {"prompt": "Be brief."}},
                "apps": {"bot": {"target": "agent/bot", "publish": True}},
            }
        )
        made = SimpleNamespace(provider=provider, path=site.home / "saved.aide")
        made.user, made.app = (site.run("token", whose).stdout for whose in ("user/admin", "app/bot"))
        api, app = Client(site.up().url, made.user), Client(site.url, made.app)
        made.document = api.upload("pears.md", "Pears ripen in autumn. 梨".encode())["id"]
        api.upload("plums.md", b"Plums ripen in summer.")
        api.upload("many.md", b"Many.", "large")
        gone = api.upload("gone.md", b"Gone.")["id"]
        api.ok("DELETE", f"/api/document/{gone}/")
        sql(
            site,
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 10000)
            INSERT INTO knowledge_embedding (tenant_id, index_id, generation, chunk_id, slot, space, vector)
            SELECT tenant_id, index_id, generation, chunk_id, i, space, vector FROM n,
            (SELECT * FROM knowledge_embedding ORDER BY id DESC LIMIT 1)""",
        )
        made.file = app.ok("POST", "/api/app-runtime/files", files={"file": ("a.txt", b"mine")})["id"]
        made.run, made.gone = app.chat("My name is Ada.", attachments=[made.file]), gone
        made.seen, done = seen(site, made), threading.Event()
        (site.home / "files" / sql(site, "SELECT file FROM knowledge_document WHERE name = 'many.md'")[0][0]).unlink()

        def talk():
            statuses = []
            while not done.wait(0.1):
                statuses.append(app.chat()["status"])
            return statuses

        with ThreadPoolExecutor() as pool:
            talking = pool.submit(talk)
            made.said = site.run("backup", made.path, check=False)
            done.set()
        assert (made.said.stderr, set(talking.result())) == ("", {"succeeded"})
        site.stop()
        made.site = site
        yield made
    finally:
        site.remove()
        provider.close()


@pytest.fixture
def fresh(installation):
    installation.env |= {"AIDE_SECRET_KEY": KEY, "AIDE_LEASE_SECONDS": "4"}
    return installation


def test_a_backup_is_private_and_never_overwrites(made):
    before = made.path.read_bytes()
    assert made.path.stat().st_mode & 0o777 == 0o600
    assert "secret key" in made.said.stdout and "1 files of documents" in made.said.stdout
    assert KEY.encode() not in gzip.decompress(before) and b"hunter2" not in gzip.decompress(before)
    assert "exists already" in made.site.run("backup", made.path, check=False).stderr
    assert made.path.read_bytes() == before and not list(made.site.home.glob("*.partial"))


def test_a_backup_has_the_file_of_each_row_while_documents_are_replaced(company, tmp_path, monkeypatch):
    api, copy, versions = company.with_knowledge(), saving._copy, [b"Third.", b"Second."]
    document = api.upload("a.md", b"First.")["id"]
    mine = f"documents/{company.tenant.pk}/"

    def replacing(name, write):
        """The first version is replaced once it is copied, and the second just before."""
        if not name.startswith(mine):
            return True
        found = len(versions) != 1 and copy(name, write)
        if versions:
            api.upload("a.md", versions.pop())
        return found or copy(name, write)

    monkeypatch.setattr(saving, "_copy", replacing)
    monkeypatch.setattr(saving.tables, "read", lambda model: ())  # other tests' rows
    path = tmp_path / "saved.aide"
    assert saving.save(path)["missing"] == 0
    files = {name: pieces for name, pieces in contents(path).items() if name and name.startswith(mine)}
    assert files.pop(Document.unscoped.get(pk=document).file) == [base64.b64encode(b"Third.").decode()]
    assert len(files) == 1 and files.keys() <= set(restoring.verified(path)["dropped"])


def test_a_restored_installation_is_the_same(made, fresh):
    fresh.run("up", "--only", "setup")
    fresh.run("restore", made.path)
    fresh.run("backup", "again.aide")
    before, after = contents(made.path), contents(fresh.home / "again.aide")
    for table in ("core_auditentry", "runs_span", "runs_message", "llm_usage", "llm_price", "knowledge_embedding"):
        assert before[table] and before[table] == after[table], table
    assert {name: len(rows) for name, rows in before.items()} == {name: len(rows) for name, rows in after.items()}

    assert seen(fresh.up(), made) == made.seen and made.seen["download"] == b"mine" and made.seen["hits"]
    assert "My name is Ada." in Client(fresh.url, made.app).chat(conversation=made.run["conversation"])["text"]
    assert made.provider.sent("chat")[-1]["headers"]["Authorization"] == "Bearer sk-hunter2"
    assert Client(fresh.url, made.user).upload("new.md", b"New.")["id"] > made.gone
    if SERVER_URL:
        until(lambda: sql(fresh, "SELECT 1 FROM knowledge_index WHERE graphed <> ''"), 90)
        assert sql(fresh, "SELECT 1 FROM pg_indexes WHERE indexname LIKE 'knowledge_hnsw_%'")
    found = doctor(fresh, AIDE_PUBLIC_URL=fresh.url)
    assert (found("fault"), found("warning")) == ("", "")
    assert all(text in found("ok") for text in ("are whole", "are alive", "provider/fake of 'default' answers"))
    assert "holds data" in fresh.run("restore", made.path, check=False).stderr


@pytest.mark.parametrize("installation", ["empty"], indirect=True)
def test_a_later_release_migrates_it_forward(made, fresh):
    shutil.copytree(ROOT / "aide/knowledge/migrations", fresh.home / "later_migrations")
    (fresh.home / "later_migrations/9999_later.py").write_text(
        "from django.db import migrations as m\n"
        "from pathlib import Path\n"
        "class Migration(m.Migration):\n"
        "    dependencies = [('knowledge', p.stem) for p in Path(__file__).parent.glob('0*.py')]\n"
        "    operations = [m.RunSQL(\"UPDATE knowledge_document SET parser = 'later'\"),\n"
        "        m.RenameField('document', 'parser', 'reader'), m.RemoveField('document', 'digest')]\n"
    )
    (fresh.home / "later.py").write_text(
        "from aide.config.settings import *\nMIGRATION_MODULES = {'knowledge': 'later_migrations'}\n"
    )
    fresh.run("restore", made.path, "--settings", "later", PYTHONPATH=str(fresh.home))
    assert sql(fresh, "SELECT DISTINCT reader FROM knowledge_document") == [("later",)]


def test_a_refused_restore_changes_nothing(made, fresh):
    def refusal(data, **env):
        (fresh.home / "bad").write_bytes(data)
        done = fresh.run("restore", "bad", check=False, **env)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
        return done.stderr

    def edited(old, new):
        return gzip.compress(gzip.decompress(whole).replace(old, new, 1), 1)

    whole = made.path.read_bytes()
    assert "cut short" in refusal(whole[:-4])
    assert "cut short" in refusal(edited(b'{"end":true}\n', b""))
    assert "not a Fusion AIDE backup" in refusal(b"agents: {}")
    assert "newer version" in refusal(edited(b"backup 1", b"backup 2"))
    assert "newer version" in refusal(edited(b'"0001_initial"', b'"0999_later"'))
    assert "leaves the store" in refusal(edited(b'{"file":"', b'{"file":"../'))
    assert "another secret key" in refusal(whole, AIDE_SECRET_KEY="another")
    last = [name for name in contents(made.path) if name and "/" in name][-1]
    (mine := fresh.home / "files" / last).parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "another file" in refusal(whole)
    assert [path.read_text() for path in fresh.home.glob("files/*/*/*")] == ["mine"]
    assert sql(fresh, "SELECT 1 FROM core_tenant") == []


def test_without_its_key_a_restored_audit_log_goes_on(made, fresh):
    fresh.run("restore", made.path, "--without-key", AIDE_SECRET_KEY="another")
    assert "audit logs are whole" in fresh.run("doctor", check=False, AIDE_SECRET_KEY="another").stdout
    assert sql(fresh, "SELECT 1 FROM core_auditentry WHERE outcome = 'earlier entries are unverified'")


def test_the_doctor_finds_broken_objects_and_unsafe_settings(made, mailbox):
    sql(made.site, "UPDATE knowledge_knowledge SET engine = 'lost' WHERE key = 'large'")
    (key := made.site.home / "secret.key").touch()
    key.chmod(0o644)
    found = doctor(
        made.site,
        AIDE_SECRET_KEY="short",
        AIDE_ALLOWED_NETWORKS="10.0.0.0/8",
        AIDE_ALLOWED_HOSTS="*",
        AIDE_TRUSTED_PROXIES="*",
        AIDE_SMTP_URL=f"smtp://127.0.0.1:{MAIL_PORT}",
    )
    for text in ("plugin 'lost'", "api_key of provider/fake", "models: provider/fake", "shorter", "key file", "edited"):
        assert text in found("fault")
    for text in ("No worker", "10.0.0.0/8", "AIDE_ALLOWED_HOSTS", "AIDE_TRUSTED_PROXIES"):
        assert text in found("warning")
    assert "Nothing was sent" in found("ok") and not mailbox


def test_the_doctor_goes_on_when_nothing_answers(fresh):
    closed = f"aide:hunter2@127.0.0.1:{free_port()}"
    (fresh.home / "ca.pem").write_text("not a certificate")
    schemes = {"DATABASE": "postgresql", "REDIS": "redis", "SMTP": "smtp", "PROXY": "http"}
    env = {f"AIDE_{name}_URL": f"{scheme}://{closed}/0" for name, scheme in schemes.items()}
    found = doctor(fresh, AIDE_CA_FILE="ca.pem", AIDE_PUBLIC_URL=f"https://127.0.0.1:{free_port()}", **env)
    assert {line.split(":")[0] for line in found("fault").splitlines()} == {"database", "broker", "mail", "proxy", "ca"}
    assert all(text in found("warning") for text in ("audit: Not checked", "cannot be reached", "not trusted"))


@pytest.mark.parametrize("installation", ["empty"], indirect=True)
def test_first_use_makes_the_schema_that_the_migrations_do(installation, server):
    installation.run("up", "--only", "setup")
    indexes = "SELECT tablename, count(*) FROM pg_indexes WHERE indexname NOT LIKE '%hnsw%' GROUP BY 1 ORDER BY 1"
    statement = indexes if SERVER_URL else "SELECT tbl_name, count(*) FROM sqlite_master GROUP BY 1 ORDER BY 1"
    assert sql(installation, statement) == sql(server, statement)
