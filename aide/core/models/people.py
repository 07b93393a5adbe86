import hashlib
import secrets
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

from aide.core.access import KINDS, SINGLY, Actor
from aide.core.fields import KeysField, PairsField
from aide.core.models.centres import cost_centre_field
from aide.core.models.definitions import Audited, Definition, Hidden
from aide.core.models.tenants import Scoped, Tenant, TenantModel, new_generation
from aide.sdk import Failure

PERMISSIONS = ["*", *(f"{action}:{kind}" for kind, actions in KINDS.items() for action in actions)]


def known_permissions(value: Any) -> None:
    if not isinstance(value, list) or any(name not in PERMISSIONS for name in value):
        raise ValidationError(f"Give a list out of: {', '.join(PERMISSIONS)}.")


def permissions_or_objects(value: list[str]) -> None:
    for each in value:
        head, _, key = each.partition("/")
        known_permissions([head])
        if key and (kind := head.partition(":")[2]) not in SINGLY:
            raise ValidationError(f"Only these can be named one by one: {', '.join(SINGLY)}.")
        if key and not Definition.kinds()[kind.replace("trace", "app")].objects.filter(key=key).exists():
            raise ValidationError(f"Nothing has the key '{key}'.")


def _each(actions: str, kinds: str) -> list[str]:
    return [f"{action}:{kind}" for kind in kinds.split() for action in actions.split()]


class Role(Definition):
    KIND, SECTION, GUARD = "role", "roles", "access"
    FIELDS = ("permissions",)
    READY_MADE = {
        "administrator": ["*"],
        "builder": [
            *_each("change run", "app agent workflow knowledge tool experiment"),
            *_each("view", "model usage hook policy"),
            *("run:model", "change:skill"),
        ],
        "knowledge-editor": [*_each("change run", "knowledge"), *_each("view run", "model"), "run:app"],
        "operator": [
            *_each("change", "provider model budget operations"),
            *_each("view", "app agent workflow tool usage settings"),
            *_each("run", "app model"),
        ],
        "auditor": [*_each("view", "audit usage access budget policy settings"), "run:app"],
        "user": ["run:app"],
    }

    permissions = models.JSONField(default=list, blank=True, validators=[known_permissions])


class Group(Definition):
    KIND, SECTION, GUARD = "group", "groups", "access"
    FIELDS = ("name", "roles")

    name = models.CharField(max_length=200, blank=True)
    roles = models.ManyToManyField(Role, blank=True, related_name="groups", help_text="Every member has these.")


class Users(Scoped["User"], BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> User:
        return User.unscoped.get(username=username)  # nobody is acting yet at sign-in


class User(Audited, AbstractBaseUser):
    """A member of one tenant. A superuser runs the installation, and may act in any."""

    GUARD = "access"
    USERNAME_FIELD = "username"

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    name = models.CharField(max_length=200, blank=True)
    email = models.EmailField(blank=True)
    department = models.CharField(max_length=200, blank=True)
    language = models.CharField(max_length=50, blank=True, help_text="The language that they prefer answers in.")
    style = models.CharField(max_length=200, blank=True, help_text="How they prefer answers, such as brief.")
    attributes = PairsField(help_text="More for prompts and search filters to use, as user.NAME.")
    cost_centre = cost_centre_field("Pays for their use of models.")
    service = models.BooleanField("service account", default=False, help_text="A program, which has only tokens.")
    is_active = models.BooleanField("active", default=True)
    lapses = models.PositiveIntegerField(default=0, editable=False)
    is_superuser = models.BooleanField("superuser", default=False, help_text="Runs the installation, in every tenant.")
    roles = models.ManyToManyField(Role, blank=True, related_name="users")
    groups = models.ManyToManyField(Group, blank=True, related_name="users")

    objects: ClassVar[Users] = Users()

    class Meta:
        ordering = ["username"]
        default_manager_name = "objects"

    def outdate_caches(self) -> None:
        Tenant.objects.update(generation=new_generation())  # it may be, or have just been, a superuser

    def clean(self) -> None:
        super().clean()
        if User.unscoped.filter(username=self.username).exclude(pk=self.pk).exists():
            raise ValidationError({"username": "This name is taken."})

    @property
    def ref(self) -> str:
        return f"user:{self.pk}"

    def state(self) -> dict[str, Any]:
        personal = ("username", "name", "email", "department", "attributes", "password")
        state: dict[str, Any] = {name: Hidden(getattr(self, name)) for name in personal}
        state |= {name: getattr(self, name) for name in ("is_active", "is_superuser", "service", "cost_centre_id")}
        held = {"roles": Role.unscoped.filter(users=self), "groups": Group.unscoped.filter(users=self)}
        return state | {name: [row.key for row in rows] for name, rows in held.items()}

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.pk and not self.is_active:  # nothing that they held comes back if they do
            self.lapses += 1
            UserToken.unscoped.filter(user=self).delete()
        super().save(*args, **kwargs)

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        return salted_hmac("aide.session", f"{self.password} {self.lapses}", secret, algorithm="sha256").hexdigest()

    def actor(self, tenant: Tenant | None = None) -> Actor:
        tenant = tenant if tenant and self.is_superuser else self.tenant
        held = Role.unscoped.filter(models.Q(users=self) | models.Q(groups__users=self), tenant=tenant)
        roles = dict(held.values_list("pk", "permissions"))
        groups = Group.unscoped.filter(users=self, tenant=tenant).values_list("pk", flat=True)
        open_to_me = models.Q(public=True) | models.Q(groups__users=self)
        published: Any = Definition.kinds()["app"]
        apps = published.unscoped.filter(open_to_me, tenant=tenant).values_list("key", flat=True)
        own = {name: getattr(self, name) for name in ("username", "email", "department", "language", "style")}
        profile = {**self.attributes, **own, "name": self.name or self.username}
        for_me = models.Q(everyone=True) | models.Q(users=self) | models.Q(groups__users=self)
        grants = [grant.permissions for grant in Grant.unscoped.filter(for_me, tenant=tenant) if grant.fits(profile)]
        return Actor(
            *(tenant.pk, tenant.generation, f"user:{self.pk}", self.is_superuser),
            permissions=frozenset().union(*roles.values(), *grants),
            principals=frozenset([f"u{self.pk}", *(f"g{pk}" for pk in groups), *(f"r{pk}" for pk in roles)]),
            profile=profile,
            cost_centre=self.cost_centre.key if self.cost_centre and tenant.pk == self.tenant_id else "",
            open_apps=frozenset(f"app/{key}" for key in apps),
        )

    @cached_property
    def is_staff(self) -> bool:
        """Whether the console has anything to show this person."""
        return self.is_superuser or any(not name.startswith("run:") for name in self.actor().permissions)


class Grant(Definition):
    KIND, SECTION, GUARD = "grant", "grants", "access"
    FIELDS = ("permissions", "users", "groups", "everyone", "when")
    LAST = True

    permissions = KeysField(
        validators=[permissions_or_objects], help_text="Such as change:knowledge/hr or view:trace/desk."
    )
    users = models.ManyToManyField(User, blank=True, related_name="+")
    groups = models.ManyToManyField(Group, blank=True, related_name="+")
    everyone = models.BooleanField(default=False)
    when = PairsField(help_text="Only for those of them with these attributes, such as department: Sales.")

    def fits(self, profile: dict[str, str]) -> bool:
        return all(profile.get(name, "").casefold() == value.casefold() for name, value in self.when.items())


class Token(TenantModel):
    """A bearer token. Only its hash is kept; 256 random bits need no slow one."""

    PREFIX: ClassVar[str]

    name = models.CharField(max_length=200, blank=True, help_text="What it is for.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField("ends with", max_length=4, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name or f"…{self.hint}"

    @staticmethod
    def hash(token: str) -> str:
        return hashlib.sha256(token.encode()).hexdigest()

    def issue(self) -> str:
        """Saves the row, and returns the token for the only time."""
        self.clean_fields(exclude=["digest", "hint", "user"])
        if self.expires_at and timezone.is_naive(self.expires_at):
            self.expires_at = timezone.make_aware(self.expires_at)
        token = self.PREFIX + secrets.token_urlsafe(32)
        self.digest, self.hint = self.hash(token), token[-4:]
        self.save()
        self._audit("issue")
        return token

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        self._audit("revoke")
        return super().delete(*args, **kwargs)

    def _audit(self, action: str) -> None:
        from aide.core import audit

        audit.record(action, f"token/{self.pk} of {self.holder.ref}")

    @property
    def holder(self) -> Any:
        raise NotImplementedError

    def check_date(self) -> None:
        if self.expires_at and self.expires_at < timezone.now():
            raise Failure("The token has expired.", "unauthorized", 401)


class UserToken(Token):
    GUARD, PREFIX = "access", "aide_user_"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    permissions = KeysField(validators=[permissions_or_objects], help_text="If any, it has only these of its user's.")
    # The token that it was exchanged for, and is revoked with.
    parent = models.ForeignKey("self", models.CASCADE, null=True, editable=False, related_name="+")

    @property
    def holder(self) -> User:
        return self.user
