"""One exchange with a remote agent, through the official SDK and the platform's HTTP client."""

import asyncio
import uuid
from contextlib import suppress
from typing import Any

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from google.protobuf.json_format import MessageToDict, ParseDict

from aide.sdk import Context, Failure, Json, without
from aide_tools.http import MAX_BYTES

BUSY = (types.TaskState.TASK_STATE_SUBMITTED, types.TaskState.TASK_STATE_WORKING)
POLL_SECONDS, CANCEL_SECONDS = 1, 3


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


class Guarded(httpx.AsyncBaseTransport):
    """A card may name any address, so only the configured origin gets the secret and the caller's identity."""

    def __init__(self, ctx: Context, origin: str, credentials: dict[str, str]) -> None:
        self.ctx, self.origin, self.credentials = ctx, origin, credentials

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        headers = {name: value for name, value in request.headers.items() if name.startswith(("a2a-", "content-type"))}
        if _origin(request.url) == self.origin:
            headers |= self.credentials | {"X-AIDE-Identity": self.ctx.identity(self.origin)}
        data = await request.aread() or None
        async with self.ctx.http.request(
            request.method, str(request.url), headers=headers, data=data, timeout=3600, max_bytes=MAX_BYTES
        ) as response:
            return httpx.Response(response.status, content=await response.read())


async def send(ctx: Context, config: Any, message: Json) -> Json:
    """The `state`, `text` and `data` of the reply once the agent stops, and the ids that continue its `task`."""
    secret = config.secret.get_secret_value() if config.secret else ""
    value = f"Bearer {secret}" if config.header.lower() == "authorization" else secret
    try:
        transport = Guarded(ctx, _origin(httpx.URL(config.url)), {config.header: value} if secret else {})
        async with httpx.AsyncClient(transport=transport, trust_env=False) as http:
            reply = await _exchange(http, config.url, message)
    except Failure:
        raise
    except Exception as error:  # the SDK passes on whatever a malformed answer causes
        cause = without(str(error), secret).partition("\n")[0][:300]
        raise Failure(f"The remote agent failed: {cause}", "tool_error", 502) from None
    return without(reply, secret)


async def _exchange(http: httpx.AsyncClient, url: str, message: Json) -> Json:
    base, _, card = url.rpartition("/") if url.endswith(".json") else (url, "", "")
    options = ClientConfig(streaming=False, httpx_client=http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"])
    client = await create_client(base, options, relative_card_path=card)
    sent = ParseDict({"messageId": str(uuid.uuid4()), "role": "ROLE_USER", **message}, types.Message())
    request, task = types.SendMessageRequest(message=sent), types.Task(id=sent.task_id)
    request.configuration.return_immediately = not task.id  # only a task whose id is known can be cancelled
    try:
        [response] = [each async for each in client.send_message(request)]
        if response.HasField("message"):
            return {"state": "completed", **_content(response.message.parts)}
        task, wait = response.task, 0.05
        while task.status.state in BUSY:
            await asyncio.sleep(wait := min(wait * 1.5, POLL_SECONDS))
            task = await client.get_task(types.GetTaskRequest(id=task.id))
    except asyncio.CancelledError:  # it timed out, or the run was stopped
        if task.id:
            with suppress(Exception):
                await asyncio.wait_for(client.cancel_task(types.CancelTaskRequest(id=task.id)), CANCEL_SECONDS)
        raise
    state = types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_").replace("_", " ").lower()
    made = [part for artifact in task.artifacts for part in artifact.parts] if state == "completed" else []
    ids = {"taskId": task.id, "contextId": task.context_id}
    return {"state": state, "task": ids, **_content(made or task.status.message.parts)}


def _content(parts: Any) -> Json:
    texts, data = [], Json()
    for part in map(MessageToDict, parts):
        if "data" in part:
            data |= part["data"] if isinstance(part["data"], dict) else {"data": part["data"]}
        else:
            texts.append(part.get("text", f"[{part.get('filename', 'file')}]"))
    return {"text": "\n".join(texts), "data": data}
