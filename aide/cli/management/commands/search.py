import re
import textwrap
from typing import Any

from django.core.management.base import CommandParser

from aide.cli import base
from aide.core import loop
from aide.knowledge import jsonl
from aide.knowledge.runners import find
from aide.sdk import Failure, Found, Passage, place


class Command(base.Command):
    help = "Prints ranked passages, or with --queries a TREC run of document names."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("knowledge")
        parser.add_argument("query", nargs="?")
        parser.add_argument("-k", type=int, default=10, help="how many results")
        parser.add_argument("--mode", help="an engine such as keyword or mixed, if not the base's own engine")
        parser.add_argument("--queries", metavar="FILE", help="JSON Lines of {_id, text}")
        super().add_arguments(parser)

    def act(self, **options: Any) -> None:
        if bool(options["query"]) == bool(options["queries"]) or options["k"] < 1:
            raise Failure("Give either a query or --queries, and a -k of at least 1.")
        if options["queries"] and options["json"]:
            raise Failure("--queries prints a TREC run, not JSON.")
        self.options, self.noted = options, set[str]()
        if path := options["queries"]:
            for key, (_, text) in jsonl.rows(path, base.read(path)).items():
                for rank, hit in enumerate(self.best_documents(text, options["k"]), 1):
                    name = re.sub(r"\s", "%20", hit["document"])
                    self.stdout.write(f"{key} Q0 {name} {rank} {hit['score']} aide")
            return
        found = self.search(options["query"], options["k"])
        if options["json"]:
            return self.print_json(found)
        for rank, hit in enumerate(found["results"], 1):
            score = ", through ".join(filter(None, [f"{hit['score']:.3f}", " → ".join(hit.get("path", ()))]))
            self.stdout.write(f"{rank}. {place(hit)} ({score})\n{textwrap.indent(hit['text'], '   ')}\n\n")
        if not found["results"]:
            self.note("No passage was found.")

    def search(self, query: str, k: int) -> Found:
        found = loop.wait(find(query, {"knowledge": [self.options["knowledge"]], "k": k, "mode": self.options["mode"]}))
        for notice in set(found["notices"]) - self.noted:
            self.noted.add(notice)
            self.note(notice)
        return found

    def best_documents(self, query: str, k: int) -> list[Passage]:
        depth = 4 * k
        while True:
            results, best = self.search(query, depth)["results"], dict[str, Passage]()
            for hit in results:
                best.setdefault(hit["document"], hit)
            if len(best) >= k or len(results) < depth:
                return list(best.values())[:k]
            depth *= 4
