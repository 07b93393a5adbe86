"""Finds personal data in text: e-mail addresses, phone numbers, national ids and cards."""

import re
from typing import Any

# Not within a word, an id or a decimal. Chinese text has no spaces, so its letters do not count.
BEFORE, AFTER = r"(?<![A-Za-z\d_-])(?<!\d\.)", r"(?![A-Za-z\d_]|[.-][A-Za-z\d])"
NUMBERS = {
    "id": r"\d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]|\d{3}-\d\d-\d{4}",
    "card": r"[2-6]\d{3}(?:[ -]?\d){9,15}",
    "phone": r"\+\d{1,3}(?:[ -]?\(?\d\)?){7,12}|1[3-9]\d(?:[ -]?\d{4}){2}"
    r"|(?:\+?1[ .-])?(?:\(\d{3}\)[ .-]?|\d{3}[ .-])\d{3}[ .-]\d{4}|0\d{2,4}[ -]\d{3,4}[ -]?\d{3,4}",
}
NUMBER = re.compile(
    rf"(?=[\d+(]){BEFORE}(?:{'|'.join(f'(?P<{kind}>{shape})' for kind, shape in NUMBERS.items())}){AFTER}"
)
LONG_RUN = re.compile(r"(?:\d[ -]?){24}")  # more than a card, its expiry and its code
EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}@[A-Za-z\d-]{1,63}(?:\.[A-Za-z\d-]{1,63})*\.[A-Za-z]{2,}", re.ASCII)
NARROW = {code + 0xFEE0: code for code in b"0123456789@"}


def _is_card(text: str) -> bool:
    digits = [int(each) for each in reversed(text) if each.isdecimal()]
    return len(digits) > 12 and sum(sum(divmod(digit * (1 + i % 2), 10)) for i, digit in enumerate(digits)) % 10 == 0


def _without_numbers(text: str) -> str:
    """A card may have other digits beside it, such as its expiry, so a short run that is none is searched further."""
    parts, done, at = [], 0, 0
    while match := NUMBER.search(text, at):
        ends, further = [match.end()], not LONG_RUN.match(text, match.start())
        if match.lastgroup == "card":
            groups = [match.start() + group.end() for group in re.finditer(r"\d+", match[0])] if further else ends
            ends = [end for end in reversed(groups) if _is_card(text[match.start() : end])]
        if ends:
            parts += [text[done : match.start()], f"[{match.lastgroup}]"]
            done = ends[0]
        at = ends[0] if ends else match.start() + 1 if further else match.end()
    return "".join([*parts, text[done:]])


def masked(value: Any) -> Any:
    """Every text in a structure, less images, and every integer that is such a number."""
    if isinstance(value, str) and not value.startswith("data:image/"):
        text = value.translate(NARROW) if re.search("[０-９＠]", value) else value
        hidden = _without_numbers(EMAIL.sub("[email]", text) if "@" in text else text)
        return value if hidden == text else hidden
    if isinstance(value, int) and value > 10**10:
        return value if (hidden := _without_numbers(str(value))).isdecimal() else hidden
    if isinstance(value, dict):
        return {name: masked(each) for name, each in value.items()}
    return [masked(each) for each in value] if isinstance(value, list | tuple) else value
