"""A run, as plain text for a messenger."""

import re

from django.conf import settings

from aide.core.access import current
from aide.sdk import Json, as_text

NOT_TEXT = "Please write your question as text."


def refused(cause: str) -> str:
    """Only a user is told the cause: anybody at all may be in a group."""
    return "Sorry, I could not answer that." + ("" if current().app else f" {cause}")


def worded(run: Json) -> str:
    if run["status"] == "paused":
        mine = run["pause"] and run["pause"]["token"] and not current().app
        notice = (
            f"I need your answer before I go on: {settings.PUBLIC_URL}/inbox/"
            if mine
            else "This needs an approval or an answer that cannot be given in this chat."
        )
        return f"{run['text']}\n\n{notice}"
    if run["status"] != "succeeded":
        return refused(run["error"]["message"] if run["error"] else "The run was cancelled.")
    if "escalated" in run["outputs"]:
        return run["text"]
    outputs = {} if run["outputs"].keys() & {"finish_reason", "routing"} else run["outputs"]  # an agent's are internal
    text = run["text"].strip() or "\n".join(f"{name}: {as_text(v)}" for name, v in outputs.items() if v != "")
    marked = re.findall(r"\d+", " ".join(re.findall(r"[\[【][\d,，、 ]+[\]】]", text)))
    if isinstance(verdict := run["outputs"].get("verification"), dict) and verdict.get("passed") is False:
        text += "\n\nThe sources do not support all of this answer."
    sources = [f"[{each['n']}] {each['document']}" for each in run["citations"] if str(each["n"]) in marked]
    return "\n".join([text or "Done.", "", *sources])


def parts(text: str, max_bytes: int) -> list[str]:
    """Cut at a line's end or a space, where there is one in a part's second half."""
    found = []
    while text := text.lstrip("\n").rstrip():
        part = text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")
        if len(part) < len(text):
            cuts = [at + 1 for gap in "\n " if (at := part.rfind(gap, len(part) // 2)) > 0]
            part = part[: cuts[0]] if cuts else part
        found.append(part.rstrip())
        text = text[len(part) :]
    return [part for part in found if part]
