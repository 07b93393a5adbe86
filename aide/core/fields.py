import re
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db import models

MAX_VALUES = 200_000  # counted with YAML's aliases expanded
MAX_DEPTH, MAX_NAMES = 40, 10_000


def bounded(tree: Any) -> Any:
    level, count = [tree], 0
    for _ in range(MAX_DEPTH):
        if any(isinstance(node, dict) and len(node) > MAX_NAMES for node in level):
            raise ValueError(f"one mapping may hold {MAX_NAMES:,} names")
        groups = [node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list)]
        if (count := count + sum(map(len, groups))) > MAX_VALUES:
            break
        if not (level := [child for group in groups for child in group]):
            return tree
    raise ValueError(f"it may hold {MAX_VALUES:,} values, nested {MAX_DEPTH} deep")


def storable(value: Any) -> Any:
    """Raises `ValueError` for what some database, or the JSON that is later put around it, cannot hold."""
    try:
        stored = orjson.dumps(value if isinstance(value, str) else bounded(value), option=orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise ValueError(str(error)) from None
    if b"\\u0000" in stored.replace(b"\\\\", b""):
        raise ValueError("it holds a NUL character")
    return value


def pairs(value: Any) -> dict[str, str]:
    if not isinstance(value, dict) or len(value) > 50 or any(isinstance(v, dict | list | None) for v in value.values()):
        raise ValidationError("Give up to 50 names, each with one value.")
    if odd := [name for name in value if not re.fullmatch(r"[^\W\d][\w -]{0,63}", str(name))]:
        raise ValidationError(f"'{odd[0]}' is not a name: use letters, then digits, spaces, '-' or '_'.")
    return {name: (str(v).lower() if isinstance(v, bool) else str(v)).replace("\0", "") for name, v in value.items()}


class PairsField(models.JSONField):
    """Names with text values. Forms show it as `name: value` lines."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"default": dict, "blank": True, **kwargs})

    def to_python(self, value: Any) -> dict[str, str]:
        return pairs(value)


class KeysField(models.JSONField):
    """A list of texts, in order. Forms show one a line."""

    def __init__(self, *args: Any, most: int = 200, **kwargs: Any) -> None:
        self.most = most
        super().__init__(*args, **{"default": list, "blank": True, **kwargs})

    def to_python(self, value: Any) -> list[str]:
        if not isinstance(value, list) or len(value) > self.most or not all(isinstance(v, str | int) for v in value):
            raise ValidationError(f"Give a list of up to {self.most:,} texts.")
        return [str(each) for each in value]


class OrderedJson(models.JSONField):
    """JSON kept as text. PostgreSQL's own type reorders keys, and the order of a switch's cases decides its branch."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def get_db_prep_save(self, value: Any, connection: Any) -> str | None:
        return None if value is None else orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS).decode()

    def from_db_value(self, value: Any, *_: Any) -> Any:
        return None if value is None else orjson.loads(value)
