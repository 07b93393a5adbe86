"""The deployment files, as far as they can be checked without Docker, Kubernetes or AWS."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
INFRA = ROOT / "infra"
CHART = (INFRA / "helm", "--set", "image.repository=fusion-aide")
INGRESS = "ingress.enabled=true,publicUrl=https://aide.example.com:8443"
OPTIONS = f"{INGRESS},trustedProxies={{10.0.0.0/8,fd00::/8}},ingress.tlsSecret=tls,keda.enabled=true,env.AIDE_MODEL=a/b"


def run(name, *args, status=0):
    if not (program := shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)):
        assert not os.environ.get("CI"), f"CI must have {name}"
        pytest.skip(f"{name} is not on PATH")
    done = subprocess.run([program, *args], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def render(*args):
    found = YAML(typ="safe").load_all(run("helm", "template", "aide", *CHART, *args))
    return {(item["kind"], item["metadata"]["name"].removeprefix("aide-")): item["spec"] for item in found if item}


def variables(workload):
    return {item["name"]: item.get("value") for item in workload["template"]["spec"]["containers"][0]["env"]}


@pytest.fixture(scope="module")
def services():
    return json.loads(run("docker-compose", "-f", INFRA / "compose.yaml", "config", "--format", "json"))["services"]


def test_the_lambda_template_lints():
    assert not run("cfn-lint", INFRA / "lambda.yaml").strip()


@pytest.mark.parametrize("args", [(), ("--set", OPTIONS)], ids=["plain", "options"])
def test_the_chart_runs_every_role_without_root(args, settings):
    run("helm", "lint", "--strict", *CHART, *args)
    chart = render(*args)
    workloads = {name: spec for (kind, name), spec in chart.items() if kind in ("Deployment", "Job")}
    assert set(workloads) == {"web", "beat", "setup", "worker-default", "worker-ingest", "worker-eval"}
    for name, spec in workloads.items():
        pod = spec["template"]["spec"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["containers"][0]["args"][:4] == ["aide", "up", "--only", name.partition("-")[0]]
        assert pod["terminationGracePeriodSeconds"] > int(variables(spec)["AIDE_GRACE_SECONDS"])
    served = [variables(spec)["AIDE_QUEUES"] for name, spec in workloads.items() if name.startswith("worker")]
    assert sorted(",".join(served).split(",")) == sorted(settings.QUEUES)
    assert (workloads["beat"]["replicas"], workloads["beat"]["strategy"]["type"]) == (1, "Recreate")
    optional = {kind for kind, _ in chart} - {"Deployment", "Job", "Service"}
    assert optional == ({"Ingress", "ScaledObject", "TriggerAuthentication"} if args else set())


def test_the_chart_wires_the_ingress_and_leaves_replicas_to_keda():
    chart = render("--set", OPTIONS)
    assert chart["Ingress", "web"]["rules"][0]["host"] == "aide.example.com"
    assert variables(chart["Deployment", "web"])["AIDE_TRUSTED_PROXIES"] == "10.0.0.0/8,fd00::/8"
    assert "replicas" not in chart["Deployment", "worker-ingest"]
    assert chart["ScaledObject", "worker-ingest"]["scaleTargetRef"]["name"] == "aide-worker-ingest"


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ("image.repository=", "image.repository"),
        ("ingress.enabled=true", "publicUrl"),
        (INGRESS, "trustedProxies"),
        ("keda.enabled=true,workers.eval.replicas=0", "one replica"),
    ],
)
def test_the_chart_refuses_values_that_cannot_work(values, said):
    assert said in run("helm", "template", *CHART, "--set", values, status=1)


def test_compose_publishes_only_the_web_and_only_on_loopback(services):
    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert ports == [("web", "127.0.0.1")]
    for role in ("web", "worker", "beat"):
        assert services[role]["depends_on"]["setup"]["condition"] == "service_completed_successfully"


def test_compose_makes_a_password_once(services, tmp_path):
    script = services["keys"]["command"][-1].replace("$$", "$").replace("chown", ":")  # which needs root
    path = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    made = []
    for folder in (tmp_path / "a", tmp_path / "a", tmp_path / "b"):
        folder.mkdir(exist_ok=True)
        subprocess.run(["sh", "-ec", script], cwd=folder, env=path, check=True)
        made.append((folder / "password").read_text())
        assert (folder / "pgpass").read_text() == f"*:*:*:aide:{made[-1]}"
        assert (folder / "pgpass").stat().st_mode & 0o777 == 0o600
    assert made[0] == made[1] != made[2]


def test_the_product_reads_every_variable_that_is_set():
    code = "".join(path.read_text() for path in (ROOT / "aide/config").glob("*.py"))
    read = set(re.findall(r'(?:env\("|env_list\("|"AIDE_)([A-Z_]+)"', code))
    files = [path for path in INFRA.rglob("*") if path.is_file() and path.name != ".env"]
    used = {name for path in files for name in re.findall(r"\bAIDE_([A-Z_]+)", path.read_text())}
    assert "DATABASE_URL" in used
    assert used - read == set()
