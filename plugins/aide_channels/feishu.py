import base64
import hashlib
import json
import re
from collections.abc import Mapping
from urllib.parse import quote

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from pydantic import Field, SecretStr
from pydantic_core import from_json

from aide.sdk import Config, Incoming, Json
from aide_channels.common import Vendor, address, recent, same, unsigned

# Feishu delivers an event again for up to seven hours or so.
MAX_AGE = 24 * 3600


def decrypt(key: str, encrypted: str) -> bytes:
    data = base64.b64decode(encrypted)
    cipher = Cipher(algorithms.AES(hashlib.sha256(key.encode()).digest()), modes.CBC(data[:16])).decryptor()
    padded = cipher.update(data[16:]) + cipher.finalize()
    return padded[: -padded[-1]]


def _node(node: Json) -> str:
    text = node.get("text") or node.get("user_id", "")
    return text if node.get("href", text) == text else f"{text} ({node['href']})"


def _text(message: Json) -> str:
    """Less the mentions that it starts with, and with names for the others."""
    if message["message_type"] not in ("text", "post"):
        return ""
    content = from_json(message["content"])
    lines = ["".join(map(_node, row)) for row in content.get("content", ())]
    text = content.get("text") or "\n".join([content.get("title") or "", *lines])
    names = {mention["key"]: f"@{mention['name']}" for mention in message.get("mentions") or ()}
    return re.sub(r"@_user_\d+", lambda key: names.get(key[0], key[0]), re.sub(r"^(\s*@_user_\d+)+", "", text))


class Feishu(Vendor):
    """The bot of a custom Feishu or Lark app."""

    name, label, knows_emails = "feishu", "Feishu or Lark", True
    token_errors, busy_errors = (99991661, 99991663, 99991665), (99991400, 230020, 11232)

    class Config(Config):
        app_id: str = Field(min_length=1, description="From the app's credentials. It starts with cli_.")
        app_secret: SecretStr
        encrypt_key: SecretStr = Field(description="From its encryption strategy. Without one, events are not signed.")
        verification_token: SecretStr = Field(min_length=1)
        url: str = address("https://open.feishu.cn", "For Lark, https://open.larksuite.com.")

    def receive(self, headers: Mapping[str, str], body: bytes) -> Incoming | Json:
        key = self.config.encrypt_key.get_secret_value()
        try:
            payload = from_json(decrypt(key, from_json(body)["encrypt"]))
            token = payload.get("header", payload)["token"]
        except ValueError, LookupError, TypeError, AttributeError:
            raise unsigned() from None  # one answer for every cause, which tells nothing about the plain text
        if not same(token, self.config.verification_token.get_secret_value()):
            raise unsigned()
        if payload.get("type") == "url_verification":  # encrypted, but not signed
            return {"challenge": payload["challenge"]}
        signed = headers.get("X-Lark-Request-Timestamp", "") + headers.get("X-Lark-Request-Nonce", "") + key
        if not same(headers.get("X-Lark-Signature"), hashlib.sha256(signed.encode() + body).hexdigest()):
            raise unsigned()
        if payload.get("header", {}).get("event_type") != "im.message.receive_v1":
            return {}
        sender, message = payload["event"]["sender"], payload["event"]["message"]
        if sender["sender_type"] != "user" or not recent(message["create_time"], MAX_AGE, per_second=1000):
            return {}
        direct = message["chat_type"] == "p2p"
        threaded = not direct or message.get("thread_id")
        return Incoming(
            id=message["message_id"],  # the same message can come under another event_id
            chat=message["chat_id"],
            thread=(message.get("root_id") or message["message_id"]) if threaded else "",
            sender=sender["sender_id"]["open_id"],
            direct=direct,
            text=_text(message),
            extra={"mentioned": [mention["id"].get("open_id") for mention in message.get("mentions") or ()]},
        )

    async def addressed(self, message: Incoming) -> bool:
        if message.direct or not message.extra["mentioned"]:
            return message.direct
        return (await self._api("bot/v3/info"))["bot"]["open_id"] in message.extra["mentioned"]

    async def email(self, message: Incoming) -> str:
        answer = await self._api(f"contact/v3/users/{quote(message.sender, safe='')}?user_id_type=open_id")
        return answer["data"]["user"].get("enterprise_email") or ""

    async def send(self, message: Incoming, text: str, key: str) -> None:
        """As a post's text node, since a `text` message turns markup into mentions and links."""
        post = {"zh_cn": {"content": [[{"tag": "text", "text": re.sub(r"(?i)<(?=at\b)", "< ", text)}]]}}
        body = {"msg_type": "post", "content": json.dumps(post, ensure_ascii=False), "uuid": key}
        path = f"im/v1/messages/{quote(message.id, safe='')}/reply"
        await self._api(path, {**body, "reply_in_thread": bool(message.thread)})

    def refusal(self, answer: Json) -> tuple[object, object]:
        return answer.get("code", "it has no code"), answer.get("msg")

    async def _api(self, path: str, body: Json | None = None) -> Json:
        return await self.call(f"/open-apis/{path}", body, {"Authorization": f"Bearer {await self.token(self._issue)}"})

    async def _issue(self) -> tuple[str, int]:
        app = {"app_id": self.config.app_id, "app_secret": self.config.app_secret.get_secret_value()}
        answer = await self.call("/open-apis/auth/v3/tenant_access_token/internal", app)
        return answer["tenant_access_token"], answer["expire"]
