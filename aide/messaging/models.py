from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models

from aide import registry
from aide.core.access import can, current
from aide.core.fields import OrderedJson
from aide.core.models import Part, Plugged, TenantModel, User
from aide.sdk import Denied, Failure


class Channel(Plugged):
    """An app, as a bot in an instant messenger."""

    KIND, SECTION, GUARD = "channel", "channels", "app"
    FIELDS = ("type", "app", "enabled", "match_email", "people")
    PLUGINS = registry.channels
    LAST = True

    app = models.ForeignKey("publishing.App", models.CASCADE, related_name="channels")
    enabled = models.BooleanField(default=True)
    match_email = models.BooleanField(
        default=False, help_text="In a direct chat, act as the user whose email the messenger vouches for."
    )

    class Meta(Plugged.Meta):
        verbose_name = "IM channel"

    @property
    def webhook(self) -> str:
        return f"{settings.PUBLIC_URL}/api/im/{self.tenant.key}/{self.key}"

    def clean(self) -> None:
        super().clean()
        if self.match_email and (plugin := self.PLUGINS.all().get(self.type)) and not plugin.knows_emails:
            raise ValidationError({"match_email": f"{plugin.label} vouches for no email. List the people instead."})

    def saved(self) -> None:
        accounts = list(self.people.values_list("account", flat=True))
        # Whoever sets its secrets can sign a message from anybody.
        if (accounts or self.match_email) and not can(current(), "change", "access"):
            raise Denied("Only those who may change access may change a channel that acts as users.")
        if len(set(accounts)) < len(accounts):
            raise Failure("An account is listed twice under people.", status=422)
        super().saved()


class Person(Part):
    """Who an account in the messenger is."""

    GUARD = "access"
    FIELDS = ("account", "user")

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="people")
    account = models.CharField(max_length=150, help_text="Slack's member ID, Feishu's open_id or DingTalk's userid.")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")

    class Meta:
        ordering = ["account"]
        verbose_name_plural = "people"

    def __str__(self) -> str:
        return self.account

    def clean(self) -> None:
        if self.user_id and self.user.is_superuser:
            raise ValidationError({"user": "A channel never acts as a superuser."})


class Delivery(TenantModel):
    """A message that was acknowledged. Once it is answered, only enough is kept to know it again."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    digest = models.CharField(max_length=64, unique=True)
    # An `Incoming`. It is kept, without its text, while its run is paused.
    message = OrderedJson(null=True)
    # The parts of the reply that are still to be sent, once there is one.
    unsent = OrderedJson(null=True)
    # Why no reply reached the messenger.
    problem = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
