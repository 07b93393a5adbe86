"""Keeps what this version stores, for test_upgrade.py to open in every later one. Run it once for each release:

python tests/releases/write.py
"""

import json
import sqlite3
import sys
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))
from harness import Client, Installation

from aide.testing import ScriptedProvider

(folder := Path(__file__).with_name(version("fusion-aide"))).mkdir()
facts = {"key": "a-key-that-guards-only-this-test-data"}
provider, site = ScriptedProvider(), Installation(secret_key=facts["key"])
nodes = {"start": {"type": "start"}, "ask": {"type": "human", "prompt": "Go on?"}}
nodes["end"] = {"type": "end", "outputs": {"approved": "{{ ask.approved }}"}}
try:
    site.apply(
        {
            "providers": {"fake": {"base_url": provider.url, "api_key": "sk-kept-secret"}},
            "models": {
                "chat": {"provider": "fake", "name": "chat", "default": True, "price": {"input": 1, "output": 2}},
                "embed": {"provider": "fake", "name": "embed", "kind": "embedding", "default": True},
            },
            "workflows": {"flow": {"nodes": nodes, "edges": ["start -> ask", "ask -> end"]}},
            "knowledge": {"kb": {"engine": "mixed"}},
            "agents": {"reader": {"knowledge": ["kb"]}},
            "apps": {"reader": {"target": "agent/reader", "publish": True}},
        }
    )
    facts |= {kind: site.run("token", name).stdout for kind, name in (("user", "user/admin"), ("app", "app/reader"))}
    api, app = Client(site.up("--demo").url, facts["user"]), Client(site.url, facts["app"])
    api.upload("pears.md", "# Pears\nPears ripen in autumn. 梨在秋天成熟。".encode())
    provider.script("chat", "In autumn [1].")
    facts["file"] = app.ok("POST", "/api/app-runtime/files", files={"file": ("a.txt", b"mine")})["id"]
    facts |= {"chat": app.chat("When do pears ripen?", attachments=[facts["file"]]), "paused": api.flow()}
    site.stop()
    site.run("backup", folder / "backup.aide")
    (folder / "bundle.yaml").write_text(site.run("export").stdout)
    (folder / "facts.json").write_text(json.dumps(facts, ensure_ascii=False, indent=2) + "\n")
    with closing(sqlite3.connect(site.home / "aide.sqlite3")) as database:
        database.execute("VACUUM INTO ?", [str(site.home / "small")])
    with tarfile.open(folder / "home.tar.xz", "w:xz") as archive:
        archive.add(site.home / "small", "aide.sqlite3")
        archive.add(site.home / "files", "files")
finally:
    site.remove()
