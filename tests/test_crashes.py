"""kill -9 of each process of `aide up` loses nothing that was acknowledged."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from django.db import connection
from harness import Client, first, until


@pytest.fixture
def api(installation, provider):
    installation.apply(
        {
            "providers": {"fake": {"base_url": provider.url}},
            "models": {
                "chat": {"provider": "fake", "name": "chat", "default": True},
                "embed": {"provider": "fake", "name": "embed", "kind": "embedding", "default": True, "batch_size": 1},
            },
            "knowledge": {"kb": {}},
            "agents": {"bot": {}, "careful": {"strategy": "careful"}},
        }
    )
    token = installation.run("token", "user/admin").stdout
    return Client(installation.up().url, token)


def started(api, **body):
    events = api.events("/api/agent-runtime/chat", {"message": "hi", **body})
    run = next(events)["run"]
    first(events, "text.delta")
    events.close()
    return run


def test_killing_the_web_process(installation, api, provider, tmp_path):
    provider.script("chat", "plan")
    waiting = api.chat(agent="careful", inputs={"log": str(tmp_path / "waiting")})
    acting = started(api, agent="careful", inputs={"log": str(log := tmp_path / "acting"), "wait": 3, "ask": False})
    until(lambda: log.exists() and "reserved" in log.read_text())
    provider.script("chat", "half", go := threading.Event(), " whole")
    streaming = started(api, agent="bot")
    os.kill(installation.child("web"), signal.SIGKILL)
    go.set()
    api = Client(installation.url, api.token)

    run = api.stopped(streaming)
    assert run["text"] == "half whole"
    thread = api.ok("GET", f"/api/agent-session/{run['conversation']}/")["messages"]
    assert [message["text"] for message in thread] == ["hi", "half whole"]

    run = api.stopped(acting)
    assert (run["error"]["code"], run["text"]) == ("unfinished_effect", "Plan: plan (noted)")
    assert log.read_text().split() == ["tried", "reserved"]
    assert api.ok("POST", f"/api/run/{acting}/retry")["status"] == "succeeded"

    values = {"token": waiting["pause"]["token"], "values": {"approved": True}}
    assert api.ok("POST", f"/api/run/{waiting['id']}/resume", values)["status"] == "succeeded"
    assert (tmp_path / "waiting").read_text().split() == ["tried", "reserved", "committed"]


def test_killing_the_worker_mid_index(installation, api, provider):
    def upload_and_kill(name, times):
        provider.embedding.clear()
        seen = len(provider.requests)
        document = api.send_file(name, b"# A\napples\n# B\npears\n# C\nplums").json()["id"]
        for _ in range(times):
            seen = until(lambda before=seen: len(provider.requests) > before and len(provider.requests))
            os.kill(installation.child("worker"), signal.SIGKILL)
        provider.embedding.set()
        return api.settled(document)

    for folder in installation.home.glob("broker/queue"):
        (folder / "0_empty.ingest.msg").touch()
    assert upload_and_kill("once.md", 1)["status"] == "ready"
    assert api.found("apples pears plums") == ["once.md"] * 3
    assert upload_and_kill("always.md", 3)["error"] == "Its worker stopped 3 times."
    until(lambda: "running" not in {run["status"] for run in api.ok("GET", "/api/trace/")["results"]})


def test_killing_the_supervisor_frees_the_port_and_a_restart_keeps_everything(installation, api):
    run = api.chat(agent="bot")
    assert "with password" in installation.log.read_text()
    installation.process.kill()

    def refused():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", urlsplit(installation.url).port))

    until(refused)
    api = Client(installation.up().url, api.token)
    assert api.ok("GET", f"/api/run/{run['id']}") == run
    assert "password" not in installation.log.read_text()


def test_an_approval_survives_a_kill_and_two_resumes_act_once(installation, api, provider):
    provider.routes["/wipe"] = provider.routes["/v1/embeddings"]
    wipe = {
        "type": "http",
        "method": "POST",
        "url": f"{provider.allowed}/wipe",
        "json": {"model": "wipe", "input": ["{{ asset }}"]},
    }
    installation.apply({"tools": {"wipe": wipe | {"confirm": True}}, "agents": {"bot": {"tools": ["wipe"]}}})
    provider.once("chat", provider.calls(("wipe", {"asset": "LT-42"}), reasoning_content="It was lost."))
    run = api.chat(agent="bot")
    os.kill(installation.child("web"), signal.SIGKILL)
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda _: Client(installation.url, api.token).resume(run, approved=True), "ab")
    assert sorted(answer.status_code for answer in answers) == [200, 409]
    assert [request["input"] for request in provider.sent("wipe")] == [["LT-42"]]
    assert provider.sent("chat")[-1]["messages"][-2]["reasoning_content"] == "It was lost."


def test_app_to_agent_to_workflow_to_a_person_across_a_kill(installation, api, provider):
    provider.routes["/book"] = provider.routes["/v1/embeddings"]
    book = {
        "type": "http",
        "method": "POST",
        "url": f"{provider.allowed}/book",
        "json": {"model": "book", "input": ["a"]},
    }
    nodes = {"start": {"type": "start"}, "book": book, "ask": {"type": "human", "prompt": "OK?"}}
    nodes["end"] = {"type": "end", "outputs": {"approved": "{{ ask.approved }}"}}
    installation.apply(
        {
            "apps": {"desk": {"target": "agent/bot", "publish": True}},
            "agents": {"bot": {"tools": ["refund"]}},
            "tools": {"refund": {"type": "target", "target": "workflow/refund"}},
            "workflows": {"refund": {"nodes": nodes, "edges": ["start -> book", "book -> ask", "ask -> end"]}},
        }
    )
    token = installation.run("token", "app/desk").stdout
    provider.once("chat", provider.calls(("refund", {})))
    run = Client(installation.url, token).chat()
    os.kill(installation.child("web"), signal.SIGKILL)
    done = Client(installation.url, token).resume(run, approved=True).json()
    assert (done["status"], 'approved\\": true' in done["text"]) == ("succeeded", True)
    assert (len(provider.sent("book")), len(provider.sent("chat"))) == (1, 2)
    spans = Client(installation.url, api.token).ok("GET", f"/api/trace/{run['id']}/")["spans"]
    assert [span["name"] for span in spans if span["kind"] == "node"] == ["start", "book", "ask", "end"]
    assert {span["status"] for span in spans} == {"succeeded"}


def test_the_database_ending_every_connection_costs_no_request_and_no_usage(company, provider):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no server")
    provider.script("chat", "half", go := threading.Event(), " whole")
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: company.api.ok("GET", "/api/agent/"), range(16)))  # each thread connects
    run = started(company.api, agent="bot")
    connection.cursor().execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    go.set()
    assert [company.api.get("/api/agent/").status_code for _ in range(8)] == [200] * 8
    assert company.api.stopped(run)["text"] == "half whole"
    assert [day["calls"] for day in company.api.ok("GET", "/api/llm-usage/daily/")["results"]] == [1]
