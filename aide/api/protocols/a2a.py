"""An app as an A2A agent, over JSON-RPC."""

import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from a2a import types
from a2a.server.request_handlers import RequestHandler
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors
from django.conf import settings
from django.db.models import Exists, OuterRef
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from aide.api import runtime, schemas
from aide.api.protocols import tasks
from aide.api.protocols.shared import checked, identifier, resume, run_of
from aide.core import db
from aide.core.access import current
from aide.publishing.models import App
from aide.runs import conversations, lifecycle, reading
from aide.runs.execution import as_failure
from aide.runs.models import Pause, Run
from aide.sdk import Json, NotFound, as_text

MODES = ["text/plain", "application/json"]
OPEN = ("running", "paused")


async def card(request: Request, app: App) -> Response:
    public = settings.PUBLIC_URL.partition("://")[2] == request.url.netloc  # a proxy may hide the scheme
    url = f"{settings.PUBLIC_URL if public else str(request.base_url).rstrip('/')}/a2a/{app.key}"
    about = {"name": app.title, "description": app.description or app.title}
    fields = {
        "version": str(app.published and app.published.number),
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version} for version in ("1.0", "0.3")
        ],
        "capabilities": {"streaming": True},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"token": {}}}],
        "defaultInputModes": MODES,
        "defaultOutputModes": MODES,
        "skills": [{"id": app.key, "tags": ["chat"], **about}],
    }
    return JSONResponse(agent_card_to_dict(ParseDict(about | fields, types.AgentCard())))


async def serve(request: Request, app: App) -> Response:
    return await JsonRpcDispatcher(Handler(app), enable_v0_3_compat=True).handle_requests(request)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.A2AError:
        raise
    except Exception as error:
        failure = as_failure(error)
        known = {404: errors.TaskNotFoundError, 409: errors.UnsupportedOperationError}
        other = errors.InvalidParamsError if failure.status < 500 else errors.InternalError
        raise known.get(failure.status, other)(failure.message) from None


def _number(text: str) -> float:
    """Protobuf has only floats."""
    return int(value) if (value := float(text)).is_integer() and abs(value) <= 2**53 else value


def _content(message: types.Message) -> tuple[str, Json]:
    """Its text, and the fields of its data."""
    texts, values = [], Json()
    for part in map(MessageToDict, message.parts):
        if "text" in part:
            texts.append(part["text"])
        elif isinstance(part.get("data"), dict):
            values |= json.loads(json.dumps(part["data"]), parse_float=_number)
        else:
            raise errors.ContentTypeNotSupportedError("A part must be text or a JSON object.")
    return "\n".join(texts), values


class Handler(RequestHandler):
    def __init__(self, app: App) -> None:
        self.app = app

    async def _begin(self, params: types.SendMessageRequest) -> Run:
        """Starts a run, or answers the pause of the one that the message names."""
        message, (text, values) = params.message, _content(params.message)
        context = identifier(message.context_id, "The conversation") if message.context_id else None
        if not message.task_id:
            text = text or (as_text(values) if values else "")
            question = checked(schemas.Question, {"message": text, "conversation": context, "inputs": values})
            return (await runtime.ask(self.app.ref, question)).run
        run = await run_of(self.app, message.task_id)
        if context not in (None, run.conversation_id):
            raise NotFound("The conversation")
        pause = (await reading.look(run.pk))["pause"]
        if not (pause and pause["token"]):
            raise errors.UnsupportedOperationError("This task is not waiting for your input.")
        if text and not values and len(fields := pause["schema"].get("properties", ())) == 1:
            values = dict.fromkeys(fields, text)
        return await resume(run, MessageToDict(message.metadata).get("token", pause["token"]), values)

    async def on_message_send(self, params: types.SendMessageRequest, context: Any) -> types.Task:
        with _translated():
            run = await self._begin(params)
            if params.configuration.return_immediately:
                return tasks.task(await reading.look(run.pk))
            last: Any = [batch async for batch in reading.rejoin(run)][-1][-1]
            return tasks.task(last[1]["run"])

    async def on_message_send_stream(self, params: types.SendMessageRequest, context: Any) -> AsyncGenerator[Any]:
        with _translated():
            run = await self._begin(params)
            begun = {"status": "running", "pause": None, "error": None}  # however soon it stopped
            async for update in tasks.updates(await reading.look(run.pk) | begun, reading.rejoin(run)):
                yield update

    async def on_subscribe_to_task(self, params: types.SubscribeToTaskRequest, context: Any) -> AsyncGenerator[Any]:
        with _translated():
            run = await run_of(self.app, params.id)
            if run.status not in OPEN:
                raise errors.UnsupportedOperationError("This task has ended.")
            async for update in tasks.updates(await reading.look(run.pk), reading.rejoin(run)):
                yield update

    async def on_get_task(self, params: types.GetTaskRequest, context: Any) -> types.Task:
        with _translated():
            return tasks.task(await reading.look((await run_of(self.app, params.id)).pk))

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: Any) -> types.Task:
        with _translated():
            run = await lifecycle.cancel((await run_of(self.app, params.id)).pk)
            if run["status"] != "cancelled":
                raise errors.TaskNotCancelableError("This task has ended.")
            return tasks.task(run)

    async def on_list_tasks(self, params: types.ListTasksRequest, context: Any) -> types.ListTasksResponse:
        with _translated():
            return await db.read(self._page, params)

    def _page(self, params: types.ListTasksRequest) -> types.ListTasksResponse:
        if not 0 < (size := params.page_size or 50) <= 100 or params.HasField("status_timestamp_after"):
            raise errors.InvalidParamsError("pageSize is from 1 to 100, and statusTimestampAfter is not supported.")
        mine = conversations.mine(self.app.ref)
        if params.context_id:
            mine = mine.filter(pk=conversations.get(self.app.ref, identifier(params.context_id, "The conversation")).pk)
        runs = Run.objects.filter(conversation__in=mine)
        if params.status in tasks.WAITING:
            own = Exists(Pause.objects.filter(run=OuterRef("pk"), values__isnull=True, assignee=current().owner))
            runs = runs.filter(own if params.status == tasks.STATES["paused"] else ~own, status="paused")
        elif params.status:
            runs = runs.filter(status__in=[status for status, state in tasks.STATES.items() if state == params.status])
        rest = runs.filter(pk__lte=identifier(params.page_token, "The page")) if params.page_token else runs
        page = list(rest[: size + 1])
        return types.ListTasksResponse(
            tasks=[tasks.task(reading.describe(run), params.include_artifacts) for run in page[:size]],
            next_page_token=str(page[size].pk) if page[size:] else "",
            page_size=size,
            total_size=runs.count(),
        )

    async def on_get_extended_agent_card(self, params: Any, context: Any) -> NoReturn:
        raise errors.UnsupportedOperationError

    async def _no_push(self, params: Any, context: Any) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push
