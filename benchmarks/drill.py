"""Chat, ingestion, workflows and evaluation at once, while processes are killed, stores restart and the provider fails.

python benchmarks/drill.py SHARED [--minutes 10]     # after `source .ci/stores.sh`, the stores restart too

It exits 1 if a promise is broken. A killed process starts with fresh memory, so the kills stop for the last third.
"""

import asyncio
import itertools
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
import rig
from aiohttp import web
from rig import harness

from aide.testing import ScriptedProvider

OPEN = ("queued", "processing", "running", "paused")
# A call that ended this shortly before a kill was still in flight.
IN_FLIGHT_SECONDS = 0.2


class Outside(ScriptedProvider):
    """The provider, and a service whose effects must not happen twice."""

    def __init__(self) -> None:
        super().__init__()
        self.fault, self.effects, self.answered = "", Counter[str](), list[float]()
        self.routes |= {"/v1/chat/completions": self.chat, "/v1/embeddings": self.embed, "/effect": self.effect}

    async def effect(self, request: web.Request) -> web.Response:
        self.effects[(await request.json())["id"]] += 1
        await asyncio.sleep(0.1)
        return web.json_response({})

    async def embed(self, request: web.Request) -> web.StreamResponse:
        self.requests.clear()
        if self.fault:
            return web.Response(status=503)
        response = await self._embed(request)
        self.answered.append(time.monotonic())
        return response

    async def chat(self, request: web.Request) -> web.StreamResponse:
        if self.fault == "refuse":
            return web.Response(status=503)
        last = (await request.json())["messages"][-1]
        steps: list[Any] = [each for word in range(10) for each in (f"word{word} ", 0.02)]
        if last["role"] == "user" and "order-" in last["content"]:
            steps = [self.calls(("book", {"id": last["content"][last["content"].rindex("order-") :].split()[0]}))]
        ending = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 10}}
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        with suppress(ConnectionError):
            for step in [*steps, self.CUT if self.fault else ending, b"data: [DONE]\n\n"]:
                await self._play(step, request, response)
            self.answered.append(time.monotonic())
        return response


def bundle(outside: Outside) -> dict[str, Any]:
    book = {"type": "http", "method": "POST", "url": f"{outside.origin}/effect"}
    nodes = {
        "start": {"type": "start", "inputs": {"id": "string"}},
        "before": book | {"json": {"id": "{{ start.id }}-before"}},
        "write": {"type": "llm", "prompt": "Write."},
        "ask": {"type": "human", "prompt": "Go on?"},
        "after": book | {"json": {"id": "{{ start.id }}-after"}},
        "end": {"type": "end"},
    }
    return {
        "providers": {"outside": {"base_url": outside.url}},
        "models": {
            kind: {"provider": "outside", "name": kind, "kind": kind, "default": True} for kind in ("chat", "embedding")
        },
        "knowledge": {"kb": {}},
        "tools": {"book": book | {"description": "Books an order.", "json": {"id": "{{ id }}"}}},
        "agents": {"reader": {"knowledge": ["kb"]}, "clerk": {"tools": ["book"]}},
        "workflows": {"flow": {"nodes": nodes, "edges": [f"{a} -> {b}" for a, b in itertools.pairwise(nodes)]}},
        "eval_datasets": {"cases": {"samples": [{"input": f"Case {i}", "expected": "word9"} for i in range(20)]}},
        "evaluators": {"has": {"type": "contains"}},
        "experiments": {"trial": {"target": "agent/reader", "dataset": "cases", "evaluators": ["has"]}},
    }


class Drill:
    def __init__(self, aide: harness.Installation, outside: Outside) -> None:
        self.aide, self.outside, self.token = aide, outside, aide.run("token", "user/admin").stdout
        self.over, self.numbers, self.answers = threading.Event(), itertools.count(), Counter[str]()
        self.runs: dict[str, str] = {}
        self.documents: dict[int, str] = {}
        self.kills: list[float] = []

    def keep_doing(self, work: Callable[[harness.Client, int], None], pause: float) -> None:
        api = harness.Client(self.aide.url, self.token)
        api.event_hooks["response"] = [lambda response: self.answers.update([str(response.status_code)])]
        while not self.over.wait(pause):
            with suppress(httpx.HTTPError, AssertionError):  # a refusal acknowledges nothing, and is counted above
                work(api, next(self.numbers))

    def streamed(self, api: harness.Client, kind: str, path: str, body: dict[str, Any]) -> dict[str, Any]:
        event = {}
        for event in api.events(path, body):
            if event["type"] == "run.started":
                self.runs[event["run"]] = kind
        return event

    def chat(self, api: harness.Client, n: int) -> None:
        self.streamed(api, "chat", "/api/agent-runtime/chat", {"agent": "reader", "message": f"What of apples {n}?"})

    def act(self, api: harness.Client, n: int) -> None:
        self.streamed(api, "tool", "/api/agent-runtime/chat", {"agent": "clerk", "message": f"order-{n}"})

    def flow(self, api: harness.Client, n: int) -> None:
        self.streamed(api, "workflow", "/api/workflow-execution/", {"workflow": "flow", "inputs": {"id": f"flow-{n}"}})
        self.approve(api)

    def approve(self, api: harness.Client) -> None:
        for pause in api.ok("GET", "/api/run/pauses")["results"]:
            api.resume({"id": pause["run"]}, pause["token"], approved=True)

    def upload(self, api: harness.Client, n: int) -> None:
        """Forty names take turns, so that the index stays the same size."""
        text = "".join(f"# Part {part}\nApples and pears, mark{n}.\n" for part in range(3))
        name = f"{n if n % 10 == 0 else n % 40}.md"
        self.documents[api.send_file(name, text.encode()).raise_for_status().json()["id"]] = name

    def evaluate(self, api: harness.Client, n: int) -> None:
        self.runs[api.ok("POST", "/api/benchmark/experiment/trial/run", {})["id"]] = "experiment"

    def kill(self, role: str) -> None:
        with suppress(StopIteration, ProcessLookupError):  # it is being restarted
            os.kill(self.aide.child(role), signal.SIGKILL)
            self.kills.append(time.monotonic())

    def restart(self, store: str) -> None:
        subprocess.run(["bash", "-c", f"stop_{store}; sleep 3; start_{store}"], check=True)

    def fail(self, fault: str) -> None:
        self.outside.fault = fault
        time.sleep(3)
        self.outside.fault = ""

    def go(self, seconds: float, memory: Callable[[list[int]], float]) -> dict[str, Any]:
        loads = [(self.chat, 0.2)] * 2 + [(self.act, 0.2), (self.flow, 0.2), (self.upload, 0.5), (self.evaluate, 15)]
        threads = [threading.Thread(target=self.keep_doing, args=load, daemon=True) for load in loads]
        blows = [(self.kill, "web"), (self.kill, "worker"), (self.fail, "refuse"), (self.fail, "cut")]
        blows += [(self.restart, "postgres"), (self.restart, "redis")] if harness.SERVER_URL else []
        chance, started, dealt, sizes = random.Random(1), time.monotonic(), Counter[str](), []
        for thread in threads:
            thread.start()
        for blow, what in itertools.cycle(chance.sample(blows, len(blows))):
            if (share := (time.monotonic() - started) / seconds) > 1:
                break
            if share < 2 / 3 or blow != self.kill:
                time.sleep(chance.uniform(4, 10))
                blow(what)
                dealt[what] += 1
                sizes += [round(memory([self.aide.process.pid]))] if share > 3 / 4 else []
        self.over.set()
        for thread in threads:
            thread.join()
        half = len(sizes) // 2
        rig.report("blows", dealt)
        rig.report("HTTP answers", self.answers)
        return {"before": statistics.median(sizes[:half] or sizes), "after": statistics.median(sizes[half:])}


def everything(api: harness.Client, path: str) -> list[dict[str, Any]]:
    rows = []
    while page := api.ok("GET", f"/api/{path}/?limit=1000&offset={len(rows)}")["results"]:
        rows += page
    return rows


def broken_promises(drill: Drill, megabytes: dict[str, Any]) -> list[str]:
    api, started = harness.Client(drill.aide.url, drill.token), time.monotonic()

    def at_rest() -> bool:
        time.sleep(2)
        drill.approve(api)
        return not any(row["status"] in OPEN for path in ("trace", "document") for row in everything(api, path))

    with suppress(AssertionError):  # what is still open is named below
        harness.until(at_rest, 180)
    rig.report("until all was at rest", {"seconds": round(time.monotonic() - started)})
    runs, documents = ({row["id"]: row for row in everything(api, path)} for path in ("trace", "document"))
    calls, effects = everything(api, "llm-usage"), drill.outside.effects
    for kind in sorted(set(drill.runs.values())):
        own = [runs[id] for id, each in drill.runs.items() if each == kind and id in runs]
        rig.report(kind, Counter(run["error"]["code"] if run["error"] else run["status"] for run in own))
    rig.report("documents", Counter(row["error"] or row["status"] for row in documents.values()))
    rig.report("outside effects, by times", Counter(map(str, effects.values())))
    metered, answered = sum(call["status"] == "succeeded" for call in calls), drill.outside.answered
    in_flight = sum(any(-0.05 < kill - at < IN_FLIGHT_SECONDS for kill in drill.kills) for at in answered)
    totalled = sum(day["calls"] for day in everything(api, "llm-usage/daily"))
    rig.report("model calls", {"answered": len(answered), "metered": metered, "in_flight_at_a_kill": in_flight})
    rig.report("memory in the last quarter, MB", megabytes)
    chunks = Counter(chunk["document"] for chunk in everything(api, "chunk"))
    promises = {
        "no acknowledged run is lost": drill.runs.keys() <= runs.keys(),
        "no acknowledged document is lost": drill.documents.keys() <= documents.keys(),
        "everything has ended": not any(row["status"] in OPEN for row in [*runs.values(), *documents.values()]),
        "each failure has a cause": all(
            row["error"] and "unexpected" not in json.dumps(row["error"])
            for row in [*runs.values(), *documents.values()]
            if row["status"] == "failed"
        ),
        "each document has its passages once": all(
            chunks[id] == 3 for id, row in documents.items() if row["status"] == "ready"
        ),
        "no effect happened twice": set(effects.values()) == {1},
        "usage matches the provider's count": 0 <= len(answered) - metered <= in_flight,
        "daily totals match the calls": totalled == len(calls),
        "no request got a 500": not drill.answers["500"],
        "memory is flat": megabytes["after"] <= megabytes["before"] * 1.05,
    }
    return [promise for promise, kept in promises.items() if not kept]


if __name__ == "__main__":
    (parser := rig.arguments(__doc__)).add_argument("--minutes", type=float, default=10)
    options, mock = parser.parse_args(), Outside()
    with rig.aide(options.shared, mock.url, allowed_networks="127.0.0.1/32") as installation:
        installation.apply(bundle(mock))
        exercise = Drill(installation.up(), mock)
        try:
            failed = broken_promises(
                exercise, exercise.go(options.minutes * 60, rig.tool(options.shared, "stream_load").memory_mb)
            )
        finally:
            print(installation.log.read_text(), file=sys.stderr)
    sys.exit(f"Broken: {'; '.join(failed)}." if failed else print("Every promise held."))
