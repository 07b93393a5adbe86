from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypedDict

from aide.sdk.config import Config
from aide.sdk.documents import Citation, Found, Passage
from aide.sdk.http import Http
from aide.sdk.models import ChatMessage, Reply

if TYPE_CHECKING:
    import numpy as np

Json = dict[str, Any]
# What a step does to the outside world: nothing, something safe to do again, or something that is not.
Effect = Literal["none", "idempotent", "once"]


class Retrieval(TypedDict, total=False):
    """What to search, and how. docs/knowledge.md describes each."""

    knowledge: list[str]
    connectors: list[str]
    k: int
    mode: str | None
    filters: Json
    threshold: float | None
    neighbours: int
    rerank_model: str | None


class Offer(TypedDict):
    """A tool as a model is told of it, and how to call it: `ctx.call(target, {"tool": tool, "inputs": arguments})`."""

    name: str
    description: str
    parameters: Json
    target: str
    tool: str


@dataclass(slots=True)
class Attached:
    id: str
    name: str
    # A document's text, or an image as a data URL.
    text: str
    image: str


class Remembered(TypedDict):
    id: str
    # `summary` of this conversation, `episode` of another, or `fact` about its owner.
    kind: str
    text: str


class Task(TypedDict):
    input: Json
    # The targets that may claim it.
    candidates: list[str]


class Files(Protocol):
    """The file space of a conversation, or of a run that has none. Use it inside a step."""

    async def listing(self) -> list[Json]:
        """Each file's `id`, `name` and `size`."""

    async def read(self, path: str) -> str: ...

    async def write(self, path: str, data: bytes, text: str) -> None:
        """Adds a version. `text` is what reading and searching give, such as the Markdown behind a DOCX."""

    async def search(self, words: str) -> list[Json]:
        """The lines that hold the words, each with its file's `name`."""


class Context(Protocol):
    """A runner's only way out.

    After a pause or a crash the runner starts again from the top, and each finished step hands back its stored
    result. So anything slow, random or with an outside effect belongs in a step, and results are JSON.
    """

    @property
    def http(self) -> Http: ...

    @property
    def files(self) -> Files | None:
        """None unless this agent, or one around it, has `files`."""

    @property
    def citations(self) -> list[Citation]:
        """The passages that the run has cited so far."""

    def spec(self, ref: str) -> Json:
        """The frozen fields of something in this run's snapshot, such as `agent/helper`."""

    async def call(self, target: str, input: Json, *, quiet: bool = False, overrides: Json | None = None) -> Json:
        """Runs another target on `{message, inputs}`. With `quiet`, its text comes back as `text` and is not sent."""

    async def spawn(self, tasks: Sequence[Task], capacity: int) -> list[Json]:
        """Has workers do each task as a run of its own, no candidate holding more than `capacity` at once.

        Gives each one's `run`, `agent`, `text`, `output` and `error`.
        """

    async def step(
        self,
        name: str,
        fn: Callable[[Context], Awaitable[Any]],
        *,
        effect: Effect = "none",
        input: Any = None,
        kind: str = "step",
        instead: Any = None,
    ) -> Any:
        """Runs `fn` with the step's own context, and stores its result. `input` and `kind` are for the trace.

        An experiment does not run a step whose effect is `once`: it gives `instead`, or else fails.
        """

    async def note(self, name: str, value: Any) -> Any:
        """Puts a value in the trace. A resumed run gets back the one that it noted first."""

    async def gather(self, *steps: Awaitable[Any]) -> list[Any]:
        """Runs steps in parallel. One that pauses or fails lets the others finish first."""

    async def pause(
        self, schema: Json, *, prompt: str = "", kind: str = "form", assignee: str = "", hours: float | None = None
    ) -> Json:
        """Stops the run until its owner, or the user named `assignee`, sends values that fit the JSON Schema."""

    async def has_model(self, model: str | None) -> bool:
        """False if `model` is None and there is no default chat model."""

    async def model(
        self, model: str | None, messages: Sequence[ChatMessage], *, say: bool = True, **parameters: Any
    ) -> Reply:
        """Calls a chat model, metered. With `say`, the reply streams into the run's text."""

    async def vectors(self, texts: Sequence[str], keep: bool = False) -> np.ndarray | None:
        """By the default embedding model, if there is one. `keep` is for a definition's texts, never a user's."""

    async def memories(self, query: str) -> list[Remembered]:
        """What the agent's `memory` holds for this request."""

    async def escalate(self, group: str, reason: str) -> bool:
        """Hands the conversation to a group's inbox. False if there is no conversation, or no such group."""

    async def search(self, query: str, retrieval: Retrieval) -> Found:
        """Finds only what the run's owner may read."""

    async def offers(self, tools: Sequence[str], servers: Sequence[str], query: str, k: int) -> list[Offer]:
        """Of these tools and MCP servers' tools, the `k` most relevant that the run's owner may use."""

    async def history(self, turns: int) -> list[ChatMessage]:
        """The turns that led to this one, oldest first."""

    async def attachments(self, ids: list[str] | None = None) -> list[Attached]:
        """Those files of the run's owner, or else the conversation's latest."""

    async def draw(self, model: str | None, prompt: str, **parameters: Any) -> str:
        """Has an image model make an image, metered, and gives its file's id."""

    async def script(self, code: str, arguments: Json | None) -> Any:
        """Calls the script's `main` in the sandbox. With no arguments, gives what the script prints."""

    async def mail(self, to: list[str], subject: str, text: str) -> None: ...

    def usage(self) -> Json:
        """What the whole run has used so far."""

    def identity(self, audience: str) -> str:
        """A signed statement of whose run this is."""

    def say(self, text: str) -> None:
        """Adds to the run's text."""

    def show(self, name: str, value: Any) -> None:
        """Sets one of the run's outputs at once, as an event."""

    def cite(self, passages: Sequence[Passage]) -> list[Citation]:
        """Gives each passage its number in this run."""

    def render(self, template: str, variables: Json, url: bool = False, parents: Sequence[str] = ()) -> str:
        """Expands a Jinja template, once. With `url`, values are percent-encoded."""

    def fill(self, value: Any, variables: Json) -> Any:
        """Expands the templates inside a structure. A single `{{ expression }}` keeps its value's type."""

    def evaluate(self, expression: str, variables: Json) -> Any: ...

    def problem(self, schema: Json, value: Any, name: str) -> str | None:
        """How the value fails the JSON Schema, if it does."""


class Strategy:
    name: ClassVar[str]
    # An agent's `options`.
    Config: ClassVar[type[Config]] = Config

    def __init__(self, config: Any) -> None:
        self.config = config

    async def run(self, ctx: Context, agent: Json, message: str, inputs: Json) -> Json:
        """Answers through `ctx`. Returns the run's `outputs`, with the final answer as `text`.

        `agent` has the fields that docs/agents.md lists.
        """
        raise NotImplementedError
