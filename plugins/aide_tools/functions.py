import ast
import asyncio
import zoneinfo
from datetime import datetime
from typing import Any

from pydantic import Field

from aide.sdk import Config, Context, Failure, Function, decode

ARITHMETIC = ast.BinOp | ast.UnaryOp | ast.Constant | ast.Call | ast.Name | ast.Load | ast.operator | ast.unaryop
MATHS = ("sqrt", "log", "log10", "exp", "sin", "cos", "tan", "floor", "ceil", "pi", "e")


class Time(Function):
    """The date and time now."""

    name, effect = "time", "none"

    class Input(Config):
        time_zone: str = Field("UTC", description="Such as Asia/Shanghai.")

    async def call(self, ctx: Context, input: Input) -> Any:
        try:
            now = datetime.now(zoneinfo.ZoneInfo(input.time_zone))
        except KeyError, ValueError, OSError:
            raise Failure(f"There is no time zone '{input.time_zone}'.") from None
        return {"time": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}"}


class Calculator(Function):
    """Works out an arithmetic expression."""

    name, effect = "calculator", "none"

    class Input(Config):
        expression: str = Field(
            max_length=1000, description=f"With + - * / % ^, round, abs, min, max, {', '.join(MATHS)}."
        )

    async def call(self, ctx: Context, input: Input) -> Any:
        try:
            tree = ast.parse(input.expression.strip().replace("^", "**"), mode="eval")
        except SyntaxError, ValueError, RecursionError:
            tree = None
        if tree is None or not all(isinstance(node, ARITHMETIC) for node in ast.walk(tree.body)):
            raise Failure("This is not an arithmetic expression.")
        return await ctx.script(f"from math import {', '.join(MATHS)}\ndef main():\n    return {ast.unparse(tree)}", {})


class Fetch(Function):
    """Reads the text of a web page."""

    name, effect = "fetch", "idempotent"

    class Input(Config):
        url: str

    async def call(self, ctx: Context, input: Input) -> Any:
        from aide_parsers.html import Html

        async with ctx.http.request("GET", input.url, max_bytes=2 << 20) as response:
            if response.status != 200:
                raise Failure(f"It answered HTTP {response.status}.", "tool_error")
            data, page = await response.read(), "html" in response.headers.get("Content-Type", "")
        return await asyncio.to_thread(lambda: "\n\n".join(Html().parse(data).parts) if page else decode(data))
