"""Sends Schemathesis's cases to every operation in /api/openapi.json, with real keys and ids, by user and app tokens.

It fails on a 500, a traceback in the log, or an answer that the document does not describe. Each generated body is
sent whole, and field by field inside a valid one, as are values that databases and parsers dislike.

Nothing generated is dialled: every address becomes the mock's, and the types that reach databases, buckets, search
services, folders or programs are left out. On PostgreSQL if AIDE_DATABASE_URL is set.
"""

import base64
import hmac
import json
import random
import re
import subprocess
import sys
import time
import uuid
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

ADDRESSES = {"url", "base_url", "server_url", "login_url", "issuer", "webhook", "image"}
# Those with an address, which is then always given: the default is the vendor's.
DIALLING = {"http", "sse", "a2a", "confluence", "yuque", "slack", "feishu", "dingtalk", "oidc", "saml"}
LEFT_OUT = {"sql", "sqlite", "s3", "folder", "stdio", "web_search", "fetch"}
DEEP: Any = json.loads("[" * 250 + "]" * 250)
AWKWARD = [None, "", "\0", "\ud800", "x" * 5000, "{{", -1, 2**31, 2**70, 1e308, float("nan"), True, [], {}, DEEP]
AWKWARD += [[None], [[]], ["\0"], [2**70], {"a": DEEP}, {"a": "\0"}, {"\ud800": 1}, {"a": None}, [{"a": {}}]]
SECRET = "a secret of the fuzzer's, long enough"
NODES = {"start": {"type": "start"}, "ask": {"type": "human", "prompt": "Go?"}, "end": {"type": "end"}}
# A valid definition, by its route and in an order in which they can be made.
VALID: dict[str, dict[str, Any]] = {
    **{route: {} for route in ("category", "cost-centre", "role", "group", "knowledge")},
    "grant": {"permissions": ["run:app"], "groups": ["real"]},
    "model-provider": {"base_url": ""},
    "model": {"provider": "real", "name": "chat"},
    "hook": {"type": "script", "point": "before_run", "code": "def main(event): pass"},
    "dataset": {"knowledge": "real"},
    "source": {
        "type": "pairs",
        "dataset": "real",
        "everyone": True,
        "pairs": [{"question": "Why?", "answer": "Because."}],
    },
    "connector": {"url": ""},
    "glossary": {"terms": "leave, holiday"},
    "tool": {"type": "function", "function": "time"},
    "mcp": {"type": "http"},
    "prompt": {"body": "Be brief."},
    "skill": {"description": "Tidies.", "body": "Tidy."},
    "intent": {"description": "Anything."},
    "agent": {"knowledge": ["real"], "tools": ["real"]},
    "workflow": {"nodes": NODES, "edges": ["start -> ask", "ask -> end"], "webhook_secret": SECRET},
    "app": {"target": "agent/real", "publish": True},
    "channel": {"type": "slack", "app": "real", "signing_secret": SECRET, "bot_token": "token"},
    "budget": {"tokens": 10**9},
    "rate-limit": {"per_minute": 10**6},
    "sensitive-policy": {"rules": [{"words": ["forbidden"]}]},
    "benchmark/dataset": {"samples": [{"input": "Why?"}]},
    "benchmark/evaluator": {"type": "latency", "seconds": 60},
    "benchmark/experiment": {"target": "app/real", "dataset": "real", "evaluators": ["real"]},
    "schedule": {"target": "agent/real", "message": "Hello"},
    "alert": {"metric": "latency", "above": 999},
    "identity-provider": {"type": "feishu", "client_id": "id", "client_secret": "secret"},
    "setting": {"value": 30},
}
# How a definition is put to use after a change to it was accepted.
USES = {
    "agent": ("agent-runtime/chat", {"agent": "spare", "message": "Why?"}),
    "app": ("app-runtime/chat", {"app": "spare", "message": "Why?"}),
    "workflow": ("workflow-execution/", {"workflow": "spare"}),
    "tool": ("tool-runtime/call", {"tool": "spare"}),
    "knowledge": ("retrieval/search", {"knowledge": ["spare"], "query": "Why?"}),
    "connector": ("retrieval/search", {"connectors": ["spare"], "query": "Why?"}),
    "model": ("../v1/chat/completions", {"model": "spare", "messages": [{"role": "user", "content": "Why?"}]}),
}
# Gives a conversation what only a model's choices would: a memory, a file and an escalation.
PLANT = """
import json
from aide.agents.models import Memory
from aide.core.access import acting_as
from aide.core.models import Group, Tenant, User
from aide.runs import files
from aide.runs.models import Conversation, Handoff
with acting_as(Tenant.objects.get().system()):
    User.objects.get().groups.add(group := Group.named("real"))
    made = {}
    for talk in Conversation.objects.all():
        mine = {"owner": talk.owner, "conversation": talk}
        Handoff.objects.create(conversation=talk, group=group, reason="Asked.")
        file = files.keep("a.md", b"a", "a", space=talk.pk, conversation=talk)
        type(file).objects.filter(pk=file.pk).update(**mine)
        memory = Memory.objects.create(source=talk.pk, kind="fact", text="a", **mine)
        made[str(talk.pk)] = {"memories": memory.pk, "spaces": file.pk, "files": file.pk, "escalation": talk.pk}
    group.outdate_caches()
print(json.dumps(made, default=str))
"""


def generate(document: str, seed: int, count: int) -> None:
    """Runs in Schemathesis's own environment, and sends nothing."""
    import hypothesis
    import schemathesis

    cases = defaultdict(list)
    for operation in (each.ok() for each in schemathesis.openapi.from_path(document).get_all_operations()):
        for mode in schemathesis.GenerationMode:

            @hypothesis.seed(seed)
            @hypothesis.settings(
                max_examples=count,
                database=None,
                deadline=None,
                phases=["generate"],
                suppress_health_check=list(hypothesis.HealthCheck),
            )
            @hypothesis.given(operation.as_strategy(generation_mode=mode))
            def keep(case: Any) -> None:
                body = case.body if isinstance(case.body, dict | list | str | int) else None
                cases[case.operation.label].append({"path": case.path_parameters, "query": case.query, "body": body})

            with suppress(BaseException):  # an operation with no input has no negative case
                keep()
    json.dump(cases, sys.stdout, default=str)


def contained(value: Any, mock: str) -> Any:
    """With no address but the mock's, and no type that is left out."""
    if isinstance(value, str):
        return mock if "://" in value else "left-out" if value.strip() in LEFT_OUT else value
    if isinstance(value, list):
        return [contained(each, mock) for each in value]
    if not isinstance(value, dict):
        return value
    named = (ADDRESSES & value.keys()) | ({"url"} if str(value.get("type")).strip() in DIALLING else set())
    kept = {name: [mock] if name == "urls" else contained(each, mock) for name, each in value.items()}
    return kept | dict.fromkeys(named, mock)


def signatures(body: str) -> dict[str, str]:
    """Those of a workflow's webhook, and of Slack."""
    id, now = uuid.uuid4().hex, str(int(time.time()))
    ours, slacks = (
        hmac.digest(SECRET.encode(), f"{head}{body}".encode(), "sha256") for head in (f"{id}.{now}.", f"v0:{now}:")
    )
    headers = {"webhook-id": id, "webhook-timestamp": now, "webhook-signature": f"v1,{base64.b64encode(ours).decode()}"}
    return headers | {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={slacks.hex()}"}


class Fuzzer:
    def __init__(self, installation: Any, mock: str, seed: int) -> None:
        from rig import harness

        self.mock, self.chance = mock, random.Random(seed)
        self.statuses, self.faults = defaultdict[str, Counter](Counter), dict[tuple[str, str], str]()
        self.user = user = harness.Client(installation.url, installation.run("token", "user/admin").stdout)
        self.document = user.ok("GET", "/api/openapi.json")
        for route in VALID:
            self.make(route, "real")
        self.make("model", "embed", kind="embedding")
        user.ok("PATCH", "/api/model/real/", {"default": True})
        tokens = [user.ok("POST", "/api/app-token/", {"app": "real", "origins": o}) for o in ([], [mock[:-3]], [])]
        self.app, self.public = (harness.Client(installation.url, each["token"]) for each in tokens[:2])
        talks = {client: client.chat(app="real")["conversation"] for client in (user, self.app)}
        planted = json.loads(installation.run("shell", "-v0", "-c", PLANT).stdout)
        experiment = user.stopped(user.ok("POST", "/api/benchmark/experiment/real/run", {})["id"])
        shared = {"app-token": tokens[2]["id"], "report": experiment["id"]}
        shared["document"] = user.upload("a.md", "Why? Because.", "real", dataset="real")["id"]
        self.ids = {client: shared | planted[talk] for client, talk in talks.items()}

    def make(self, route: str, key: str, **fields: Any) -> str:
        key = {"real": "keep_calls_days", "spare": "keep_traces_days"}[key] if route == "setting" else key
        self.user.delete(f"/api/{route}/{key}/")
        self.user.ok("POST", f"/api/{route}/", contained({"key": key, **VALID[route], **fields}, self.mock))
        return key

    def valid(self, client: Any, method: str, path: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """Path parameters and a body that the operation accepts."""
        route, named = path.removeprefix("/api/").partition("/{")[0].strip("/"), {"key": "real", "month": "2027-01"}
        if route in VALID and path.endswith((f"{route}/", "{key}/")):
            key = self.make(route, "spare")
            if method == "POST":
                self.user.delete(f"/api/{route}/{key}/")
            return {"key": key}, {"key": key, **VALID[route]}
        run, ids = client.chat(app="real"), self.ids[client]
        step = client.ok("GET", f"/api/run/{run['id']}/steps")["results"][0]["id"]
        if path.endswith(("resume", "run/{id}/replay", "pauses")):
            run = self.user.flow("real")
        if path.endswith("skill/{key}/approve/"):
            self.user.ok("POST", "/api/skill/real/submit/")
        if path.endswith("retry"):
            self.make("model", "spare", name="broken")
            self.make("agent", "spare", model="spare")
            run = self.user.chat(agent="spare")
            self.user.ok("DELETE", "/api/agent/spare/")
        ids |= {
            "run": run["id"],
            "trace": run["id"],
            **dict.fromkeys(("conversations", "agent-session"), run["conversation"]),
        }
        ids |= {
            kind: self.user.ok("GET", f"/api/{kind}/?limit=1")["results"][0]["id"] for kind in ("llm-usage", "chunk")
        }
        known = {
            **dict.fromkeys(("app", "agent", "tool", "workflow", "dataset"), "real"),
            **dict.fromkeys(("message", "query", "text", "title", "input", "question", "answer"), "Why?"),
            "knowledge": ["real"] if "search" in path or "chat" in path else "real",
            "model": "embed" if "embed" in path else "real",
            "messages": [{"role": "user", "content": "Why?"}],
            **{"run": run["id"], "step": step, "node": "end", "rating": "down", "version": "1.0.0"},
            **{"token": (run["pause"] or {}).get("token"), "values": {"approved": True} if "resume" in path else {}},
        }
        body = {name: known[name] for name in self.fields(method, path) if name in known}
        if "{tenant}" in path:
            body = {"type": "url_verification", "challenge": "a", "event": {}}
        return named | {"id": ids.get(route.rpartition("/")[2]), "tenant": "default"}, body

    def fields(self, method: str, path: str) -> list[str]:
        content = self.document["paths"][path][method.lower()].get("requestBody", {}).get("content", {})
        name = content.get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
        properties = self.document["components"]["schemas"].get(name, {}).get("properties", {})
        return [name for name, field in properties.items() if not field.get("readOnly")]

    def operation(self, client: Any, method: str, path: str, cases: list[dict[str, Any]]) -> None:
        named, body = self.valid(client, method, path)
        query = {"app": "real"} if "app-runtime" in path else {"model": "real"} if "graph-cost" in path else {}
        parameters = [p["name"] for p in self.document["paths"][path][method.lower()].get("parameters", ())]
        bodies = [case["body"] for case in cases if case["body"] is not None]
        singles = [(name, value) for each in bodies if isinstance(each, dict) for name, value in each.items()]
        singles = self.chance.sample(singles, min(len(singles), 30))
        tries = 1 if method == "PUT" else 4
        singles += [
            (n, v)
            for n in dict.fromkeys([*self.fields(method, path), *body])
            for v in self.chance.sample(AWKWARD, tries)
        ]
        attempts = [
            (named, query, each) for each in [body, *(body | {name: value} for name, value in singles), *bodies]
        ]
        if not body and not self.fields(method, path):
            attempts = [(named, query, each) for each in [None, *bodies]]
        attempts += [(named, query | case["query"], body) for case in cases if case["query"]]
        attempts += [(named | case["path"], query, body) for case in cases[::3] if case["path"]]
        for name, odd in ((name, odd) for name in parameters for odd in ("\0", "9" * 30)):
            attempts.append(
                (named | {name: odd}, query, body) if f"{{{name}}}" in path else (named, query | {name: odd}, body)
            )
        for attempt in attempts:
            self.send(client, method, path, *attempt)

    def send(self, client: Any, method: str, path: str, named: Any, query: Any, body: Any) -> None:
        route = path.removeprefix("/api/").removesuffix("{key}/").strip("/")
        if route == "model-provider" and isinstance(body, dict):
            body = body | {"type": "openai", "base_url": ""}
        url = path.format(**{name: quote(str(v), "", errors="replace") for name, v in named.items()})
        sent: Any = {"content": json.dumps(contained(body, self.mock)), "headers": {"Content-Type": "application/json"}}
        if "{tenant}" in path:
            sent["headers"] |= signatures(sent["content"])
        if path.endswith(("/import", "/files")):
            text = json.dumps(body) if body else "input\nWhy?"
            sent = {"files": {"file": ("a.csv", text.encode())}}
        query = {name: str(value).encode(errors="replace").decode() for name, value in query.items()}
        answer = client.request(method, url, params=query, **(sent if method in ("POST", "PUT", "PATCH") else {}))
        self.statuses[f"{method} {path}"][answer.status_code] += 1
        answers = [(self.undescribed(method, path, answer), answer)]
        if answer.is_success and method == "PATCH" and route in USES:
            answers.append((None, self.user.post(f"/api/{USES[route][0]}", json=USES[route][1])))
        if answer.is_success and method == "POST" and route in VALID:
            self.user.delete(f"{url}{quote(answer.json()['key'])}/")
        if answer.is_success and method == "PATCH" and route in VALID:
            self.make(route, "spare")
        for fault, each in answers:
            if fault := "500" if each.status_code == 500 or '"code":"internal"' in each.text else fault:
                self.faults.setdefault((f"{method} {path}", fault), ascii([url, query, body])[:300])

    def undescribed(self, method: str, path: str, answer: Any) -> str | None:
        from aide.core.schemas import problem

        responses = self.document["paths"][path][method.lower()]["responses"]
        media = answer.headers.get("Content-Type", "").partition(";")[0]
        if not answer.is_success:
            return None if media.endswith("json") else f"status {answer.status_code} as {media}"
        if (described := responses.get(str(answer.status_code))) is None:
            return f"status {answer.status_code}"
        if answer.content and media not in described.get("content", ()):
            return f"content of {media}"
        if (
            media != "application/json"
            or not answer.content
            or self.statuses[f"{method} {path}"][answer.status_code] > 2
        ):
            return None
        schema = described["content"][media]["schema"] | {"components": self.document["components"]}
        return problem(schema, answer.json(), "answer")

    def run(self, cases: dict[str, list[Any]], only: str) -> None:
        """What destroys comes last, so that the others find their objects."""
        operations = [(method.upper(), path) for path, each in self.document["paths"].items() for method in each]
        last = ("hand-back", "document/{id}/", "personal-data", "app-token/{id}/")
        operations.sort(key=lambda each: (each[0] == "DELETE", [each[1].endswith(end) for end in last[::-1]]))
        for method, path in (each for each in operations if re.search(only, " ".join(each))):
            by_app = path.startswith(("/api/app-runtime/", "/api/run/", "/api/chat/", "/v1/"))
            for client in (self.user, self.app)[: 1 + by_app]:
                try:
                    self.operation(client, method, path, cases.get(f"{method} {path}", []))
                except AssertionError as error:
                    self.faults[f"{method} {path}", "a valid request was refused"] = str(error)
            if path.endswith("visitor"):
                for body in ({}, *({"identity": each} for each in AWKWARD)):
                    self.send(self.public, method, path, {}, {}, body)
            if (route := path.removeprefix("/api/").removesuffix("{key}/").strip("/")) in VALID:
                self.user.delete(f"/api/{route}/spare/")


def main() -> None:
    import argparse

    from rig import harness, report

    from aide.testing import ScriptedProvider

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("venv", type=Path, help="a virtual environment with Schemathesis 4")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=3, help="valid cases to generate for an operation, and invalid")
    parser.add_argument("--cases", type=Path, help="keeps the generated cases, or has them from an earlier run")
    parser.add_argument("--only", default="", help="a pattern for `METHOD PATH`")
    options = parser.parse_args()
    installation = harness.Installation(allowed_networks="127.0.0.1", lease_seconds="")
    installation.env.pop("PYTHONPATH")  # the tests' own plugin, which fails on purpose
    with closing(ScriptedProvider()) as provider:
        provider.script("chat", "Because [1].")
        provider.fail("broken", 400)
        try:
            fuzzer = Fuzzer(installation.up(), provider.url, options.seed)
            if not (kept := options.cases or installation.home / "cases.json").exists():
                (document := installation.home / "openapi.json").write_text(json.dumps(fuzzer.document))
                command = [
                    options.venv.resolve() / "bin/python",
                    Path(__file__).resolve(),
                    "generate",
                    document,
                    options.seed,
                    options.count,
                ]
                kept.write_bytes(subprocess.check_output(list(map(str, command)), cwd=installation.home))
            fuzzer.run(json.loads(kept.read_text()), options.only)
        finally:
            tracebacks = re.findall(r"^\d{4}-.* ERROR (?:.*\n(?!\d{4}-))*.*", installation.log.read_text(), re.M)
            installation.remove()
    for text in {each.strip().rpartition("\n")[2][:60]: each for each in tracebacks}.values():
        head, *lines = text.strip().splitlines()
        print(
            head, *[line for line in lines if re.search(r'File ".*/(aide|plugins)/', line)][-3:], *lines[-1:], sep="\n"
        )
    for (operation, fault), case in fuzzer.faults.items():
        print(f"{operation}: {fault}\n  {case}")
    refused = {name: dict(seen) for name, seen in fuzzer.statuses.items() if min(seen) >= 300}
    for name, seen in refused.items():
        report(f"No 2xx: {name}", {str(status): count for status, count in seen.items()})
    total = sum(fuzzer.statuses.values(), Counter())
    figures = {"cases": total.total(), "accepted": sum(count for status, count in total.items() if status < 300)}
    figures |= {"operations": len(fuzzer.statuses), "with_2xx": len(fuzzer.statuses) - len(refused)}
    report("Fuzzing", figures | {"faults": len(fuzzer.faults), "errors_logged": len(tracebacks)})
    sys.exit(bool(fuzzer.faults or tracebacks))


if __name__ == "__main__":
    generate(sys.argv[2], *map(int, sys.argv[3:])) if sys.argv[1:2] == ["generate"] else main()
