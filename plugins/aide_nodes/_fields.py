"""Settings that several nodes share: conditions, and the typed values of `start`, `human` and `extract`."""

from contextlib import suppress
from typing import Any, Literal

import orjson

from aide.sdk import Config, Json, as_text

Type = Literal["string", "number", "integer", "boolean", "array", "object"]


class Detail(Config):
    type: Type = "string"
    title: str | None = None
    description: str | None = None
    required: bool = True
    default: Any = None
    options: list[str] | None = None


Fields = dict[str, Type | Detail]


def condition(text: str) -> str:
    """As a template, whether or not it was written with braces."""
    return text if text.strip().startswith("{{") else f"{{{{ {text} }}}}"


def details(fields: Fields) -> dict[str, Detail]:
    return {name: Detail(type=each) if isinstance(each, str) else each for name, each in fields.items()}


def schema_of(fields: Fields) -> Json:
    properties = {
        name: each.model_dump(exclude={"required", "options"}, exclude_none=True)
        | ({} if each.options is None else {"enum": each.options})
        for name, each in details(fields).items()
    }
    required = [name for name, each in details(fields).items() if each.required and each.default is None]
    return {"type": "object", "properties": properties, "required": required}


def typed(fields: Fields, given: Json) -> Json:
    """With defaults, and with "40" as a number or 40 as text where that is what was declared."""
    values = {}
    for name, each in details(fields).items():
        if (value := each.default if given.get(name) is None else given[name]) is None:
            continue
        if each.type == "string" and not isinstance(value, dict | list):
            value = as_text(value)
        elif each.type != "string" and isinstance(value, str):
            with suppress(ValueError):
                value = orjson.loads(value)
        values[name] = value
    return values
