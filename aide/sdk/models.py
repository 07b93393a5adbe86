from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NotRequired, TypedDict

from aide.sdk.errors import Failure
from aide.sdk.http import Http


class ToolCall(TypedDict):
    id: str
    name: str
    arguments: str  # as the model wrote them
    extra_content: NotRequired[Any]  # Gemini's signature


@dataclass(slots=True)
class ChatMessage:
    role: str
    content: str
    # What the trace keeps in place of the content, such as the ids of the stored things it was made from.
    trace: dict[str, Any] | None = None
    images: Sequence[str] = ()
    # An assistant's calls and the reasoning behind them, or the call that a tool's message answers.
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    call_id: str = ""
    # A reply's `echo`, in place of `reasoning`.
    echo: dict[str, Any] | None = None

    def wire(self) -> dict[str, Any]:
        """In OpenAI's format."""
        message: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.images:
            images = [{"type": "image_url", "image_url": {"url": image}} for image in self.images]
            message["content"] = [*images, {"type": "text", "text": self.content}]
        for call in self.calls:
            rest = dict(call)
            function = {name: rest.pop(name) for name in ("name", "arguments")}
            message.setdefault("tool_calls", []).append({**rest, "type": "function", "function": function})
        extra = {"reasoning_content": self.reasoning, "tool_call_id": self.call_id, "echo": self.echo}
        return message | {name: value for name, value in extra.items() if value}


@dataclass(slots=True)
class Tokens:
    input: int
    output: int = 0
    # Among the input, and among the output.
    cached: int = 0
    reasoning: int = 0


@dataclass(slots=True)
class Delta:
    """A piece of a streamed reply."""

    text: str = ""
    reasoning: str = ""
    finish_reason: str | None = None
    tokens: Tokens | None = None
    # Fragments of tool calls, in OpenAI's format.
    calls: list[dict[str, Any]] = field(default_factory=list)
    # Pieces of texts or lists, by field, that the model must get back with those calls.
    echo: list[tuple[str, Any]] = field(default_factory=list)


@dataclass
class Reply:
    text: str
    reasoning: str
    finish_reason: str
    calls: list[ToolCall]
    # What must be sent back with the calls, such as signed reasoning. No other model gets it.
    echo: dict[str, Any] | None = None


@dataclass(slots=True)
class Embeddings:
    vectors: Sequence[Sequence[float]]
    tokens: Tokens | None = None


@dataclass(slots=True)
class Ranking:
    # One for each text, in order, from 0 to 1.
    scores: Sequence[float]
    tokens: Tokens | None = None


@dataclass(frozen=True, slots=True)
class Endpoint:
    base_url: str
    api_key: str
    timeout: float


class ModelProvider:
    """One vendor, or one protocol that many speak. `name` is a provider's `type`."""

    name: ClassVar[str]
    label: ClassVar[str]
    base_url: ClassVar[str] = ""
    key_variable: ClassVar[str] = ""
    # The most texts in one embedding request, unless the model sets its own.
    batch_size: ClassVar[int] = 32
    # False if it connects by some other way than `self.http`. Only a superuser may then give it an address.
    guarded: ClassVar[bool] = True
    # True if a model's name can reach this machine's files or credentials. Only a superuser may then name one.
    privileged: ClassVar[bool] = False

    def __init__(self, endpoint: Endpoint, http: Http) -> None:
        self.endpoint, self.http = endpoint, http

    def chat(self, model: str, messages: list[dict[str, Any]], parameters: dict[str, Any]) -> AsyncIterator[Delta]:
        """Streams a reply. One that ends without a `finish_reason` counts as cut off."""
        raise Failure(f"{self.label} has no chat models.")

    async def embed(self, model: str, texts: list[str], parameters: dict[str, Any]) -> Embeddings:
        raise Failure(f"{self.label} has no embedding models.")

    async def rerank(self, model: str, query: str, texts: list[str], parameters: dict[str, Any]) -> Ranking:
        raise Failure(f"{self.label} has no reranking models.")

    async def draw(self, model: str, prompt: str, parameters: dict[str, Any]) -> tuple[bytes, Tokens | None]:
        raise Failure(f"{self.label} has no image models.")

    async def probe(self) -> None:
        """Raises `Failure` if the key is refused, or a transient one in an outage. This must cost no tokens."""

    def list_prices(self, model: str) -> dict[int, tuple[float, ...]]:
        """US dollars per million input, output and perhaps cached and reasoning tokens, for a model with no price.

        Each holds for the requests whose input tokens are more than its key.
        """
        return {}
