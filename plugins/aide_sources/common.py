import asyncio
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from aide.sdk import Content, Failure, Http

MAX_BYTES = 100 << 20
RETRIES, LONGEST_WAIT = 4, 60
CAUSES = {401: "the credentials were refused", 403: "access was denied", 404: "not found", 429: "too many requests"}
CAUSES[301] = "it has moved, and a bucket may be in another region"


async def fetch(http: Http, url: str, headers: Mapping[str, str] | None = None) -> tuple[bytes, str]:
    """The body and its Content-Type. A rate limit is waited out if it is short."""
    attempt = 0
    while True:
        async with http.request("GET", url, headers=headers, max_bytes=MAX_BYTES, idempotent=True) as response:
            if (status := response.status) == 200:
                return await response.read(), response.headers.get("Content-Type", "")
            after = response.headers.get("Retry-After", "")
        wait = int(after) if after.isdecimal() else 2 ** (attempt + 1)
        if not (status == 429 or (status == 503 and after)) or attempt == RETRIES or wait > LONGEST_WAIT:
            raise Failure(f"{urlsplit(url).hostname} answered {status}: {CAUSES.get(status, 'the request failed')}.")
        attempt += 1
        await asyncio.sleep(wait)


async def fetch_json(http: Http, url: str, headers: Mapping[str, str]) -> Any:
    body, _ = await fetch(http, url, {"Accept": "application/json", **headers})
    return await asyncio.to_thread(json.loads, body)


@contextmanager
def expecting(service: str) -> Iterator[None]:
    """Turns an answer of the wrong shape into a `Failure`."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, SyntaxError) as error:
        raise Failure(f"The answer is not what {service} sends. Check the address.") from error


def names(titles: Mapping[str, str]) -> dict[str, str]:
    """A name for each id, whatever their order: its title, followed by the id if the title is shared."""
    counts = Counter(titles.values())
    found = {key: title if counts[title] == 1 else f"{title} ({key})" for key, title in titles.items()}
    return found if len(set(found.values())) == len(found) else names(found)


async def text(body: str, suffix: str) -> Content:
    return Content(body.encode(errors="replace"), suffix)
