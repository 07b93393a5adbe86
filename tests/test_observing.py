import json
from copy import copy
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from aiohttp import web
from django.utils import timezone
from harness import Client, until
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from test_strategies import set_up

from aide.observing import alerts
from aide.observing.models import Alert, Schedule
from aide.runs.models import Run
from aide.sdk import Failure

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def test_a_collector_gets_one_connected_trace_and_logs_carry_its_id(installation, provider):
    batches = [None]

    async def collect(request):
        batches.append(ExportTraceServiceRequest.FromString(await request.read()))
        return web.Response(status=200 if len(batches) > 2 else 503)

    provider.routes["/v1/traces"] = collect
    installation.env |= {"AIDE_OTLP_ENDPOINT": provider.origin, "AIDE_LOG_FORMAT": "json"}
    agents = {"bot": {"model": "chat", "tools": ["clock"]}, "broken": {"strategy": "trespasser"}}
    api = set_up(
        installation, provider, ["chat"], agents=agents, tools={"clock": {"type": "function", "function": "time"}}
    )
    api.headers["traceparent"] = f"00-{TRACE}-{PARENT}-01"
    provider.once("chat", provider.calls(("clock", {})))
    api.chat("a private matter", agent="bot")
    spans = until(lambda: batches[2:])[0].resource_spans[0].scope_spans[0].spans
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert {span.parent_span_id for span in spans} - {span.span_id for span in spans} == {bytes.fromhex(PARENT)}
    assert [span.name for span in spans if " " in span.name] == [
        "invoke_agent bot",
        "chat chat",
        "execute_tool clock",
        "chat chat",
    ]
    used = {
        each.key: each.value.int_value for each in next(span for span in spans if span.name == "chat chat").attributes
    }
    assert (used["gen_ai.usage.input_tokens"], "private" in str(batches)) == (10, False)
    api.chat("divide", agent="broken")
    lines = [json.loads(line) for line in installation.log.read_text().splitlines() if line.startswith("{")]
    assert [line["trace_id"] for line in lines if "ZeroDivisionError" in line["message"]] == [TRACE]

    installation.stop()
    installation.env["AIDE_OTLP_CONTENT"] = "true"
    Client(installation.up().url, api.token).chat("I am a@example.com", agent="bot")
    until(lambda: "I am [email]" in str(batches))
    assert "a@example.com" not in str(batches)


def test_metrics_the_dashboard_and_usage_count_every_process(server, company, provider, sign_in):
    provider.script("chat", "ok")
    second = copy(server).up("--only", "web")
    try:
        for url in (server.url, second.url):
            Client(url, company.app.token).chat()
    finally:
        second.stop()
    provider.fail("chat", 400)
    company.app.chat()
    families = text_string_to_metric_families(company.api.get("/metrics").text)
    values = {
        (s.name, s.labels.get("status") or s.labels.get("le")): s.value for f in families for s in f.samples if s.value
    }
    assert [values["aide_runs_total", status] for status in ("succeeded", "failed")] == [2, 1]
    assert (values["aide_run_seconds_bucket", "+Inf"], values["aide_model_input_tokens_total", None]) == (3, 20)
    console = sign_in(company.member("operator"))
    assert "<h2>Runs</h2><strong>3 " in console.get("/admin/").text
    assert console.get("/admin/llm/dailyusage/?by=agent&csv").text.splitlines()[1] == "bot,USD,3,20,10,0.00004"


def test_an_alert_tells_once_and_again_on_recovery(company, provider, mailbox):
    async def accept(request):
        return web.Response()

    provider.routes["/hook"] = accept
    alert = {"metric": "error_rate", "above": 40, "notify": ["ops@example.com"], "webhook": f"{provider.allowed}/hook"}
    others = {name: {"metric": name, "above": 99} for name in ("latency", "spend", "queue_depth")}
    company.apply(alerts={"errors": alert, **others})
    provider.fail("chat", 400)
    company.app.chat()
    until(lambda: mailbox)
    provider.script("chat", "ok")
    for _ in range(2):
        company.app.chat()
    until(lambda: provider.requests[-1].get("state") == "recovered")
    assert [request["state"] for request in provider.requests if "state" in request] == ["firing", "recovered"]
    assert [mail["Subject"].split()[2] for mail in mailbox] == ["firing:", "recovered:"]
    with company.acting():
        assert until(lambda: Alert.named("spend").value) < 0.001 < until(lambda: Alert.named("latency").value)


def test_a_scheduled_job_runs_any_target_and_logs_why_it_could_not(company, provider):
    company.apply(
        apps={"draft": {}},
        schedules={
            key: {"target": f"app/{key}", "message": "Report", "schedule": "0 3 * * *"} for key in ("bot", "draft")
        },
    )
    Schedule.unscoped.filter(tenant=company.tenant, key="bot").update(next_at="2020-01-01T00:00Z")
    company.api.ok("POST", "/api/schedule/draft/run/")
    logs = [
        until(lambda key=key: company.api.ok("GET", f"/api/schedule/{key}/run/")["results"]) for key in ("bot", "draft")
    ]
    assert "not been published" in logs[1][0]["error"]["message"]
    assert until(lambda: provider.requests)[0]["messages"][-1]["content"] == "Report"


def test_replaying_from_a_step_keeps_what_came_before_and_asks_for_approval_again(company, provider, sign_in):
    send = {
        "type": "http",
        "method": "POST",
        "url": f"{provider.allowed}/v1/embeddings",
        "json": {"model": "send", "input": []},
    }
    company.apply(tools={"send": send | {"confirm": True}}, agents={"bot": {"tools": ["send"]}})
    provider.once("chat", "Sending.", provider.calls(("send", {})))
    provider.script("chat", "Old.")
    run = company.api.resume(company.api.chat('Say "hi" 你好', agent="bot"), approved=True).json()
    steps = {span["name"]: span["id"] for span in company.api.ok("GET", f"/api/trace/{run['id']}/")["spans"]}
    provider.script("chat", "New.")
    again = company.api.ok("POST", f"/api/trace/{run['id']}/replay", {"step": steps["default"]})
    assert (again["text"], len(provider.sent("send")), len(provider.sent("chat"))) == ("Sending.\n\nNew.", 1, 3)
    assert (
        company.api.ok("POST", f"/api/trace/{run['id']}/replay", {"step": steps["execute"]})["pause"]["kind"]
        == "approval"
    )
    console = sign_in(company.api)
    assert [
        run["id"] in console.get("/admin/runs/run/", params={"q": q}).text for q in ('"HI" 你', run["id"], "bye")
    ] == [True, True, False]


def test_a_schedule_fires_once_in_the_hour_that_comes_twice():
    with patch("django.utils.timezone.now", return_value=datetime(2027, 10, 31, 1, 5, tzinfo=UTC)):
        upcoming = Schedule(schedule="30 2 * * *", time_zone="Europe/Berlin", tenant_id=1).upcoming()
    assert upcoming == datetime(2027, 11, 1, 1, 30, tzinfo=UTC)


def test_an_alert_counts_long_runs_and_says_what_it_cannot_count(company):
    company.apply(models={"chat": {"price": {"input": 10**6, "currency": "CNY"}}})
    run = company.app.chat()
    with pytest.raises(Failure, match="target"):
        company.apply(alerts={"a": {"metric": "latency", "above": 1, "target": "bot"}})
    with company.acting():
        assert "CNY" in alerts.measure(Alert(metric="spend"))[1]
        later = timezone.now() + timedelta(minutes=30)
        Run.objects.filter(pk=run["id"]).update(ended_at=later)
        with patch("django.utils.timezone.now", return_value=later):
            assert alerts.measure(Alert(metric="latency"))[0] > 1700
