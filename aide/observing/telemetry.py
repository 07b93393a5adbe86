"""Sends ended runs to an OpenTelemetry collector, by OTLP over HTTP and the GenAI conventions."""

import logging
from typing import Any
from urllib.parse import unquote

from django.conf import settings

from aide.core import loop
from aide.core.access import acting_as, current
from aide.core.http import Client
from aide.core.jobs import JobType
from aide.core.masking import masked
from aide.core.models import Tenant
from aide.runs.models import Run, Span
from aide.sdk import Failure, Json, as_text

BATCH, RETRIED = 200, (429, 502, 503, 504)
OPERATIONS = {
    "llm": "chat",
    "embedding": "embeddings",
    "agent": "invoke_agent",
    "workflow": "invoke_workflow",
    "tool": "execute_tool",
    "mcp": "execute_tool",
    "retrieval": "retrieval",
}
log = logging.getLogger(__name__)


def _messages(turns: list[Json], **more: str) -> str | None:
    said = [(turn["role"], masked(turn["content"])) for turn in turns if turn.get("content")]
    rows = [{"role": role, "parts": [{"type": "text", "content": text}], **more} for role, text in said]
    return as_text(rows) if rows else None


def _attributes(run: Run, span: Span) -> tuple[str, Json]:
    """With its name."""
    given, made = (each if isinstance(each, dict) else {} for each in (span.input, span.output))
    name, operation = given.get("tool") or span.name.rpartition("/")[2], OPERATIONS.get(span.kind)
    found: Json = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": run.conversation_id}
    if span.kind in ("llm", "embedding"):
        used = made.get("usage", {})
        name = made.get("model", span.name)
        found |= {"gen_ai.request.model": name, "gen_ai.provider.name": made.get("provider")}
        found |= {f"gen_ai.usage.{side}_tokens": used.get(f"{side}_tokens") for side in ("input", "output")}
        found |= {f"gen_ai.request.{each}": given.get(each) for each in ("max_tokens", "temperature")}
        found["gen_ai.response.finish_reasons"] = [made["finish_reason"]] if "finish_reason" in made else None
    elif span.kind in ("agent", "workflow", "tool", "mcp"):
        found[f"gen_ai.{span.kind.replace('mcp', 'tool')}.name"] = name
    if settings.OTLP_CONTENT:
        asked = given.get("messages") or [{"role": "user", "content": given.get("message")}]
        answer = {"role": "assistant", "content": made.get("text") or (run.text if span.parent is None else "")}
        found["gen_ai.input.messages"] = _messages(asked)
        found["gen_ai.output.messages"] = _messages([answer], finish_reason=made.get("finish_reason", "stop"))
        if operation == "execute_tool":
            found["gen_ai.tool.call.arguments"] = as_text(masked(given.get("inputs", given)))
            found["gen_ai.tool.call.result"] = as_text(masked(made.get("result")))
    found |= {"error.type": span.error and span.error["code"], "aide.run": run.pk, "aide.tenant": run.tenant.key}
    return f"{operation} {name}" if operation else "task" if span.kind == "task" else span.name, found


def _value(value: Any) -> Json:
    if isinstance(value, list):
        return {"array_value": {"values": list(map(_value, value))}}
    kind = {int: "int_value", float: "double_value"}.get(type(value))
    return {kind: value} if kind else {"string_value": str(value)}


def _pairs(attributes: Json) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items() if value is not None]


def _span(run: Run, span: Span) -> Json:
    name, attributes = _attributes(run, span)
    return {
        "trace_id": bytes.fromhex(run.trace_id),
        "span_id": span.pk.bytes[8:],
        "parent_span_id": span.parent.bytes[8:] if span.parent else bytes.fromhex(run.traceparent[36:52]),
        "name": name,
        "kind": "SPAN_KIND_CLIENT" if span.kind in ("llm", "embedding") else "SPAN_KIND_INTERNAL",
        "start_time_unix_nano": int(span.started_at.timestamp() * 1e6) * 1000,
        "end_time_unix_nano": int((span.ended_at or span.started_at).timestamp() * 1e6) * 1000,
        "attributes": _pairs(attributes),
        "status": {"code": "STATUS_CODE_ERROR"} if span.error else {},
    }


async def _send(body: bytes) -> None:
    pairs = (each.partition("=") for each in settings.OTLP_HEADERS.split(",") if each)
    headers = {name.strip(): unquote(value.strip()) for name, _, value in pairs} | {
        "Content-Type": "application/x-protobuf"
    }
    url = settings.OTLP_ENDPOINT.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
    async with Client(trusted=True).request("POST", url, headers=headers, data=body, timeout=5) as response:
        if response.status >= 300:
            raise Failure(f"It answered HTTP {response.status}.", transient=response.status in RETRIED)


def _export(_: str) -> None:
    """What a collector refuses for good is dropped, as the protocol asks."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    waiting = _waiting().filter(tenant=current().tenant_id).select_related("tenant")
    while runs := {run.pk: run for run in waiting[:BATCH]}:
        spans = [_span(runs[span.run_id], span) for span in Span.objects.filter(run__in=runs)]
        resource = {"attributes": _pairs({"service.name": "fusion-aide"})}
        whole: Any = [{"resource": resource, "scope_spans": [{"scope": {"name": "aide"}, "spans": spans}]}]
        try:
            loop.wait(_send(ExportTraceServiceRequest(resource_spans=whole).SerializeToString()))
        except Failure as failure:
            log.warning("Traces did not reach the collector: %s", failure.message)
            if failure.transient:
                return
        Run.objects.filter(pk__in=runs).update(unexported=False)


EXPORT = JobType("aide.observing.telemetry.EXPORT", _export)


def _waiting() -> Any:
    return Run.unscoped.filter(unexported=True, ended_at__isnull=False).order_by("id")


def sweep() -> None:
    for tenant in Tenant.objects.filter(pk__in=_waiting().values("tenant")) if settings.OTLP_ENDPOINT else ():
        with acting_as(tenant.system()):
            EXPORT.enqueue(tenant.pk)
