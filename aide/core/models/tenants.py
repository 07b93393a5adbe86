import uuid
from functools import cache
from typing import Any, ClassVar, Self

from django.db import models

from aide.core.access import Actor, current


def new_generation() -> str:
    return uuid.uuid4().hex


class Tenant(models.Model):
    GUARD = "tenant"  # a kind that no role can name

    key = models.SlugField(unique=True)
    name = models.CharField(max_length=200, blank=True)
    generation = models.CharField(max_length=32, default=new_generation, editable=False)
    # Where its audit log ends: see aide.core.audit.
    audit_head = models.CharField(max_length=200, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name or self.key

    def system(self) -> Actor:
        """The actor of background work."""
        return Actor(self.pk, self.generation, superuser=True)


def current_tenant() -> int:
    return current().tenant_id


class ActingTenant(models.Expression):
    """Read when the query runs, not when it is built, so that a queryset made at import is scoped too."""

    output_field = models.BigIntegerField()

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[int]]:
        return "%s", (current_tenant(),)


@cache
def _scoped(model: Any) -> models.QuerySet:
    return models.QuerySet(model).filter(tenant_id=ActingTenant())


class Scoped[M: models.Model](models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return _scoped(self.model).all()


class TenantKey(models.ForeignKey):
    """Fills in the acting tenant as a new row is made."""

    def get_default(self) -> int | None:
        try:
            return current_tenant()
        except RuntimeError:
            return None  # Django makes blank instances while it starts; saving one fails


class TenantModel(models.Model):
    """A row of one tenant. `objects` sees only the acting tenant's, and raises if nobody is acting."""

    # The kind whose permissions govern these rows.
    GUARD: ClassVar[str] = ""
    # If a grant on one object of that kind covers a row, the lookup of that object's key.
    WITHIN: ClassVar[str] = ""

    tenant = TenantKey(Tenant, models.CASCADE, editable=False, related_name="+", db_index=False, db_constraint=False)

    objects: ClassVar[Scoped[Self]] = Scoped()
    unscoped: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True

    @classmethod
    def granted_by(cls) -> str:
        return "key" if getattr(cls, "KIND", None) == cls.GUARD else cls.WITHIN

    def outdate_caches(self) -> None:
        Tenant.objects.filter(pk=self.tenant_id).update(generation=new_generation())
