"""The whole plugin surface: each hook returns classes, and each class has a `name`."""

# mypy: disable-error-code="empty-body"
from collections.abc import Sequence

import pluggy

from aide.sdk.channels import Channel
from aide.sdk.documents import Parser
from aide.sdk.engines import Engine
from aide.sdk.evaluators import Evaluator
from aide.sdk.extensions import Extension
from aide.sdk.models import ModelProvider
from aide.sdk.nodes import Node
from aide.sdk.runs import Strategy
from aide.sdk.sources import Source
from aide.sdk.tools import Function, Importer, RunHook, ToolType

hookspec = pluggy.HookspecMarker("aide")
hookimpl = pluggy.HookimplMarker("aide")


@hookspec
def aide_model_providers() -> Sequence[type[ModelProvider]]:
    """Ways to reach a vendor's models."""


@hookspec
def aide_parsers() -> Sequence[type[Parser]]:
    """Readers of file formats."""


@hookspec
def aide_strategies() -> Sequence[type[Strategy]]:
    """Ways for an agent to reach its answer."""


@hookspec
def aide_sources() -> Sequence[type[Source]]:
    """Places that documents are synced from."""


@hookspec
def aide_engines() -> Sequence[type[Engine]]:
    """Ways to rank a knowledge base's chunks."""


@hookspec
def aide_tool_types() -> Sequence[type[ToolType]]:
    """Ways to carry out a tool's calls."""


@hookspec
def aide_tools() -> Sequence[type[Function]]:
    """Tools written in Python."""


@hookspec
def aide_run_hooks() -> Sequence[type[RunHook]]:
    """What may change or refuse a run, a model call or a tool call."""


@hookspec
def aide_importers() -> Sequence[type[Importer]]:
    """Readers of other systems' definitions."""


@hookspec
def aide_channels() -> Sequence[type[Channel]]:
    """Instant messengers that an app can answer in."""


@hookspec
def aide_nodes() -> Sequence[type[Node]]:
    """Workflow node types."""


@hookspec
def aide_evaluators() -> Sequence[type[Evaluator]]:
    """Ways to score an experiment's cases."""


@hookspec
def aide_extensions() -> Sequence[type[Extension]]:
    """Routes in the API, and pages in the app centre."""
