"""A streamed 200-token turn, 500 paced streams at once, start-up and idle memory.

python benchmarks/chat.py SHARED [--peer VENV] [--store-pid PID]...
"""

import json
import statistics
import time
from pathlib import Path
from typing import Any

import rig
from rig import harness
from websockets.sync.client import connect

TURNS, STREAMS = 500, 500
KEPT = ("errors", "first_error", "cpu_ms_per_turn", "first_token_ms_p50", "total_ms_p50", "total_ms_p99", "turns_per_s")


def measure(name: str, *load: Any) -> None:
    figures = rig.load(*load)
    rig.report(name, {key: figures.get(key) for key in KEPT})


def socket_turns(shared: Path, url: str, headers: dict[str, str], pids: list[int]) -> dict[str, Any]:
    cpu, totals = rig.tool(shared, "stream_load").cpu_seconds, []
    with connect(f"{url.replace('http', 'ws')}/ws/chat", origin=url, additional_headers=headers, proxy=None) as socket:
        before = cpu(pids)
        for n in range(TURNS):
            started, text = time.perf_counter(), ""
            socket.send(json.dumps({"type": "chat", "app": "plain", "message": f"hello {n}"}))
            while (event := json.loads(socket.recv()))["type"] != "run.finished":
                text += event["text"] if event["type"] == "text.delta" else ""
            assert text.endswith("tok199 ")
            totals.append(time.perf_counter() - started)
    time.sleep(1)
    spent = (cpu(pids) - before) * 1000 / TURNS
    return {"cpu_ms_per_turn": round(spent, 1), "total_ms_p50": round(statistics.median(totals) * 1000, 1)}


def ours(shared: Path, stub: str, stores: list[int]) -> None:
    memory = rig.tool(shared, "stream_load").memory_mb
    with rig.aide(shared, stub) as aide:
        plain, slow, user = (aide.run("token", who).stdout.strip() for who in ("app/plain", "app/slow", "user/admin"))
        aide.up().stop()
        started = time.perf_counter()
        url, pids = aide.up().url, [aide.process.pid, *stores]
        assert rig.answers(f"{url}/healthz")
        seconds = time.perf_counter() - started
        time.sleep(6)  # past the first ticks
        rig.report("aide: second launch", {"healthy_s": round(seconds, 2), "idle_mb": round(memory(pids[:1]))})

        chat, body = f"{url}/api/app-runtime/chat", {"message": "hello {n}", "stream": True}
        measure("aide: SSE", shared, chat, plain, body, pids, "-n", TURNS)
        measure("aide: /v1/", shared, f"{url}/v1/chat/completions", plain, rig.openai_body("plain"), pids, "-n", TURNS)
        cookie = f"aide_session={rig.session(aide).cookies['aide_session']}"
        rig.report("aide: socket", socket_turns(shared, url, {"Cookie": cookie}, pids))
        measure("aide: SSE, 32 at once", shared, chat, plain, body, pids, "-c", 32, "-n", 2 * TURNS)
        measure(f"aide: {STREAMS} paced", shared, chat, slow, body, pids, "-c", STREAMS, "-n", STREAMS, "--warmup", 0)
        api = harness.Client(url, user)
        sessions = api.ok("GET", "/api/agent-session/?target=app/slow&limit=1000")["results"]
        answers = [api.ok("GET", f"/api/agent-session/{each['id']}/")["messages"][-1]["text"] for each in sessions]
        whole = sum(len(answer.split()) == 200 for answer in answers)
        rig.report("aide: afterwards", {"whole_paced_answers_stored": whole, "mb": round(memory(pids[:1]))})


def peer(shared: Path, stub: str, venv: str) -> None:
    with rig.open_webui(shared, venv, stub) as (client, pid, seconds):
        time.sleep(6)
        idle = round(rig.tool(shared, "stream_load").memory_mb([pid]))
        rig.report("Open WebUI: second launch", {"healthy_s": round(seconds, 2), "idle_mb": idle})
        to = (shared, f"{client.base_url}/api/chat/completions", client.token)
        saved = {
            "parent_id": None,
            "id": "a{n}",
            "user_message": {"id": "u{n}", "role": "user", "content": "hello {n}"},
        }
        measure("Open WebUI: relay", *to, rig.openai_body("stub"), [pid], "-n", 200)
        measure("Open WebUI: saved chat", *to, rig.openai_body("stub") | saved, [pid], "--blocking")
        burst = ("-c", STREAMS, "-n", STREAMS, "--warmup", 0, "--timeout", 120)
        measure(f"Open WebUI: {STREAMS} paced, relay", *to, rig.openai_body("stub-200-20"), [pid], *burst)


if __name__ == "__main__":
    options = rig.arguments(__doc__).parse_args()
    with rig.stub(options.shared) as stub_url:
        alone = (options.shared, f"{stub_url}/chat/completions", "none", rig.openai_body("stub-200-20"), [])
        measure(f"stub: {STREAMS} paced", *alone, "-c", STREAMS, "-n", STREAMS, "--warmup", 0)
        ours(options.shared, stub_url, options.store_pid)
        if options.peer:
            peer(options.shared, stub_url, options.peer)
