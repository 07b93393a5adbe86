"""Every command, API list and item, the main writes, the socket and every page, at one size and at ten times that.

python benchmarks/wide.py SHARED [--all]

The smaller size has 20 each of apps, agents, tools and workflows, 100 people, 300 documents and 10,000 spans and calls.
"""

import html
import itertools
import json
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import rig
from knowledge import sentences
from rig import harness
from websockets.sync.client import connect

Timed = Iterator[tuple[str, Callable[[], Any]]]
numbers = itertools.count()


def grow(aide: harness.Installation, shared: Path, before: int, size: int) -> None:
    keys, chance, pool = [f"n{i}" for i in range(20 * size)], random.Random(1), sentences(shared)
    nodes = {"start": {"type": "start"}, "write": {"type": "llm", "prompt": "Write."}, "end": {"type": "end"}}
    tool = {"type": "script", "code": "def main():\n    return 1"}
    aide.apply(
        {
            "tools": {key: tool | {"description": f"Tool {key}."} for key in keys},
            "agents": {key: {"prompt": chance.choice(pool), "tools": [key], "knowledge": ["handbook"]} for key in keys},
            "workflows": {key: {"nodes": nodes, "edges": ["start -> write", "write -> end"]} for key in keys},
            "apps": {key: {"target": f"agent/{key}", "publish": True, "public": True} for key in keys},
        }
    )
    (aide.home / "people.csv").write_text("username,group\n" + "".join(f"p{i},g{i // 10}\n" for i in range(100 * size)))
    (aide.home / "corpus").mkdir(exist_ok=True)
    for i in range(300 * size):
        (aide.home / f"corpus/{i}.md").write_text(f"# Note {i}\n" + " ".join(random.Random(i).sample(pool, 20)))
    aide.run("people", "people.csv")
    aide.run("ingest", "handbook", "corpus")
    rig.fill(aide, 10_000 * (size - before))


def commands(aide: harness.Installation) -> Timed:
    (aide.home / "all.yaml").write_text(aide.run("export").stdout)
    for line in (
        "apply all.yaml", "export", "ingest handbook corpus", "search handbook wing", "show handbook 1.md",
        "run app/n1 hello", "token app/n1", "eval smoke", "people people.csv", "plugins", "doctor", "rotate",
        "backup {}.backup",
    ):  # fmt: skip
        yield f"aide {line}", lambda line=line: aide.run(*line.format(next(numbers)).split())


def apis(aide: harness.Installation) -> Timed:
    api, app = (harness.Client(aide.url, aide.run("token", who).stdout) for who in ("user/admin", "app/n1"))
    run = app.chat(user="person1")
    known = {"month": time.strftime("%Y-%m"), "id": api.chat(agent="n1")["id"], "key": "n1"}
    for path, operations in api.ok("GET", "/api/openapi.json")["paths"].items():
        if "get" in operations:
            client, values = api, dict(known)
            if "app-runtime" in path:
                client, values["id"], path = app, run["conversation"], f"{path}?user=person1"
            elif "{" in path and (listed := api.get(path.partition("{")[0] + "?limit=1")).is_success:
                values |= next(iter(listed.json().get("results", ())), {})
            if client.get(filled := re.sub(r"{(\w+)}", lambda m, v=values: str(v.get(m[1])), path)).is_success:
                yield f"GET {path}", lambda client=client, filled=filled: client.get(filled).raise_for_status()

    def make_and_delete(kind: str, fields: dict[str, Any]) -> None:
        api.ok("POST", f"/api/{kind}/", {"key": "new", **fields})
        api.ok("DELETE", f"/api/{kind}/new/")

    def edit_then(work: Callable[[], Any]) -> None:
        api.ok("PATCH", "/api/agent/n2/", {"prompt": f"Version {next(numbers)}"})
        work()

    def over_socket() -> None:
        address = f"{aide.url.replace('http', 'ws')}/ws/chat"
        with connect(address, additional_headers={"Authorization": f"Bearer {app.token}"}, proxy=None) as socket:
            socket.send(json.dumps({"type": "chat", "app": "n1", "message": "wing"}))
            while json.loads(socket.recv())["type"] != "run.finished":
                pass

    def call(path: str, method: str, **params: Any) -> None:
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = api.post(path, json=body, headers={"Accept": "application/json, text/event-stream"})
        assert '"result"' in answer.text, answer.text

    said = {"messages": [{"id": "1", "role": "user", "content": "wing"}]}
    turn = {"threadId": "1", "runId": "1", "state": {}, "tools": [], "context": [], "forwardedProps": {}, **said}
    message = {"messageId": "1", "role": "user", "kind": "message", "parts": [{"kind": "text", "text": "wing"}]}
    yield from {
        "chat with an app": lambda: app.chat("wing"),
        "chat with an agent": lambda: api.chat("wing", agent="n1"),
        "chat over /v1/": lambda: app.ok("POST", "/v1/chat/completions", {"model": "n1", **said}),
        "chat over the socket": over_socket,
        "chat over A2A": lambda: call("/a2a/n1", "message/send", message=message),
        "chat over AG-UI": lambda: api.post("/agui/n1", json=turn).raise_for_status(),
        "MCP's list": lambda: call("/mcp", "tools/list"),
        "MCP's call": lambda: call("/mcp", "tools/call", name="n1", arguments={}),
        "embed": lambda: api.ok("POST", "/v1/embeddings", {"model": "embed", "input": "wing"}),
        "call a tool": lambda: api.tool("n1"),
        "run a workflow": lambda: api.flow("n1"),
        "search": lambda: api.search("lift of a wing", ["handbook"]),
        "upload until ready": lambda: api.upload("new.md", f"Text {next(numbers)}", "handbook"),
        "edit an agent": lambda: edit_then(int),
        "edit, then chat": lambda: edit_then(lambda: app.chat("wing")),
        "edit, then publish": lambda: edit_then(lambda: api.ok("PATCH", "/api/app/n2/", {"publish": True})),
        "make and delete an agent": lambda: make_and_delete("agent", {}),
        "make and delete an app": lambda: make_and_delete("app", {"target": "agent/n1"}),
        "make and delete a base": lambda: make_and_delete("knowledge", {}),
    }.items()


def pages(aide: harness.Installation) -> Timed:
    """One of each shape of address that links lead to."""
    client, waiting, seen = rig.session(aide), ["/admin/", "/chat/"], set()
    for path in waiting:
        shape = re.sub(r"(?<=/)(\d+|[0-9a-f-]{36})(?=/|$)|(?<=^/chat/).+|(?<=^/debug/).+", "*", path)
        if shape not in seen and not seen.add(shape) and (page := client.get(path)).status_code == 200:
            waiting += map(html.unescape, re.findall(r'<a [^>]*?href="(/(?!api/)[^"?#]*)"', page.text))
            yield shape, lambda path=path: client.get(path).raise_for_status()


def milliseconds(work: Callable[[], Any]) -> float:
    """The median of up to five tries, within two seconds."""
    taken: list[float] = []
    while len(taken) < 5 and sum(taken) < 2000:
        started = time.perf_counter()
        work()
        taken.append((time.perf_counter() - started) * 1000)
    return statistics.median(taken)


if __name__ == "__main__":
    (parser := rig.arguments(__doc__)).add_argument("--all", action="store_true", help="and not only the worst")
    options, times = parser.parse_args(), {each: {} for each in (commands, apis, pages)}
    with rig.stub(options.shared) as stub, rig.aide(options.shared, stub, "teams", "evals") as installation:
        installation.up().run("run", "app/plain", "hello")
        for earlier, scale in ((0, 1), (1, 10)):
            grow(installation, options.shared, earlier, scale)
            for group, found in times.items():
                for name, job in group(installation):
                    found.setdefault(name, []).append(round(milliseconds(job)))
    for group, found in times.items():
        pairs = {name: pair for name, pair in found.items() if len(pair) == 2}
        medians = [statistics.median(column) for column in zip(*pairs.values(), strict=True)]
        rig.report(f"{len(pairs)} {group.__name__}, ms", {"median": medians[0], "at_ten_times": medians[1]})
        for name, (small, large) in sorted(pairs.items(), key=lambda each: -each[1][1])[: None if options.all else 8]:
            print(f"  {small:6} {large:6}  {name}")
