from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from aide.cli import base, errors
from aide.cli.backups import saving


class Command(base.Command):
    help = "Saves every tenant's data and files to one new file, while the server runs."
    prints_data = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        super().add_arguments(parser)

    def act(self, **options: Any) -> None:
        with errors.reported("No backup was made."):
            counts = saving.save(options["file"])
        self.stdout.write(f"Saved {counts['rows']:,} rows and {counts['files']:,} files to {options['file']}.")
        if counts["missing"]:
            self.stdout.write(f"{counts['missing']:,} files of documents or attachments are missing from the store.")
        where = f"AIDE_SECRET_KEY, or else {settings.HOME / 'secret.key'}"
        self.stdout.write(f"It does not hold the secret key ({where}). Keep that too, in another place.")
