"""Finds plugins by the `aide` entry point. One that fails to load is logged and left out."""

import logging
import re
from annotationlib import get_annotations
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any, get_args

import pluggy

from aide import sdk
from aide.core.access import KINDS
from aide.sdk import hooks
from aide.sdk.config import secret_names

log = logging.getLogger(__name__)
HOOKS = [name for name in vars(hooks) if name.startswith("aide_")]


@dataclass
class Plugin:
    # The module that its entry point names.
    name: str
    package: str
    version: str
    # Its classes' names, by hook.
    registers: dict[str, list[str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def failed(self, doing: str, error: BaseException) -> None:
        self.problems.append(f"It {doing}: {type(error).__name__}: {error}")
        log.error("Plugin %s %s: %r", self.name, doing, error)


@cache
def _load() -> tuple[pluggy.PluginManager, dict[str, Plugin]]:
    manager, found = pluggy.PluginManager("aide"), {}
    manager.add_hookspecs(hooks)
    entries = sorted(entry_points(group="aide"), key=lambda e: (not e.dist or e.dist.name != "fusion-aide", e.value))
    for name, entry in {entry.value: entry for entry in entries}.items():
        found[name] = Plugin(name, *((entry.dist.name, entry.dist.version) if entry.dist else ("", "")))
        try:
            manager.register(entry.load(), name)
            manager.check_pending()  # a misspelt hook
            if not manager.get_hookcallers(manager.get_plugin(name)):
                raise LookupError("No function in it is marked @sdk.hookimpl.")
        except (Exception, SystemExit) as error:
            if manager.has_plugin(name):
                manager.unregister(name=name)
            found[name].failed("did not load", error)
    return manager, found


def _check(cls: Any, hook: str, taken: dict[str, Any]) -> None:
    (base,) = get_args(get_args(getattr(hooks, hook).__annotations__["return"])[0])
    if base not in getattr(cls, "__mro__", ()):
        raise TypeError(f"Return subclasses of {base.__name__}, not instances or other classes.")
    declared = (name for each in base.__mro__ for name in get_annotations(each))
    if lacking := [f"`{name}`" for name in declared if not hasattr(cls, name)]:
        raise TypeError(f"{cls.__name__} needs {' and '.join(lacking)}.")
    if cls.name in taken:
        raise ValueError(f"The name '{cls.name}' is taken by {taken[cls.name].__module__}.")
    if base in (sdk.Node, sdk.Strategy) and secret_names(cls.Config):
        raise ValueError(f"A {base.__name__}'s settings are not encrypted. Keep the secret in a ToolType.")
    if base is sdk.Extension:
        action, _, kind = cls.permission.partition("/")[0].partition(":")
        if action not in KINDS.get(kind, ()):
            raise ValueError(f"{cls.__name__} must name a `permission` that a role can have, such as run:app.")
        if not re.fullmatch(r"[\w-]+", cls.name, re.A):
            raise ValueError(f"{cls.__name__} needs a `name` of letters, digits, '-' and '_'.")


@cache
def _collect(hook: str) -> dict[str, Any]:
    (manager, loaded), found = _load(), dict[str, Any]()
    for implementation in getattr(manager.hook, hook).get_hookimpls():
        plugin = loaded[implementation.plugin_name]
        try:
            for cls in (classes := list(implementation.function())):
                _check(cls, hook, found)
            found |= (own := {cls.name: cls for cls in classes})
            plugin.registers[hook] = list(own)
        except (Exception, SystemExit) as error:
            plugin.failed(f"failed in {hook}", error)
    return found


def plugins() -> list[Plugin]:
    """Every installed one, after trying every hook."""
    for hook in HOOKS:
        _collect(hook)
    return sorted(_load()[1].values(), key=lambda plugin: plugin.name)


def failures() -> dict[str, str]:
    """The cause, by plugin, for each that did not load or failed in a hook."""
    return {plugin.name: "; ".join(plugin.problems) for plugin in plugins() if plugin.problems}


class Classes[T]:
    """What the plugins return from one hook, by name."""

    def __init__(self, hook: str, noun: str, *own: Any) -> None:
        self.hook, self.noun, self.own = hook, noun, {cls.name: cls for cls in own}

    def all(self) -> dict[str, type[T]]:
        return (_collect(self.hook) if self.hook else {}) | self.own

    def lack(self, name: str) -> str:
        return f"No installed plugin has the {self.noun} '{name}'."

    def get(self, name: str) -> type[T]:
        if name not in self.all():
            raise sdk.Failure(f"{self.lack(name)} There are: {', '.join(self.all())}.")
        return self.all()[name]

    def choices(self) -> list[tuple[str, str]]:
        return [(name, getattr(cls, "label", name)) for name, cls in self.all().items()]


providers = Classes[sdk.ModelProvider]("aide_model_providers", "provider type")
parsers = Classes[sdk.Parser]("aide_parsers", "parser")
strategies = Classes[sdk.Strategy]("aide_strategies", "strategy")
sources = Classes[sdk.Source]("aide_sources", "source type")
engines = Classes[sdk.Engine]("aide_engines", "retrieval engine")
tool_types = Classes[sdk.ToolType]("aide_tool_types", "tool type")
functions = Classes[sdk.Function]("aide_tools", "function")
run_hooks = Classes[sdk.RunHook]("aide_run_hooks", "hook type")
importers = Classes[sdk.Importer]("aide_importers", "importer")
channels = Classes[sdk.Channel]("aide_channels", "channel type")
nodes = Classes[sdk.Node]("aide_nodes", "node type")
evaluators = Classes[sdk.Evaluator]("aide_evaluators", "evaluator type")
extensions = Classes[sdk.Extension]("aide_extensions", "extension")
