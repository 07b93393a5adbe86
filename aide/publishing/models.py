import re
from difflib import unified_diff
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext as _

from aide.core import audit
from aide.core.access import can, current, require
from aide.core.fields import KeysField, PairsField
from aide.core.models import Definition, Group, Part, Snapshot, Token, category_field, cost_centre_field
from aide.core.secrets import SecretField
from aide.core.templates import valid_template
from aide.llm.models import model_field
from aide.runs import targets
from aide.runs.models import Conversation, Run
from aide.sdk import Failure, NotFound

SEMANTIC = RegexValidator(r"\A((0|[1-9]\d{0,5})\.){2}(0|[1-9]\d{0,5})\Z", "Give three numbers, such as 2.0.0.")
ORIGIN = re.compile(r"https?://(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:(\d{1,5}|\*))?")
MIN_SECRET = 32
NOT_FOR_WORKFLOWS = "Leave this empty: a workflow's nodes have their own."


def _parts(number: str) -> tuple[int, ...]:
    return tuple(map(int, number.split(".")))


def _share(help_text: str) -> Any:
    return models.PositiveSmallIntegerField(default=0, validators=[MaxValueValidator(100)], help_text=help_text)


class App(Definition):
    KIND, SECTION, GUARD = "app", "apps", "app"
    # An agent's fields that the app may replace.
    OVERRIDES = ("prompt", "model", "knowledge", "temperature", "max_tokens")
    FROZEN = ("target", "greeting", "suggestions", "inputs", *OVERRIDES)
    FIELDS = (
        "name",
        "description",
        "category",
        *FROZEN,
        "public",
        "groups",
        *("review_share", "trial_version", "trial_share"),
        "cost_centre",
        "identity_secret",
        "version",
        "publish",
    )
    LAST, UNEXPORTED = True, ("trial_version", "trial_share")  # an export holds no versions
    FRONTS = ("agent", "workflow")

    name = models.CharField(max_length=200, blank=True)
    description = models.TextField(blank=True, help_text="Shown in the app centre and above a new chat.")
    category = category_field()
    target = models.CharField(max_length=100, blank=True)
    greeting = models.TextField(blank=True, max_length=5000, help_text="Markdown that opens each chat.")
    suggestions = KeysField(help_text="Questions to offer in a new chat.")
    inputs = PairsField(help_text="What the chat asks for first: each variable, and its label.")
    prompt = models.TextField(blank=True, validators=[valid_template], help_text="Leave empty for the agent's.")
    model = model_field("chat", "Leave empty for the agent's.")
    knowledge = models.ManyToManyField(
        "knowledge.Knowledge", blank=True, related_name="apps", help_text="Leave empty for the agent's."
    )
    temperature = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0), MaxValueValidator(2)])
    max_tokens = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    public = models.BooleanField(default=False, help_text="Open to everybody here who may run apps.")
    groups = models.ManyToManyField(Group, blank=True, related_name="apps", help_text="Or else open to these.")
    cost_centre = cost_centre_field("Pays for users who have no cost centre of their own.")
    review_share = _share("Per cent of answers that a model reviews.")
    trial_version = models.CharField(max_length=20, blank=True, help_text="A version to try beside the live one.")
    trial_share = _share("Per cent of users who get that version.")
    identity_secret = SecretField(blank=True, help_text="What a site that embeds it signs its users' identities with.")
    version = models.CharField(
        max_length=20, blank=True, validators=[SEMANTIC], help_text="The next number, if above the latest."
    )
    published = models.ForeignKey("Version", models.SET_NULL, null=True, editable=False, related_name="+")

    _publishing = False

    @property
    def title(self) -> str:
        return self.name or self.key

    @property
    def publish(self) -> bool:
        """Whether the published version is the draft as it stands. Set it to publish on saving."""
        try:
            return self.published is not None and self.published.snapshot_id == Snapshot.of(self, store=False)
        except Failure:  # its target was deleted
            return False

    @publish.setter
    def publish(self, value: bool) -> None:
        self._publishing = value

    def references(self) -> list[Definition]:
        return [*([Definition.find(self.target)] if self.target else []), *super().references()]

    def clean(self) -> None:
        super().clean()
        if self.target and self.target.partition("/")[0] not in self.FRONTS:
            raise ValidationError({"target": f"Give {' or '.join(f'{kind}/KEY' for kind in self.FRONTS)}."})
        try:
            if self.target:
                Definition.find(self.target)
        except Failure as failure:
            raise ValidationError({"target": failure.message}) from None
        for name in set(self.OVERRIDES) - {"knowledge"} if self.target.startswith("workflow/") else ():
            if getattr(self, name) not in (None, ""):
                raise ValidationError({name: NOT_FOR_WORKFLOWS})
        before = App.objects.filter(pk=self.pk).values_list("identity_secret", flat=True).first()
        if self.identity_secret and self.identity_secret != before:
            if not can(current(), "change", "access"):  # whoever knows it can pass for any user
                raise ValidationError({"identity_secret": "Setting this needs the permission change:access."})
            if len(self.identity_secret.reveal("It")) < MIN_SECRET:
                raise ValidationError({"identity_secret": f"Give {MIN_SECRET} characters or more."})

    def saved(self) -> None:
        if self.target.startswith("workflow/") and self.knowledge.exists():
            raise Failure(f"knowledge: {NOT_FOR_WORKFLOWS}", status=422)
        super().saved()
        if self._publishing:
            self.release()
        if self.trial_version:
            self.numbered(self.trial_version)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        """Another that gets its key must not get its conversations."""
        from aide.runs import lifecycle

        while lifecycle.end(Run.objects.filter(target=self.ref, status="paused"), "cancelled"):
            pass
        for model in (Conversation, Run):
            model.objects.filter(target=self.ref).update(target=f"{self.ref} (deleted)")
        return super().delete(*args, **kwargs)

    def release(self) -> None:
        if not self.publish:
            if unmet := targets.service("evals").unmet(self.ref):
                raise Failure(
                    f"{self.ref} is published only once {unmet} has passed on it as it is now.", "conflict", 409
                )
            last = _parts(latest.number) if (latest := self.versions.first()) else (0, 0, 0)
            usual = f"{last[0]}.{last[1] + 1}.0" if latest else "1.0.0"
            number = self.version if self.version and _parts(self.version) > last else usual
            self.published = self.versions.create(number=number, snapshot_id=Snapshot.of(self))
            self.save(update_fields=["published"])
            audit.record("publish", self.ref, number)

    def numbered(self, number: str) -> Version:
        if found := self.versions.filter(number=number).first():
            return found
        raise NotFound(f"Version {number}")

    def changes(self) -> list[dict[str, Any]]:
        """The latest versions, each with its difference from the one before."""
        rows = list(self.versions.all()[:51])
        before = [*(row.snapshot_id for row in rows[1:]), None]
        return [
            {"number": row.number, "at": row.created_at, "live": row.pk == self.published_id}
            | {"diff": difference(old, row.snapshot_id)}
            for row, old in zip(rows[:50], before, strict=False)
        ]

    def roll_back(self, number: str) -> None:
        """Gives users that version. The draft stays as it is."""
        require("change", self)
        self.published = self.numbered(number)
        self.save(update_fields=["published"])
        audit.record("roll back", self.ref, number)


class Version(Part):
    """What an app's users run: a snapshot of every definition that it reached when it was published."""

    GUARD = "app"

    app = models.ForeignKey(App, models.CASCADE, related_name="versions")
    number = models.CharField(max_length=20)
    snapshot = models.ForeignKey(Snapshot, models.DO_NOTHING)
    created_at = models.DateTimeField("published", auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["app", "number"], name="publishing_version_number")]

    def __str__(self) -> str:
        return _("Version %s") % self.number


def difference(old: str | None, new: str) -> list[str]:
    """A unified diff of two snapshots, less the kinds that the actor may not view."""
    from aide.core.bundles import as_yaml

    def lines(spec: dict[str, Any] | None) -> list[str]:
        return as_yaml(spec | {"revision": None}).replace("revision:\n", "").splitlines() if spec else []

    before, after, found = targets.load(old).specs if old else {}, targets.load(new).specs, []
    for ref in sorted(before | after):
        if changed := list(unified_diff(lines(before.get(ref)), lines(after.get(ref)), lineterm=""))[2:]:
            visible = can(current(), "view", Definition.kinds()[ref.partition("/")[0]]) or can(current(), "view", ref)
            found += [ref, *(changed if visible else ["@@ changed @@"])]
    return found


def valid_origins(origins: list[str]) -> None:
    if odd := [origin for origin in origins if not ORIGIN.fullmatch(origin)]:
        raise ValidationError(f"'{odd[0]}' is not like https://example.com, https://*.example.com or http://host:*.")


class AppToken(Token):
    GUARD, PREFIX = "app", "aide_app_"
    WITHIN = "app__key"
    PUBLIC_RATE = 600

    app = models.ForeignKey(App, models.CASCADE, related_name="tokens")
    origins = KeysField(
        validators=[valid_origins], help_text="The sites that may embed it. With any, the token is public."
    )
    rate_limit = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text=f"Requests a minute. If empty, {PUBLIC_RATE} for a public token and no limit for another.",
    )

    @property
    def holder(self) -> App:
        return self.app

    def issue(self) -> str:
        require("change", self.app)
        return super().issue()

    def allows(self, origin: str) -> bool:
        patterns = (re.escape(each).replace(r":\*", r"(:\d+)?").replace(r"\*", "[a-z0-9.-]+") for each in self.origins)
        return any(re.fullmatch(pattern, origin) for pattern in patterns)
