"""JSON Schema. A reference to another document is never fetched."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson
from django.core.exceptions import ValidationError

PATTERN_SECONDS = 0.25


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Exception]:
    """The library's own has no time limit."""
    import regex
    from jsonschema import ValidationError

    if isinstance(value, str) and not regex.search(pattern, value, timeout=PATTERN_SECONDS):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _unique(validator: Any, wanted: bool, value: Any, schema: Any) -> Iterator[Exception]:
    """The library's own compares every pair of objects."""
    from jsonschema import ValidationError

    if wanted and isinstance(value, list):
        seen = {v if type(v) in (int, float) else orjson.dumps(v, option=orjson.OPT_SORT_KEYS) for v in value}
        if len(seen) < len(value):
            yield ValidationError("it has the same item twice")


@lru_cache(4096)
def _validator(schema: bytes) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    loaded = orjson.loads(schema)
    draft = validators.validator_for(loaded, Draft202012Validator)
    return validators.extend(draft, {"pattern": _pattern, "uniqueItems": _unique})(loaded, registry=Registry())


def problem(schema: dict[str, Any], value: Any, name: str) -> str | None:
    """What is wrong with the value, if anything."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(_validator(orjson.dumps(schema)).iter_errors(value))
    except (Unresolvable, RecursionError, TimeoutError) as unusable:
        return f"The schema of {name} cannot be used: {str(unusable)[:200]}"
    return f"{name}{error.json_path[1:]}: {error.message[:300]}" if error else None


def valid_schema(schema: Any) -> None:
    from jsonschema import SchemaError

    if not isinstance(schema, dict):
        raise ValidationError('Give a JSON Schema, such as {"type": "object"}.')
    try:
        _validator(orjson.dumps(schema)).check_schema(schema)
    except SchemaError as error:
        raise ValidationError(f"It is not a JSON Schema at {error.json_path}: {error.message[:200]}") from None
