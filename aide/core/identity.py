"""Tells a tool's server who is calling, in a short-lived JWT that it can check against /api/identity/keys."""

import time
from functools import cache
from typing import Any

from aide.core.access import current
from aide.core.secrets import keys

SECONDS = 120


@cache
def _key() -> Any:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from jwt import Key

    return Key.load(Ed25519PrivateKey.from_private_bytes(keys("identity")[0]), "EdDSA")


def public_keys() -> dict[str, Any]:
    from jwt.algorithms import OKPAlgorithm

    public = OKPAlgorithm.to_jwk(_key().prepared.public_key(), as_dict=True)
    return {"keys": [{**public, "kid": "aide", "alg": "EdDSA", "use": "sig"}]}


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
