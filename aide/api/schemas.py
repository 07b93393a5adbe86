"""What the run APIs and the socket take."""

from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from aide.core.fields import storable

MAX_MESSAGE = 200_000
Text = Annotated[str, AfterValidator(storable)]
Name = Annotated[str, Field(max_length=200), AfterValidator(storable)]
Message = Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE), AfterValidator(storable)]
Values = Annotated[dict[str, Any], AfterValidator(storable)]
# One value stands for a list of it.
LISTED = BeforeValidator(lambda value: value if isinstance(value, list) else [value], json_schema_input_type=Any)
Scalar = Annotated[Text, Field(max_length=1000)] | bool | int | float | None
Alternatives = Annotated[list[Scalar], Field(max_length=1000), LISTED]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Question(Request):
    message: Message
    conversation: UUID | None = None
    parent: UUID | None = Field(None, description="The answer that this follows, if not the conversation's latest.")
    replaces: UUID | None = Field(None, description="The answer that this is another version of.")
    knowledge: list[Name] | None = Field(None, max_length=50, description="Which of an app's bases to search.")
    inputs: Values = Field(default_factory=dict, description="Variables for the prompt.")
    attachments: list[UUID] = Field([], max_length=10, description="Ids from /api/app-runtime/files.")


class AppChat(Question):
    app: Name = Field("", description="With a user's token, the app's key.")
    user: Name | None = Field(None, description="Your own name for the person. Conversations are kept apart by it.")
    stream: bool = False


class AgentChat(Question):
    agent: Name
    stream: bool = False


class Visitor(Request):
    identity: str | None = Field(None, max_length=4000, description="A JWT, signed with the app's identity_secret.")


class Title(Request):
    title: Annotated[Text, Field(min_length=1, max_length=100)]


class Rating(Request):
    run: UUID
    rating: Literal["up", "down"] | None
    comment: Annotated[Text, Field(max_length=5000)] = ""
    user: Name | None = None


class Rollback(Request):
    version: Name


class ToolCall(Request):
    tool: Name
    inputs: Values = Field(default_factory=dict)


class Search(Request):
    knowledge: list[Name] = Field([], max_length=50)
    connectors: list[Name] = Field([], max_length=10)
    query: Message
    k: int = Field(10, ge=1, le=200)
    mode: Name | None = Field(None, description="An engine such as keyword or mixed, if not each base's own engine.")
    filters: dict[Name, Alternatives] = Field({}, max_length=50, description="Metadata: a value, or alternatives.")
    threshold: float | None = None
    neighbours: int = Field(0, ge=0, le=5)
    rerank_model: Name | None = None


class Resume(Request):
    token: Name
    values: Values
