"""Links that set a password: invitations and resets. Each ends when it expires or the password changes."""

import hashlib
import logging
import time
from datetime import timedelta

from django.conf import settings
from django.core import signing
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from aide.core import audit, mail
from aide.core.access import acting_as
from aide.core.auth import Backend, may_sign_in
from aide.core.jobs import JobType
from aide.core.models import Tally, User
from aide.sdk import Failure

HOUR, RESETS_AN_HOUR = 3600, 3
log = logging.getLogger(__name__)


def _state(user: User) -> str:
    """Holds `is_superuser`, so that an administrator's link does not outlive the person's promotion."""
    return hashlib.sha256(f"{user.password} {user.email} {user.is_superuser}".encode()).hexdigest()


def make(user: User, seconds: int) -> str:
    token = signing.Signer(salt=__name__, sep=".").sign_object([user.pk, int(time.time()) + seconds, _state(user)[:32]])
    return settings.PUBLIC_URL + reverse("set_password", args=[token])


def holder(token: str) -> User:
    try:
        pk, expires, state = signing.Signer(salt=__name__, sep=".").unsign_object(token)
    except signing.BadSignature:
        raise Failure(_("This link is not valid. Check that all of it was copied."), status=404) from None
    if expires < time.time() or not (user := Backend().get_user(pk)) or state != _state(user)[:32]:
        raise Failure(_("This link has expired or was already used. Ask for a new one."), status=410)
    return user


def invite(user: User) -> str:
    """Says what became of it, with the link if the administrator has to pass it on."""
    if not may_sign_in(user):
        return _("Not invited: inactive users and service accounts cannot sign in.")
    link = make(user, 7 * 24 * HOUR)
    audit.record("invite", f"user:{user.pk}")
    if not (settings.SMTP_URL and user.email):
        return link
    text = _("Your username is %(name)s. Choose your password within 7 days:") % {"name": user.username}
    try:
        mail.send([user.email], _("Your invitation to Fusion AIDE"), f"{text}\n\n{link}\n")
    except Failure as failure:
        return f"{link} ({failure.message})"
    return _("Mailed to %(address)s.") % {"address": user.email}


def ask_reset(who: str) -> None:
    """A worker sends the mail, so that neither a delay nor an error tells whether there is such a user."""
    for user in User.unscoped.filter(Q(username__iexact=who) | Q(email__iexact=who)).exclude(email=""):
        with acting_as(user.tenant.system()):
            wanted = may_sign_in(user) and user.has_usable_password()
            until = timezone.now() + timedelta(seconds=HOUR)
            if wanted and Tally.add(Tally.named("reset", user.pk), 1, RESETS_AN_HOUR, until):
                RESET.enqueue(user.pk, wake=False)


def _mail_reset(pk: str) -> None:
    if user := Backend().get_user(pk):
        text = _("If you asked for a new password for %(name)s, choose it within an hour:") % {"name": user.username}
        mail.send([user.email], _("Your Fusion AIDE password"), f"{text}\n\n{make(user, HOUR)}\n")


RESET = JobType("aide.signin.links.RESET", _mail_reset, lambda pk, _: log.error("User %s got no reset mail.", pk))
