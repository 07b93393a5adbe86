import json
import subprocess
import sys
import venv
from html import unescape
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from harness import INHERITED, ROOT, SITE, Client, until
from test_docs import write_example_plugin, write_plugin

from aide import registry
from aide.api.pages import POLICY
from aide.console.site import url
from aide.core import bundles
from aide.core.models import Definition
from aide.sdk import Html


def passes(*command, cwd=None, env=INHERITED):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(400)
def test_a_generated_plugin_installs_passes_and_runs(installation, provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call_command("newplugin", "kind-words")
    venv.create(clean := tmp_path / "clean", with_pip=True)
    platform = [path for path in sys.path if path.endswith("site-packages") or Path(path) in (ROOT, ROOT / "plugins")]
    (next(clean.glob("lib/*/site-packages")) / "platform.pth").write_text("\n".join(platform))
    python, package = str(clean / "bin/python"), tmp_path / "aide-kind-words"
    passes(python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", package)
    unreachable = INHERITED | {"AIDE_DATABASE_URL": f"sqlite:///{tmp_path}/not/there"}
    assert "1 passed" in passes(python, "-m", "pytest", cwd=package, env=unreachable)

    write_example_plugin(tmp_path)
    installation.command = [python, *installation.command]
    installation.env["PYTHONPATH"] = str(tmp_path)
    nodes = {
        "start": {"type": "start"},
        "kind": {"type": "kind-words", "text": "Pay."},
        "end": {"type": "end", "outputs": {"said": "{{ kind.text }}"}},
    }
    installation.apply(
        {
            "providers": {"fake": {"base_url": provider.url}},
            "models": {"chat": {"provider": "fake", "name": "chat", "default": True}},
            "workflows": {"flow": {"nodes": nodes, "edges": ["start -> kind", "kind -> end"]}},
        }
    )
    password = installation.run("password", "admin").stdout.split()[-1]
    client = Client(installation.up().url, "session")
    client.get("/login/")
    form = {"username": "admin", "password": password, "csrfmiddlewaretoken": client.cookies["aide_csrf"]}
    assert client.post("/login/", data=form).status_code == 302
    assert '"kind-words": {"label": "Kind words"' in client.get("/admin/workflows/workflow/1/editor/").text
    provider.script("chat", "Please pay.")
    assert client.flow()["outputs"]["said"] == "Please pay."
    assert "aide-kind-words 0.1.0" in client.get("/admin/plugins/").text
    assert client.ok("GET", "/api/plugins/desk/me") == {"tenant": "default", "name": "admin"}
    assert "Hello, <b>admin</b>." in client.get("/plugins/desk/").text


def test_newplugin_refuses_bad_names_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "aide-mine").mkdir()
    refusals = dict.fromkeys(("../up", "Big", "1st", "a-", "a\n", "", "a" * 41), "lower-case")
    for name, why in (refusals | {"tools": "taken", "llm": "taken", "mine": "exists"}).items():
        with pytest.raises(CommandError, match=why):
            call_command("newplugin", name)
    assert list(tmp_path.rglob("*")) == [tmp_path / "aide-mine"]


def test_broken_plugins_are_listed_with_their_cause(server, tmp_path):
    hook = "from aide import sdk\n@sdk.hookimpl\ndef {}():\n    return {}\n".format
    broken = {
        "unloadable": ("import not_there", "did not load: ModuleNotFoundError"),
        "misspelt": (hook("aide_nodez", "[]"), "unknown hook 'aide_nodez'"),
        "raising": (hook("aide_engines", "1 / 0"), "failed in aide_engines: ZeroDivisionError"),
        "unguarded": (hook("aide_extensions", "[type('E', (sdk.Extension,), {'name': 'e'})]"), "`permission`"),
        "unmarked": ("def aide_nodes(): pass", "marked @sdk.hookimpl"),
        "instance": (hook("aide_tools", "[sdk.Function()]"), "subclasses of Function"),
        "unlabelled": (hook("aide_nodes", "[type('N', (sdk.Node,), {'name': 'n'})]"), "N needs `label`"),
        "a_twin": (hook("aide_engines", "[type('E', (sdk.Engine,), {'name': 'keyword'})]"), "taken by aide_engines"),
        "secretive": (
            "import pydantic\n"
            + hook("aide_strategies", "[type('S', (sdk.Strategy,), {'name': 's', 'Config': Keyed})]")
            + "class Keyed(sdk.Config):\n    key: pydantic.SecretStr",
            "not encrypted",
        ),
    }
    for name, (code, _) in broken.items():
        write_plugin(tmp_path, name, code)
    path = {"PYTHONPATH": f"{tmp_path}:{SITE}"}
    listed = {each["name"]: each for each in json.loads(server.run("plugins", "--json", **path).stdout)}
    assert (listed["aide_probe"]["version"], listed["aide_probe"]["registers"]["aide_nodes"]) == ("1", ["mark"])
    script = "import json, aide.registry; print(json.dumps(aide.registry.failures()))"
    failures = json.loads(passes(sys.executable, "-c", script, env=INHERITED | path))
    assert failures.keys() == broken.keys() and registry.failures() == {}
    text = server.run("plugins", **path).stdout
    for name, (_, cause) in broken.items():
        assert cause in failures[name] and cause in text and listed[name]["problems"] == [failures[name]]


def test_routes_know_the_caller_and_keep_to_their_permission(company, server):
    auditor, echo = company.member("auditor"), "/api/plugins/probe/echo"
    answer = auditor.ok("POST", f"{echo}?a=1", {"b": 2})
    assert (answer["query"], answer["body"]) == ({"a": "1"}, {"b": 2})
    assert (answer["caller"]["tenant"], answer["caller"]["id"]) == (company.tenant.key, f"user:{auditor.user.pk}")
    assert "view:usage" in company.member("user").get(echo).json()["detail"]
    assert [each.get(echo).status_code for each in (company.app, Client(server.url, "none"))] == [403, 401]
    assert auditor.post(echo, content="{").status_code == 400
    assert auditor.delete(echo).status_code == auditor.get("/api/plugins/nobody/echo").status_code == 404


def test_a_page_keeps_text_as_text(company, server, sign_in):
    auditor, user, page = sign_in(company.member("auditor")), sign_in(company.member("user")), "/plugins/probe/"
    assert "Probe &lt;page&gt;" in auditor.get("/chat/").text and page not in user.get("/chat/").text
    assert [each.get(page).status_code for each in (user, Client(server.url, "none"))] == [404, 302]
    shown = auditor.get(page, params={"say": "<i>{0}</i>"})
    assert "&lt;i&gt;{0}&lt;/i&gt;" in shown.text and 'class="brand"' in shown.text
    assert shown.headers["Content-Security-Policy"] == f"{POLICY}'none'"
    plainly, badly = (auditor.get(page, params={"fail": how}) for how in ("plainly", "badly"))
    assert (plainly.status_code, badly.status_code) == (400, 500)
    assert "It is &lt;shut&gt;." in plainly.text and "shut" not in badly.text
    assert Html("<p title='{t}'>{}</p>", [Html("<br>"), "<"], t="'").markup == "<p title='&#x27;'><br>&lt;</p>"


GONE = """
from aide import sdk
for hook, base in dict(
    tool_types=sdk.ToolType, tools=sdk.Function, sources=sdk.Source, run_hooks=sdk.RunHook, channels=sdk.Channel,
    evaluators=sdk.Evaluator, strategies=sdk.Strategy, engines=sdk.Engine, nodes=sdk.Node,
).items():
    class Gone(base):
        "It is about to go."
        name = label = "gone"
        class Config(sdk.Config):
            colour: str = ""
    globals()[f"aide_{hook}"] = sdk.hookimpl((lambda cls: lambda: [cls])(Gone))
"""
ORPHANS = """
tools: {x: {type: gone, colour: red, description: X}, f: {type: function, function: gone}}
knowledge: {x: {engine: gone}}
datasets: {x: {knowledge: x}}
sources: {x: {type: gone, dataset: x, everyone: true, colour: red}}
hooks: {x: {type: gone, point: before_run, colour: red}}
channels: {x: {type: gone, app: bot, colour: red}}
evaluators: {x: {type: gone, colour: red}}
eval_datasets: {x: {samples: [{input: a}]}}
experiments: {x: {target: agent/bot, dataset: x, evaluators: [x]}}
agents: {x: {strategy: gone, options: {colour: red}}, hooked: {hooks: [x]}, tooled: {tools: [x]}}
apps: {x: {target: agent/x, publish: true}}
workflows: {x: {nodes: {start: {type: start}, n: {type: gone, colour: red}}, edges: [start -> n]}}
"""


def test_objects_outlive_their_plugin_and_say_what_is_missing(company, server, sign_in, tmp_path):
    """Only the command that writes them has the plugin."""
    write_plugin(tmp_path, "aide_gone", GONE)
    (tmp_path / "bundle.yaml").write_text(ORPHANS)
    server.run("apply", tmp_path / "bundle.yaml", "--tenant", company.tenant.key, PYTHONPATH=str(tmp_path))
    api, console = company.api, sign_in(company.api)
    kinds = ("tool", "knowledge", "source", "hook", "channel", "evaluator", "agent", "workflow")
    refs = ["tool/f", *(f"{kind}/x" for kind in kinds)]
    with company.acting():
        before, rows = bundles.export(), list(map(Definition.find, refs))
    assert bundles.as_yaml(before).count("colour: red") == 7
    assert sorted(api.ok("GET", "/api/missing-plugins")) == sorted(refs)
    assert company.member("user").ok("GET", "/api/missing-plugins") == {}

    answers = {"plugins": console.get("/admin/plugins/")}
    for row in rows:
        route = f"/api/{row.ROUTE or row.KIND}/{row.key}/"
        assert api.get(route).status_code == console.get(url(type(row))).status_code == 200, row.ref
        answers[f"page of {row.ref}"] = console.get(url(type(row), "change", row.pk))
        assert api.patch(route, json={}).status_code < 500, row.ref
    for ref in ("agent/x", "knowledge/x"):
        assert '<option value="gone" selected>' in answers[f"page of {ref}"].text
    answers["editor"] = console.get(url(type(rows[-1]), "editor", rows[-1].pk))
    for key, row in zip("fx", rows[:2], strict=True):
        answers[f"test of {key}"] = console.get(url(type(row), "test", row.pk), follow_redirects=True)
        answers[f"tool {key}"] = api.post("/api/tool-runtime/call", json={"tool": key})
    for key in ("x", "hooked", "tooled"):
        answers[f"agent {key}"] = api.post("/api/agent-runtime/chat", json={"agent": key, "message": "a"})
    answers["app"] = api.post("/api/app-runtime/chat", json={"app": "x", "message": "a"})
    answers["workflow"] = api.post("/api/workflow-execution/", json={"workflow": "x"})
    answers["search"] = api.post("/api/retrieval/search", json={"knowledge": ["x"], "query": "a"})
    answers["experiment"] = api.post("/api/benchmark/experiment/x/run", json={})
    answers["channel"] = api.post(f"/api/im/{company.tenant.key}/x", json={})
    api.ok("POST", "/api/source/x/sync/")
    answers["sync"] = until(lambda: (found := api.get("/api/source/x/sync/")).json()["report"] and found)
    assert "tool/f does not fit the installed plugins. function: " in answers.pop("tool f").json()["error"]["message"]
    silent = {
        what: (answer.status_code, answer.text[:300])
        for what, answer in answers.items()
        if answer.status_code >= 500 or "No installed plugin has" not in unescape(answer.text)
    }
    assert silent == {}
    with company.acting():
        assert bundles.export() == before
