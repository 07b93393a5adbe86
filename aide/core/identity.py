"""Tells a tool's server who is calling, in a short-lived JWT that it can check against /api/identity/keys."""

import time
from functools import cache
from typing import Any

from django.conf import settings
from django.utils.crypto import salted_hmac

from aide.core.access import current

SECONDS = 120


@cache
def _key() -> Any:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from jwt import Key

    seed = salted_hmac("aide.identity", "", settings.SECRET_KEY, algorithm="sha256").digest()
    return Key.load(Ed25519PrivateKey.from_private_bytes(seed), "EdDSA")


def public_keys() -> dict[str, Any]:
    from jwt.algorithms import OKPAlgorithm

    return {
        "keys": [
            {
                **OKPAlgorithm.to_jwk(_key().prepared.public_key(), as_dict=True),
                "kid": "aide",
                "alg": "EdDSA",
                "use": "sig",
            }
        ]
    }


def signed(audience: str) -> str:
    import jwt

    actor, now = current(), int(time.time())
    claims = {
        "iss": "aide",
        "aud": audience,
        "iat": now,
        "exp": now + SECONDS,
        "sub": actor.owner,
        "tenant": actor.tenant_id,
    }
    return jwt.encode(claims | {"username": actor.profile.get("username")}, _key(), headers={"kid": "aide"})
