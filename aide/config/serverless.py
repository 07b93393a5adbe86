"""The AWS Lambda handler. A process may be frozen or killed once it has answered, so it leaves nothing under way."""

import asyncio
import base64
import json
import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import django

for _arn in filter(None, os.environ.get("AIDE_SECRETS_ARNS", "").split(",")):
    import boto3

    _held = json.loads(boto3.client("secretsmanager").get_secret_value(SecretId=_arn.strip())["SecretString"])
    os.environ |= {name: value if isinstance(value, str) else json.dumps(value) for name, value in _held.items()}
os.environ["DJANGO_SETTINGS_MODULE"] = "aide.config.settings"
django.setup()

from mangum import Mangum  # noqa: E402

from aide.core import leases, loop, setup  # noqa: E402
from aide.runs import execution, reading  # noqa: E402

# API Gateway waits 30 seconds.
HTTP_SECONDS = 25
# How long before its limit a worker starts to hand its runs over.
MARGIN_SECONDS = 240
log = logging.getLogger(__name__)


async def _http(scope: Any, receive: Any, send: Any) -> None:
    from aide.config.asgi import application

    reading.deadline.set(time.monotonic() + HTTP_SECONDS)
    loop.wait(application(scope, receive, send))  # Mangum's own loop stops between requests


_mangum = Mangum(_http, lifespan="off")


def handler(event: dict[str, Any], context: Any) -> Any:
    if "requestContext" in event:
        return _request(event, context)
    if event.get("aide") == "migrate":
        setup.prepare()
        return setup.first_password()
    if "Records" in event or event.get("aide") == "tick":
        return _work(event, context.get_remaining_time_in_millis() / 1000)
    raise ValueError('The event is not from API Gateway or SQS, nor {"aide": "migrate"} or {"aide": "tick"}.')


def _request(event: dict[str, Any], context: Any) -> Any:
    """Stores a run for a worker to do, and follows it."""
    leases.leaving.set()
    try:
        if "connectionId" not in (about := event["requestContext"]):
            return _mangum(event, context)
        if about["eventType"] == "MESSAGE":
            from aide.api import relays

            loop.wait(relays.through_gateway(about["connectionId"], event.get("body", "")))
        return {"statusCode": 200}
    finally:
        loop.wait(execution.settle())


def _work(event: dict[str, Any], seconds: float) -> Any:
    from aide.core.celery import app, tick

    def failed(record: dict[str, Any]) -> bool:
        try:
            message = json.loads(base64.b64decode(record["body"]))  # kombu's envelope, around Celery's protocol 2
            app.tasks[message["headers"]["task"]](*json.loads(base64.b64decode(message["body"]))[0])
        except Exception:
            log.exception("Message %s failed", record["messageId"])
            return True
        return False

    async def leave() -> None:
        await asyncio.sleep(seconds - (margin := min(MARGIN_SECONDS, seconds / 2)))
        await execution.hand_over(margin * 0.8)

    leases.leaving.clear()
    timer, records = asyncio.run_coroutine_threadsafe(leave(), loop.home()), event.get("Records", [])
    try:
        if not records:
            return tick()
        with ThreadPoolExecutor(len(records)) as threads:
            outcomes = zip(records, threads.map(failed, records), strict=True)
            return {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record, bad in outcomes if bad]}
    finally:
        loop.wait(execution.settle())
        timer.cancel()
