"""The providers that hand over a code, which is exchanged for a token."""

from base64 import b64encode
from collections.abc import Mapping
from secrets import token_urlsafe
from typing import Any
from urllib.parse import quote_plus, urlencode, urlsplit

import orjson
from pydantic import Field, SecretStr

from aide import sdk
from aide.core import loop
from aide.sdk import Failure, Json
from aide.signin.protocols.base import Origin, Person, Protocol, text

# How many seconds a provider's clock may differ from ours.
SKEW = 60


class Credentials(sdk.Config):
    client_id: str = Field(min_length=1)
    client_secret: SecretStr


class OAuth(Protocol):
    @property
    def secret(self) -> str:
        return self.config.client_secret.get_secret_value()

    def fetch(self, url: str, headers: dict[str, str] | None = None, **body: Any) -> Any:
        """POST if there is `json` or `data`, else GET."""

        async def exchange() -> Any:
            sent = {"Accept": "application/json", **(headers or {})}
            async with self.http.request("POST" if body else "GET", url, headers=sent, timeout=10, **body) as response:
                data = await response.read()
            if response.status != 200:
                raise ValueError(f"{urlsplit(url).hostname} answered {response.status}: {data.decode(errors='ignore')}")
            return orjson.loads(data)

        return loop.wait(exchange())

    def send(self, url: str, scopes: list[str], kept: Json, **query: str) -> tuple[str, str, Json]:
        query |= {"response_type": "code", "client_id": self.config.client_id, "redirect_uri": self.callback}
        query |= {"state": token_urlsafe()} | ({"scope": " ".join(dict.fromkeys(scopes))} if scopes else {})
        return f"{url}{'&' if '?' in url else '?'}{urlencode(query)}", query["state"], kept

    def grant(self, query: Mapping[str, Any]) -> Json:
        own = {"client_id": self.config.client_id, "client_secret": self.secret, "redirect_uri": self.callback}
        return {"grant_type": "authorization_code", "code": query["code"], **own}


class Oidc(OAuth):
    """Keycloak, Entra ID, Okta, Google and others."""

    name, label = "oidc", "OpenID Connect"

    class Config(Credentials):
        url: Origin = Field(description="The issuer: the address before /.well-known/openid-configuration.")
        scopes: list[str] = Field(["openid", "profile", "email"], description="Some providers need groups too.")

    def discover(self) -> Json:
        return self.fetch(self.config.url.partition("/.well-known/")[0] + "/.well-known/openid-configuration")

    def start(self) -> tuple[str, str, Json]:
        from allauth.socialaccount.providers.oauth2.utils import generate_code_challenge

        query = generate_code_challenge() | {"nonce": token_urlsafe()}
        kept = {"verifier": query.pop("code_verifier"), "nonce": query["nonce"]}
        return self.send(self.discover()["authorization_endpoint"], ["openid", *self.config.scopes], kept, **query)

    def tokens(self, about: Json, form: Json) -> Json:
        """By Basic wherever it is offered, since that is what a client is registered with by default."""
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if "client_secret_basic" in about.get("token_endpoint_auth_methods_supported", ["client_secret_basic"]):
            pair = ":".join(quote_plus(form.pop(name)) for name in ("client_id", "client_secret"))
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        return self.fetch(about["token_endpoint"], headers, data=urlencode(form).encode())

    def verified(self, about: Json, token: str) -> Json:
        import jwt

        kid, keys = jwt.get_unverified_header(token).get("kid"), self.fetch(about["jwks_uri"])["keys"]
        # A provider with one key need not name it.
        if not (keys := [key for key in keys if key.get("use") != "enc" and kid in (None, key.get("kid"))]):
            raise ValueError("the ID token's key is not among its keys")
        key, expected = jwt.PyJWK(keys[0]), {"issuer": about["issuer"], "audience": self.config.client_id}
        return jwt.decode(token, key, [key.algorithm_name], {"require": ["exp", "sub"]}, leeway=SKEW, **expected)

    def finish(self, query: Mapping[str, Any], kept: Json) -> Person:
        tokens = self.tokens(about := self.discover(), self.grant(query) | {"code_verifier": kept["verifier"]})
        signed = info = self.verified(about, tokens["id_token"])
        if "userinfo_endpoint" in about:
            info = self.fetch(about["userinfo_endpoint"], {"Authorization": f"Bearer {tokens['access_token']}"})
        if signed.get("nonce") != kept["nonce"] or info["sub"] != signed["sub"]:
            raise Failure("The provider's answer belongs to another sign-in.")
        verified = [each.get("email") for each in (signed, info) if each.get("email_verified") in (True, "true")]
        claims = info | signed
        return Person(about["issuer"], text(signed["sub"]), text(claims.get("name")), text(verified), claims)


class Feishu(OAuth):
    """A custom app of your organisation, in Feishu or Lark."""

    name, label = "feishu", "Feishu"

    class Config(Credentials):
        url: Origin = Field("https://open.feishu.cn", description="For Lark, https://open.larksuite.com.")
        scopes: list[str] = Field([], description="The enterprise email needs contact:user.employee:readonly.")

    def start(self) -> tuple[str, str, Json]:
        accounts = self.config.url.replace("//open.", "//accounts.")
        return self.send(f"{accounts}/open-apis/authen/v1/authorize", self.config.scopes, {})

    def finish(self, query: Mapping[str, Any], kept: Json) -> Person:
        tokens = self.fetch(f"{self.config.url}/open-apis/authen/v2/oauth/token", json=self.grant(query))
        bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
        info = self.fetch(f"{self.config.url}/open-apis/authen/v1/user_info", bearer)["data"]
        email = text(info.get("enterprise_email"))  # the organisation's own mailbox; nobody checks `email`
        return Person(self.config.client_id, text(info["open_id"]), text(info.get("name")), email, info)


class DingTalk(OAuth):
    """An internal app of your organisation."""

    name, label = "dingtalk", "DingTalk"

    class Config(Credentials):
        corp_id: str = Field(min_length=1, description="Only this organisation's members may sign in.")
        url: Origin = Field("https://api.dingtalk.com", description="The address of DingTalk's API.")
        login_url: Origin = Field("https://login.dingtalk.com", description="Where people sign in.")

    def start(self) -> tuple[str, str, Json]:
        query = {"prompt": "consent", "corpId": self.config.corp_id}
        return self.send(f"{self.config.login_url}/oauth2/auth", ["openid", "corpid"], {}, **query)

    def finish(self, query: Mapping[str, Any], kept: Json) -> Person:
        grant = {"grantType": "authorization_code", "code": query.get("authCode") or query["code"]}
        grant |= {"clientId": self.config.client_id, "clientSecret": self.secret}
        tokens = self.fetch(f"{self.config.url}/v1.0/oauth2/userAccessToken", json=grant)
        if tokens.get("corpId") != self.config.corp_id:
            raise Failure("You did not sign in to DingTalk as a member of this organisation.", status=403)
        header = {"x-acs-dingtalk-access-token": tokens["accessToken"]}
        info = self.fetch(f"{self.config.url}/v1.0/contact/users/me", header)
        return Person(self.config.client_id, text(info["openId"]), text(info.get("nick")), "", info)
