import html
import re
from base64 import b64encode
from collections.abc import AsyncIterator
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

from pydantic import Field, SecretStr

from aide.sdk import Config, Content, Failure, Item, Source
from aide_sources.common import expecting, fetch_json, names, text

READERS = "restrictions.read.restrictions.user,restrictions.read.restrictions.group"


def _is_open(read: Any) -> bool:
    try:
        return all(read["restrictions"][kind]["results"] == [] for kind in ("user", "group"))
    except KeyError, TypeError:
        return False


def _as_html(storage: str) -> str:
    body = re.sub(r"<!\[CDATA\[(.*?)]]>", lambda found: html.escape(found[1]), storage, flags=re.S)
    body = re.sub(r'<ac:parameter (?!ac:name="title")[^<>]*>[^<]*</ac:parameter>', "", body)
    body = re.sub(r"<ac:task-(id|uuid)>[^<]*</ac:task-\1>", "", body).replace("</ac:task-status>", ": ")
    # Dates, and links that show their target's name, have their text in an attribute.
    body = re.sub(r'<time datetime="([^"<]*)"\s*/>', r"\1", body)
    body = re.sub(r'<ri:\w+[^<>]*? ri:(?:content-title|filename)="([^"<]*)"[^<>]*/>\s*(?=</ac:link>)', r"\1", body)
    body = re.sub(r"<(/?)ac:task>", r"<\1p>", body)
    return re.sub(r"<(/?)ac:plain-text-body>", r"<\1pre>", body)


class Confluence(Source):
    name, label = "confluence", "Confluence"

    class Config(Config):
        url: str = Field(description="The site's address. On Cloud it ends in /wiki.")
        space: str = Field(pattern=r"^[\w~.:@-]+$", description="The space's key.")
        email: str | None = Field(None, description="On Cloud, the token's owner. Leave it empty on Data Center.")
        token: SecretStr = Field(description="An API token on Cloud, or a personal access token on Data Center.")

    async def items(self) -> AsyncIterator[Item]:
        with expecting(self.label):
            pages = await self._pages()
            is_open = {
                key: page["status"] == "current" and _is_open(page.get("restrictions", {}).get("read"))
                for key, page in pages.items()
            }
            for key, name in names({key: page["title"] for key, page in pages.items()}).items():
                page = pages[key]
                above = [ancestor["id"] for ancestor in page.get("ancestors", [])]
                for unlisted in set(above) - set(is_open):  # such as a folder
                    try:
                        is_open[unlisted] = _is_open(
                            await self._get(f"/rest/api/content/{unlisted}/restriction/byOperation/read")
                        )
                    except Failure as error:
                        if not re.search(r"answered 40[34]", str(error)):
                            raise
                        is_open[unlisted] = False
                restricted = "ancestors" not in page or not all(is_open[one] for one in [key, *above])
                yield Item(name, partial(self._load, key), str(page["version"]["number"]), restricted)

    async def _pages(self) -> dict[str, Any]:
        query = {"limit": 50, "expand": f"version,ancestors,{READERS}"}
        if self.config.email:  # Cloud pages its search by cursor
            cql = f'type=page and space="{self.config.space}" order by created'
            link = f"/rest/api/content/search?{urlencode(query | {'cql': cql})}"
        else:
            link = f"/rest/api/content?{urlencode(query | {'type': 'page', 'spaceKey': self.config.space})}"
        pages: dict[str, Any] = {}
        seen = set()
        while link:
            if link in seen:
                raise Failure("Confluence's listing goes round in a circle.")
            seen.add(link)
            answer = await self._get(link)
            pages |= {page["id"]: page for page in answer["results"]}
            # Only the query is taken, so that the credentials go nowhere else.
            following = answer["_links"].get("next")
            link = following and f"{urlsplit(link).path}?{urlsplit(following).query}"
        if not pages:
            raise Failure(f"Confluence shows no pages in {self.config.space}. Check the key and the token.")
        return pages

    async def _load(self, key: str) -> Content:
        cloud, own = f"/api/v2/pages/{key}?body-format=storage", f"/rest/api/content/{key}?expand=body.storage"
        with expecting(self.label):
            page = await self._get(cloud if self.config.email else own)
            body = _as_html(page["body"]["storage"]["value"])
            return await text(f"<h1>{html.escape(page['title'])}</h1>{body}", ".html")

    async def _get(self, path: str) -> Any:
        email, token = self.config.email, self.config.token.get_secret_value()
        proof = f"Basic {b64encode(f'{email}:{token}'.encode()).decode()}" if email else f"Bearer {token}"
        return await fetch_json(self.http, self.config.url.rstrip("/") + path, {"Authorization": proof})
