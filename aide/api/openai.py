"""OpenAI's protocol, as an adapter from runs."""

import base64
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

import orjson
from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, BeforeValidator, Field

from aide import sdk
from aide.api import tokens
from aide.api.errors import json_response, openai_error, respond
from aide.api.runtime import HEARTBEAT, event_stream
from aide.api.schemas import LISTED, MAX_MESSAGE, Message, Name, Text, Values
from aide.core.access import can, current, require
from aide.core.cache import per_generation
from aide.core.fields import storable
from aide.llm import catalog
from aide.llm.models import Model
from aide.publishing.models import App
from aide.publishing.runners import runnable
from aide.runs import conversations, lifecycle, reading
from aide.runs.context import RunContext
from aide.runs.execution import Execution
from aide.sdk import Failure, Json, answer_of

router = Router()
FIELDS = {"text.delta": "content", "reasoning.delta": "reasoning_content"}
MAX_LINKS = 10


class TextPart(BaseModel):
    type: Literal["text"]
    text: Text


class ImageUrl(BaseModel):
    url: Text = Field(pattern=r"^(data:image/|https?://)")


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: ImageUrl


class Called(BaseModel):
    name: Name
    arguments: Text


class Call(BaseModel):
    id: Text
    function: Called
    extra_content: Values | None = None  # Gemini's signature


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Text | Annotated[list[TextPart | ImagePart], Field(fail_fast=True)] | None = None
    tool_calls: list[Call] | None = Field(None, fail_fast=True)
    tool_call_id: Text | None = None
    reasoning_content: Text | None = None

    def plain(self) -> Json:
        """The fields of the SDK's `ChatMessage`."""
        parts = self.content if isinstance(self.content, list) else []
        texts = [self.content] if isinstance(self.content, str) else [p.text for p in parts if isinstance(p, TextPart)]
        more = {
            "images": [part.image_url.url for part in parts if isinstance(part, ImagePart)],
            "calls": [
                call.model_dump(exclude={"function"}, exclude_none=True) | dict(call.function)
                for call in self.tool_calls or ()
            ],
            "call_id": self.tool_call_id,
            "reasoning": self.reasoning_content,
        }
        role = "system" if self.role == "developer" else self.role
        return {"role": role, "content": "\n".join(texts)} | {name: value for name, value in more.items() if value}


class Function(BaseModel, extra="allow"):
    name: Name


class OfferedTool(BaseModel):
    type: Literal["function"]
    function: Annotated[Function, BeforeValidator(storable)]


class Sampling(BaseModel):
    """Passed to a model. An app keeps its own."""

    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = Field(None, ge=1, lt=2**31)
    stop: Text | Annotated[list[Text], Field(fail_fast=True)] | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    reasoning_effort: Name | None = None
    tools: list[OfferedTool] | None = Field(None, fail_fast=True)
    tool_choice: Name | Values | None = None
    parallel_tool_calls: bool | None = None
    response_format: Values | None = None


class Completion(Sampling):
    model: Name = Field(description="An app's key, or with a user's token also a model's.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=2000, fail_fast=True)
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    max_completion_tokens: int | None = Field(None, ge=1, lt=2**31)
    user: Name | None = None
    n: Literal[1] | None = 1

    def for_app(self) -> list[Json]:
        messages = [message.plain() for message in self.messages]
        rich = any(m["role"] == "tool" or "images" in m or "calls" in m for m in messages)
        if rich or self.tools or self.response_format not in (None, {"type": "text"}):
            raise Failure("An app takes only text. Tools, images and response formats are for a model.", status=422)
        if messages[-1]["role"] != "user":
            raise Failure("The last message must be the user's.")
        if len(messages[-1]["content"]) > MAX_MESSAGE:
            raise Failure(f"A message to an app may have {MAX_MESSAGE:,} characters.", status=422)
        return messages

    def for_model(self) -> tuple[Json, list[Json]]:
        """The input and the history of its run."""
        messages = [message.plain() for message in self.messages]
        if sum(url.startswith("http") for message in messages for url in message.get("images", ())) > MAX_LINKS:
            raise Failure(f"At most {MAX_LINKS} images may be given by address.", status=422)
        asked = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=-1)
        self.max_tokens, self.tools = self.max_completion_tokens or self.max_tokens, self.tools or None
        parameters = self.model_dump(include=set(Sampling.model_fields), exclude_none=True)
        return {"message": messages[asked]["content"], "asked": asked, "parameters": parameters}, messages


class Embed(BaseModel):
    model: Name
    input: Annotated[list[Message], Field(min_length=1, max_length=2048), LISTED]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None


@per_generation
def _offered() -> list[tuple[str, str]]:
    """Each key with its reference. Where an app and a model share a key, the app comes first."""
    return [(row.key, row.ref) for row in (*App.objects.exclude(published=None), *Model.objects.all())]


async def _allowed() -> dict[str, str]:
    return {key: ref for key, ref in reversed(await _offered.get()) if can(current(), "run", ref)}


def _no_model(key: str) -> Failure:
    return Failure(f"This token has no model or published app '{key}'. See /v1/models.", "model_not_found", 404)


@router.get("/models")
async def list_models(request: HttpRequest) -> Any:
    rows = [{"id": key, "object": "model", "created": 0, "owned_by": "aide"} for key in sorted(await _allowed())]
    return json_response({"object": "list", "data": rows})


@router.post("/chat/completions")
async def complete(request: HttpRequest, body: Completion) -> Any:
    """Hanging up cancels the run. The partial answer and its usage are kept."""
    refs = (ref for key, ref in await _offered.get() if key == body.model and can(current(), "run", ref))
    if (ref := next(refs, None)) is None:
        raise _no_model(body.model)
    if ref.startswith("model/"):
        if not await catalog.afind("chat", body.model):
            raise _no_model(body.model)
        input, history = body.for_model()
    else:
        *history, question = body.for_app()
        input = {"message": question["content"]}
    tokens.speak_for(body.user)
    turn = await conversations.ask(ref, input["message"])
    execution = await lifecycle.start(await runnable.get(ref), input, turn, history)
    head = {"id": f"chatcmpl-{execution.run.pk}", "created": int(execution.run.started_at.timestamp())}
    head["model"] = body.model
    try:
        if body.stream:
            await _first_sign(execution)
            return event_stream(_chunks(execution, head, bool((body.stream_options or {}).get("include_usage"))))
        run = await _finished(execution)
    except BaseException as error:
        execution.cancel()
        if not (isinstance(error, Failure) and ref.startswith("app/")):
            raise
        (refusal := respond(request.path, error))["X-Should-Retry"] = "false"  # or a client would repeat its effects
        return refusal
    calls, events = _calls(run), list[Any](execution.feed.events)
    message = {
        "role": "assistant",
        "content": answer_of(run["text"], run["outputs"]) or (None if calls else ""),
        **calls,
    }
    if reasoning := "".join(event["text"] for event in events if event["type"] == "reasoning.delta"):
        message["reasoning_content"] = reasoning
    choice = {"index": 0, "message": message, "finish_reason": run["outputs"].get("finish_reason", "stop")}
    extra = {"usage": _usage(run), "citations": run["citations"]}
    return json_response({**head, "object": "chat.completion", "choices": [choice], **extra})


async def _finished(execution: Execution) -> Json:
    run = await reading.outcome(execution)
    if run["status"] != "succeeded":
        raise execution.failure or Failure(f"Run {run['id']} is {run['status']}.", run["status"], 409)
    return run


async def _first_sign(execution: Execution) -> None:
    """Waits for text or a heartbeat, so that a run which fails at once gets an HTTP status."""
    async for batch in execution.feed.read(0):
        if not batch or any(event["type"] in FIELDS for _, event in batch):
            return
    await _finished(execution)


def _calls(run: Json) -> Json:
    """The tool calls that a model's run ended with, as fields of a message."""
    if run["outputs"].keys() != {"finish_reason", "calls"}:
        return {}
    calls = sdk.ChatMessage("assistant", "", calls=run["outputs"]["calls"]).wire().get("tool_calls", ())
    return {"tool_calls": [{"index": i, **call} for i, call in enumerate(calls)]}


def _usage(run: Json) -> Json:
    given, made = run["usage"]["input_tokens"], run["usage"]["output_tokens"]
    return {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}


async def _chunks(execution: Execution, head: Json, with_usage: bool) -> AsyncIterator[bytes]:
    def frame(delta: Json | None, finish_reason: str | None = None, **more: Any) -> bytes:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return b"data: %b\n\n" % orjson.dumps({**head, "object": "chat.completion.chunk", "choices": choices, **more})

    out, sent = frame({"role": "assistant", "content": ""}), ""
    try:
        async for batch in execution.feed.read(0):
            out += b"".join([frame({FIELDS[e["type"]]: e.get("text")}) for _, e in batch if e["type"] in FIELDS])
            if out or not batch:
                yield out or HEARTBEAT
            out = b""
        run, sent = await _finished(execution), execution.text
        if not run["text"].startswith(sent):
            raise Failure(f"Run {run['id']} started again in another process.", "interrupted", 503)
        rest = {"content": unsent} if (unsent := answer_of(run["text"], run["outputs"])[len(sent) :]) else {}
        out += frame(rest | _calls(run), run["outputs"].get("finish_reason", "stop"), citations=run["citations"])
        yield out + (frame(None, usage=_usage(run)) if with_usage else b"") + b"data: [DONE]\n\n"
    except Failure as failure:
        yield b"data: %b\n\n" % orjson.dumps(openai_error(failure))
    finally:
        execution.cancel()


@router.post("/embeddings")
async def embed(request: HttpRequest, body: Embed) -> Any:
    require("run", ref := f"model/{body.model}")
    if (body.model, ref) not in await _offered.get() or not (model := await catalog.afind("embedding", body.model)):
        raise _no_model(body.model)

    async def work(ctx: RunContext) -> Any:
        return await ctx.embed(model, body.input), ctx.usage()["input_tokens"]

    vectors, spent = await lifecycle.perform(ref, {"texts": len(body.input)}, work)
    if body.dimensions not in (None, vectors.shape[1]):
        raise Failure(f"'{body.model}' gives {vectors.shape[1]} dimensions. Its parameters can set another size.")
    rows = [base64.b64encode(v.tobytes()).decode() if body.encoding_format == "base64" else v.tolist() for v in vectors]
    data = [{"object": "embedding", "index": i, "embedding": row} for i, row in enumerate(rows)]
    usage = {"prompt_tokens": spent, "total_tokens": spent}
    return json_response({"object": "list", "model": body.model, "data": data, "usage": usage})
