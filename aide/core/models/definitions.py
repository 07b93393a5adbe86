import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, ClassVar, Self

import orjson
from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models, transaction

from aide.core import db
from aide.core.access import can, current, use
from aide.core.fields import OrderedJson
from aide.core.models.tenants import Tenant, TenantModel, current_tenant
from aide.core.secrets import SecretField
from aide.sdk import Denied, Failure, NotFound

KEY = RegexValidator(r"\A\w[\w.-]*\Z", "Use letters, digits, '-', '_' and '.', and start with a letter or digit.")


@contextmanager
def in_turn() -> Iterator[None]:
    """A transaction in which nobody else changes the tenant's definitions, so that what it reads stays true."""
    with transaction.atomic():
        Tenant.objects.filter(pk=current_tenant()).update(generation=models.F("generation"))
        yield


@cache
def _links(model: Any) -> str:
    return " UNION ALL ".join(
        f"""SELECT '{f.name}', other."{getattr(f.related_model, "USERNAME_FIELD", "key")}" FROM {f.m2m_db_table()} link
        JOIN {f.related_model._meta.db_table} other ON other.id = link.{f.m2m_reverse_name()}
        WHERE link.{f.m2m_column_name()} = %s"""
        for f in model._meta.many_to_many
    )


class Part(TenantModel):
    """A row that cached settings are made from."""

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        self.outdate_caches()

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        self.outdate_caches()
        return super().delete(*args, **kwargs)


class Audited(Part):
    """Whoever writes one calls `saved()` once its relations are written too."""

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if "_before" not in vars(self) and not kwargs.get("update_fields"):
            if self.pk:  # the tenant's row first, as a deletion locks them, or the two could deadlock
                Tenant.objects.filter(pk=self.tenant_id).update(generation=models.F("generation"))
            stored = type(self).unscoped.filter(pk=self.pk).first() if self.pk else None
            self._before = stored.state() if stored else None
        super().save(*args, **kwargs)

    @property
    def ref(self) -> str:
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """What the audit log compares. Of a `Hidden` value it says only that it changed."""
        raise NotImplementedError

    def saved(self) -> None:
        from aide.core import audit

        if "_before" in vars(self):
            audit.changed(self.ref, vars(self).pop("_before"), self.state())

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        from aide.core import audit

        audit.record("delete", self.ref)
        return super().delete(*args, **kwargs)


class Hidden(str):
    pass


class Definition(Audited):
    """Something that people define, by key, in a bundle, the REST API or the console.

    All three write it in one transaction: `full_clean()`, `save()`, its relations, then `saved()`.
    """

    KIND: ClassVar[str]  # as in `agent/helper`
    SECTION: ClassVar[str]  # its heading in a bundle
    ROUTE: ClassVar[str] = ""  # its path under /api/, if not the kind
    FIELDS: ClassVar[tuple[str, ...]]
    # Whether a bundle writes it only after all other kinds.
    LAST: ClassVar[bool] = False
    UNEXPORTED: ClassVar[tuple[str, ...]] = ()
    # The fields that a revision freezes; None for a definition that has no revisions.
    FROZEN: ClassVar[tuple[str, ...] | None] = None

    key = models.CharField(
        "identifier",
        max_length=64,
        validators=[KEY],
        help_text="Its key: what bundles, addresses and the API call it. It cannot change.",
    )

    class Meta:
        abstract = True
        ordering = ["key"]
        constraints = [models.UniqueConstraint(fields=["tenant", "key"], name="%(app_label)s_%(class)s_key")]

    def __str__(self) -> str:
        return self.key

    @property
    def ref(self) -> str:
        return f"{self.KIND}/{self.key}"

    def clean(self) -> None:
        if self._state.adding and type(self).objects.filter(key=self.key).exists():
            raise ValidationError({"key": "This key is taken."})

    def linked(self) -> dict[str, list[str]]:
        """The keys, or usernames, in each many-to-many field. One query serves all, since most are empty."""
        found: dict[str, list[str]] = {field.name: [] for field in self._meta.many_to_many}
        for name, key in sorted(db.query(_links(type(self)), [self.pk] * len(found))) if found and self.pk else ():
            found[name].append(key)
        return found

    def references(self) -> list[Definition]:
        """The definitions with revisions that this one's frozen fields name."""
        found: list[Any] = []
        linked = self.linked()
        for name in self.FROZEN or ():
            found += (linked[name] and getattr(self, name).all()) if name in linked else [getattr(self, name)]
        return [other for other in found if isinstance(other, Definition) and other.FROZEN is not None]

    def frozen(self) -> dict[str, Any]:
        from aide.core.serializers import dump

        return dump(self, self.FROZEN or ())

    def takes(self) -> dict[str, Any]:
        """The JSON Schema of its input, when it is used as a tool."""
        return {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}

    def state(self) -> dict[str, Any]:
        from aide.core.serializers import dump

        sealed = {f.name: getattr(self, f.attname) for f in self._meta.fields if isinstance(f, SecretField)}
        secrets = {name: self._meta.get_field(name).get_prep_value(value) for name, value in sealed.items()}  # type: ignore[union-attr]
        hidden = {name: Hidden(stored) for name, stored in (secrets | getattr(self, "secrets", {})).items()}
        return dump(self, [name for name in self.FIELDS if name != "publish"]) | hidden

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not (current().superuser or "_bound" in vars(self)):
            stored, self._bound = type(self).objects.filter(pk=self.pk).first(), []
            with suppress(Failure):  # one of them was deleted
                self._bound = stored.references() if stored else []
        super().save(*args, **kwargs)

    def saved(self) -> None:
        for other in self.references() if "_bound" in vars(self) else ():
            if other not in self._bound and not can(current(), use(other), other):
                raise Denied(f"You may not use {other.ref}, and so may not bind it.")
        if self.FROZEN is not None:
            Revision.of(self)
        super().saved()

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        """Another that gets its key must not get its grants, or the tokens that are limited to it."""
        gone = (f":{self.ref}", *[f":trace/{self.key}"] * (self.KIND == "app"))
        grants, tokens = (apps.get_model("core", name).objects for name in ("Grant", "UserToken"))
        for rows in (grants, tokens):
            for pk, held in rows.values_list("pk", "permissions"):
                if (kept := [each for each in held if not each.endswith(gone)]) != held:
                    row = rows.filter(pk=pk)  # a token with none would have them all
                    row.update(permissions=kept) if kept or rows is grants else row.delete()
        return super().delete(*args, **kwargs)

    @staticmethod
    def kinds() -> dict[str, type[Definition]]:
        """Every kind, each after those that it can refer to."""
        return {model.KIND: model for model in apps.get_models() if issubclass(model, Definition)}

    @staticmethod
    def find(ref: str) -> Definition:
        kind, _, key = ref.partition("/")
        if kind not in Definition.kinds():
            raise Failure(f"'{ref}' is not of the form kind/key, such as agent/helper.")
        return Definition.kinds()[kind].named(key)

    @classmethod
    def named(cls, key: str) -> Self:
        if found := cls.objects.filter(key=key).first():
            return found
        raise NotFound(f"{cls.KIND}/{key}")


class Immutable(TenantModel):
    """A row named by the hash of its content, so that what is made from it can be cached for ever."""

    id = models.CharField(primary_key=True, max_length=64)
    ref = models.CharField(max_length=100)
    content = OrderedJson()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    @classmethod
    def keep(cls, ref: str, content: dict[str, Any], store: bool = True) -> str:
        digest = hashlib.sha256(
            orjson.dumps([current_tenant(), ref, content], option=orjson.OPT_NON_STR_KEYS)
        ).hexdigest()
        if store:
            cls.objects.get_or_create(id=digest, defaults={"ref": ref, "content": content})
        return digest


class Revision(Immutable):
    """A definition's frozen fields."""

    @classmethod
    def of(cls, definition: Definition, store: bool = True) -> str:
        return cls.keep(definition.ref, definition.frozen(), store)


class Snapshot(Immutable):
    """The revisions of a target and of everything it reaches, by reference."""

    @classmethod
    def of(cls, root: Definition, store: bool = True) -> str:
        revisions, waiting = {}, [root]
        while waiting:
            if (definition := waiting.pop()).ref not in revisions:
                revisions[definition.ref] = Revision.of(definition, store)
                waiting += definition.references()
        return cls.keep(root.ref, revisions, store)
