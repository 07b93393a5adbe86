"""What the operations answer, for the reference. Requests and definitions are described by their validators."""

# mypy: disable-error-code="valid-type, misc"
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field, create_model

from aide.sdk import Json


def shape(title: str, base: Any = None, /, **fields: Any) -> Any:
    """A field that may be absent is given as its type and `None`."""
    return create_model(title, __base__=base, **fields)


def results(item: Any) -> Any:
    return shape(f"{item.__name__}List", results=list[item])


Problem = shape("Problem", title=str, status=int, detail=str, code=str)
OpenAIError = shape("OpenAIError", error=shape("OpenAICause", message=str, type=str, param=None, code=str))

Place = shape("Place", document=str, chunk=str, heading=str, page=int | None, text=str, score=float)
Passage = shape("Passage", Place, scores=(dict[str, float], None), path=(list[str], None))
Citation = shape("Citation", Passage, n=int)
Asked = shape("Asked", token=str | None, kind=str, prompt=str, values=(Json, Field(alias="schema")))
Error = shape("RunError", code=str, message=str)
Status = Literal["succeeded", "failed", "cancelled", "paused", "running", "queued"]
Spent = shape("Spent", input_tokens=int, output_tokens=int, cost=str | None, currency=str | None)
Outcome = shape("Outcome", id=UUID, status=Status, conversation=UUID | None, text=str, outputs=Json)
Run = shape("Run", Outcome, citations=list[Citation], usage=Spent, pause=Asked | None, error=Error | None)
Pause = shape("Pause", Asked, run=UUID, target=str, requester=str, deadline=datetime | None)

Step = shape("RunStep", id=UUID, kind=str, name=str, status=str, input=Any, output=Any)
Span = shape("Span", Step, parent=UUID | None, error=Any, started_at=datetime, ended_at=datetime | None)
Traced = shape("Traced", id=UUID, target=str, owner=str, status=Status, started_at=datetime, ended_at=datetime | None)

Attached = shape("Attached", id=UUID, name=str, image=str)
Message = shape("Message", id=UUID, role=Literal["user", "assistant"], text=str, versions=(list[UUID], None))
Turn = shape("Turn", Message, run=Run | None, rating=(Any, None), inputs=(Json, None), files=(list[Attached], None))
Talk = shape("Conversation", id=UUID, title=str, updated_at=datetime)
Case = shape("Case", conversation=UUID, title=str, target=str, requester=str, reason=str, attendant=str, mine=bool)
Kept = shape("Kept", id=UUID, created_at=datetime)
Memory = shape("Memory", Kept, kind=str, text=str, conversation=UUID, source=UUID, title=str, target=str)
File = shape("File", Kept, name=str, size=int)

Scored = shape("Scored", sample=Json, regressed=bool, now=Json | None, before=Json | None)
Verdict = shape("Verdict", id=UUID, baseline=UUID | None, passed=bool, problems=list[str])
Tools = shape("Tools", approved=Any, changed=Any, fingerprint=str)
Choice = shape("Choice", index=int, message=Json, finish_reason=str)
Completed = shape("Completed", id=str, object=str, created=int, model=str, choices=list[Choice], usage=dict[str, int])
Vector = shape("Vector", object=str, index=int, embedding=list[float] | str)

EVENTS = "text/event-stream"
# By the operations' methods and paths: the status, then each shape, DRF component (capitalised) or media type.
ANSWERS: dict[str, tuple[Any, ...]] = {
    "POST app-runtime/chat agent-runtime/chat workflow-execution/ run/{id}/replay trace/{id}/replay": (
        200,
        Run,
        EVENTS,
    ),
    "POST tool-runtime/call run/{id}/cancel run/{id}/resume run/{id}/retry": (200, Run),
    "POST benchmark/experiment/{key}/run": (202, Run),
    "GET run/{id}": (200, Run),
    "GET run/{id}/events": (200, EVENTS),
    "GET run/{id}/steps": (200, results(Step)),
    "GET run/pauses": (200, results(Pause)),
    "GET trace/{id}/": (200, shape("Spans", Traced, error=Error | None, spans=list[Span])),
    "GET schedule/{key}/run/": (200, results(Traced)),
    "GET agent-session/{id}/": (200, shape("Transcript", Talk, target=str, owner=str, messages=list[Message])),
    "POST retrieval/search": (200, shape("Found", results=list[Passage], mode=str, notices=list[str])),
    "POST document/ document/{id}/copy/ document/{id}/reprocess/": (202, "Document"),
    "POST document/upload/": (200, shape("UploadForm", url=str, fields=dict[str, str], upload=str)),
    "POST document/{id}/questions/ source/{key}/sync/ schedule/{key}/run/": (202,),
    "POST mcp/{key}/approve/ skill/{key}/submit/ skill/{key}/approve/ skill/{key}/reject/": (204,),
    "GET,POST mcp/{key}/check/": (200, shape("Health", Tools, status=str, checked_at=datetime | None, error=str)),
    "GET source/{key}/sync/": (200, shape("Sync", synced_at=datetime | None, report=str, next_at=datetime | None)),
    "GET knowledge/{key}/graph-cost/": (200, shape("GraphCost", passages=int, tokens=int, cost=str, currency=str)),
    "GET document/{id}/file/ app-runtime/files/{id} app-runtime/personal-data": (200, "application/octet-stream"),
    "GET statement/{month}": (200, "application/octet-stream"),
    "GET app/{key}/versions": (200, results(shape("Version", number=str, at=datetime, live=bool, diff=list[str]))),
    "POST app-runtime/files": (201, shape("Attachment", Attached, warnings=list[str])),
    "POST app-runtime/visitor": (201, shape("VisitorKey", key=str)),
    "GET app-runtime/conversations": (200, results(Talk)),
    "GET app-runtime/conversations/{id}": (
        200,
        shape("Branch", id=UUID, title=str, escalated=bool, messages=list[Turn]),
    ),
    "GET app-runtime/memories": (200, results(Memory)),
    "GET app-runtime/spaces": (200, results(shape("LatestFile", File, conversation=UUID | None))),
    "GET app-runtime/spaces/{id}": (200, results(shape("FileVersion", File, diff=list[str]))),
    "GET escalation/": (200, results(Case)),
    "GET escalation/{id}": (200, shape("Escalation", Case, messages=list[Message])),
    "GET benchmark/report/{id}": (200, shape("Report", Verdict, summary=Json, count=int, cases=list[Scored])),
    "POST token": (201, shape("ShortToken", token=str, expires_at=datetime)),
    "POST webhook/{tenant}/{key}": (202, shape("Started", id=UUID | None)),
    "POST im/{tenant}/{key}": (200, Json),
    "POST chat/poll": (200, list[Json]),
    "POST chat/ticket": (200, shape("Ticket", url=(str, None), ticket=(str, None))),
    "GET identity/keys": (200, shape("KeySet", keys=list[Json])),
    "GET missing-plugins": (200, dict[str, list[str]]),
    "GET /metrics": (200, "text/plain"),
    "GET /v1/models": (200, shape("Models", object=str, data=list[shape("Offer", id=str, object=str, owned_by=str)])),
    "POST /v1/chat/completions": (200, shape("ChatCompletion", Completed, citations=list[Citation]), EVENTS),
    "POST /v1/embeddings": (200, shape("Embeddings", object=str, model=str, data=list[Vector], usage=dict[str, int])),
}
