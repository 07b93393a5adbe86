"""A workflow's webhook."""

import base64
import hmac
import time
from collections.abc import Mapping

from aide.sdk import Failure
from aide.workflows.models import Workflow

TOLERANCE_SECONDS = 300


def signed_for(tenant: str, key: str, headers: Mapping[str, str], body: bytes) -> Workflow:
    """Checks a request's signature, as the Standard Webhooks specification lays it out."""
    workflow = Workflow.unscoped.filter(tenant__key=tenant, key=key).select_related("tenant").first()
    event, stamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
    if workflow and workflow.webhook_secret and event and stamp.isdecimal() and len(stamp) < 12:
        secret = workflow.webhook_secret.reveal("The webhook's secret")
        raw = base64.b64decode(secret[6:] + "==") if secret.startswith("whsec_") else secret.encode()
        expected = b"v1," + base64.b64encode(hmac.digest(raw, f"{event}.{stamp}.".encode() + body, "sha256"))
        given = headers.get("webhook-signature", "").encode().split()
        if abs(time.time() - int(stamp)) <= TOLERANCE_SECONDS and any(hmac.compare_digest(s, expected) for s in given):
            return workflow
    raise Failure("No webhook here accepts this signature at this time.", "unauthorized", 401)
