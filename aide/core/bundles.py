"""Bundles: definitions as YAML, by section, then key, then field."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db import transaction
from rest_framework import serializers
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, walk_tree

from aide.core import audit
from aide.core.access import require
from aide.core.fields import bounded
from aide.core.models import Definition
from aide.core.models.definitions import in_turn
from aide.core.secrets import SecretField
from aide.core.serializers import dump, problems, serializer_for
from aide.sdk import Failure

MAX_BYTES = 5 << 20
# What YAML holds only between double quotes.
ESCAPED = [chr(code) for code in (*range(9), *range(11, 32), *range(127, 160), 0x2028, 0x2029, 0xFEFF, 0xFFFE, 0xFFFF)]

Entry = tuple[type[Definition], str, dict[str, Any]]


@dataclass
class Change:
    object: str
    action: str
    fields: list[str]

    def __str__(self) -> str:
        return f"{self.action} {self.object}: {', '.join(self.fields)}".rstrip(": ")


def apply(text: str, dry_run: bool = False) -> list[Change]:
    """Creates or updates every object, or none. A field that the bundle leaves out stays as it is."""
    entries, changes = list(_entries(text)), []
    with in_turn():
        before, written = {(model, key): _state(model, key) for model, key, _ in entries}, []
        for last in (False, True):
            due = [entry for entry in entries if last == entry[0].LAST and not _holds(*entry, before[entry[:2]])]
            _write_all(text, due)
            written += due
        for model, key, _ in written:
            old = before[model, key]
            changed = [name for name, value in _state(model, key).items() if old and repr(old.get(name)) != repr(value)]
            if changed or not old:
                changes.append(Change(f"{model.KIND}/{key}", "updated" if old else "created", changed))
        transaction.set_rollback(dry_run or not changes)
    return changes


def _holds(model: Any, key: str, fields: dict[str, Any], old: dict[str, Any]) -> bool:
    """Whether it is stored just so already. Others in the bundle can change what is published, or is the default."""
    if not old or any(name not in old or repr(old[name]) != repr(value) for name, value in fields.items()):
        return False
    require("change", row := model.named(key))
    return not fields.get("default") and (not fields.get("publish") or row.publish)


def _write_all(text: str, waiting: list[Entry]) -> None:
    """One that names another which comes later in the bundle is tried again after it."""
    while waiting:
        refused = [(entry, *problem) for entry in waiting if (problem := _write(*entry))]
        causes = [each for each in refused if not any(words in each[2] for words in ("has the key", "was not found"))]
        if causes or len(refused) == len(waiting):
            (model, key, _), path, message = (causes or refused)[0]
            raise _located(text, (model.SECTION, key, *path), message)
        waiting = [entry for entry, *_ in refused]


def _write(model: type[Definition], key: str, fields: dict[str, Any]) -> tuple[tuple[Any, ...], str] | None:
    require("change", (existing := model.objects.filter(key=key).first()) or model)
    serializer = serializer_for(model)(existing, data={**fields, "key": key}, partial=bool(existing))
    try:
        serializer.is_valid(raise_exception=True)
        serializer.save()
    except (serializers.ValidationError, ValidationError) as error:
        return problems(serializers.as_serializer_error(error))[0]
    except Failure as failure:
        return (), failure.message
    return None


def export() -> dict[str, Any]:
    audit.record("export", "bundle")
    sections = {
        model.SECTION: {row.key: dump(row, set(model.FIELDS) - set(model.UNEXPORTED)) for row in model.objects.all()}
        for model in Definition.kinds().values()
    }
    return {section: objects for section, objects in sections.items() if objects}


def as_yaml(bundle: dict[str, Any]) -> str:
    data, out = orjson.loads(orjson.dumps(bundle, str, option=orjson.OPT_NON_STR_KEYS)), io.StringIO()
    walk_tree(data, dict.fromkeys(ESCAPED, DoubleQuotedScalarString) | {"\n": LiteralScalarString})
    YAML().dump(data, out)
    return out.getvalue()


def _state(model: type[Definition], key: str) -> dict[str, Any]:
    if (row := model.objects.filter(key=key).first()) is None:
        return {}
    hidden = [field for field in model._meta.fields if isinstance(field, SecretField) or not field.editable]
    return dump(row, model.FIELDS) | {
        f.name: getattr(row, f.attname) for f in hidden if f.name not in ("config", "next_at")
    }


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)  # YAML too, but a hundred times slower
    except orjson.JSONDecodeError:
        return YAML(typ="safe", pure=True).load(text)


def load(text: str) -> Any:
    if len(text) > MAX_BYTES:
        raise Failure(f"A bundle may hold {MAX_BYTES >> 20} MB.")
    try:
        tree = _parsed(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = str(getattr(error, "problem", error)).partition(" with value")[0]  # the value may be a secret
        raise Failure(f"line {mark.line + 1 if mark else 1}: {cause}") from None
    except (RecursionError, ValueError) as error:
        raise Failure(f"This is not readable YAML: {error}") from None
    try:
        return bounded(tree)
    except ValueError as error:
        raise Failure(f"The bundle is too large: {error}.") from None


def _entries(text: str) -> Iterator[Entry]:
    tree, sections = load(text), {model.SECTION: model for model in Definition.kinds().values()}
    for section in _mapping(text, tree, ()):
        if section not in sections:
            raise _located(text, (section,), f"Unknown section. There are: {', '.join(sections)}.")
    for section, model in sections.items():
        for key, fields in _mapping(text, (tree or {}).get(section), (section,)).items():
            yield model, str(key), _mapping(text, fields, (section, key))


def _mapping(text: str, node: Any, path: tuple[Any, ...]) -> dict[Any, Any]:
    if node is not None and not isinstance(node, dict):
        raise _located(text, path, "Expected `name: value` pairs here.")
    return node or {}


def _located(text: str, path: tuple[Any, ...], message: str) -> Failure:
    node: Any = YAML().load(text)  # this slower loader keeps line numbers
    line = 0
    for step in path:
        if isinstance(node, dict) and step in (node.lc.data or ()):  # type: ignore[attr-defined]
            line, node = node.lc.key(step)[0], node[step]  # type: ignore[attr-defined]
    return Failure(f"line {line + 1}: {'.'.join(map(str, path)) or 'bundle'}: {message}")
