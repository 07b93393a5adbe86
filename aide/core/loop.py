"""The process's one event loop: the server's own, or else one in a background thread."""

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from typing import Any

import uvloop

_home: asyncio.AbstractEventLoop | None = None
_lock = threading.Lock()
_tasks: set[asyncio.Task] = set()


def adopt() -> None:
    global _home
    _home = asyncio.get_running_loop()


def home() -> asyncio.AbstractEventLoop:
    global _home
    with _lock:
        if _home is None:
            _home = uvloop.new_event_loop()
            threading.Thread(target=_home.run_forever, name="loop", daemon=True).start()
        return _home


def wait[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine for a synchronous caller, as the same actor."""
    return asyncio.run_coroutine_threadsafe(coroutine, home()).result()


def spawn[T](coroutine: Coroutine[Any, Any, T], context: contextvars.Context | None = None) -> asyncio.Task[T]:
    """Starts a task that outlives its caller. The loop itself holds tasks only weakly."""
    task = asyncio.create_task(coroutine, context=context)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task
