"""Caching that is never stale.

Saving any definition gives its tenant a new generation, in the same transaction. Every request reads the generation
while it authenticates, so what was cached under that generation is current, in every process.
"""

from collections.abc import Callable, Hashable
from typing import Any

from aide.core import db
from aide.core.access import current

_tenants: dict[int, tuple[str, dict[Hashable, Any]]] = {}


def _entries() -> dict[Hashable, Any]:
    actor = current()
    found = _tenants.get(actor.tenant_id)
    if found is None or found[0] != actor.generation:
        found = _tenants[actor.tenant_id] = (actor.generation, {})
    return found[1]


class per_generation[T]:
    """Caches a function that reads only the acting tenant's definitions. Errors are not cached."""

    def __init__(self, fn: Callable[..., T]) -> None:
        self.fn = fn

    def __call__(self, *args: Hashable) -> T:
        entries = _entries()
        if (self, args) not in entries:
            entries[self, args] = self.fn(*args)
        return entries[self, args]

    async def get(self, *args: Hashable) -> T:
        try:
            return _entries()[self, args]
        except KeyError:
            return await db.read(self, *args)
