"""Every route, as each role and as another tenant. A route that the tables lack fails here."""

import json
import re

import pytest
from django.urls import get_resolver
from harness import Client
from test_console import busy  # noqa: F401
from test_socket import ask, opened
from websockets.exceptions import InvalidStatus

from aide.agents.models import Memory
from aide.api import protocols, rest
from aide.console.admin import site
from aide.core.models import Definition, Group
from aide.runs import files
from aide.runs.models import Handoff, Run

# The ready roles; `t` is an app's token, `n` nobody, and `x` another tenant's administrator.
ROLES = {"A": "administrator", "B": "builder", "K": "knowledge-editor", "O": "operator", "D": "auditor", "U": "user"}
STAFF, PEOPLE, ALL = "ABKOD", "ABKODU", "ABKODUtn"
# Who views and who changes each model, through its usual REST routes and console pages. `own` rows are nobody's here.
MODELS = {
    "App AppToken Channel Category Agent Prompt Intent Workflow Tool Server": ("ABO", "AB"),
    "Knowledge Dataset Source Connector Glossary Document Chunk Proposal": ("ABK", "ABK"),
    "Skill Evaluator Experiment evals.Dataset": ("AB", "AB"),
    "Hook": ("AB", "A"),
    "Model": ("ABKO", "AO"),
    "Provider Alert Schedule": ("AO", "AO"),
    "Budget RateLimit CostCentre": ("AOD", "AO"),
    "Policy": ("ABD", "A"),
    "Preference": ("AOD", "A"),
    "User Group Role Grant UserToken IdentityProvider": ("AD", "A"),
    "Usage DailyUsage": ("ABOD", ""),
    "AuditEntry": ("AD", ""),
    "Run Conversation Feedback Review": ("own", "own"),
    "Tenant": ("", ""),
}
CHAT = {"messages": [{"role": "user", "content": "a"}]}
# Every other route: its method, who gets past its guard, and a body that is valid. An {id} is another person's.
ROUTES = {
    "GET /healthz /api/identity/keys /api/docs /api/openapi.json /embed/widget.js /login/ /login/reset/": ALL,
    "GET / /language/ /admin/login/ /admin/password_change/ /logout/ /admin/logout/": "redirects",
    "GET /login/code/ /login/password/{token}/ /embed/{key} /sso/{tenant}/{key}/metadata /admin/{url}": "",
    "GET /sso/{tenant}/{key}/start /sso/{tenant}/{key}/callback /account/connect/{key}/": "redirects",
    "GET /admin/r/{content_type_id}/{object_id}/ /admin/autocomplete/": "",
    "GET /chat/ /chat/{key} /inbox/ /skills/ /memory/ /files/ /privacy/": PEOPLE,
    "GET /account/ /account/password/ /account/totp/": PEOPLE,
    "GET /debug/{key}": "AB",
    "POST /inbox/{id} /memory/{id} /files/{id}": "",
    "GET /admin/ /admin/search/ /admin/import/ /admin/jsi18n/ /admin/password_change/done/": STAFF,
    "GET /admin/{app_label}/": "AD",
    "GET /admin/core/user/import/": "A",
    "GET /admin/knowledge/document/{object_id}/read/ /admin/knowledge/document/{object_id}/file/": "ABK",
    "GET /admin/knowledge/knowledge/{object_id}/test/ /api/document/{pk}/file/ /api/source/{key}/sync/": "ABK",
    "POST /api/document/{pk}/questions/ /api/document/{pk}/reprocess/ /api/document/{pk}/copy/": (
        "ABK",
        {"dataset": "kb"},
    ),
    "POST /admin/knowledge/document/{object_id}/act/": "redirects",
    "GET /admin/core/costcentre/{object_id}/statement/": "AOD",
    "GET /admin/publishing/app/{object_id}/versions/ /admin/tools/tool/{object_id}/test/": "ABO",
    "GET /api/app/{key}/versions": "ABO",
    "GET /admin/tools/server/{object_id}/tools/ /admin/workflows/workflow/{object_id}/editor/": "ABO",
    "GET /api/mcp/{key}/check/": "ABO",
    "POST /admin/workflows/workflow/{object_id}/call/": ("ABO", {"call": "history"}),
    "GET /admin/agents/skill/{object_id}/test/": "AB",
    "GET /admin/llm/model/{object_id}/test/": "ABKO",
    "POST /api/mcp/{key}/approve/ /api/skill/{key}/submit/": "AB",
    "POST /api/skill/{key}/approve/ /api/skill/{key}/reject/": "A",
    "POST /api/app/{key}/rollback": ("AB", {"version": "1.0.0"}),
    "GET /api/statement/{month}": "ABOD",
    "POST /api/token": PEOPLE,
    "POST /api/chat/poll /api/chat/ticket": PEOPLE + "t",
    "POST /api/document/upload/": ("ABK", {"knowledge": "kb"}),
    "GET /admin/knowledge/knowledge/{object_id}/graph/ /admin/knowledge/knowledge/{object_id}/entity/": "ABK",
    "GET /api/knowledge/{key}/graph-cost/": "ABK",
    "GET /metrics /plugins/{plugin}/ /api/plugins/{plugin}/{route}": "ABOD",
    "POST /api/plugins/{plugin}/{route}": "ABOD",
    "GET /api/missing-plugins": PEOPLE + "t",
    "GET /admin/plugins/": "",
    "GET /admin/unanswered/": STAFF,
    "GET /admin/evals/dataset/{object_id}/samples/ /admin/evals/experiment/{object_id}/results/": "AB",
    "GET /admin/evals/experiment/{object_id}/start/ /admin/observing/schedule/{object_id}/start/": "redirects",
    "GET /admin/publishing/app/{object_id}/release/": "redirects",
    "GET /admin/runs/run/{object_id}/replay/ /admin/runs/run/{object_id}/keep/ /api/benchmark/report/{id}": "",
    "POST /api/schedule/{key}/run/": "AO",
    "POST /api/benchmark/experiment/{key}/run": "AB",
    "POST /api/benchmark/dataset/{key}/import": PEOPLE + "t",  # with no file, it stops short of its guard
    "POST /api/benchmark/dataset/{key}/from-run": ("", {"run": "{id}"}),
    "POST /api/trace/{id}/replay": ("", {"step": "{id}"}),
    "POST /api/app-runtime/chat": (PEOPLE + "t", {"app": "bot", "message": "a"}),
    "POST /v1/chat/completions": (PEOPLE + "t", {"model": "bot", **CHAT}),
    "POST /v1/embeddings": ("ABKO", {"model": "embed", "input": "a"}),
    "POST /api/agent-runtime/chat": ("AB", {"agent": "bot", "message": "a"}),
    "POST /api/tool-runtime/call": ("AB", {"tool": "clock"}),
    "POST /api/workflow-execution/": ("AB", {"workflow": "flow"}),
    "POST /api/retrieval/search": ("ABK", {"knowledge": ["kb"], "query": "apples"}),
    "POST /api/app-runtime/files /mcp /a2a/{key} /agui/{key}": PEOPLE + "t",
    "GET /a2a/{key}/.well-known/agent-card.json /v1/models /api/run/pauses /api/escalation/": PEOPLE + "t",
    "GET /api/app-runtime/conversations /api/app-runtime/memories /api/app-runtime/spaces": PEOPLE + "t",
    "GET /api/app-runtime/personal-data": PEOPLE + "t",
    "GET /api/run/{id} /api/run/{id}/events /api/run/{id}/steps /api/escalation/{id} /api/app-runtime/files/{id}": "",
    "DELETE /api/app-runtime/conversations/{id} /api/app-runtime/memories/{id} /api/app-runtime/spaces/{id}": "",
    "POST /api/run/{id}/cancel /api/run/{id}/retry /api/app-runtime/spaces/{id}/rollback /api/app-runtime/visitor": "",
    "POST /api/escalation/{id}/claim /api/escalation/{id}/hand-back": "",
    "POST /api/webhook/{tenant}/{key} /api/im/{tenant}/{key}": "",
    "POST /api/escalation/{id}/reply": ("", {"text": "a"}),
    "POST /api/run/{id}/resume": ("", {"token": "a", "values": {}}),
    "POST /api/run/{id}/replay": ("", {"node": "start"}),
    "POST /api/app-runtime/spaces/{id}/propose": ("", {"knowledge": "kb"}),
    "POST /api/app-runtime/feedback": ("", {"run": "{id}", "rating": "up"}),
}


def routes(patterns, prefix="/"):
    for each in patterns:
        path = prefix + re.sub(
            r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>", lambda m: f"{{{m[1] or m[2]}}}", str(each.pattern)
        )
        path = path.replace("^", "").replace("$", "")
        yield from routes(each.url_patterns, path) if hasattr(each, "url_patterns") else [path]


def usual():
    """The method, route, model and audience of what every model has."""
    rights = {name: who for names, who in MODELS.items() for name in names.split()}
    for model, admin in site._registry.items():
        (view, change), root = (
            rights.get(model._meta.label) or rights[model.__name__],
            f"/admin/{model._meta.app_label}/{model._meta.model_name}/",
        )
        lists, view, change = (STAFF, "", "") if view == "own" else (view, view, change)
        yield "GET", root, model, lists
        yield "GET", root + "{object_id}/change/", model, view
        yield "GET", root + "add/", model, change * ("add" in admin.offers)
        yield "GET", root + "{object_id}/delete/", model, change * ("delete" in admin.offers)
        yield from (("GET", root + page, model, "redirects") for page in ("{object_id}/", "{object_id}/history/"))
    for prefix, viewset, _ in rest.router.registry:
        (view, change), detail = (
            rights.get(viewset.model._meta.label) or rights[viewset.model.__name__],
            f"/api/{prefix}/{{{viewset.lookup_field}}}/",
        )
        yield "GET", f"/api/{prefix}/", viewset.model, PEOPLE if view == "own" else view
        for method, action, who in [
            ("GET", "retrieve", view),
            ("PATCH", "partial_update", change),
            ("DELETE", "destroy", change),
        ]:
            if hasattr(viewset, action):
                yield method, detail, viewset.model, who.replace("own", "")
        if hasattr(viewset, "create"):
            yield "POST", f"/api/{prefix}/", viewset.model, change


def table():
    models = {f"/admin/{model._meta.app_label}/{model._meta.model_name}/": model for model in site._registry}
    models |= {f"/api/{prefix}/": viewset.model for prefix, viewset, _ in rest.router.registry}
    rows = [(*row, {}) for row in usual()]
    for line, entry in ROUTES.items():
        (method, *paths), (who, body) = line.split(), entry if isinstance(entry, tuple) else (entry, {})
        rows += [(method, path, models.get(path.partition("{")[0]), who, body) for path in paths]
    return rows


def test_the_tables_know_every_route():
    served = {
        path for conf in ("aide.api.urls", "aide.config.urls") for path in routes(get_resolver(conf).url_patterns)
    }
    served |= {"/mcp", *(f"/{protocol}/{{key}}/{rest}".rstrip("/") for protocol, rest in protocols.ROUTES)}
    assert served == {path for _, path, *_ in table()}


@pytest.mark.timeout(600)
def test_each_route_lets_in_just_those_it_should(busy, rival, server, sign_in):  # noqa: F811
    theirs = busy.app.chat("apples, in private", user="owner")
    rival.api.ok("DELETE", "/api/app/bot/")
    clients = {letter: busy.member(role) for letter, role in ROLES.items()} | {"x": rival.member("administrator")}
    sessions = {letter: sign_in(client) for letter, client in clients.items()}
    clients |= {"t": busy.app, "n": Client(server.url, "none")}
    with busy.acting():
        talk, owner = theirs["conversation"], f"app:{Definition.find('app/bot').pk}:owner"
        Handoff.objects.create(conversation_id=talk, group=Group.named("staff"), reason="in private")
        file = files.keep("in private", b"", space=talk, conversation_id=talk)
        type(file).objects.update(owner=owner)
        memory = Memory.objects.create(owner=owner, conversation_id=talk, source=talk, kind="fact", text="in private")
        ids = {
            "memor": memory.pk,
            "files": file.pk,
            "spaces": file.pk,
            "run": theirs["id"],
            **dict.fromkeys(("feedback", "trace", "report"), theirs["id"]),
            "": talk,
        }
        first = {model: model.objects.order_by("pk").last() for _, _, model, *_ in table() if model}
        first[Run] = Run.objects.get(pk=theirs["id"])
        first[type(busy.api.user)], first[type(busy.tenant)] = busy.member().user, busy.tenant

    def check(row):
        method, route, model, who, body = row
        id = next(pk for word, pk in ids.items() if word in route.replace("runtime", ""))
        names = {"id": id, "tenant": busy.tenant.key, "month": "2027-01", "app_label": "signin", "content_type_id": 1}
        names |= {
            "plugin": "probe",
            "route": "echo",
            "key": getattr(first.get(model), "key", "bot"),
            **dict.fromkeys(("pk", "object_id"), getattr(first.get(model), "pk", 1)),
        }
        path = re.sub(r"{(\w+)}", lambda m: str(names.get(m[1], "unknown")), route) + "?app=bot&model=chat" * bool(
            re.search("runtime|graph-cost", route)
        )
        by_token = path.startswith(("/api/", "/v1/", "/metrics", "/mcp", "/a2a/", "/agui/"))
        for letter, client in clients.items():
            if (method == "DELETE" and letter in who) or (letter == "t" and "{id}" in str(row) and who == ""):
                continue  # it would succeed: an app's secret token speaks for all of that app's users
            client = client if by_token else sessions.get(letter, client)
            sent = json.dumps(body).replace("{id}", str(id)) if method in ("POST", "PATCH") else None
            answer = client.request(method, path, content=sent, headers={"Content-Type": "application/json"})
            admitted = answer.status_code not in (301, 302, 401, 403, 404)
            if answer.status_code >= 500 or "in private" in answer.text or "sk-very-secret" in answer.text:
                yield method, route, letter, "fails or leaks"
            elif letter == "x":
                foreign = re.search("{(pk|object_id|id)}", route) and admitted
                if foreign or re.search("apples|alert\\(1\\)|>(clock|staff|sales|kb)<", answer.text):
                    yield method, route, letter, "leaks"
            elif admitted != (letter in who) if who != "redirects" else answer.status_code == 200:
                yield method, route, letter, answer.status_code

    messages = [
        ({"type": "chat", "app": "bot", "message": "a"}, PEOPLE + "t"),
        ({"type": "try", "agent": "bot", "message": "a", "changes": {"prompt": "", "model": None, "tools": []}}, "ABx"),
        *(({"type": kind, "run": theirs["id"]}, "") for kind in ("follow", "cancel")),
        ({"type": "resume", "run": theirs["id"], "token": "a", "values": {}}, ""),
    ]
    for letter, client in clients.items():
        for message, who in messages[: 2 if letter == "t" else None]:
            try:
                with opened(server, Authorization=client.headers["Authorization"]) as socket:
                    admitted = next(ask(socket, **message))["type"] != "error"
            except InvalidStatus:
                admitted = False
            assert admitted == (letter in who), (letter, message)

    # Last, since the other tenant's administrator really deletes its own objects of the same keys.
    assert [fault for row in table() for fault in check(row)] == []
