"""The context that runners get."""

import asyncio
import secrets
from collections.abc import Coroutine, Sequence
from datetime import timedelta
from typing import Any, Self

from django.utils import timezone

from aide.core import audit, db, identity, mail, sandbox, schemas, templates
from aide.core.access import current
from aide.core.http import Client
from aide.core.models import User
from aide.runs import board, conversations, files, handoffs, sealing, targets
from aide.runs.calls import ModelCalls
from aide.runs.execution import Paused
from aide.runs.models import Pause
from aide.runs.spaces import Space
from aide.sdk import Attached, ChatMessage, Citation, Failure, Found, Json, Offer, Passage, Remembered, Retrieval, Task


class RunContext(ModelCalls):
    """Implements `aide.sdk.Context`, for the inside of one span."""

    http = Client()

    render, fill = staticmethod(templates.render), staticmethod(templates.fill)
    evaluate = staticmethod(templates.evaluate)
    problem, identity = staticmethod(schemas.problem), staticmethod(identity.signed)

    @property
    def asked(self) -> str:
        """The message that started the run."""
        return self._execution.run.input.get("message", "")

    def spec(self, ref: str) -> Json:
        if (spec := self._execution.specs.get(ref)) is None:
            raise Failure(f"'{ref}' is not among what this run may use.", "denied", 403)
        return spec

    async def admit(self, snapshots: list[str]) -> list[str]:
        """Adds to what the run may use, and gives each one's target. What it already has keeps its revision."""
        loaded = await db.read(lambda: [targets.load(snapshot) for snapshot in snapshots])
        self._execution.specs = {
            ref: spec for each in loaded for ref, spec in each.specs.items()
        } | self._execution.specs
        return [each.ref for each in loaded]

    def call(
        self, target: str, input: Json, *, quiet: bool = False, overrides: Json | None = None
    ) -> Coroutine[Any, Any, Json]:
        async def body(ctx: Self) -> Json:
            ctx.quiet = self.quiet or quiet
            return await targets.runner_for(target)(ctx, self.spec(target) | (overrides or {}), input)

        return self._span(target.partition("/")[0], target, input, body)

    async def pause(
        self, schema: Json, *, prompt: str = "", kind: str = "form", assignee: str = "", hours: float | None = None
    ) -> Json:
        async def body(ctx: Self) -> Json:
            run, pause = self._execution.run, self._execution.pauses.get(ctx._path)
            if self.shared.get("rehearsal"):
                if kind == "plan":
                    return {"approved": True}
                raise Failure("It needs a person's answer, which this experiment does not wait for.", "rehearsal")
            if pause and pause.expired:
                raise Failure("Nobody answered before the deadline.", "deadline")
            if pause and pause.values is not None:
                return sealing.opened(pause.values)
            if pause is None:
                pause = Pause(run_id=run.pk, path=ctx._path, kind=kind, prompt=prompt, schema=schema)
                pause.token, pause.deadline = (
                    secrets.token_urlsafe(24),
                    timezone.now() + timedelta(hours=hours) if hours else None,
                )
                pause.assignee = await db.read(_owner_named, assignee) if assignee else run.owner
                pause.unannounced = pause.assignee != run.owner
                self._execution.journal.save(pause)
            raise Paused

        return await self._span("pause", kind, {"prompt": prompt}, body)

    async def search(self, query: str, retrieval: Retrieval) -> Found:
        library, input = targets.service("library"), {"query": query, **retrieval}
        found = await self._span("retrieval", "search", input, lambda ctx: library.search(ctx, query, retrieval))
        results = await db.read(library.read, found["results"]) if found["results"] else []
        return {"results": [r for r in results if r["text"]], "mode": found["mode"], "notices": found["notices"]}

    async def offers(self, tools: Sequence[str], servers: Sequence[str], query: str, k: int) -> list[Offer]:
        return await targets.service("toolbox").offers(self, tools, servers, query, k) if tools or servers else []

    async def history(self, turns: int | None) -> list[ChatMessage]:
        before = self._execution.run.history
        if isinstance(before, list):
            sent = [ChatMessage(m["role"], m["content"], {"sent": i}) for i, m in enumerate(before)]
            return conversations.last_turns(sent, turns)
        return await db.read(conversations.history, before, turns) if before and turns != 0 else []

    async def attachments(self, ids: list[str] | None = None) -> list[Attached]:
        ids = self._execution.run.input.get("attachments") if ids is None else ids
        return await db.read(files.read, ids) if ids else []

    async def recall(self, key: str) -> Json:
        if "variables" in self.shared:  # the turns of an experiment's case have no conversation
            return self.shared["variables"].get(key, {})
        return await db.read(conversations.variables, self._execution.run.conversation_id, key)

    async def remember(self, key: str, values: Json) -> None:
        self.shared.get("variables", {})[key] = values
        await db.write(conversations.variables, self._execution.run.conversation_id, key, values)

    async def script(self, code: str, arguments: Json | None) -> Any:
        variables = {"caller": {**current().profile, "id": current().owner}, "arguments_": arguments}
        return await sandbox.evaluate(code if arguments is None else f"{code}\nmain(**arguments_)", variables)

    async def mail(self, to: list[str], subject: str, text: str) -> None:
        await asyncio.to_thread(mail.send, to, subject, text)

    def show(self, name: str, value: Any) -> None:
        if not self.quiet:
            self._execution.show(name, value)

    @property
    def files(self) -> Space | None:
        return Space(self._execution) if self.shared.get("files") else None

    async def memories(self, query: str) -> list[Remembered]:
        run = self._execution.run
        if "memory" not in self.shared or run.conversation_id is None or run.parent:
            return []
        return await db.read(targets.service("memory").recall, run, query, self.shared["memory"])

    async def spawn(self, tasks: Sequence[Task], capacity: int) -> list[Json]:
        results = await self._span(
            "board", "board", {"tasks": len(tasks)}, lambda ctx: board.post(ctx, tasks, capacity)
        )
        if self.files:
            await self.files.announce()
        return results

    async def escalate(self, group: str, reason: str) -> bool:
        run = self._execution.run

        async def body(_: Self) -> bool:
            await self._execution.journal.flush()  # the conversation may be new
            return await db.write(handoffs.escalate, run.conversation_id, group, reason)

        if handed := await self._span("escalation", group, {"reason": reason}, body, "idempotent"):
            self._execution.show("escalated", reason)
        return handed

    @property
    def citations(self) -> list[Citation]:
        return self._execution.citations

    def cite(self, passages: Sequence[Passage]) -> list[Citation]:
        return self._execution.cite(passages)

    def audit(self, action: str, object: str, outcome: str, input: Any) -> None:
        self._execution.journal.save(audit.entry(action, object, outcome, run=self._execution.run.pk, of=input))


def _owner_named(username: str) -> str:
    if user := User.objects.filter(username=username, is_active=True).first():
        return f"user:{user.pk}"
    raise Failure(f"There is no user '{username}' to ask.")
