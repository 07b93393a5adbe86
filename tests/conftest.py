"""One running installation serves the suite, and each test gets a tenant of its own in it.

The tests' process is configured for the same installation, so it is a second process on the same database.
"""

import json
import os
import shutil
import sys
import uuid
from functools import cache
from unittest.mock import patch

import django
import pytest
from django.contrib.auth.hashers import make_password
from harness import SITE, Client, Installation, free_port

from aide.testing import ScriptedProvider

# The name `localhost` may be reached and the address 127.0.0.1 may not, so tests see both sides of the guard.
MAIL_PORT = free_port()
SHARED = Installation(allowed_networks="localhost", smtp_url=f"smtp://127.0.0.1:{MAIL_PORT}")
SHARED.env["AIDE_SKILLS_DIR"] = str(SHARED.home / "skills")
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop in the tests' thread
sys.path.append(str(SITE))
with patch.dict(os.environ, SHARED.env | {"DJANGO_SETTINGS_MODULE": "aide.config.settings"}, clear=True):
    django.setup()

from aide.core import bundles, setup  # noqa: E402
from aide.core.access import acting_as  # noqa: E402
from aide.core.models import Role, Tenant, User, UserToken  # noqa: E402
from aide.publishing.models import App, AppToken  # noqa: E402

PASSWORD, hash_once = "correct horse battery", cache(make_password)


def pytest_unconfigure():
    SHARED.remove()


@pytest.fixture(scope="session")
def server(django_db_blocker):
    django_db_blocker.unblock()
    yield SHARED.up()
    print(SHARED.log.read_text())
    SHARED.check_logs()


@pytest.fixture
def provider():
    scripted = ScriptedProvider()
    scripted.allowed = scripted.origin.replace("127.0.0.1", "localhost")
    yield scripted
    scripted.close()


@pytest.fixture
def mailbox():
    """The messages that a real SMTP server receives."""
    from aiosmtpd.controller import Controller
    from aiosmtpd.handlers import Message

    received = []
    controller = Controller(
        type("Keep", (Message,), {"handle_message": staticmethod(received.append)})(), "127.0.0.1", MAIL_PORT
    )
    controller.start()
    yield received
    controller.stop()


@pytest.fixture
def installation(request):
    """A fresh one, for tests that start, stop or kill it. With the parameter "empty", it has no schema yet."""
    yield (
        fresh := Installation(getattr(request, "param", "") == "empty", lease_seconds="2", allowed_networks="localhost")
    )
    try:
        fresh.check_logs()
    finally:
        fresh.remove()


class Company:
    """A tenant, with a superuser's client as `api`, a default model `chat`, an agent `bot` and its app `bot`."""

    def __init__(self, server, provider):
        self.server, self.tenant = server, setup.create_tenant(Tenant(key=f"t{uuid.uuid4().hex[:12]}"))
        self.api = self.member(superuser=True)
        self.apply(
            providers={"fake": {"base_url": provider.url, "api_key": "sk-very-secret-key"}},
            models={"chat": {"provider": "fake", "name": "chat", "default": True, "price": {"input": 1, "output": 2}}},
            agents={"bot": {"prompt": "Be brief."}},
            apps={"bot": {"target": "agent/bot", "public": True, "publish": True}},
        )
        self.app = self.app_client("bot")

    def acting(self):
        self.tenant.refresh_from_db()
        return acting_as(self.tenant.system())

    def apply(self, text=None, **sections):
        with self.acting():
            return bundles.apply(text or json.dumps(sections))

    def member(self, *roles, superuser=False):
        with self.acting():
            user = User.objects.create(username=f"u{uuid.uuid4().hex[:12]}", is_superuser=superuser)
            user.roles.set(Role.objects.filter(key__in=roles))
            client = Client(self.server.url, UserToken(user=user).issue())
        client.user = user
        return client

    def app_client(self, key, **limits):
        with self.acting():
            return Client(self.server.url, AppToken(app=App.named(key), **limits).issue())

    def with_knowledge(self, embedded=False, **fields):
        models = {"embed": {"provider": "fake", "name": "embed", "kind": "embedding"}} if embedded else {}
        self.apply(
            models=models,
            knowledge={"kb": {"embedding_model": "embed" if embedded else None}},
            datasets={"kb": fields},
            agents={"bot": {"knowledge": ["kb"]}},
            apps={"bot": {"publish": True}},
        )
        return self.api


@pytest.fixture
def company(server, provider):
    return Company(server, provider)


@pytest.fixture
def rival(server, provider):
    return Company(server, provider)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    context, crashes = browser.new_context(viewport={"width": 1440, "height": 900}), []
    context.set_default_timeout(20_000)
    opened = context.new_page()
    opened.on("pageerror", lambda error: crashes.append(error.stack))
    yield opened
    context.close()
    assert not crashes


@pytest.fixture
def sign_in(server):
    """Gives a member's client a session, by the sign-in form. A browser page can be given the same one."""
    hashed = hash_once(PASSWORD)

    def go(client, page=None):
        client.user.password = hashed
        client.user.save()
        session = Client(server.url, "none")
        del session.headers["Authorization"]
        session.get("/login/")
        form = {"username": client.user.username, "password": PASSWORD}
        response = session.post("/login/", data={**form, "csrfmiddlewaretoken": session.cookies["aide_csrf"]})
        assert response.status_code == 302
        session.headers["X-CSRFToken"] = session.cookies["aide_csrf"]
        if page:
            page.context.add_cookies([{"name": n, "value": v, "url": server.url} for n, v in session.cookies.items()])
        return session

    return go
