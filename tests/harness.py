"""Real installations to test against: each has its own folder and database, and runs the real `aide` command."""

import fcntl
import hashlib
import json
import os
import re
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

ROOT = Path(__file__).parent.parent
SITE = ROOT / "tests/site"
# The suite never writes to this database: it makes and drops its own on the same server.
SERVER_URL = os.environ.get("AIDE_DATABASE_URL")
# The tests' own Django settings stay out of the servers, where they would hide queries made on the event loop.
INHERITED = {k: v for k, v in os.environ.items() if not k.startswith(("AIDE_", "DJANGO_")) or k == "AIDE_REDIS_URL"}


def free_port():
    """Below those that the system hands out, since it may be a while before it is used."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 15_000 + secrets.randbelow(17_000))) as probe:
            return probe.getsockname()[1]


def until(check, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


@cache
def migrated():
    """An empty schema for installations to copy, made once for all of the suite's processes."""
    schema = b"".join(path.read_bytes() for path in sorted(ROOT.glob("aide/*/migrations/0*.py")))
    name = f"aide_schema_{hashlib.sha256(schema + (ROOT / 'requirements/dev.txt').read_bytes()).hexdigest()[:16]}"
    (folder := ROOT / ".pytest_cache" / name).mkdir(parents=True, exist_ok=True)
    with (
        (folder / "lock").open("w") as lock,
        psycopg.connect(SERVER_URL, autocommit=True) if SERVER_URL else lock as server,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (
            server.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).rowcount
            if SERVER_URL
            else (folder / "aide.sqlite3").exists()
        ):
            empty = Installation(empty=True)
            empty.run("createcachetable")
            empty.run("migrate")
            if SERVER_URL:
                server.execute(f"CREATE DATABASE {name} TEMPLATE {empty.database}")
            else:
                with closing(sqlite3.connect(empty.home / "aide.sqlite3")) as database:
                    database.execute("VACUUM INTO ?", [str(folder / "aide.sqlite3")])
            empty.remove()
    return folder


class Installation:
    def __init__(self, empty=False, **settings):
        self.folder, self.process = tempfile.TemporaryDirectory(prefix="aide-test-"), None
        self.home = Path(self.folder.name)
        self.env = {**INHERITED, "AIDE_HOME": str(self.home), "PYTHONPATH": str(SITE), "AIDE_LEASE_SECONDS": "4"}
        self.env |= {f"AIDE_{name.upper()}": value for name, value in settings.items()}
        self.command = [str(Path(sys.executable).with_name("aide"))]
        self.database = f"aide_test_{uuid.uuid4().hex}"
        if SERVER_URL:
            with psycopg.connect(SERVER_URL, autocommit=True) as server:
                server.execute(f"CREATE DATABASE {self.database} TEMPLATE {'template1' if empty else migrated().name}")
            self.env["AIDE_DATABASE_URL"] = urlsplit(SERVER_URL)._replace(path=f"/{self.database}").geturl()
        elif not empty:
            shutil.copy(migrated() / "aide.sqlite3", self.home)

    def run(self, *args, check=True, **env):
        done = subprocess.run(
            [*self.command, *map(str, args)], env=self.env | env, cwd=self.home, capture_output=True, text=True
        )
        assert not check or done.returncode == 0, f"exit {done.returncode}: {done.stderr}"
        return done

    def apply(self, bundle):
        (self.home / "bundle.yaml").write_text(bundle if isinstance(bundle, str) else json.dumps(bundle))
        return self.run("apply", "bundle.yaml").stdout

    def up(self, *args):
        log = self.home / f"{uuid.uuid4().hex}.log"
        with log.open("w") as file:
            command = [*self.command, "up", "--port", "0", *args]
            self.process = subprocess.Popen(command, env=self.env, cwd=self.home, stdout=file, stderr=file)
        until(lambda: " is running" in log.read_text() or self.process.poll() is not None, 90)
        assert self.process.poll() is None, log.read_text()
        self.log, self.url = log, "".join(re.findall(r"running at (\S+)/", log.read_text()))
        return self

    def child(self, role):
        """The id of the supervisor's own child with that role."""
        listing = subprocess.run(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
        rows = [line.split(None, 2) for line in listing.splitlines()]
        return next(int(pid) for pid, parent, args in rows if int(parent) == self.process.pid and f" {role}" in args)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def check_logs(self):
        """A query on the event loop is a fault, even where its error was caught and the test went on."""
        for log in self.home.glob("*.log"):
            assert "SynchronousOnlyOperation" not in log.read_text(), log.read_text()[-20_000:]

    def remove(self):
        self.stop()
        if SERVER_URL:
            with psycopg.connect(SERVER_URL, autocommit=True) as server:
                server.execute(f"DROP DATABASE {self.database} WITH (FORCE)")
        self.folder.cleanup()


class Client(httpx.Client):
    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token.strip()}"}
        super().__init__(base_url=url, headers=headers, timeout=60, verify=False, trust_env=False)
        self.token = token.strip()

    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def chat(self, message="hello", **body):
        path = "/api/agent-runtime/chat" if "agent" in body else "/api/app-runtime/chat"
        return self.ok("POST", path, {"message": message, **body})

    def events(self, path="/api/app-runtime/chat", body=None, **options):
        """Each event, with its SSE id as `id`. Closing the generator hangs up."""
        with self.stream(
            "POST" if body else "GET", path, json=body and {**body, "stream": True}, **options
        ) as response:
            assert response.status_code == 200, response.read()
            event_id = None
            for line in response.iter_lines():
                if line.startswith("id: "):
                    event_id = line[4:]
                elif line.startswith("data: "):
                    yield {**json.loads(line[6:]), "id": event_id}

    def stopped(self, run):
        return until(lambda: (found := self.ok("GET", f"/api/run/{run}"))["status"] != "running" and found)

    def tool(self, key, **inputs):
        return self.ok("POST", "/api/tool-runtime/call", {"tool": key, "inputs": inputs})

    def flow(self, key="flow", **inputs):
        return self.ok("POST", "/api/workflow-execution/", {"workflow": key, "inputs": inputs})

    def resume(self, run, token=None, **values):
        return self.post(
            f"/api/run/{run['id']}/resume", json={"token": token or run["pause"]["token"], "values": values}
        )

    def send_file(self, name, content, knowledge="kb", **fields):
        return self.post("/api/document/", data={"knowledge": knowledge, **fields}, files={"file": (name, content)})

    def settled(self, document):
        path = f"/api/document/{document}/"
        return until(lambda: (found := self.ok("GET", path))["status"] in ("ready", "failed") and found)

    def upload(self, name, content, knowledge="kb", **fields):
        response = self.send_file(name, content, knowledge, **fields)
        assert response.status_code == 202, response.text
        return self.settled(response.json()["id"])

    def search(self, query, knowledge=("kb",), **options):
        return self.ok("POST", "/api/retrieval/search", {"knowledge": knowledge, "query": query, **options})

    def found(self, query, **options):
        return [hit["document"] for hit in self.search(query, **options)["results"]]


def first(events, kind):
    return next(event for event in events if event["type"] == kind)


def text_of(events):
    text = ""
    for event in events:
        text = {"text.delta": text + event.get("text", ""), "text.snapshot": event.get("text")}.get(event["type"], text)
    return text
