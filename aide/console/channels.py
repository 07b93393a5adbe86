from django.contrib import admin
from django.utils import timezone
from django.utils.translation import gettext as _

from aide.console.base import Inline
from aide.console.plugged import PluggedAdmin
from aide.console.site import site
from aide.messaging.models import Channel, Person


class People(Inline):
    model, fields = Person, Person.FIELDS


@admin.register(Channel, site=site)
class Channels(PluggedAdmin):
    about = "A channel puts an app in Feishu, DingTalk or Slack."
    list_display, summary = ("key", "type_label", "app", "enabled", "webhook"), ("webhook", "last_message")
    list_select_related, inlines = ("app", "tenant"), [People]

    def last_message(self, channel: Channel) -> str:
        if (last := channel.deliveries.order_by("id").last()) is None:
            return _("None yet")
        state = last.problem or _("Being answered." if last.message and not last.message.get("pause") else "Handled.")
        return f"{timezone.localtime(last.created_at):%Y-%m-%d %H:%M %Z}: {state}"
