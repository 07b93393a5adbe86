from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from aide.sdk.config import Config, Configured
from aide.sdk.runs import Context, Effect, Json


class ToolType(Configured):
    """A way to carry out a tool's calls. The gateway has checked, and had approved, the arguments that it gets."""

    def effect(self) -> Effect:
        return "once"

    def defaults(self) -> Json:
        """The `description` and `input_schema` of a tool that gives none."""
        return {}

    async def call(self, ctx: Context, arguments: Json) -> Any:
        raise NotImplementedError


class Function:
    """A tool in Python, with no settings. Its docstring describes it to the model."""

    name: ClassVar[str]
    Input: ClassVar[type[Config]] = Config
    effect: ClassVar[Effect] = "once"

    async def call(self, ctx: Context, input: Any) -> Any:
        raise NotImplementedError


class RunHook(Configured):
    async def run(self, ctx: Context, event: Json) -> Json | None:
        """Returns the fields of the event to change, or raises `Denied` to refuse."""
        raise NotImplementedError


@dataclass(slots=True)
class Imported:
    bundle: Json
    # Whatever could not carry over, or needs a look.
    notes: list[str] = field(default_factory=list)


class Importer:
    name: ClassVar[str]
    label: ClassVar[str]

    async def convert(self, files: dict[str, bytes], options: dict[str, str], host: ImportHost) -> Imported:
        """`files` is one file, or the contents of a folder or zip, by path."""
        raise NotImplementedError


class ImportHost(Protocol):
    def load(self, data: bytes) -> Any:
        """YAML or JSON, within the limits on size."""

    def template_problem(self, value: Any) -> str | None:
        """Why a template inside the structure does not parse, if one does not."""

    def model_named(self, name: str) -> str | None:
        """The key of the chat model that its provider calls `name`."""

    async def obstacle(self, code: str) -> str | None:
        """Why the sandbox cannot run this script, if it can be told without running it."""
