from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from aide.sdk.errors import Failure
from aide.sdk.http import Http
from aide.sdk.text import matches


class Config(BaseModel):
    """A plugin's settings. They alone yield its validation, its bundle fields and its form.

    A `SecretStr` is stored encrypted and never shown again. `Field(description=...)` is its help text, and
    `json_schema_extra=LONG` gives it a large box.
    """

    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)


LONG: dict[str, Any] = {"format": "long"}


def secret_names(config: type[Config]) -> set[str]:
    return {field.alias or name for name, field in config.model_fields.items() if "SecretStr" in str(field.annotation)}


def _compiles(pattern: str) -> str:
    try:
        matches(pattern, "")
    except Failure as failure:
        raise ValueError(failure.message) from None
    return pattern


# A setting that is a regular expression, for `matches`.
Pattern = Annotated[str, AfterValidator(_compiles)]


def names(*kinds: str) -> dict[str, Any]:
    """The `json_schema_extra` of a setting that names other objects: by key for one kind, else as `kind/key`.

    They must exist, and are frozen along with it.
    """
    return {"names": list(kinds)}


class Configured:
    """A plugin class that people set up by its `Config`. `name` is their `type`."""

    name: ClassVar[str]
    label: ClassVar[str]
    Config: ClassVar[type[Config]] = Config
    # True if its settings can reach this machine's files or programs. Only a superuser may then write them.
    privileged: ClassVar[bool] = False
    # The settings that decide where its secrets are sent. Whoever changes one must enter the secrets again.
    addresses: ClassVar[tuple[str, ...]] = ("url",)

    def __init__(self, config: Any, http: Http) -> None:
        self.config, self.http = config, http
