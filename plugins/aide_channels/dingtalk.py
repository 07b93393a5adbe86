import base64
import hmac
import json
from collections.abc import Mapping

from pydantic import Field, SecretStr
from pydantic_core import from_json

from aide.sdk import Config, Incoming, Json
from aide_channels.common import Vendor, address, recent, same, unsigned

# A direct message that reached nobody is answered with 200, and its recipient in one of these.
UNDELIVERED = ("flowControlledStaffIdList", "invalidStaffIdList", "filteredStaffIdList")


class DingTalk(Vendor):
    """The robot of an internal DingTalk app, in HTTP mode."""

    name, label = "dingtalk", "DingTalk"
    token_errors = ("InvalidAuthentication",)
    busy_errors = (
        *("Forbidden.AccessDenied.QpsLimitForApi", "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi"),
        *("send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people", UNDELIVERED[0]),
    )

    class Config(Config):
        client_id: str = Field(min_length=1, description="The app's Client ID, or AppKey.")
        client_secret: SecretStr = Field(min_length=1, description="Its Client Secret, or AppSecret.")
        url: str = address("https://api.dingtalk.com", "The address of DingTalk's API.")

    def receive(self, headers: Mapping[str, str], body: bytes) -> Incoming | Json:
        stamp, secret = headers.get("timestamp", ""), self.config.client_secret.get_secret_value()
        signature = base64.b64encode(hmac.digest(secret.encode(), f"{stamp}\n{secret}".encode(), "sha256")).decode()
        if not (recent(stamp, 3600, per_second=1000) and same(headers.get("sign"), signature)):
            raise unsigned()
        event = from_json(body)
        if "msgId" not in event or event["senderId"] == event.get("chatbotUserId"):
            return {}
        direct, corporation = event["conversationType"] == "1", event.get("chatbotCorpId")
        # A staff id means something only within its own organisation.
        staff = event.get("senderStaffId") if event.get("senderCorpId", corporation) == corporation else None
        if direct and not staff:
            return {}
        pieces = event["content"]["richText"] if event["msgtype"] == "richText" else []
        return Incoming(
            id=event["msgId"],
            chat=event["conversationId"],
            sender=staff or event["senderId"],
            direct=direct,
            text=event["text"]["content"] if event["msgtype"] == "text" else "".join(p.get("text", "") for p in pieces),
            extra={"robot": event.get("robotCode") or self.config.client_id},
        )

    async def send(self, message: Incoming, text: str, key: str) -> None:
        """Not to the event's `sessionWebhook`: the signature does not cover the body, so that could lead anywhere."""
        path = "oToMessages/batchSend" if message.direct else "groupMessages/send"
        body: Json = {"userIds": [message.sender]} if message.direct else {"openConversationId": message.chat}
        content = json.dumps({"content": text}, ensure_ascii=False)
        body |= {"robotCode": message.extra["robot"], "msgKey": "sampleText", "msgParam": content}
        await self.call(f"/v1.0/robot/{path}", body, {"x-acs-dingtalk-access-token": await self.token(self._issue)})

    def refusal(self, answer: Json) -> tuple[object, object]:
        return next(filter(answer.get, UNDELIVERED), answer.get("code")), answer.get("message")

    async def _issue(self) -> tuple[str, int]:
        app = {"appKey": self.config.client_id, "appSecret": self.config.client_secret.get_secret_value()}
        answer = await self.call("/v1.0/oauth2/accessToken", app)
        return answer["accessToken"], answer["expireIn"]
