"""What this process has lately seen of each deployment."""

import asyncio
import math
import time

from aide.core.access import current
from aide.llm.catalog import Deployment
from aide.sdk import Failure

# So many failures in a row pause one caller. They open the breaker for all only if several had them, or no
# connection was made, since one caller's requests may be what is wrong.
FAILURES, CALLERS = 5, 3
# A pause is as long as the failures have lasted, within these, so that a short outage has a short effect.
BRIEF_SECONDS, OPEN_SECONDS = 3, 20
# A `Retry-After` is waited for up to the first, and believed up to the second.
PATIENCE, LONGEST = 10, 600
LATENCY_SECONDS = 300


class Breaker:
    def __init__(self) -> None:
        self.strikes: dict[str, tuple[int, float]] = {}
        self.outage: list[str] = []
        self.open_until = self.asked_until = self._latency = self._timed_at = self._failing_since = 0.0

    @property
    def latency(self) -> float:
        """To the first token. An old figure counts as none, so that each is tried again."""
        return self._latency if time.monotonic() - self._timed_at < LATENCY_SECONDS else 0

    def _pause_from(self, at: float) -> float:
        return at + min(max(at - (self._failing_since or at), BRIEF_SECONDS), OPEN_SECONDS)

    async def admit(self, model: Deployment, patient: bool) -> None:
        now = time.monotonic()
        if 0 < self.open_until <= now:
            self.open_until = self._pause_from(now)
            try:
                await model.plugin.probe()
                self.open_until = 0
            except Failure as failure:
                self.open_until *= failure.transient
        count, at = self.strikes.get(current().owner, (0, 0))
        waits = {
            "asked for a pause": self.asked_until - now,
            "is down": self.open_until - now,
            "keeps failing for you": self._pause_from(at) - now if count >= FAILURES else 0,
        }
        if patient and 0 < (asked := waits["asked for a pause"]) <= PATIENCE:
            await asyncio.sleep(asked)
            del waits["asked for a pause"]
        for why, wait in waits.items():
            if wait > 0:
                message = f"Model '{model.name}' {why}. Try in {math.ceil(wait)} seconds."
                raise Failure(message, "breaker_open", 503 if why == "is down" else 429, True, wait)

    def succeeded(self, seconds: float) -> None:
        self.strikes.pop(current().owner, None)
        self.outage, self._failing_since = [], 0
        self._latency, self._timed_at = 0.3 * seconds + 0.7 * (self.latency or seconds), time.monotonic()

    def failed(self, failure: Failure) -> None:
        now, owner = time.monotonic(), current().owner
        self._failing_since = self._failing_since or now
        self.strikes = {who: strike for who, strike in self.strikes.items() if now - strike[1] < 3 * OPEN_SECONDS}
        self.strikes[owner] = (self.strikes.get(owner, (0, 0))[0] + 1, now)
        if failure.retry_after:
            self.asked_until = now + min(failure.retry_after, LONGEST)
        elif failure.transient:
            self.outage = [*self.outage[-100:], owner]
            if len(self.outage) >= FAILURES and (len(set(self.outage)) >= CALLERS or failure.code == "unreachable"):
                self.open_until = self._pause_from(now)


_breakers: dict[tuple, Breaker] = {}


def of(model: Deployment) -> Breaker:
    """Another address or key starts afresh."""
    key = (current().tenant_id, model.name, model.plugin.endpoint)
    return _breakers.get(key) or _breakers.setdefault(key, Breaker())
