"""The chat page's socket. `Chat` is its logic, which knows nothing of Channels."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, Any, Literal
from uuid import UUID

import orjson
from channels.generic.websocket import AsyncWebsocketConsumer
from django.utils import timezone
from pydantic import Field, TypeAdapter, ValidationError

from aide.agents import trials
from aide.api import errors, runtime, schemas, tokens
from aide.core import db, loop
from aide.core.access import Actor, become, current
from aide.runs import lifecycle, reading
from aide.runs.feed import Batch
from aide.sdk import Failure

MAX_AT_ONCE = 32
# Whether a session still stands, and no user or role has been edited since its actor was loaded.
UNCHANGED = """SELECT 1 FROM core_tenant t, django_session s
    WHERE t.id = %s AND t.generation = %s AND s.session_key = %s AND s.expire_date > %s"""


class Ask(schemas.Question):
    type: Literal["chat"]
    app: schemas.Name


class AboutRun(schemas.Request):
    type: Literal["follow", "cancel"]
    run: UUID


class Answer(schemas.Resume):
    type: Literal["resume"]
    run: UUID


class Changes(schemas.Request):
    prompt: schemas.Text
    model: schemas.Name | None
    tools: list[schemas.Name]


class Trial(schemas.Request):
    type: Literal["try"]
    agent: schemas.Name
    message: schemas.Message
    changes: Changes


AnyRequest = Ask | AboutRun | Answer | Trial
REQUEST = TypeAdapter[AnyRequest](Annotated[AnyRequest, Field(discriminator="type")])


class Chat:
    """Authenticates every message afresh, so that signing out or revoking a token holds on an open socket."""

    def __init__(
        self, authenticate: Callable[[], Actor], send: Callable[[str], Awaitable[None]], seconds: float | None = None
    ) -> None:
        """After `seconds` of a run's events, it tells the page to ask `again`."""
        self.authenticate, self.send, self.seconds = authenticate, send, seconds

    async def handle(self, data: str | bytes) -> None:
        try:
            request = REQUEST.validate_python(errors.read_json(data))
            become(await db.read(self.authenticate))
            if isinstance(request, Ask):
                await self.relay(reading.events(await runtime.ask(f"app/{request.app}", request)))
            elif isinstance(request, Trial):
                frozen = await db.write(trials.frozen, request.agent, request.changes.model_dump())
                run = await lifecycle.start(frozen, {"message": request.message, "inputs": {}})
                await self.relay(reading.events(run))
            elif isinstance(request, Answer):
                await self.resume(request)
            elif request.type == "follow":
                await self.relay(reading.rejoin(await db.read(reading.owned, request.run)))
            else:
                await lifecycle.cancel(request.run)
        except ValidationError as error:
            await self.refuse(errors.invalid([(e["loc"][1:], e["msg"]) for e in error.errors()]))
        except Exception as error:
            await self.refuse(errors.explained(error))

    async def resume(self, request: Answer) -> None:
        run = await lifecycle.answer(request.run, request.token, request.values)
        if current().owns(run.owner):
            await self.relay(reading.rejoin(run))
        else:
            await self.send(orjson.dumps({"type": "run.finished", "run": await lifecycle.stopped(run)}).decode())

    async def relay(self, batches: AsyncIterator[Batch]) -> None:
        run = None
        try:
            async with asyncio.timeout(self.seconds):
                async for batch in batches:
                    for _, event in batch:
                        run = event["run"] if event["type"] == "run.started" else run
                        await self.send(orjson.dumps(event).decode())
        except TimeoutError:
            await self.send(orjson.dumps({"type": "again", "run": run}).decode())

    async def refuse(self, failure: Failure) -> None:
        await self.send(orjson.dumps({"type": "error", "code": failure.code, "message": failure.message}).decode())


class ChatSocket(AsyncWebsocketConsumer):
    signed_in: Actor | None = None

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would first hop to a thread to close database connections, of which this consumer has none.
        await getattr(self, message["type"].replace(".", "_"))(message)

    def authenticate(self) -> Actor:
        headers = {name.decode(): value.decode("latin-1") for name, value in self.scope["headers"]}
        if key := self.scope["subprotocols"][1:]:  # a browser can set no other header
            headers["authorization"] = f"Bearer {key[0]}"
        if "authorization" in headers:
            return tokens.actor_for(headers["authorization"], tokens.foreign_origin(headers))
        known, session = self.signed_in, tokens.session_key(headers)
        if not (known and db.query(UNCHANGED, [known.tenant_id, known.generation, session, timezone.now()])):
            known = self.signed_in = tokens.signed_in({"origin": "null", **headers})
        return known

    async def connect(self) -> None:
        self.chat, self.tasks = Chat(self.authenticate, self.say), set[asyncio.Task]()
        try:
            await db.read(self.authenticate)
        except Failure:
            await self.close()
        else:
            await self.accept("aide" if self.scope["subprotocols"] else None)

    async def say(self, text: str) -> None:
        try:
            await self.send(text)
        except OSError, RuntimeError:
            raise asyncio.CancelledError from None  # the client has gone, and its run goes on

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if len(self.tasks) >= MAX_AT_ONCE:
            await self.chat.refuse(Failure(f"A socket may follow {MAX_AT_ONCE} runs at once.", "too_many", 429))
            return
        self.tasks.add(task := loop.spawn(self.chat.handle(text_data or bytes_data or "")))
        task.add_done_callback(self.tasks.discard)

    async def disconnect(self, code: int) -> None:
        for task in self.tasks:
            task.cancel()
