"""What keyword search matches: stemmed words, and Chinese as single characters and pairs, each as a 64-bit hash."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from operator import add

import numpy as np
import Stemmer
from xxhash import xxh3_64_intdigest

TERM = np.dtype([("hash", "<u8"), ("count", "<u2")])
UNSPACED = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
RUNS, WORDS = re.compile(f"[{UNSPACED}]+"), re.compile(f"[^\\W_{UNSPACED}]+")
ACCENTS = re.compile("(?<=[A-Za-z])[\u0300-\u036f]+")
# A letter that stands in for an accent until the word is hashed, so that "thé" is no stop word.
ACCENT = "\u02bf"
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the and or but if then so as than of to in on at by for from with into about is are was were be been
        being am do does did has have had can could will would should i me my we our you your he his she her its they
        their them this that these those there what which who whom when where why how any some such not no s t""",
    )
)


@lru_cache(100_000)
def _word(word: str) -> int:
    stemmer = Stemmer.Stemmer("english", 0)  # one is not safe across threads
    return xxh3_64_intdigest(stemmer.stemWord(word.replace(ACCENT, "")).encode())


def terms(text: str) -> np.ndarray:
    if not text.isascii():
        text = unicodedata.normalize(
            "NFC", ACCENTS.sub(ACCENT, unicodedata.normalize("NFKD", text.replace("\u00ad", "")))
        )
    text = text.casefold()
    words = WORDS.findall(text)
    counts = Counter([_word(word) for word in words if word not in STOP_WORDS])
    for run in RUNS.findall(text):
        counts.update([xxh3_64_intdigest(gram.encode()) for gram in (*run, *map(add, run, run[1:], strict=False))])
    return np.array([(term, min(count, 65535)) for term, count in counts.items()], TERM)


def packed(heading: str, wordings: list[str]) -> bytes:
    """A chunk's stored terms. Its headings, which its first wording holds too, count twice."""
    return terms("\n".join([heading, *wordings])).tobytes()
