"""Settings that several nodes share: conditions, and the typed values of `start`, `human` and `extract`."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator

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


def _one_expression(text: str) -> str:
    """Anything else would come out as text, and all text holds."""
    if not re.fullmatch(r"(?s)\s*\{\{((?!\{\{|\}\}).)*\}\}\s*", condition(text)):
        raise ValueError("Write a condition with no braces in it, such as start.amount > 100.")
    return text


Condition = Annotated[str, AfterValidator(_one_expression)]


def details(fields: Fields) -> dict[str, Detail]:
    return {name: Detail(type=each) if isinstance(each, str) else each for name, each in fields.items()}


def schema_of(fields: Fields) -> Json:
    properties = {
        name: each.model_dump(exclude={"required", "options"}, exclude_none=True)
        | ({} if each.options is None else {"enum": [_cast(each.type, option) for option in each.options]})
        for name, each in details(fields).items()
    }
    required = [name for name, each in details(fields).items() if each.required and each.default is None]
    return {"type": "object", "properties": properties, "required": required}


def _cast(type: Type, value: Any) -> Any:
    if type == "string":
        return value if isinstance(value, dict | list) else as_text(value)
    with suppress(ValueError):
        return orjson.loads(value) if isinstance(value, str) else value
    return value


def typed(fields: Fields, given: Json) -> Json:
    """With defaults, and with "40" as a number or 40 as text where that is what was declared."""
    known = details(fields)
    values = {name: each.default if given.get(name) is None else given[name] for name, each in known.items()}
    return {name: _cast(known[name].type, value) for name, value in values.items() if value is not None}
