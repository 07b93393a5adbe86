from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import connection

from aide.cli import base, processes
from aide.core import setup
from aide.core.models import Definition, Group
from aide.sdk import NotFound


class Command(base.Command):
    help = "Migrates, then runs the web server, a worker and the scheduler until stopped."
    prints_data = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--demo", action="store_true", help="load a small IT handbook and an app over it")
        parser.add_argument("--only", choices=("web", "worker", "beat", "setup"), help="run one role")
        super().add_arguments(parser)

    def act(self, **options: Any) -> None:
        only, host = options["only"], options["host"]
        listener = processes.listen(host, options["port"]) if only in (None, "web") else None
        if options["demo"]:
            load_demo()
        if only in (None, "web", "setup") and (first := setup.first_password()):
            self.stdout.write(f"Sign in as {first['user']} with password {first['password']}")
            self.stdout.write(f"It is shown only now. `aide password {first['user']}` makes a new one.")
            self.stdout.flush()
        if only == "setup":
            return
        lines = [f"Fusion AIDE's {only} is running."]
        if listener:
            shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
            address = f"http://{shown}:{listener.getsockname()[1]}"
            lines = [
                f"Fusion AIDE is running at {address}/",
                f"  Chat     {address}/chat/",
                f"  Console  {address}/admin/",
            ]
            lines += [f"  Data     {settings.HOME}"]
            settings.ALLOWED_HOSTS.append(shown)
            if not settings.CSRF_TRUSTED_ORIGINS:  # no public address was given
                settings.ADDRESS_FILE.write_text(address)
                settings.PUBLIC_URL = address
        connection.close()

        def announce() -> None:
            self.stdout.write("\n".join(lines))
            self.stdout.flush()

        if only:
            processes.serve([only], listener, announce)
        else:
            processes.supervise(listener, announce)


def load_demo() -> None:
    """Only once, so that a restart keeps what was changed in it."""
    try:
        Definition.find("app/helpdesk")
    except NotFound:
        from aide.cli import loading
        from aide.core import bundles
        from aide.knowledge.models import Knowledge

        folder = settings.ASSETS / "examples/demo"
        bundles.apply((folder / "demo.yaml").read_text(encoding="utf-8"))
        (admin := setup.first_superuser()).groups.add(*Group.objects.filter(tenant=admin.tenant, key="service-desk"))
        loading.load(
            Knowledge.named("it-handbook").dataset(), loading.sources([str(folder / "handbook")], []), quiet=True
        )
