"""The one chain that runs, model calls and tool calls pass through."""

from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from typing import Any, Self

from aide.core.cache import per_generation
from aide.runs.execution import as_failure
from aide.runs.models import Hook
from aide.runs.steps import Steps
from aide.sdk import Denied, Failure, Json


@per_generation
def enabled() -> list[Hook]:
    return list(Hook.objects.filter(enabled=True).order_by("priority", "key"))


async def apply(ctx: Steps, hook: Hook, event: Json) -> Json:
    """What the hook changes."""
    try:
        changes = await hook.plugin().run(ctx, {"point": hook.point, **event}) or {}
        for name in changes.keys() & event.keys():
            if name != "result" and type(changes[name]) is not type(event[name]):
                raise Failure(f"It gave `{name}` another type.")
    except Denied:
        raise
    except Exception as error:
        cause = as_failure(error).message
        if hook.guard:
            raise Denied(f"The guard '{hook.key}' failed, so this was refused. {cause}") from None
        return {}
    return {name: value for name, value in changes.items() if name in event and name != "tool"}


class Hooked(Steps):
    # The keys of the hooks that the agents around this span bind, or None inside a hook.
    _bound: tuple[str, ...] | None = ()

    async def hooks(self, point: str) -> list[Hook]:
        known = [] if self._bound is None else await enabled.get()
        return [
            hook
            for hook in known
            if hook.point == point
            and (hook.everywhere or hook.key in (self._bound or ()))
            and hook.key not in self.shared.get("hooked", ())
        ]

    async def intercept(self, point: str, event: Json) -> Json:
        """The event as the hooks leave it. Around a model nothing is stored, since that would copy the history."""
        for hook in await self.hooks(point):
            made, stored = list[Json](), not point.endswith("model")

            async def body(
                ctx: Self, hook: Hook = hook, event: Json = event, made: list[Json] = made, stored: bool = stored
            ) -> Any:
                ctx._bound = None
                made.append(await apply(ctx, hook, event))
                return made[0] if stored else list(made[0])

            changes = await self._span("hook", hook.ref, {"point": point}, body, checkpoint=stored)
            event = event | (changes if stored else made[0])
        return event

    async def hooked(
        self, bound: Sequence[str], input: Json, fn: Callable[[Self, Json], Awaitable[tuple[str, Json]]]
    ) -> Json:
        """Runs an agent, workflow or model between its hooks. `fn` gives its final text and its outputs.

        If a hook may change the text, none is sent until the hook has seen it.
        """
        if self._bound is not None:
            self._bound = (*self._bound, *bound)
        if applied := self.shared.get("hooked"):  # its own hold even so, as its text may go elsewhere
            self.shared = self.shared | {"hooked": [key for key in applied if key not in bound]}
        asked = {"message": input.get("message", ""), "inputs": input.get("inputs", {})}
        if screen := self.screen:
            asked = screen.checked(asked, "message")
        asked = await self.intercept("before_run", asked)
        inner = copy(self)
        inner.quiet = self.quiet or bool(held := await self.hooks("after_run"))
        if own := [hook.key for point in ("before_run", "after_run") for hook in await self.hooks(point)]:
            inner.shared = self.shared | {"hooked": [*self.shared.get("hooked", ()), *own]}  # not to those under it
        text, outputs = await fn(inner, input | asked)
        if screen:
            text, outputs = screen.checked([text, outputs], "answer")
        if self.quiet or held:
            text, outputs = (await self.intercept("after_run", {"text": text, "outputs": outputs})).values()
            self.say(text)
        return {"text": text, **outputs} if self.quiet else outputs
