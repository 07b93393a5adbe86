"""Dify's placeholders and conditions, as Jinja."""

import json
import re
from collections.abc import Callable
from typing import Any

from aide.sdk import Failure, Json

PLACEHOLDER = re.compile(r"\{\{#([\w.]+)#\}\}")
Resolve = Callable[[list[str]], str]
COMPARISONS = {"=": "==", "≠": "!=", "≥": ">=", "≤": "<="} | {sign: sign for sign in ("==", "!=", ">", "<", ">=", "<=")}
TESTS = {
    "contains": "{1} in ({0} or '')",
    "start with": "({0} or '') is startingwith({1})",
    "end with": "({0} or '') is endingwith({1})",
    "is": "{0} == {1}",
    "is not": "{0} is not none and {0} != {1}",
    "in": "{0} in {1}",
    "empty": "not {0}",
    **dict.fromkeys(("null", "not exists"), "({0} is undefined or {0} is none)"),
}
OPPOSITES = {"not contains": "contains", "not in": "in", "not empty": "empty", "not null": "null", "exists": "null"}


def literal(text: str) -> str:
    """Text that comes out of a template unchanged."""
    return re.sub(r"\{(?=[{%#]|\Z)", '{{ "{" }}', text)


def as_text(template: str) -> str:
    """Here a lone expression would keep its value's type."""
    return f"{template}{{# as text #}}" if re.fullmatch(r"(?s)\s*\{\{((?!\}\}).)*\}\}\s*", template) else template


def template(text: Any, resolve: Resolve) -> str:
    parts = PLACEHOLDER.split(str(text or ""))
    return "".join(f"{{{{ {resolve(part.split('.'))} }}}}" if i % 2 else literal(part) for i, part in enumerate(parts))


def constant(value: Any) -> str:
    if value is None:
        return "none"
    gap = '" ~ "' if isinstance(value, str) else " "
    return re.sub(r"([{}])(?=\1)", rf"\1{gap}", json.dumps(value, ensure_ascii=False))


def expression(value: Any, resolve: Resolve) -> str:
    if not isinstance(value, str):
        return constant(value)
    parts = [
        resolve(part.split(".")) if i % 2 else constant(part) for i, part in enumerate(PLACEHOLDER.split(value)) if part
    ]
    return f"({' ~ '.join(parts)})" if parts else '""'


def condition(group: Json, resolve: Resolve) -> str:
    tests = []
    for each in group.get("conditions") or []:
        left, operator, value = resolve(each["variable_selector"]), each["comparison_operator"], each.get("value")
        if each.get("varType") == "boolean":
            value = str(value).lower() == "true"
        if sign := COMPARISONS.get(operator):  # with no number, none of them holds
            compared = f"{left} | float {sign} {expression(value, resolve)} | float"
            tests.append(f"{left} | default(none) not in [none, ''] and {compared}")
        elif (test := TESTS.get(OPPOSITES.get(operator, operator))) and not each.get("sub_variable_condition"):
            tests.append(f"{'not ' * (operator in OPPOSITES)}({test.format(left, expression(value, resolve))})")
        else:
            raise Failure(f"the comparison '{operator}' has no equal here")
    return f" {group.get('logical_operator') or 'and'} ".join(f"({test})" for test in tests) or "false"
