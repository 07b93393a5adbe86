"""What runs are waiting for people to answer."""

import logging
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from aide.core import mail
from aide.core.access import current, within_scope
from aide.core.cache import per_generation
from aide.core.models import User
from aide.core.models.preferences import preferences
from aide.runs import sealing
from aide.runs.models import Pause, Span
from aide.sdk import Failure, Json

log = logging.getLogger(__name__)


def open_ones(pauses: QuerySet[Pause]) -> QuerySet[Pause]:
    return pauses.filter(values__isnull=True, run__status__in=("paused", "running"))


def user_of(owner: str) -> User | None:
    kind, pk = owner.partition(":")[::2]
    return User.unscoped.filter(pk=pk).first() if kind == "user" else None


@per_generation
def _usernames() -> dict[str, str]:
    known = User.unscoped.filter(Q(tenant=current().tenant_id) | Q(is_superuser=True))
    return {str(pk): name for pk, name in known.values_list("pk", "username")}


def who(owner: str) -> str:
    kind, rest = owner.partition(":")[::2]
    if kind == "user" or not owner:
        return _usernames().get(rest, _("A deleted user"))
    return f"{rest.partition(':')[2]} (app token)".strip() if kind == "app" else _("The platform")


def exact(run: Any, path: str, prompt: str) -> str:
    """Whoever approves a call sees what will be sent, though the stored prompt is masked."""
    span = preferences().mask_in_storage and Span.objects.filter(run=run, path=path).first()
    with suppress(Failure):  # answering it will say why
        return sealing.restored(span).input["prompt"] if span else prompt
    return prompt


def inbox() -> list[Json]:
    mine: Any = open_ones(Pause.objects.filter(assignee=current().owner))
    rows = mine.values("run", "token", "kind", "prompt", "schema", "deadline", "path", "run__target", "run__owner")[
        :200
    ]
    rows = [row for row in rows if within_scope(row["run__target"])]
    for row in rows:
        row["prompt"] = exact(row["run"], row.pop("path"), row["prompt"])
    return [{"target": row.pop("run__target"), "requester": who(row.pop("run__owner")), **row} for row in rows]


def notify() -> None:
    """Mails each assignee who is not the run's owner. The mail says only that something waits."""
    for pause in open_ones(Pause.unscoped.filter(unannounced=True)).select_related("run") if settings.SMTP_URL else ():
        claimed, user = Pause.unscoped.filter(pk=pause.pk), user_of(pause.assignee)
        if claimed.filter(unannounced=True).update(unannounced=False) and user and user.email:
            asker = user_of(pause.run.owner) or "Somebody"
            text = f"{asker} needs your answer in {pause.run.target}.\n\n{settings.PUBLIC_URL}/inbox/\n"
            try:
                mail.send([user.email], f"{pause.run.target} is waiting for you", text)
            except Failure as failure:
                log.warning(failure.message)
                claimed.update(unannounced=True)
                return
