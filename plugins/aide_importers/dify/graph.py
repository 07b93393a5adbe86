"""A Dify graph: its ids, variables, edges and containers."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from aide.sdk import Failure, ImportHost, Json
from aide_importers.dify.nodes import Converter

KINDS = {
    **{"start": "start", "end": "end", "answer": "answer", "llm": "llm", "knowledge-retrieval": "knowledge"},
    **{"if-else": "switch", "question-classifier": "classify", "parameter-extractor": "extract", "code": "script"},
    **{"template-transform": "template", "http-request": "http", "variable-aggregator": "first", "assigner": "assign"},
    **{"variable-assigner": "first", "iteration": "each", "loop": "repeat", "list-operator": "list"},
}
# Where an output has another name here.
OUTPUTS = {
    "http-request": {"body": "text", "status_code": "status"},
    "knowledge-retrieval": {"result": "results"},
    "question-classifier": {"class_name": "branch"},
}


class Conversion:
    def __init__(self, host: ImportHost, key: str) -> None:
        self.host, self.key, self.notes, self.bases = host, key, list[str](), Json()
        self._datasets: dict[str, str] = {}

    def model(self, where: str, model: Json, sampling: bool) -> Json:
        if (key := self.host.model_named(model.get("name", ""))) is None:
            self.notes.append(f"{where}: the default model stands in for {model.get('name') or 'its own'}.")
        given = {
            name: value for name, value in (model.get("completion_params") or {}).items() if value not in (None, [], "")
        }
        kept = {name: given.pop(name) for name in ("temperature", "max_tokens") if sampling and name in given}
        if given:
            self.notes.append(f"{where}: left out: {', '.join(given)}. A model's parameters can hold those.")
        return kept | {"model": key}

    def knowledge(self, where: str, datasets: list[str]) -> list[str]:
        for dataset in datasets:
            key = self._datasets.setdefault(dataset, f"{self.key}-{len(self._datasets) + 1}")
            self.bases[key] = {}
            self.notes.append(f"{where}: its documents are not in the export. Fill knowledge/{key}.")
        return [self._datasets[dataset] for dataset in datasets]

    def branches(self, data: Json) -> dict[str, str]:
        """Each handle's branch."""
        if data.get("type") == "question-classifier":
            names = [" ".join(each["name"].replace("->", " ").split())[:60] for each in data["classes"]]
            usable = len({*names, "", "else", "error"}) == len(names) + 3
            return {str(each["id"]): names[i] if usable else f"class{i + 1}" for i, each in enumerate(data["classes"])}
        if data.get("type") == "if-else":
            cases = data.get("cases") or [{"case_id": "true"}]
            return {str(case["case_id"]): f"case{i}" for i, case in enumerate(cases, 1)} | {"false": "else"}
        return {}

    async def workflow(self, workflow: Json, chat: bool) -> Json:
        rows = [
            row for row in workflow["graph"]["nodes"] if row.get("type") != "custom-note" and row["data"].get("type")
        ]
        if notes := len(workflow["graph"]["nodes"]) - len(rows):
            self.notes.append(f"graph: {notes} sticky notes were left out.")
        self.rows = {str(row["id"]): row for row in rows if not row["data"]["type"].endswith("-start")}
        self.edges = [
            (str(e["source"]), str(e.get("sourceHandle")), str(e["target"])) for e in workflow["graph"]["edges"]
        ]
        self.chat, self.ids, counts = chat, dict[str, str](), Counter[str]()
        for old, row in self.rows.items():
            counts[kind := KINDS.get(row["data"]["type"], "todo")] += 1
            self.ids[old] = kind if kind == "start" else f"{kind}{counts[kind]}"
        variables = {each["name"]: each.get("value") for each in workflow.get("conversation_variables") or []}
        for each in workflow.get("environment_variables") or []:
            secret = each.get("value_type") == "secret"
            self.notes += [f"graph: the secret {each['name']} was left out. Keep it in an http tool."] * secret
            variables[f"env_{each['name']}"] = "" if secret else each.get("value")
        return await self.graph(None, set()) | {"variables": variables}

    def reached(self, starts: Iterable[str], backwards: bool = False) -> set[str]:
        found, waiting = set[str](), list(starts)
        while waiting:
            at = waiting.pop()
            more = {edge[0 if backwards else 2] for edge in self.edges if edge[2 if backwards else 0] == at} - found
            found, waiting = found | more, waiting + list(more)
        return found

    def parent(self, old: str) -> str | None:
        row = self.rows[old]
        return str(parent) if (parent := row.get("parentId") or row["data"].get("iteration_id")) else None

    async def graph(self, parent: str | None, outer: set[str]) -> Json:
        inside = [old for old in self.rows if self.parent(old) == parent]
        starts = [old for old in inside if self.ids[old] == "start"]
        starts = [str(self.rows[parent]["data"].get("start_node_id"))] if parent else starts
        live, nodes, edges = {*starts, *self.reached(starts)}, Json(), []
        for old in inside:
            if old not in live:
                title = self.rows[old]["data"].get("title")
                self.notes.append(f"{self.ids[old]}: '{title}' is not connected, and was left out.")
            else:
                nodes[self.ids[old]] = await self.node(old, outer | (self.reached([old], backwards=True) & live))
        for source, handle, target in self.edges:
            if self.ids.get(source) in nodes and self.ids.get(target) in nodes:
                own = self.branches(self.rows[source]["data"]) if nodes[self.ids[source]]["type"] != "script" else {}
                if own and handle not in (*own, "fail-branch"):
                    self.notes.append(f"{self.ids[source]}: an edge from a branch that it lacks now leaves by `else`.")
                branch = "error" if handle == "fail-branch" else own.get(handle, "else" if own else "")
                edges.append(f"{self.ids[source]}{'.' * bool(branch)}{branch} -> {self.ids[target]}")
        for id, node in nodes.items():
            if node["type"] == "classify":  # Dify takes the first class when its model names none
                first = f"{id}.{next(iter(node['classes']), '')} ->"
                edges += [edge.replace(first, f"{id}.else ->") for edge in edges if edge.startswith(first)]
        return {"nodes": nodes, "edges": edges}

    async def node(self, old: str, upstream: set[str]) -> Json:
        row, id = self.rows[old], self.ids[old]
        data, kind = row["data"], row["data"]["type"]
        children = {child for child in self.rows if self.parent(child) == old}
        known = upstream | children | {old} if children else upstream
        converter = Converter(self, id, data, lambda selector: self.resolve(old, selector, known), self.chat)
        try:
            if kind not in KINDS:
                raise Failure(f"it is a {kind} node{' for ' + data['tool_name'] if data.get('tool_name') else ''}")
            node = getattr(converter, kind.replace("-", "_"))()
            if kind == "code" and (obstacle := await self.host.obstacle(node["code"])):
                if "not Python" in obstacle or "def main" not in node["code"]:
                    raise Failure(obstacle)
                converter.note(f"it cannot run: {obstacle}.")
            if problem := self.host.template_problem({name: value for name, value in node.items() if name != "code"}):
                raise Failure(f"its template does not parse ({problem})")
            node |= await self.graph(old, upstream | {old}) if kind in ("iteration", "loop") else {}
            if node.get("parallel", 1) > 1 and "'initial':" in str(node):
                node["parallel"] = 1
                converter.note("its rounds now run in turn, since they would share a loop's variables.")
        except Failure as failure:
            converter.note(
                f"'{data.get('title')}' was not converted, since {failure.message}. It fails until you replace it."
            )
            node = {"type": "script", "code": f"def main():\n    raise NotImplementedError({failure.message!r})"}
        if (retry := data.get("retry_config") or {}).get("retry_enabled"):
            node["retries"] = min(int(retry.get("max_retries") or 0), 10)
        if data.get("error_strategy") == "default-value":
            renamed, defaults = OUTPUTS.get(kind, {}), data.get("default_value") or []
            node["on_error"] = {renamed.get(each["key"], each["key"]): _default(each) for each in defaults}
        node = {name: value for name, value in node.items() if value not in (None, [], {}) or name == "on_error"}
        position = [round(row.get("position", {}).get(axis, 0)) for axis in "xy"]
        return node | {"title": str(data.get("title") or ""), "position": position}

    def is_list(self, selector: list[str]) -> bool:
        data, name = self.rows.get(str(selector[0]), {}).get("data", {}), selector[-1]
        declared = {each["name"]: each for each in data.get("parameters") or []} | dict(data.get("outputs") or {})
        always = (("iteration", "output"), ("knowledge-retrieval", "result"), ("list-operator", "result"))
        kind = declared.get(name, {}).get("type") or (data.get("output_type") or "") * (name == "output")
        return (data.get("type"), name) in always or kind.startswith("array")

    def resolve(self, user: str, selector: list[str], known: set[str]) -> str:
        """A selector, as an expression."""
        owner, *path = [part for each in selector for part in str(each).split(".")] or [""]
        if owner == "context":
            context = self.rows[user]["data"].get("context") or {}
            given = context.get("enabled") and context.get("variable_selector")
            found = self.resolve(user, given, known) if given else '""'
            return re.sub(r"\.results$", ".text", found)
        if (owner, *path)[-2:] == ("sys", "query"):
            return "start.message"
        if owner in ("conversation", "env"):
            return _joined("vars", [f"env_{path[0]}" if owner == "env" else path[0], *path[1:]])
        if owner not in known or owner not in self.ids or path[:1] == ["sys"]:
            self.notes.append(f"{self.ids[user]}: {'.'.join([owner, *path])} is not available to it, and is now empty.")
            return "none"
        data = self.rows[owner]["data"]
        if data["type"] == "loop" and path and path[0] in (each["label"] for each in data.get("loop_variables") or []):
            return _joined("vars", [f"{self.ids[owner]}_{path[0]}", *path[1:]])
        if data["type"] == "list-operator" or (data.get("advanced_settings") or {}).get("group_enabled"):
            path = ["output", *path]
        if data["type"] == "iteration" and path == ["output"]:
            kept = f"({self.ids[owner]}.output | reject('none') | list)"
            if data.get("flatten_output", True) and self.is_list(data["output_selector"] or [""]):
                return f"([] | chain(*{kept}) | list)"
            if data.get("error_handle_mode") == "remove-abnormal-output":
                return kept
        if path == ["__is_success"]:
            return f"(0 if {self.ids[owner]}.error else 1)"
        if path in (["__reason"], ["error_message"]):
            return f"{self.ids[owner]}.error"
        return _joined(self.ids[owner], [OUTPUTS.get(data["type"], {}).get(name, name) for name in path[:1]] + path[1:])


def _default(row: Json) -> Any:
    """Dify keeps a list or an object as JSON text."""
    with suppress(ValueError, TypeError):
        if row.get("type", "string") != "string":
            return json.loads(row.get("value", ""))
    return row.get("value")


def _joined(root: str, path: list[str]) -> str:
    return root + "".join(f".{name}" if name.isascii() and name.isidentifier() else f"[{name!r}]" for name in path)
