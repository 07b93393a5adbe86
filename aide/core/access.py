"""Who is acting, and the one check of what they may do."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from aide.sdk import Denied

# Each kind that a role can name, with its actions. `change` also adds, deletes and views.
KINDS = {
    "app": ("view", "change", "run"),
    "agent": ("view", "change", "run"),
    "workflow": ("view", "change", "run"),
    "knowledge": ("view", "change", "run"),
    "tool": ("view", "change", "run"),
    "experiment": ("view", "change", "run"),
    "skill": ("view", "change"),
    "market": ("change",),
    "hook": ("view", "change"),
    "audit": ("view",),
    "restricted": ("view",),
    "model": ("view", "change", "run"),
    "provider": ("view", "change"),
    "trace": ("view", "change"),
    "usage": ("view",),
    "operations": ("view", "change"),
    "budget": ("view", "change"),
    "policy": ("view", "change"),
    "settings": ("view", "change"),
    "access": ("view", "change"),
}
# Those that a grant can name one object of. A trace is named by its app.
SINGLY = ("app", "agent", "workflow", "knowledge", "tool", "skill", "model", "trace")


@dataclass(frozen=True, slots=True)
class Actor:
    tenant_id: int
    # The tenant's generation when the actor was loaded: see aide.core.cache.
    generation: str
    # Whose runs and conversations these are: `user:ID`, `app:ID:THEIR_NAME` or `system`.
    owner: str = "system"
    superuser: bool = False
    permissions: frozenset[str] = frozenset()
    # For an app's token, the one target that it may run.
    app: str = ""
    # What readers and grants are matched against: `u`, `g` or `r`, then a user's, group's or role's id.
    principals: frozenset[str] = frozenset()
    # What templates know as `user`.
    profile: Mapping[str, str] = field(default_factory=dict)
    # The apps that are public, or open to one of a user's groups.
    open_apps: frozenset[str] = frozenset()
    # The key of the user's cost centre, and the name of the token that they came with.
    cost_centre: str = ""
    token: str = ""
    # The permissions that this token is limited to, if it is.
    scope: tuple[str, ...] = ()

    @property
    def for_all_users(self) -> bool:
        """An app's token that names no user speaks for all of that app's users."""
        return bool(self.app) and self.owner.split(":", 2)[2] == ""

    @property
    def one_person(self) -> bool:
        """False for the platform, an app's token that names nobody, and a messenger's group."""
        return not (self.owner == "system" or self.for_all_users or re.match(r"app:\d+:im:[^:]+:group:", self.owner))

    def owns(self, owner: str) -> bool:
        return owner == self.owner or (self.for_all_users and owner.startswith(self.owner))


class NoTenant(RuntimeError):
    pass


_actor: ContextVar[Actor | None] = ContextVar("actor", default=None)


def current() -> Actor:
    if (actor := _actor.get()) is None:
        raise NoTenant("A tenant's data was touched with nobody acting. Use acting_as(), or the `unscoped` manager.")
    return actor


def become(actor: Actor) -> None:
    """Acts as `actor` until the surrounding task or `acting_as` block ends."""
    _actor.set(actor)


@contextmanager
def acting_as(actor: Actor | None) -> Iterator[None]:
    before = _actor.get()
    _actor.set(actor)
    try:
        yield
    finally:
        _actor.set(before)


def _enough(action: str, kind: str) -> set[str]:
    """Other people's conversations are never a part of `*`."""
    return {f"{action}:{kind}", *[f"change:{kind}"] * (action == "view"), *["*"] * (kind != "trace")}


def granted(actor: Actor, action: str, kind: str) -> set[str]:
    """The keys of the single objects."""
    parts = (permission.partition("/") for permission in actor.permissions)
    return {key for head, _, key in parts if key and head in _enough(action, kind)}


def can(actor: Actor, action: str, thing: Any) -> bool:
    """`thing` is a row, its model, a kind such as `agent`, or a reference such as `agent/helper`."""
    if getattr(thing, "tenant_id", None) not in (None, actor.tenant_id) and not isinstance(thing, type):
        return False
    if actor.app:
        return action == "run" and thing == actor.app
    if actor.superuser:
        return True
    kind, _, key = thing.partition("/") if isinstance(thing, str) else (thing.GUARD, "", "")
    kind, key = ("tool", "") if kind == "mcp" else (kind, key)
    keys = granted(actor, action, kind)
    if not isinstance(thing, str | type) and (keys or action == "run") and (path := thing.granted_by()):
        key = attrgetter(path.replace("__", "."))(thing)
    if key in keys:
        return True
    if key and (action, kind) == ("run", "app") and f"app/{key}" not in actor.open_apps:
        return can(actor, "change", f"app/{key}") and can(actor, "run", "app")
    return kind in KINDS and not _enough(action, kind).isdisjoint(actor.permissions)


def require(action: str, thing: Any) -> None:
    if not can(current(), action, thing):
        raise Denied(f"You may not {action} {thing if isinstance(thing, str) else thing.GUARD}.")


def within_scope(target: str) -> bool:
    """Of its user's own runs and conversations, a limited token reaches only those of what it may run."""
    return not current().scope or can(current(), "run", target)


def can_some(action: str, model: Any) -> bool:
    return can(current(), action, model) or bool(granted(current(), action, model.GUARD) and model.granted_by())


def permitted(action: str, rows: Any) -> Any:
    """Narrows a queryset."""
    if can(current(), action, model := rows.model):
        return rows
    keys = granted(current(), action, model.GUARD)
    return rows.filter(**{f"{model.granted_by()}__in": keys}) if keys and model.granted_by() else rows.none()


def use(model: Any) -> str:
    """The action that binding one of these needs."""
    return "run" if "run" in KINDS[model.GUARD] else "view"


def narrowed(actor: Actor, scope: list[str]) -> Actor:
    """With only those of its permissions that a token names."""
    named = {
        each
        for each in scope
        if (each in actor.permissions or actor.superuser) or (":" in each and can(actor, *each.split(":", 1)))
    }
    singly = {each for each in actor.permissions if each.partition("/")[0] in scope}
    return (
        replace(actor, superuser=False, permissions=frozenset(named | singly), scope=tuple(scope)) if scope else actor
    )
