"""Everything a plugin may import. What is not exported here is private."""

from aide.sdk.asking import ask_json, record
from aide.sdk.channels import Channel, Incoming
from aide.sdk.config import LONG, Config, Configured, Pattern, names
from aide.sdk.documents import Citation, Found, Parsed, Parser, Passage, decode, place
from aide.sdk.engines import Corpus, Engine, Link, Scores, Server, ranked, scaled
from aide.sdk.errors import Denied, Failure, NotFound, is_transient
from aide.sdk.evaluators import Case, Evaluator, Sample, Score
from aide.sdk.events import Event
from aide.sdk.extensions import Caller, Extension, Html, Request
from aide.sdk.hooks import hookimpl
from aide.sdk.http import Http, Response
from aide.sdk.models import ChatMessage, Delta, Embeddings, Endpoint, ModelProvider, Ranking, Reply, Tokens, ToolCall
from aide.sdk.nodes import Flow, Node
from aide.sdk.runs import Attached, Context, Effect, Files, Json, Offer, Remembered, Retrieval, Strategy, Task
from aide.sdk.sources import Content, Item, Source
from aide.sdk.text import (
    answer_of,
    as_cell,
    as_key,
    as_text,
    clipped,
    estimate,
    folded,
    from_json,
    json_in,
    matches,
    mentions,
    quoted,
    without,
)
from aide.sdk.tools import Function, Imported, Importer, ImportHost, RunHook, ToolType

__all__ = [
    "LONG",
    "Attached",
    "Caller",
    "Case",
    "Channel",
    "ChatMessage",
    "Citation",
    "Config",
    "Configured",
    "Content",
    "Context",
    "Corpus",
    "Delta",
    "Denied",
    "Effect",
    "Embeddings",
    "Endpoint",
    "Engine",
    "Evaluator",
    "Event",
    "Extension",
    "Failure",
    "Files",
    "Flow",
    "Found",
    "Function",
    "Html",
    "Http",
    "ImportHost",
    "Imported",
    "Importer",
    "Incoming",
    "Item",
    "Json",
    "Link",
    "ModelProvider",
    "Node",
    "NotFound",
    "Offer",
    "Parsed",
    "Parser",
    "Passage",
    "Pattern",
    "Ranking",
    "Remembered",
    "Reply",
    "Request",
    "Response",
    "Retrieval",
    "RunHook",
    "Sample",
    "Score",
    "Scores",
    "Server",
    "Source",
    "Strategy",
    "Task",
    "Tokens",
    "ToolCall",
    "ToolType",
    "answer_of",
    "as_cell",
    "as_key",
    "as_text",
    "ask_json",
    "clipped",
    "decode",
    "estimate",
    "folded",
    "from_json",
    "hookimpl",
    "is_transient",
    "json_in",
    "matches",
    "mentions",
    "names",
    "place",
    "quoted",
    "ranked",
    "record",
    "scaled",
    "without",
]
