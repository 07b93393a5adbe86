"""Runs people's scripts: a subset of Python in other processes, with no files, network or environment."""

import ast
import asyncio
import re
from contextlib import suppress
from typing import Any

import orjson

from aide.sdk import Failure, Json

SECONDS, MEMORY, PROCESSES, MAX_RESULT = 5, 128 << 20, 8, 8 << 20
_pool: list[asyncio.Task] = []


async def _start() -> Any:
    from pydantic_monty import AsyncMonty

    return await AsyncMonty(max_processes=PROCESSES, checkout_timeout=60, request_timeout=SECONDS * 4).__aenter__()


def _mended(code: str) -> str:
    r"""The sandbox's `re.sub` takes `\1px` for a group named 1px, and `\n` for two characters."""
    escapes = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\\\"}
    try:
        tree = ast.parse(code) if "sub" in code else None
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return code
    for call in ast.walk(tree) if tree else ():
        owner, _, name = ast.unparse(call.func).rpartition(".") if isinstance(call, ast.Call) else ("", "", "")
        if isinstance(call, ast.Call) and name in ("sub", "subn") and (owner or "from re import" in code):
            at = int(owner in ("", "re", *re.findall(r"import re as (\w+)", code)))
            for text in [*call.args[at : at + 1], *(each.value for each in call.keywords if each.arg == "repl")]:
                if isinstance(text, ast.Constant) and isinstance(text.value, str):
                    text.value = re.sub(
                        r"\\([1-9]\d?|[ntr\\])", lambda m: escapes.get(m[1], f"\\g<{m[1]}>"), text.value
                    )
    return ast.unparse(tree) if tree else code


async def evaluate(code: str, variables: Json) -> Any:
    """The value of the script's last expression or, if that is None, what it printed."""
    import pydantic_monty as monty

    if not _pool:
        _pool.append(asyncio.create_task(_start()))
    limits: Any = {"max_feed_duration_secs": SECONDS, "max_memory": MEMORY, "max_total_sleep_secs": SECONDS}
    printed = monty.CollectString()
    try:
        async with (await asyncio.shield(_pool[0])).checkout(limits=limits) as session:
            value = await session.feed_run(_mended(code), inputs=variables, print_callback=printed)
        result = orjson.dumps(printed.output or None if value is None else value, _plain, orjson.OPT_NON_STR_KEYS)
    except (monty.MontyError, TimeoutError, MemoryError) as error:
        raise Failure(f"The script failed: {str(error)[:500]}".replace("\0", ""), "script_failed") from None
    except TypeError as error:
        raise Failure(f"The script's result is not JSON: {error}", "script_failed") from None
    if len(result) > MAX_RESULT:
        raise Failure(f"The script's result is over {MAX_RESULT >> 20} MB.", "script_failed")
    return orjson.loads(result)


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(type(value).__name__)


async def obstacle(code: str) -> str | None:
    try:
        imports = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Import | ast.ImportFrom)]
    except (SyntaxError, ValueError, RecursionError) as error:
        return f"it is not Python ({error})"
    missing = []
    for statement in dict.fromkeys(map(ast.unparse, imports)):
        missing.append(statement)
        with suppress(Failure):
            await evaluate(statement, {})
            missing.pop()
    return f"the sandbox cannot `{'`, `'.join(missing)}`" if missing else None
