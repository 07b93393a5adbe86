"""Writes a table of people, with their groups and cost centres: all of it or none."""

import re
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Lower

from aide.core import audit
from aide.core.access import current, require
from aide.core.models import CostCentre, Group, Role, User
from aide.core.tables import Table
from aide.sdk import Failure, as_key, folded
from aide.signin import links

ACTIVE = {
    **dict.fromkeys(("yes", "y", "true", "1", "active", "是", "启用", "在职"), True),
    **dict.fromkeys(("no", "n", "false", "0", "inactive", "否", "停用", "禁用", "离职"), False),
}

HEADINGS = {
    "username": "username login account 用户名 账号 帐号 登录名",
    "name": "name fullname displayname 姓名 名称",
    "email": "email emailaddress mail 邮箱 电子邮箱 电子邮件 邮件",
    "department": "department dept 部门",
    "groups": "groups group 用户组 群组 分组 组",
    "roles": "roles role 角色",
    "cost_centre": "costcentre costcenter 成本中心",
    "active": "active isactive enabled status 启用 是否启用 状态",
}
RELATIONS = {"groups": Group, "roles": Role}
SHEET = Table(HEADINGS, 2000, 1 << 20)


class Roster:
    """What a file changed, or with `dry_run` would change."""

    def __init__(self, text: str, dry_run: bool = False, invite: bool = False) -> None:
        require("change", User)
        rows, self.ignored = SHEET.read(text)
        self.changes: list[str] = []
        self._named, self._usual_roles = cache(self._find), set(Role.objects.filter(key="user"))
        self._every = cache(lambda model: {row.key: row for row in model.objects.all()})
        self._group_names = {name.lower() for name in Group.objects.values_list("name", flat=True)}
        problems, first, planned = [], dict[str, int](), []
        names = {number: User.normalize_username(row.get("username", "")) for number, row in rows.items()}
        with transaction.atomic():
            known = _users(list(names.values()))
            for number, name in names.items():
                try:
                    if not name:
                        raise Failure("it has no username.")
                    if first.setdefault(name.lower(), number) != number:
                        raise Failure(f"{name} is in row {first[name.lower()]} too.")
                    user = known.get(name) or known.get(name.lower()) or User(username=name)
                    planned.append((user, self._plan(user, rows[number])))
                except Failure as failure:
                    problems.append(f"Row {number}: {failure.message}")
            if problems:
                more = [f"And {len(problems) - 20} more rows."] * (len(problems) > 20)
                raise Failure("\n".join(["Nothing was imported.", *problems[:20], *more]))
            created = [] if dry_run else _write(planned)
            transaction.set_rollback(dry_run)
        self.invitations = {user.username: links.invite(user) for user in created if invite}

    def _plan(self, user: User, row: dict[str, str]) -> dict[str, Any]:
        """What changes. The user's own fields are set, and not yet saved."""
        if user.tenant_id != current().tenant_id:
            raise Failure(f"the username {row['username']} is taken.")
        if user.is_superuser:
            raise Failure(f"{user.username} is a superuser, whom no import may change.")
        wanted = self._values(row)
        if new := user.pk is None:
            user.set_unusable_password()
            wanted.setdefault("roles", self._usual_roles)
        if wanted.get("is_active") is False and current().owner == user.ref:
            raise Failure("you cannot deactivate yourself.")
        if changed := {field: value for field, value in wanted.items() if new or value != _held(user, field)}:
            for field in changed.keys() - RELATIONS.keys():
                setattr(user, field, changed[field])
            _check(user, lambda: user.clean_fields(exclude=["tenant", "cost_centre"]))
            told = (f"{field.removeprefix('is_').replace('_', ' ')} {_shown(v)}" for field, v in changed.items())
            self.changes.append(f"{'Create' if new else 'Update'} user {user.username}: {'; '.join(told)}")
        return changed

    def _values(self, row: dict[str, str]) -> dict[str, Any]:
        values: dict[str, Any] = {field: row[field] for field in ("name", "email", "department") if field in row}
        for field, model in RELATIONS.items():
            pieces = [piece.strip() for piece in re.split(r"[;；\n]", row.get(field, ""))]
            whole = self._group_names if model is Group else ()  # a group's own name may hold a comma
            parts = (
                part for p in pieces for part in ([p] if pieces[1:] or p.lower() in whole else re.split(r"[,|，、]", p))
            )
            if names := [name.strip() for name in parts if name.strip()]:
                values[field] = {self._named(model, name) for name in names}
        if "cost_centre" in row:
            values["cost_centre"] = self._named(CostCentre, row["cost_centre"])
        if "active" in row:
            if row["active"].lower() not in ACTIVE:
                raise Failure(f"write active as yes or no, not '{row['active']}'.")
            values["is_active"] = ACTIVE[row["active"].lower()]
        return values

    def _find(self, model: Any, name: str) -> Any:
        """By key, or else by name. A missing group or cost centre is made."""
        every, wanted = self._every(model), folded(name)
        keyed = folded(as_key(name))  # which only one with no name of its own answers to
        called = ((row, folded(row.key), folded(getattr(row, "name", ""))) for row in every.values())
        alike = (row for row, key, own in called if wanted in (key, own) or (key, own) == (keyed, ""))
        found = [every[name]] if name in every else list(alike)
        if len(found) > 1:
            raise Failure(f"'{name}' could be {' or '.join(each.ref for each in found)}. Write its key.")
        if not found and model is Role:
            raise Failure(f"there is no role '{name}'. There are: {_shown(set(Role.objects.all()))}.")
        if not found:
            key = next(key for n in count(1) if (key := as_key(name)[:60] + f"-{n}" * (n > 1)) not in every)
            _check(made := model(key=key, name=name), lambda: made.full_clean(validate_constraints=False))
            made.save()
            made.saved()
            every[key] = made
            self.changes.append(f"Create {model._meta.verbose_name} {made.key}")
        return found[0] if found else made


def _users(names: list[str]) -> dict[str, User]:
    """By name and by lower-case name, in any tenant."""
    alike = Q(username__in=names) | Q(lower__in=[name.lower() for name in names])
    found = User.unscoped.alias(lower=Lower("username")).filter(alike).prefetch_related("cost_centre", *RELATIONS)
    return {user.username.lower(): user for user in found} | {user.username: user for user in found}


def _write(planned: list[tuple[User, dict[str, Any]]]) -> list[User]:
    """Gives the new users. They are written in bulk, since SQLite lets nobody else write meanwhile."""
    for user, changed in planned:
        if user.pk and changed:
            user.save()
            for field in changed.keys() & RELATIONS.keys():
                getattr(user, field).set(changed[field])
            user.saved()
    new = [(user, changed) for user, changed in planned if not user.pk]
    created = User.objects.bulk_create(user for user, _ in new)
    for field in RELATIONS:
        link, other = getattr(User, field).through, field.removesuffix("s")
        link.objects.bulk_create(link(user=user, **{other: one}) for user, has in new for one in has.get(field, ()))
    for user in created:
        audit.changed(user.ref, None, user.state())
    if created:
        created[0].outdate_caches()
    return created


def _held(user: User, field: str) -> Any:
    return set(getattr(user, field).all()) if field in RELATIONS else getattr(user, field)


def _shown(value: Any) -> str:
    if isinstance(value, set):
        return ", ".join(sorted(map(str, value))) or "none"
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _check(row: Any, clean: Callable[[], None]) -> None:
    try:
        clean()
    except ValidationError as error:
        causes = (f"{field} '{getattr(row, field, '')}': {said[0]}" for field, said in error.message_dict.items())
        raise Failure(f"the {row._meta.verbose_name}'s " + " ".join(causes)) from None
