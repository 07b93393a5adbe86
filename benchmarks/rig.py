"""What the benchmarks share: the stub provider, the peer, installations of ours, and the load generator."""

import argparse
import importlib.util
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import harness


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=lambda path: Path(path).resolve(), help="the folder with tools/ and data/")
    parser.add_argument("--peer", metavar="VENV", help="also measure the peer, installed there on first use")
    parser.add_argument("--store-pid", action="append", type=int, default=[], help="PostgreSQL's and Redis's")
    return parser


def tool(shared: Path, name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, shared / f"tools/{name}.py")
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def answers(url: str) -> bool:
    with suppress(OSError), socket.create_connection((httpx.URL(url).host, httpx.URL(url).port)):
        return httpx.get(url, verify=False, timeout=60).is_success
    return False


@contextmanager
def running(command: list[Any], health: str) -> Iterator[tuple[int, float]]:
    """The process's id, and the seconds until it was healthy."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    try:
        harness.until(lambda: answers(health), 1800)
        yield process.pid, time.perf_counter() - started
    finally:
        process.terminate()
        process.wait()


@contextmanager
def stub(shared: Path) -> Iterator[str]:
    url = f"http://127.0.0.1:{(port := harness.free_port())}/v1"
    with running([sys.executable, shared / "tools/stub_provider.py", "--port", port], f"{url}/models"):
        yield url


@contextmanager
def open_webui(shared: Path, venv: str, stub_url: str) -> Iterator[tuple[harness.Client, int, float]]:
    """On its second launch, with empty state."""
    subprocess.run(["rm", "-rf", Path(venv) / "state"], check=True)
    url = f"http://127.0.0.1:{(port := harness.free_port())}"
    command = ["bash", shared / "tools/peers/open-webui.sh", venv, port, stub_url]
    with running(command, f"{url}/health"):
        account = {"name": "bench", "email": "bench@example.com", "password": "bench-local-only"}
        token = httpx.post(f"{url}/api/v1/auths/signup", json=account, timeout=60).json()["token"]
    with running(command, f"{url}/health") as (pid, seconds):
        yield harness.Client(url, token), pid, seconds


@contextmanager
def aide(shared: Path, stub_url: str, *bundles: str, **settings: str) -> Iterator[harness.Installation]:
    """With default settings and the example bundles, pointed at the stub. On PostgreSQL if AIDE_DATABASE_URL is set."""
    installation = harness.Installation(lease_seconds="", **settings)
    installation.env.pop("PYTHONPATH")
    installation.env.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        for name in ("chat", *bundles):
            installation.apply(
                (shared / f"examples/{name}.yaml").read_text().replace("http://127.0.0.1:9100/v1", stub_url)
            )
        yield installation
    finally:
        installation.remove()


@contextmanager
def signed_in(installation: harness.Installation) -> Iterator[Any]:
    """A browser's page, as the administrator."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{installation.url}/login/")
        page.fill("[name=username]", "admin")
        page.fill("[name=password]", re.findall(r"with password (\S+)", installation.log.read_text())[0])
        with page.expect_navigation():
            page.keyboard.press("Enter")
        yield page


def load(shared: Path, url: str, token: str, body: Any, pids: list[int], *options: Any) -> dict[str, Any]:
    command = [sys.executable, shared / "tools/stream_load.py", url, "--body", json.dumps(body), *options]
    command += ["-H", f"Authorization: Bearer {token}"] * bool(token) + [*(f"--pid={pid}" for pid in pids)]
    return json.loads(subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout)


def openai_body(model: str, message: str = "hello {n}") -> dict[str, Any]:
    return {"model": model, "stream": True, "messages": [{"role": "user", "content": message}]}


def report(name: str, figures: dict[str, Any]) -> None:
    print(f"{name:34}", "  ".join(f"{key}={value}" for key, value in figures.items() if value is not None), flush=True)


def seconds(span: dict) -> float:
    return (datetime.fromisoformat(span["ended_at"]) - datetime.fromisoformat(span["started_at"])).total_seconds()


def fill(installation: harness.Installation, rows: int) -> None:
    code = f"import runpy; runpy.run_path({str(Path(__file__).with_name('fill.py'))!r}, {{'ROWS': {rows}}})"
    installation.run("shell", "--no-imports", "-c", code)


def session(installation: harness.Installation) -> harness.Client:
    """A client with the administrator's cookie."""
    (client := harness.Client(installation.url, "session")).get("/login/")
    form = {"username": "admin", "password": installation.run("password", "admin").stdout.strip()}
    client.post("/login/", data=form | {"csrfmiddlewaretoken": client.cookies["aide_csrf"]})
    return client
