import json
import math
import re
import unicodedata
from typing import Any

import orjson

from aide.sdk.errors import Failure

_decoder = json.JSONDecoder(parse_int=lambda digits: int(digits) if abs(int(digits)) < 2**63 else digits)
_encode = json.JSONEncoder(ensure_ascii=False).encode


def estimate(text: str) -> int:
    """Tokens, without a tokenizer: one for four Latin letters, and one for each Chinese character."""
    wide = (len(text.encode()) - len(text)) // 2
    return wide + math.ceil(max(len(text) - wide, 0) / 4)


def clipped(text: str, tokens: int) -> str:
    if (size := estimate(text)) <= tokens:
        return text
    kept = max(len(text) * tokens // size, 0)
    return f"{text[:kept]}\n[{len(text) - kept:,} more characters were cut]"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else _encode(value)


def quoted(tag: str, text: str) -> str:
    """Somebody else's text, for a model, between tags that it cannot close."""
    return f"<{tag}>\n" + re.sub(rf"(?i)<(?=\s*/?\s*{tag})", "&lt;", text) + f"\n</{tag}>"


def without(value: Any, *secrets: str) -> Any:
    """For what a server answers, since some repeat the request."""
    if isinstance(value, dict):
        return {without(name, *secrets): without(each, *secrets) for name, each in value.items()}
    if isinstance(value, list):
        return [without(each, *secrets) for each in value]
    for secret in (secret for secret in secrets if len(secret) > 3 and secret in str(value)):
        value = str(value).replace(secret, "***")
    return value


def from_json(text: str) -> Any:
    """An integer beyond 64 bits becomes text, not a number near it. Raises `ValueError`."""
    value = orjson.loads(text)
    return _decoder.decode(text) if re.search(r"\d{19}", text) else value


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(r'"(?:\\.|[^"\\])*"?|[][{}]').finditer(text, start):
        if not (depth := depth + (token[0] in "[{") - (token[0] in "]}")):
            return token.end()
    return len(text)


def json_in(text: str) -> Any:
    """The JSON that a model wrote, with or without a fence or words around it. Never a part of JSON that is broken."""
    broken_until = 0
    for start in [0, *(match.start() for match in re.finditer(r"[{\[]", text))][:20]:
        try:
            value, end = _decoder.raw_decode(text, start)
        except ValueError, RecursionError:
            if start >= broken_until and re.match(r'[{\[]\s*["{\[]', text[start:]):
                broken_until = _closing(text, start)
            continue
        if start >= broken_until and (isinstance(value, dict | list) or not text[end:].strip()):
            return value
    raise Failure("It is not JSON.", "invalid_output")


def as_key(name: str) -> str:
    """The nearest thing to a name that can be an object's key."""
    return re.sub(r"[^\w.-]+", "-", name).strip("-_.")[:64] or "imported"


def folded(text: str) -> str:
    """The same for any letter case or width."""
    return unicodedata.normalize("NFKC", text).casefold()


def mentions(text: str, word: str) -> bool:
    """In any letter case or width, and not as a part of a Latin word."""
    text, word = folded(text), folded(word)
    return bool(word and word in text and re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text))


def matches(pattern: str, text: str) -> list[str]:
    """What somebody's regular expression finds: its first group, if it has one. It may not take long."""
    import regex

    try:
        forms = dict.fromkeys([unicodedata.normalize("NFKC", text), text])  # the pattern may hold full-width signs
        found = next(filter(None, (list(regex.finditer(pattern, form, timeout=0.25)) for form in forms)), [])
        return list(dict.fromkeys(match[1 if match.re.groups else 0] or "" for match in found))
    except regex.error as error:
        raise Failure(f"'{pattern[:100]}' is not a regular expression: {error}.") from None
    except TimeoutError:
        raise Failure(f"The pattern '{pattern[:100]}' takes too long.") from None


def as_cell(value: Any) -> Any:
    """For a CSV file, where a spreadsheet would take text that starts like a formula for one."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky and not re.fullmatch(r"[+-]\d[\d.,]*%?", value) else value


def answer_of(text: str, outputs: dict[str, Any]) -> str:
    """For a client that takes only text: a tool or a workflow may give outputs and say nothing."""
    return text or ("" if not outputs or "finish_reason" in outputs else as_text(outputs.get("result", outputs)))
