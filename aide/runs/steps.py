"""The heart of the run context: each step writes a span, and a finished span is a checkpoint."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Self
from urllib.parse import quote

from django.utils import timezone

from aide.core.db import plain
from aide.runs.execution import Execution, Paused, as_failure
from aide.runs.models import Span
from aide.sdk import Effect, Failure, Json

MAX_DEPTH = 40
METERED = ("llm", "embedding", "rerank", "image")


class Steps:
    # Whether its text is for its caller, and not for the user.
    quiet = False
    # What the agents around this span give those inside it, such as their `memory` and `policies`.
    shared: Json = {}

    def __init__(self, execution: Execution) -> None:
        self._execution, self._path, self._seen = execution, "", Counter[str]()
        self._parent: Any = None

    def _inside(self, span: Span) -> Self:
        vars(inner := object.__new__(type(self))).update(vars(self), _parent=span.pk, _path=span.path, _seen=Counter())
        return inner

    async def _span(
        self,
        kind: str,
        name: str,
        input: Any,
        body: Callable[[Self], Awaitable[Any]],
        effect: Effect = "none",
        checkpoint: bool = True,
    ) -> Any:
        execution, journal = self._execution, self._execution.journal
        path = f"{self._path}/{quote(name, safe='')}#{self._seen[name]}"
        self._seen[name] += 1
        if path.count("/") > MAX_DEPTH:
            raise Failure(f"Steps may be nested {MAX_DEPTH} deep.", "too_deep")
        span = execution.spans.get(path)
        if span and checkpoint and span.status in ("succeeded", "failed"):
            execution.say_again(path)
            if span.error:
                raise Failure(**span.error)
            return span.output
        if effect == "once" or kind in METERED:
            execution.park_if_leaving()
        interrupted = span is not None and span.status in ("running", "cancelled")
        span = span or Span(run_id=execution.run.pk, parent=self._parent, path=path, kind=kind, name=name)
        if self.shared.get("watched"):
            execution.spans[path] = span
        span.input, span.status, span.error, span.ended_at = plain(input), "running", None, None
        self._announce("step.started", span)
        try:
            if interrupted and effect == "once":
                message = f"Step '{name}' was interrupted, and may have taken effect. Check, then retry the run."
                raise Failure(message, "unfinished_effect")
            if effect == "once" or (kind in METERED and checkpoint):  # neither may happen without the lease
                await journal.flush()
            output, span.status = plain(await body(self._inside(span))), "succeeded"
            span.output = None if self.shared.get("unrecorded") else output  # it is made from documents, for nobody
        except Paused:
            span.status = "paused"
            raise
        except asyncio.CancelledError:
            span.status = "cancelled"
            raise
        except Exception as error:
            failure = as_failure(error)
            span.status, span.error = "failed", plain({"code": failure.code, "message": failure.message})
            raise failure from None
        finally:
            span.ended_at = timezone.now()
            self._announce("step.finished", span)
            if effect != "none":
                journal.flush_shortly()
        return output

    def _announce(self, type: Any, span: Span) -> None:
        self._execution.journal.save(span)
        self._execution.feed.add(
            {"type": type, "step": str(span.pk), "kind": span.kind, "name": span.name, "status": span.status}
        )

    def step(
        self,
        name: str,
        fn: Callable[[Self], Awaitable[Any]],
        *,
        effect: Effect = "none",
        input: Any = None,
        kind: str = "step",
        checkpoint: bool = True,
        instead: Any = None,
    ) -> Coroutine[Any, Any, Any]:
        async def rehearse(_: Self) -> Any:
            if instead is None:
                raise Failure(f"Step '{name}' has outside effects, which this experiment does not allow.", "rehearsal")
            return instead

        if effect == "once" and self.shared.get("rehearsal"):
            return self._span(kind, name, input, rehearse)
        return self._span(kind, name, input, fn, effect, checkpoint)

    def checkpoint_soon(self) -> None:
        """Has the finished steps stored shortly, though none had an effect."""
        self._execution.journal.flush_shortly()

    def began(self, name: str) -> bool:
        """Whether an earlier attempt at the run started a step of that name here."""
        return f"{self._path}/{quote(name, safe='')}#0" in self._execution.spans

    async def note(self, name: str, value: Any) -> Any:
        async def body(_: Self) -> Any:
            return value

        return await self._span("note", name, None, body)

    async def gather(self, *steps: Awaitable[Any]) -> list[Any]:
        results = await asyncio.gather(*steps, return_exceptions=True)
        if errors := [result for result in results if isinstance(result, BaseException)]:
            raise min(errors, key=lambda error: isinstance(error, Paused))
        return results

    @property
    def screen(self) -> Any:
        """The word policies that hold here, as an aide.governance.screens.Screen, or None."""
        return self._execution.governor.screen(self.shared.get("policies", ()))

    def say(self, text: str) -> None:
        if text and not self.quiet:
            text = self.screen.checked(text, "answer") if self.screen else text
            self._execution.say(self._path, text.replace("\0", ""))
