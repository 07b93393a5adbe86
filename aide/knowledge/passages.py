"""From the chunk ids that runs store to text, under the reader's present permissions."""

from typing import Any

from django.db import connection

from aide.core import db
from aide.core.access import current
from aide.knowledge import visibility
from aide.knowledge.models import Chunk, Document, Mention
from aide.sdk import Json, place

SELECT = """SELECT c.id, d.readers, d.name, c.heading, c.page, c.text FROM knowledge_chunk c
    JOIN knowledge_document d ON d.id = c.document_id WHERE c.tenant_id = %s AND c.id {}"""
AMONG = {
    "sqlite": "IN (SELECT value FROM json_each('[' || %s || ']'))",
    "postgresql": "= ANY(string_to_array(%s, ',')::bigint[])",
}
BLANK = {"document": "", "heading": "", "page": None, "text": ""}


def _ids(hit: Json) -> list[int]:
    """None for a connector's result, which holds its own text."""
    return [int(pk) for pk in hit.get("parts") or [hit["chunk"]]] if hit["chunk"].isdecimal() else []


def read(hits: list[Any]) -> list[Any]:
    links = [hit["link"] for hit in hits if "link" in hit]
    ids = ",".join({str(pk) for hit in hits for pk in _ids(hit)} | {str(origin) for origin, _ in links if origin})
    entities = dict(Mention.objects.filter(pk__in=[pk for _, pk in links]).values_list("pk", "name")) if links else {}
    found = db.query(SELECT.format(AMONG[connection.vendor]), [current().tenant_id, ids]) if ids else []
    rows: dict[int, Any] = {
        pk: (dict(zip(BLANK, row, strict=True)) if visibility.may_read(readers) else BLANK)
        | ({"restricted": True} if readers else {})
        for pk, readers, *row in found
    }
    shown = []
    for hit in hits:
        shown.append(passage := BLANK | hit | (rows.get(int(hit["chunk"]), {}) if _ids(hit) else {}))
        if "link" in hit:
            origin, mention = rows.get(hit["link"][0], BLANK), entities.get(hit["link"][1])
            passage["path"] = [step for step in (place(origin), mention) if step and passage["text"]]
        if "parts" in hit:
            passage["text"] = _joined([rows[pk]["text"] for pk in _ids(hit) if pk in rows])
    return shown


def closed(hits: list[Any]) -> bool:
    """Whether the reader may not see one of them. One that has been replaced counts as its document does now."""
    blank = [hit for hit in read(hits) if not hit["text"]]
    named = Document.objects.filter(name__in={hit["document"] for hit in blank}).exclude(visibility.readable())
    return any(hit.get("restricted") for hit in blank) or named.exists()


def _joined(texts: list[Any]) -> str:
    """Without saying twice what neighbours overlap by."""
    whole = ""
    for text in filter(None, texts):
        shared = next((n for n in range(min(len(whole), len(text)), 9, -1) if whole.endswith(text[:n])), 0)
        whole += text[shared:] if shared or not whole else f"\n\n{text}"
    return whole


def widen(hits: list[Json], neighbours: int) -> None:
    """Gives each hit its neighbours as `parts`, less those that a better hit has or that are hits themselves."""
    own = {pk: hit for hit in hits for pk in _ids(hit)}
    chunks, used = Chunk.objects.only("document", "position").in_bulk(own), set(own)
    for pk, hit in own.items():
        if chunk := chunks.get(pk):
            around = (chunk.position - neighbours, chunk.position + neighbours)
            near = Chunk.objects.filter(document=chunk.document_id, position__range=around, enabled=True)
            parts = [
                part
                for part in near.order_by("position").values_list("pk", flat=True)
                if part == pk or part not in used
            ]
            used.update(parts)
            hit["parts"] = [str(part) for part in parts]
