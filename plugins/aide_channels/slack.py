import hmac
import html
from collections.abc import Mapping
from urllib.parse import quote

from pydantic import Field, SecretStr
from pydantic_core import from_json

from aide.sdk import Config, Incoming, Json
from aide_channels.common import Vendor, address, recent, same, unsigned

# The other subtypes are edits, deletions, joins and the like.
WRITTEN = (None, "file_share", "thread_broadcast")
AS_TEXT = {"mrkdwn": False, "parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}


class Slack(Vendor):
    """A Slack app's bot, over the Events API."""

    name, label, knows_emails = "slack", "Slack", True
    busy_errors = ("ratelimited", "rate_limited", "service_unavailable")

    class Config(Config):
        signing_secret: SecretStr = Field(min_length=1, description="From the app's Basic Information.")
        bot_token: SecretStr = Field(description="The Bot User OAuth Token, which starts with xoxb-.")
        url: str = address("https://slack.com", "The address of Slack's API.")

    def receive(self, headers: Mapping[str, str], body: bytes) -> Incoming | Json:
        stamp, secret = headers.get("X-Slack-Request-Timestamp", ""), self.config.signing_secret.get_secret_value()
        signature = hmac.digest(secret.encode(), f"v0:{stamp}:".encode() + body, "sha256").hex()
        if not (recent(stamp, 300) and same(headers.get("X-Slack-Signature"), f"v0={signature}")):
            raise unsigned()
        payload = from_json(body)
        if payload["type"] == "url_verification":
            return {"challenge": payload["challenge"]}
        event = payload.get("event", {})
        direct = event.get("type") == "message" and event.get("channel_type") == "im"
        by_person = not event.get("bot_id") and event.get("subtype") in WRITTEN
        if not (by_person and (direct or event.get("type") == "app_mention")):
            return {}
        text = event.get("text", "")
        for installation in payload.get("authorizations", ()):
            text = text.replace(f"<@{installation['user_id']}>", "")
        return Incoming(
            id=event["ts"],
            chat=event["channel"],
            thread=event.get("thread_ts") or ("" if direct else event["ts"]),
            sender=event["user"],
            direct=direct,
            text=html.unescape(text),
            extra={"team": payload["team_id"]},
        )

    async def email(self, message: Incoming) -> str:
        user = (await self._api(f"users.info?user={quote(message.sender)}"))["user"]
        vouched = user.get("is_email_confirmed") and user.get("team_id") == message.extra["team"]
        return (user["profile"].get("email") or "") if vouched else ""

    async def send(self, message: Incoming, text: str, key: str) -> None:
        where = {"channel": message.chat} | ({"thread_ts": message.thread} if message.thread else {})
        await self._api("chat.postMessage", {**where, **AS_TEXT, "text": html.escape(text, quote=False)})

    def refusal(self, answer: Json) -> tuple[object, object]:
        return None if answer.get("ok") else answer.get("error", "it is not ok"), answer.get("needed")

    async def _api(self, method: str, body: Json | None = None) -> Json:
        headers = {"Authorization": f"Bearer {self.config.bot_token.get_secret_value()}"}
        return await self.call(f"/api/{method}", body, headers)
