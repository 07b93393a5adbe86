"""Chunks and ranking, against plain references."""

import math
import random
from collections import Counter

import pytest
from django.core.files.base import ContentFile
from django.db import connection
from harness import until
from hypothesis import given, settings
from hypothesis import strategies as st

from aide.core import jobs
from aide.knowledge import documents, mirror, ranking
from aide.knowledge.chunking import Cutter
from aide.knowledge.models import Chunk, Index, Knowledge
from aide.sdk import Parsed


def test_chunks_follow_headings_but_not_those_in_code():
    text = "Intro\n\n# A\n## B\nbody\n```\n# comment\n```\nC\n-\n# D\nlast"
    pieces = [(piece.heading, piece.text) for piece in Cutter(0, 100, 0).pieces(Parsed([text]))]
    assert pieces == [("", "Intro"), ("A > B", "body\n```\n# comment\n```"), ("A > C", "C"), ("D", "last")]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(["# ", "## ", "\n", "\n\n", "```", "- ", "---", " ", ". ", "word", "> ", "|"]), max_size=120
    )
)
def test_chunks_lose_no_word_and_keep_to_their_size(parts):
    words = [f" w{i} " if part == "word" else part for i, part in enumerate(parts)]
    pieces = Cutter(10, 60, 10).pieces(Parsed([text := "".join(words)]))
    assert all(text[piece.start : piece.end] == piece.text for piece in pieces if piece.type == "text")
    kept = " ".join(f"{piece.heading} {piece.text}" for piece in pieces).split()
    assert all(word.strip() in kept for word in words if "w" in word)
    assert all(len(piece.text) <= 60 or piece.type != "text" for piece in pieces)


def test_a_tables_chunks_repeat_its_header_and_short_text_takes_in_its_surroundings():
    rows = [f"| item{i} | {i} |" for i in range(30)]
    text = "# Stock\nSee:\n\n" + "word " * 19 + "end\n\n| Name | Count |\n|---|---|\n" + "\n".join(rows) + "\nAfter"
    pieces = Cutter(30, 100, 0).pieces(Parsed(["Cover", text], paged=True))
    tables = [piece for piece in pieces if piece.type == "table"]
    assert all(piece.text.startswith("| Name | Count |\n|---|---|\n") and len(piece.text) <= 100 for piece in tables)
    assert [row for piece in tables for row in piece.text.split("\n")[2:]] == rows
    assert f"Cover\n\n{text}"[tables[1].start : tables[1].end] == tables[1].text.split("\n", 2)[2]
    assert (pieces[1].text.startswith("See:\n\nword"), pieces[-1].text, pieces[-1].page) == (True, "After", 2)


def test_a_narrow_filter_finds_its_few_among_many_vectors(company):
    """On PostgreSQL, with the HNSW index in use."""
    api = company.with_knowledge(embedded=True)
    for start in range(0, 20_000, 5000):
        api.upload(f"{start}.md", "\n".join(f"# w{i}\napples pears x{i % 50}" for i in range(start, start + 5000)))
    api.upload(
        "far.md", "\n".join(f"# far{i}\napples y{i} z{i} q{i} r{i}" for i in range(20)), metadata='{"team": "a"}'
    )
    if connection.vendor == "postgresql":
        until(lambda: Index.unscoped.get(tenant=company.tenant).graphed, 100)
    assert api.found("apples pears", mode="vector", filters={"team": "a"}) == ["far.md"] * 10
    assert api.search("apples pears w7 x7", mode="vector")["results"][0]["score"] == pytest.approx(1)


def test_a_word_that_stands_out_outweighs_vectors_that_are_noise(company, provider):
    provider.dimensions["embed"] = 3
    api, chance = company.with_knowledge(embedded=True), random.Random(3)
    words = lambda: " ".join(f"w{chance.randrange(999)}" for _ in range(chance.randrange(3, 9)))  # noqa: E731
    api.upload("a.md", "\n".join(f"# n{i}\n{'apples ' * (1 + i % 3)} {words()}" for i in range(200)))
    best = [api.search(f"apples n{i}", mode="hybrid", k=1)["results"][0]["heading"] for i in range(30)]
    assert best == [f"n{i}" for i in range(30)]


def reference_bm25(texts, query):
    counts = {pk: Counter(text.split()) for pk, text in texts.items()}
    average, scores = sum(c.total() for c in counts.values()) / len(counts), Counter()
    for word in query.split():
        holders = [pk for pk in counts if word in counts[pk]]
        idf = math.log(1 + (len(counts) - len(holders) + 0.5) / (len(holders) + 0.5))
        for pk in holders:
            scores[pk] += (
                idf * counts[pk][word] / (counts[pk][word] + 1.5 * (0.25 + 0.75 * counts[pk].total() / average))
            )
    return dict(scores)


def test_a_copy_of_the_index_agrees_with_plain_bm25_through_additions_and_deletions(company):
    company.with_knowledge()
    chance = random.Random(7)
    some_words = lambda: " ".join(f"w{chance.randrange(12)}" for _ in range(chance.randrange(1, 9)))  # noqa: E731
    with company.acting():
        base = Knowledge.named("kb")
        for step in range(60):
            name = f"{chance.randrange(15)}.txt"
            if step % 4 == 3:
                documents.remove(base.documents.filter(name=name))
            else:
                document = documents.add(base.dataset(), name, ContentFile(some_words().encode()), wake=False)
                while base.documents.get(pk=document.pk).status != "ready":
                    jobs.run_next(tenant=company.tenant)
            query, texts = some_words(), dict(Chunk.objects.values_list("pk", "text"))
            assert ranking.by_keyword([mirror.of(Index.objects.get())], query, 100) == pytest.approx(
                reference_bm25(texts, query), rel=1e-5
            )
