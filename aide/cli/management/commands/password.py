from typing import Any

from django.core.management.base import CommandParser
from django.http import HttpRequest

from aide.cli import base
from aide.core import setup
from aide.core.models import User
from aide.sdk import NotFound
from aide.signin import totp
from aide.signin.attempts import Adapter


class Command(base.Command):
    help = "Gives a user a new random password, and prints it."
    prints_data = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--reset-totp", action="store_true", help="also turn off their second step")
        super().add_arguments(parser)

    def act(self, **options: Any) -> None:
        if (user := User.objects.filter(username=options["username"]).first()) is None:
            raise NotFound(f"user/{options['username']}")
        if options["reset_totp"]:
            totp.turn_off(user)
        Adapter().unlock(HttpRequest(), user)
        self.stdout.write(setup.reset_password(user))
