import asyncio
import hmac
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar

from pydantic import Field
from pydantic_core import from_json

from aide.sdk import Channel, Failure, Json, is_transient

RETRIES, LONGEST_WAIT = 3, 30
# By the settings that they were issued for, each with its expiry.
_tokens: dict[tuple[Any, ...], tuple[str, float]] = {}


def address(default: str, description: str) -> Any:
    return Field(default, pattern=r"^https?://\S+$", description=description)


def unsigned() -> Failure:
    return Failure("The request's signature is missing, wrong or too old.", "unauthorized", 401)


def same(given: object, expected: str) -> bool:
    return hmac.compare_digest(str(given).encode(), expected.encode())


def recent(stamp: str, seconds: int, per_second: int = 1) -> bool:
    return stamp.isdecimal() and len(stamp) < 15 and abs(time.time() - int(stamp) / per_second) <= seconds


class Vendor(Channel):
    """A channel with a JSON API at `config.url`."""

    # The codes with which it refuses an access token, and those that mean "later", whatever the status.
    token_errors: ClassVar[tuple[object, ...]] = ()
    busy_errors: ClassVar[tuple[object, ...]] = ()

    def refusal(self, answer: Json) -> tuple[object, object]:
        """The code of the error in an answer, if it has one, and what it says of it."""
        raise NotImplementedError

    async def call(self, path: str, body: Json | None = None, headers: Mapping[str, str] | None = None) -> Json:
        """POST if there is a body, else GET. A rate limit is waited out if it is short."""
        url = self.config.url.rstrip("/") + path
        headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
        for attempt in range(RETRIES + 1):
            async with self.http.request("POST" if body else "GET", url, headers=headers, json=body) as response:
                status, data = response.status, await response.read()
            try:
                code, words = self.refusal(answer := dict(from_json(data)))
            except ValueError, TypeError:
                code, words = "it is not a JSON object", ""
            if status == 200 and not code:
                return answer
            after = response.headers.get("Retry-After") or response.headers.get("x-ogw-ratelimit-reset", "")
            wait = int(after) if after.isdecimal() else 2**attempt
            if not (busy := status == 429 or code in self.busy_errors) or attempt == RETRIES or wait > LONGEST_WAIT:
                break
            await asyncio.sleep(wait)
        if revoked := code in self.token_errors:
            _tokens.pop(tuple(self.config), None)
        problem = f"{words} ({code})" if words else code or "the request failed"
        message = f"{self.label} answered {status}: {problem}."
        raise Failure(message, "vendor", 502, transient=is_transient(status) or busy or revoked)

    async def token(self, issue: Callable[[], Awaitable[tuple[str, int]]]) -> str:
        """An access token, kept until shortly before its seconds run out."""
        token, expiry = _tokens.get(tuple(self.config), ("", 0))
        if time.time() > expiry:
            token, seconds = await issue()
            _tokens[tuple(self.config)] = token, time.time() + seconds - 300
        return token
