"""People who reach an app through a public token: anonymous, or named by the site that embeds it."""

import secrets
import time
from dataclasses import replace

from django.core import signing
from django.db.models import Q

from aide.core.access import Actor
from aide.core.models import Group, User
from aide.publishing.models import AppToken
from aide.sdk import Failure, Json

PREFIX = "aide_visitor_"
PROFILE = ("username", "name", "email", "department", "language", "style")


def _signer() -> signing.Signer:
    return signing.Signer(salt="aide.visitor", sep=".")  # a key must fit in a socket's subprotocol


def _verified(token: AppToken, identity: str) -> Json:
    import jwt

    if not (secret := token.app.identity_secret.reveal("The app's identity secret")):
        raise Failure("This app has no identity_secret to check an identity with.", "unauthorized", 401)
    try:
        claims = jwt.decode(identity, jwt.Key.from_secret(secret), ["HS256"], {"require": ["sub", "exp"]})
    except jwt.InvalidTokenError as error:
        raise Failure(f"The identity was refused: {error}.", "unauthorized", 401) from None
    groups, profile = claims.get("groups", []), {name: claims[name] for name in PROFILE if name in claims}
    texts = [claims["sub"], *profile.values(), *(groups if isinstance(groups, list) else [None])]
    if not claims["sub"] or not all(
        isinstance(text, str) and len(text) <= 200 and text.isprintable() for text in texts
    ):
        raise Failure("An identity's claims are texts of up to 200 characters, and groups a list.", status=422)
    return {"id": f"signed:{claims['sub']}", "exp": int(claims["exp"]), "groups": groups, "profile": profile}


def issue(token: AppToken, identity: str | None) -> str:
    """A visitor's key, which stands for as long as the token and the identity do."""
    who = _verified(token, identity) if identity else {"id": f"visitor:{secrets.token_urlsafe(16)}"}
    return PREFIX + _signer().sign_object({"token": token.digest, **who})


def read(key: str) -> Json:
    try:
        who = _signer().unsign_object(key.removeprefix(PREFIX))
    except signing.BadSignature:
        raise Failure("This visitor's key is not one of ours.", "unauthorized", 401) from None
    if who.get("exp", float("inf")) < time.time():
        raise Failure("The identity has expired.", "unauthorized", 401)
    return who


def actor(app: Actor, who: Json) -> Actor:
    """They read what the named groups and user may, but hold none of that user's permissions."""
    principals, profile = set(), who.get("profile", {})
    if "exp" in who:
        users = list(User.objects.filter(username=profile.get("username", ""), is_active=True))
        groups = Group.objects.filter(Q(key__in=who["groups"]) | Q(users__in=users))
        principals = {*(f"u{user.pk}" for user in users), *(f"g{group.pk}" for group in groups)}
    return replace(app, owner=app.owner + who["id"], principals=frozenset(principals), profile=profile)
