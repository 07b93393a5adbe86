from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from aide.cli import base, errors
from aide.cli.backups import restoring, saving
from aide.core import audit
from aide.core.access import acting_as
from aide.core.models import Tenant
from aide.sdk import Failure

LOSS = "its secrets cannot be read and its audit logs cannot be verified"


class Command(base.Command):
    help = "Loads a backup into an empty installation, on either database."
    prints_data = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--without-key", action="store_true", help=f"go on under another secret key: {LOSS}")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        """Does not prepare the installation, since a refusal must leave it as it was."""
        with errors.reported("Nothing was restored."):
            heading = restoring.verified(options["file"])
            present, *earlier = (mark in saving.key_marks() for mark in heading["keys"])
            if not (present or options["without_key"]):
                advice = "Set AIDE_SECRET_KEY to that key, or pass --without-key."
                raise Failure(f"The backup was made under another secret key, without which {LOSS}. {advice}")
            if not all(earlier):
                self.note("It was made with earlier keys set too. Put those in AIDE_OLD_SECRET_KEYS.")
            restoring.restore(options["file"], heading)
            for tenant in () if present else Tenant.objects.all():
                with acting_as(tenant.system()):
                    audit.record("restore", "keys", "earlier entries are unverified")
                    audit.reseal(tenant, verify=False)
        self.stdout.write(f"Restored {options['file']}. Start the server, then run `aide doctor`.")
