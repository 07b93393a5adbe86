"""What each release stored opens whole in this one. The folders in releases/ are never written again."""

import json
import tarfile
from pathlib import Path

import pytest
from harness import SERVER_URL, Client

from aide.core import bundles

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("releases/[0-9]*")), ids=lambda folder: folder.name
)


def holds(now, then):
    """A later version may add fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then, strict=True)) if isinstance(then, list) else now == then


def test_its_bundle_applies(release, company):
    company.apply(text := (release / "bundle.yaml").read_text())
    with company.acting():
        assert holds(bundles.load(bundles.as_yaml(bundles.export())), bundles.load(text))


@pytest.mark.parametrize("installation", ["empty"], indirect=True)
def test_its_data_opens(release, installation, provider):
    """SQLite opens the very database, and PostgreSQL its backup."""
    facts = json.loads((release / "facts.json").read_text())
    installation.env |= {"AIDE_SECRET_KEY": facts["key"], "AIDE_LEASE_SECONDS": "4"}
    if SERVER_URL:
        installation.run("restore", release / "backup.aide")
    else:
        with tarfile.open(release / "home.tar.xz") as archive:
            archive.extractall(installation.home, filter="data")
    assert holds(bundles.load(installation.run("export").stdout), bundles.load((release / "bundle.yaml").read_text()))

    api, app = Client(installation.up().url, facts["user"]), Client(installation.url, facts["app"])
    api.ok("PATCH", "/api/model-provider/fake/", {"base_url": provider.url})
    assert holds(app.ok("GET", f"/api/run/{facts['chat']['id']}"), facts["chat"]) and facts["chat"]["citations"]
    assert app.get(f"/api/app-runtime/files/{facts['file']}").content == b"mine"
    assert api.found("梨", mode="keyword") == api.found("pears", mode="vector") == ["pears.md"]
    assert "In autumn" in app.chat("And plums?", conversation=facts["chat"]["conversation"])["text"]
    assert provider.sent("chat")[-1]["headers"]["Authorization"] == "Bearer sk-kept-secret"
    assert api.resume(facts["paused"], approved=True).json()["outputs"] == {"approved": True}
    assert "audit logs are whole" in installation.run("doctor", AIDE_PUBLIC_URL=installation.url).stdout
