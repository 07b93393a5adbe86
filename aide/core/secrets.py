"""Secrets: encrypted at rest or named environment variables, and never shown again."""

import base64
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.crypto import salted_hmac

from aide.core.access import current
from aide.sdk import Failure

ENVIRONMENT = "env:"


def keys(purpose: str) -> list[bytes]:
    """The present one first."""
    return [_derived(purpose, secret) for secret in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)]


@cache
def _derived(purpose: str, secret: str) -> bytes:
    return salted_hmac(f"aide.{purpose}", "", secret, algorithm="sha256").digest()


def cipher() -> MultiFernet:
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys("secrets")])


@dataclass(frozen=True)
class Secret:
    stored: str = ""

    @classmethod
    def seal(cls, text: str) -> Secret:
        if text.startswith(ENVIRONMENT) and not current().superuser:
            raise ValidationError("Only a superuser may name an environment variable.")
        if not text or text.startswith(ENVIRONMENT):
            return cls(text)
        return cls(cipher().encrypt(text.encode()).decode())

    def reveal(self, what: str) -> str:
        if self.stored.startswith(ENVIRONMENT):
            name = self.stored.removeprefix(ENVIRONMENT)
            if name not in os.environ:
                raise Failure(f"{what} is read from the variable {name}, which is not set.", "secret_missing", 503)
            return os.environ[name]
        try:
            return self.stored and cipher().decrypt(self.stored).decode()
        except InvalidToken:
            message = f"{what} was saved under another AIDE_SECRET_KEY. Enter it again."
            raise Failure(message, "secret_missing", 503) from None

    def renewed(self, whose: str) -> Secret:
        """Under the present key."""
        named = self.stored.startswith(ENVIRONMENT)
        return self if named else Secret(cipher().encrypt(self.reveal(f"A secret of {whose}").encode()).decode())

    def holds(self, text: str) -> bool:
        try:
            return text == (self.stored if self.stored.startswith(ENVIRONMENT) else self.reveal(""))
        except Failure:
            return False

    def __bool__(self) -> bool:
        return bool(self.stored)

    def __str__(self) -> str:
        try:
            return self.reveal("It") and "Set"
        except Failure as failure:
            return failure.message


class SecretField(models.Field):
    """Holds a `Secret`. Text assigned to it is sealed when the row is cleaned or saved."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_default(self) -> Secret:
        return Secret()

    def from_db_value(self, value: str, *_: Any) -> Secret:
        return Secret(value)

    def to_python(self, value: Any) -> Secret:
        return value if isinstance(value, Secret) else Secret.seal(value or "")

    def get_prep_value(self, value: Any) -> str:
        return self.to_python(value).stored

    def value_from_object(self, obj: models.Model) -> Any:
        return ""

    def save_form_data(self, instance: models.Model, data: Any) -> None:
        if data:  # a form never shows the secret, so an empty box keeps it
            super().save_form_data(instance, data)
