"""Word policies, applied to whole texts and to streams, in any letter case or width."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from aide.governance.models import Policy, Rule
from aide.sdk import Failure

INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]")
LATIN = re.compile("[a-z0-9]")


@lru_cache(50_000)
def fold(text: str) -> str:
    return INVISIBLE.sub("", unicodedata.normalize("NFKD", text).casefold())


def _whole(text: str) -> str:
    return text.lower() if text.isascii() else fold.__wrapped__(text)


class Screen:
    def __init__(self, policies: list[Policy]) -> None:
        from ahocorasick_rs import AhoCorasick

        rules = sorted((rule for policy in policies for rule in policy.rules.all()), key=lambda r: r.action == "block")
        by_word = {folded: rule for rule in rules for word in rule.words if (folded := _whole(str(word)).strip())}
        self.rules: list[Rule] = list(by_word.values())
        self.automaton, self.longest = AhoCorasick(by_word), max(map(len, by_word), default=0)
        self.starts = {word[:n] for word in by_word for n in range(1, len(word) + 1)}

    def found(self, text: str, before: str = "") -> list[tuple[int, int, Rule]]:
        """Where in the text, from the left and then the longest. `before` is the character that led to it."""
        if not self.automaton.find_matches_as_indexes(folded := _whole(text)):
            return []
        origin: Any = range(len(text))
        if not text.isascii():
            folded, origin = "".join(map(fold, text)), [i for i, each in enumerate(text) for _ in fold(each)]
        edged, hits = f"{fold(before)[-1:] or ' '}{folded} ", []
        for word, start, end in self.automaton.find_matches_as_indexes(folded, overlapping=True):
            inside = any(LATIN.match(edged[at]) and LATIN.match(edged[at + 1]) for at in (start, end))
            if not (self.rules[word].whole_words and inside):
                hits.append((origin[start], origin[end - 1] + 1, self.rules[word]))
        return sorted(hits, key=lambda hit: (hit[0], -hit[1]))

    def applied(self, text: str, hits: list[tuple[int, int, Rule]], what: str) -> str:
        parts, at = [], 0
        for start, end, rule in hits:
            if rule.action == "block" and what:
                raise Failure(f"The {what} holds a word that the policy '{rule.policy}' forbids.", "blocked", 422)
            if rule.action == "replace" and end > at:
                parts += [text[at:start], rule.replacement] if start >= at else []
                at = end
        return "".join([*parts, text[at:]])

    def checked(self, value: Any, what: str) -> Any:
        """Every text in a structure. `what` names it in a refusal."""
        if isinstance(value, dict):
            return {name: self.checked(each, what) for name, each in value.items()}
        if isinstance(value, list):
            return [self.checked(each, what) for each in value]
        if isinstance(value, str) and not value.startswith("data:image/"):
            return self.applied(value, self.found(value), what)
        return value

    def replaced(self, value: Any) -> Any:
        return self.checked(value, "")

    def stream(self) -> Stream:
        return Stream(self)


class Stream:
    """Holds back the end of what has come, for as long as it may be the start of a word."""

    def __init__(self, screen: Screen) -> None:
        self.screen, self.held, self.before = screen, "", ""

    def add(self, piece: str, last: bool = False) -> str:
        screen, text, tail = self.screen, self.held + piece, ""
        cut = len(text)
        for at in () if last else reversed(range(len(text))):
            if len(tail := fold(text[at]) + tail) > screen.longest:
                break
            cut = at if tail in screen.starts else cut
        hits = screen.found(text, self.before) if cut else []
        for start, end, _ in reversed(hits):
            cut = start if start < cut < end else cut
        self.held, self.before = text[cut:], text[cut - 1] if cut else self.before
        return screen.applied(text[:cut], [hit for hit in hits if hit[1] <= cut], "answer")
