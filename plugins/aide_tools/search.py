from typing import Any, Literal
from urllib.parse import urlencode

import orjson
from pydantic import Field, SecretStr

from aide import sdk
from aide.sdk import Context, Effect, Failure, Json, ToolType, is_transient, without


class WebSearch(ToolType):
    """Searches the web through your SearXNG server, or Tavily."""

    name, label = "web_search", "Web search"

    class Config(sdk.Config):
        service: Literal["searxng", "tavily"]
        url: str = Field(
            pattern=r"^https?://\S+$", description="Such as https://api.tavily.com. SearXNG must allow JSON."
        )
        api_key: SecretStr | None = None
        results: int = Field(5, ge=1, le=20)

    def effect(self) -> Effect:
        return "idempotent"

    def defaults(self) -> Json:
        schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
        return {"description": "Searches the web.", "input_schema": schema}

    async def call(self, ctx: Context, arguments: Json) -> Any:
        c, url, query = self.config, f"{self.config.url.rstrip('/')}/search", str(arguments.get("query", ""))
        key = c.api_key.get_secret_value() if c.api_key else ""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if c.service == "tavily":
            asking = self.http.request("POST", url, headers=headers, json={"query": query, "max_results": c.results})
        else:
            asking = self.http.request("GET", f"{url}?{urlencode({'q': query, 'format': 'json'})}", headers=headers)
        async with asking as response:
            status, text = response.status, without((await response.read()).decode(errors="replace"), key)
        if status != 200:
            raise Failure(f"The service answered HTTP {status}: {text[:300]}", "tool_error", 502, is_transient(status))
        try:
            rows = (answer := orjson.loads(text))["results"][: c.results]
        except ValueError, KeyError, TypeError:
            raise Failure(f"Its answer is not in {c.service}'s format.", "tool_error", 502) from None
        if not rows and (silent := answer.get("unresponsive_engines")):
            raise Failure(f"Nothing was found, and these search engines failed: {silent}", "tool_error", 502)
        return [{name: row.get(name) for name in ("title", "url", "content")} for row in rows]
