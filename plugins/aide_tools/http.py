import base64
import re
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import quote_plus, urlencode, urlsplit

import orjson
from pydantic import Field, SecretStr, field_validator, model_validator

from aide import sdk
from aide.sdk import LONG, Context, Effect, Failure, Json, ToolType, as_text, decode, from_json, is_transient, without

MAX_BYTES = 2 << 20


class Request(sdk.Config):
    method: str = Field("GET", description="Or a template that gives one.")
    url: str = Field(description="A template. Values in it are percent-encoded.")
    query: dict[str, str] = Field({}, description="Those that come out empty are left out.")
    headers: dict[str, str] = {}
    json_body: Any = Field(None, alias="json", description="A JSON body, whose texts are templates.")
    form: dict[str, str] | str = Field({}, description="Or a form's fields.")
    body: str = Field("", description="Or any other body.", json_schema_extra=LONG)

    @model_validator(mode="after")
    def one_body(self) -> Request:
        if (self.json_body is not None) + bool(self.form) + bool(self.body) > 1:
            raise ValueError("Give only one of json, form and body.")
        if re.match(r'(?s)\s*\[?\s*\{\s*".*[:,\[]\s*"[^"]*\{\{', self.body) and not _structure(self.body):
            raise ValueError("A value could break out of this body's quotes. Give it as `json`.")
        return self


def _pairs(values: Any) -> list[tuple[str, str]]:
    if not isinstance(values, dict | None):
        raise Failure("A form needs names and values.")
    listed = {name: value if isinstance(value, list) else [value] for name, value in (values or {}).items()}
    return [(name, as_text(each)) for name, value in listed.items() for each in value if each is not None]


def _address(ctx: Context, template: str, variables: Json) -> str:
    """Values are percent-encoded, but for one at the very start, which is the address itself."""
    head = match[0] if (match := re.match(r"\{\{.*?\}\}", template)) else ""
    return ctx.render(head, variables) + ctx.render(template[len(head) :], variables, url=True)


def _structure(body: str) -> Any:
    """A body that is JSON with templates in its texts, so that no value can break out of one."""
    try:
        return found if "{{" in body and isinstance(found := orjson.loads(body), dict | list) else None
    except orjson.JSONDecodeError:
        return None


async def send(
    ctx: Context, request: Request, variables: Json, headers: dict[str, str], query: Json
) -> tuple[int, Any, str]:
    """The answer's status, headers and text."""
    method, url = ctx.render(request.method, variables).strip().upper(), _address(ctx, request.url, variables)
    if method not in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
        raise Failure(f"'{method[:20]}' is not an HTTP method.")
    if {".", ".."} & set(url.partition("?")[0].split("/")):
        raise Failure("A value in the address may not be '.' or '..'.")
    if pairs := [pair for pair in _pairs(ctx.fill(request.query, variables) | query) if pair[1]]:
        url += "&?"["?" not in url] + urlencode(pairs)
    sent, data, structure = dict(_pairs(ctx.fill(request.headers, variables))), None, None
    if request.form:
        data = urlencode(_pairs(ctx.fill(request.form, variables))).encode()
        sent = {"Content-Type": "application/x-www-form-urlencoded"} | sent
    elif request.body and not (structure := _structure(request.body)):
        data = ctx.render(request.body, variables).encode()
    options = {
        "json": ctx.fill(structure or request.json_body, variables),
        "data": data,
        "timeout": 600,
        "max_bytes": MAX_BYTES,
    }
    async with ctx.http.request(method, url, headers=sent | headers, **options) as response:
        raw = await response.read()
    with suppress(UnicodeError):
        return response.status, response.headers, raw.decode("utf-8-sig")
    with suppress(Failure):
        return response.status, response.headers, decode(raw)
    return response.status, response.headers, f"[{len(raw):,} bytes of {response.headers.get('Content-Type')}]"


def parsed(headers: Any, text: str) -> Any:
    """As JSON if it is that. Plain text such as 1.10 is not."""
    with suppress(ValueError):
        if isinstance(value := from_json(text), dict | list) or "json" in headers.get("Content-Type", ""):
            return value
    return text


class HttpTool(ToolType):
    """A request to a web API."""

    name, label = "http", "HTTP request"

    class Config(Request):
        auth: Literal["bearer", "basic", "header", "query"] = Field("bearer", description="How the secret is sent.")
        auth_name: str = Field("", description="The header or parameter, or for basic the user's name.")
        secret: SecretStr | None = None
        errors: dict[str, str] = Field({}, description="What to tell the model for a status, as in 404: No such asset.")

        @model_validator(mode="before")
        @classmethod
        def statuses_as_text(cls, data: Json) -> Json:
            if isinstance(data.get("errors"), dict):
                return data | {"errors": {str(status): text for status, text in data["errors"].items()}}
            return data

        @field_validator("url")
        @classmethod
        def fixed_host(cls, url: str) -> str:
            if not re.match(r"https?://[\w.:\[\]-]+([/?]|$)", url):
                raise ValueError("It must start with http or https and a host, which cannot be a template.")
            return url

    def effect(self) -> Effect:
        return "idempotent" if self.config.method.upper() in ("GET", "HEAD") else "once"

    async def call(self, ctx: Context, arguments: Json) -> Any:
        c, address = self.config, urlsplit(self.config.url)
        headers, query = {"X-AIDE-Identity": ctx.identity(f"{address.scheme}://{address.netloc}")}, Json()
        if secret := c.secret.get_secret_value() if c.secret else "":
            basic = base64.b64encode(f"{c.auth_name}:{secret}".encode()).decode()
            schemes = {"bearer": ("Authorization", f"Bearer {secret}"), "basic": ("Authorization", f"Basic {basic}")}
            name, value = schemes.get(c.auth, (c.auth_name, secret))
            (query if c.auth == "query" else headers)[name] = value
        status, answered, text = await send(ctx, c, arguments, headers, query)
        body = parsed(answered, text)
        body = without(body, secret, quote_plus(secret), basic) if secret else body
        if not 200 <= status < 300:
            cause = c.errors.get(str(status)) or f"It answered HTTP {status}: {as_text(body)[:500]}"
            raise Failure(cause, "tool_error", 502, is_transient(status))
        return body
