from smtplib import SMTPException

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.core.validators import validate_email

from aide.sdk import Failure


def send(to: list[str], subject: str, text: str) -> None:
    if not settings.SMTP_URL:
        raise Failure("No mail server is set up. Set AIDE_SMTP_URL.", "no_mail", 503)
    try:
        EmailMessage(" ".join(subject.split()), text, to=to).send()
    except (SMTPException, OSError, ValueError) as error:
        raise Failure(f"The mail was not sent: {error}", "mail_failed", 502) from None


def valid_addresses(addresses: list[str]) -> None:
    for address in addresses:
        try:
            validate_email(address)
        except ValidationError:
            raise ValidationError(f"'{address}' is not a mail address.") from None
