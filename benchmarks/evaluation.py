"""The evaluators against other implementations, an experiment of 1,000 samples, and a full console.

python benchmarks/evaluation.py SHARED [--only agreement|experiment|console]     # agreement needs scikit-learn
"""

import gzip
import json
import random
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import rig
from rig import harness

LISTS = """
from aide.console.admin import site
from aide.console.site import url
print(*(url(model) for model in site._registry))
"""


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def summary(aide: harness.Installation, target: str, samples: list[dict], **evaluators: dict) -> dict:
    own = {"target": target, "dataset": "cases", "evaluators": list(evaluators)}
    key = target.replace("/", "-")
    aide.apply({"eval_datasets": {"cases": {"samples": samples}}, "evaluators": evaluators, "experiments": {key: own}})
    return json.loads(aide.run("eval", key, "--json").stdout)


def agreement(shared: Path, stub: str) -> None:
    from sklearn.metrics import accuracy_score, f1_score

    with rig.aide(shared, stub) as aide:
        folder, grades = shared / "data/retrieval/cranfield", defaultdict(dict)
        aide.apply({"knowledge": {"cranfield": {}}})
        aide.run("ingest", "cranfield", folder / "corpus.jsonl.gz")
        for query, document, grade in map(str.split, (folder / "qrels.tsv").read_text().splitlines()[1:]):
            grades[query][document] = int(grade)
        samples = [{"input": q["text"], "documents": grades[q["_id"]]} for q in lines(folder / "queries.jsonl.gz")]
        ours = summary(
            aide,
            "knowledge/cranfield",
            samples,
            ndcg={"type": "retrieval", "metric": "ndcg", "k": 10},
            recall={"type": "retrieval"},
        )
        rig.report("cranfield, ours", {key: round(each["mean"], 4) for key, each in ours["summary"].items()})
        run = aide.run("search", "cranfield", "--queries", folder / "queries.jsonl.gz").stdout
        command = [sys.executable, shared / "tools/score_retrieval.py", folder / "qrels.tsv"]
        rig.report("cranfield, score_retrieval", json.loads(subprocess.check_output(command, input=run, text=True)))

        rows = random.Random(1).sample(lines(shared / "data/intents/test.jsonl.gz"), 500)
        intents = {row["label"]: {"keywords": row["label"].split("_")} for row in rows if row["label"] != "oos"}
        aide.apply(
            {
                "intents": intents,
                "agents": {
                    "router": {"strategy": "intent", "intents": list(intents), "options": {"model_vote": False}}
                },
            }
        )
        labels = {"type": "classification", "answer": "outputs.routing.intent or 'oos'"}
        ours = summary(
            aide, "agent/router", [{"input": row["text"], "expected": row["label"]} for row in rows], labels=labels
        )
        rig.report("intents, ours", {name: round(ours["summary"]["labels"][name], 6) for name in ("mean", "macro_f1")})
        pairs = [
            [c["sample"]["expected"] for c in ours["cases"]],
            [c["now"]["reasons"]["labels"].split("'")[1] for c in ours["cases"]],
        ]
        rig.report(
            "intents, scikit-learn",
            {"accuracy": round(accuracy_score(*pairs), 6), "macro_f1": round(f1_score(*pairs, average="macro"), 6)},
        )


def experiment(shared: Path, stub: str) -> None:
    with rig.aide(shared, stub, "evals") as aide:
        rig.report("aide eval smoke", {"says": aide.run("eval", "smoke").stdout.split()[-1]})
        aide.apply(
            {
                "eval_datasets": {
                    "basics": {"samples": [{"input": f"Case {i}", "expected": "tok7"} for i in range(1000)]}
                }
            }
        )
        api, app = (
            harness.Client(aide.url if i else aide.up().url, aide.run("token", who).stdout)
            for i, who in enumerate(("user/admin", "app/plain"))
        )
        started, turns = time.perf_counter(), []
        run = api.ok("POST", "/api/benchmark/experiment/smoke/run", {})
        while (run := api.ok("GET", f"/api/run/{run['id']}"))["status"] == "running":
            asked = time.perf_counter()
            app.chat()
            turns.append((time.perf_counter() - asked) * 1000)
            time.sleep(0.1)
        figures = {"seconds": round(time.perf_counter() - started, 1), "passed": run["outputs"]["passed"]}
        rig.report(
            "1,000 samples",
            figures | {"chat_ms_p50": round(statistics.median(turns)), "chat_ms_max": round(max(turns))},
        )


def console(shared: Path, stub: str) -> None:
    """A million spans and a million model calls, over 90 days, 20 apps and 500 people."""
    with rig.aide(shared, stub, "teams", "evals") as aide:
        run = json.loads(aide.run("run", "app/plain", "hello", "--json").stdout)
        rig.fill(aide, 1_000_000)
        pages = [
            "/admin/",
            "/admin/unanswered/",
            *aide.run("shell", "--no-imports", "-c", f"exec({LISTS!r}, {{}})").stdout.split(),
        ]
        pages += [f"/admin/llm/dailyusage/?by={by}" for by in ("owner", "target", "model")]
        pages += [
            f"/admin/runs/run/{tail}"
            for tail in (
                "?status__exact=paused",
                "?status__exact=failed",
                "?target=app/plain",
                "?q=nothing",
                "?before=30",
                "?p=150",
                f"{run['id']}/change/",
            )
        ]
        pages += [
            "/admin/runs/conversation/?q=nothing",
            "/admin/runs/conversation/?target=app/plain",
            "/admin/publishing/app/1/versions/",
        ]
        with rig.signed_in(aide.up()) as page:
            times = {}
            for path in pages:
                taken = []
                for _ in range(3):
                    started = time.perf_counter()
                    assert page.request.get(aide.url + path).ok, path
                    taken.append(round((time.perf_counter() - started) * 1000))
                times[path] = sorted(taken)[1]
        rig.report(
            f"{len(times)} pages, ms",
            {"median": statistics.median(times.values())} | dict(sorted(times.items(), key=lambda p: -p[1])[:10]),
        )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (agreement, experiment, console)}
    (parser := rig.arguments(__doc__)).add_argument("--only", choices=parts)
    options = parser.parse_args()
    with rig.stub(options.shared) as stub_url:
        for name in [options.only] if options.only else parts:
            parts[name](options.shared, stub_url)
