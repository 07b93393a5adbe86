"""Each kind of Dify node, as one of ours."""

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aide.sdk import Failure, Json
from aide_importers.dify import text

if TYPE_CHECKING:
    from aide_importers.dify.graph import Conversion

TYPES = {"number": "number", "object": "object", "json_object": "object"}
TYPES |= dict.fromkeys(("checkbox", "boolean", "bool"), "boolean")
EMPTY = {"number": 0, "boolean": False, "string": "", "array": []}
SECRET = re.compile(r"(?i)(authorization|cookie|key|token|secret|password)$")
ASSIGNMENTS = {f"{sign}=": f"{{0}} {sign} {{1}}" for sign in "+-*/"} | {"append": "{0} + [{1}]", "extend": "{0} + {1}"}
ASSIGNMENTS |= {"over-write": "{1}", "set": "{1}", "remove-first": "{0}[1:]", "remove-last": "{0}[:-1]"}
ASSIGNMENTS["clear"] = (
    "false if {0} is boolean else 0 if {0} is number else dict() if {0} is mapping"
    " else {0}[:0] if {0} is string or {0} is sequence else none"
)


@dataclass
class Converter:
    """A method for each kind, named as Dify names it. One that cannot be converted raises `Failure`."""

    whole: Conversion
    id: str
    data: Json
    resolve: text.Resolve
    chat: bool

    def note(self, message: str) -> None:
        self.whole.notes.append(f"{self.id}: {message}")

    def text(self, value: Any) -> str:
        return text.template(value, self.resolve)

    def value(self, selector: list[str]) -> str:
        return f"{{{{ {self.resolve(selector)} }}}}"

    def bindings(self, rows: list[Json] | None) -> Json:
        return {row["variable"]: self.value(row["value_selector"]) for row in rows or []}

    def model(self, sampling: bool = False) -> Json:
        return self.whole.model(self.id, self.data.get("model") or {}, sampling)

    def fields(self, rows: list[Json] | None, name: str) -> Json:
        fields = {}
        for row in rows or []:
            if "file" in row["type"]:
                self.note(f"the file input '{row[name]}' is now a text.")
            kind = "array" if row["type"].startswith("array") else TYPES.get(row["type"], "string")
            extra = {"title": row.get("label")} | {key: row.get(key) for key in ("description", "default", "options")}
            given = {key: value for key, value in extra.items() if value not in (None, "", [])}
            fields[row[name]] = {"type": kind, "required": bool(row.get("required")), **given}
        return fields

    def start(self) -> Json:
        return {"type": "start", "inputs": self.fields(self.data.get("variables"), "variable")}

    def end(self) -> Json:
        return {"type": "end", "outputs": self.bindings(self.data.get("outputs"))}

    def answer(self) -> Json:
        if re.search(r"<form\b|!\[", answer := self.text(self.data.get("answer"))):
            self.note("the chat page shows no HTML form or remote image.")
        return {"type": "answer", "text": answer}

    def llm(self) -> Json:
        data, memory = self.data, self.data.get("memory") if self.chat else None
        given = data["prompt_template"]
        given = given if isinstance(given, list) else [{"role": "user", **given}]
        variables = (data.get("prompt_config") or {}).get("jinja2_variables") or []
        preamble = "".join(
            f"{{% set {row['variable']} = {self.resolve(row['value_selector'])} %}}" for row in variables
        )
        turns = [
            (t["role"], preamble + t["jinja2_text"] if t.get("edition_type") == "jinja2" else self.text(t.get("text")))
            for t in given
        ]
        if memory:
            turns.append(("user", self.text(memory.get("query_prompt_template") or "{{#sys.query#}}")))
        system = "\n\n".join(body for role, body in turns if role == "system")
        if not (rest := [(role, body) for role, body in turns if role != "system" and body]):
            system, prompt = "", system
        else:
            prompt = rest.pop()[1] if rest[-1][0] == "user" else "Go on."
        if (data.get("vision") or {}).get("enabled"):
            self.note("its vision setting was left out. The image node does that.")
        if data.get("structured_output_enabled") or data.get("structured_output_switch_on"):
            self.note("its structured output was left out. The extract node does that.")
        window = (memory or {}).get("window") or {}
        history = (window.get("size", 10) if window.get("enabled") else 10) if memory else 0
        node = {"type": "llm", "system": system, "prompt": prompt, "examples": rest, "history": history}
        return node | self.model(True)

    def knowledge_retrieval(self) -> Json:
        config, ids = self.data.get("multiple_retrieval_config") or {}, self.data.get("dataset_ids") or ["unset"]
        refined = config.get("score_threshold") or config.get("reranking_enable")
        if refined or self.data.get("metadata_filtering_conditions"):
            self.note("its threshold, reranking and metadata filters were left out.")
        query, bases = self.value(self.data["query_variable_selector"]), self.whole.knowledge(self.id, ids)
        return {"type": "knowledge", "knowledge": bases, "query": query, "top_k": min(config.get("top_k") or 4, 50)}

    def if_else(self) -> Json:
        tests = [text.condition(case, self.resolve) for case in self.data.get("cases") or [self.data]]
        return {"type": "switcher", "cases": dict(zip(self.whole.branches(self.data).values(), tests, strict=False))}

    def asking(self, selector: list[str]) -> Json:
        return {"text": self.value(selector), "instructions": self.text(self.data.get("instruction")), **self.model()}

    def question_classifier(self) -> Json:
        abouts = (text.literal(each["name"]) for each in self.data["classes"])
        classes = dict(zip(self.whole.branches(self.data).values(), abouts, strict=True))
        return {"type": "classify", "classes": classes, **self.asking(self.data["query_variable_selector"])}

    def parameter_extractor(self) -> Json:
        fields = self.fields(self.data.get("parameters"), "name")
        empty = {name: EMPTY.get(each["type"]) for name, each in fields.items()}
        for name in (name for name, each in fields.items() if not (each["required"] or "options" in each)):
            fields[name]["default"] = empty[name]
        checked = {"on_error": empty} if "__is_success" in str(self.whole.rows) else {}
        return {"type": "extract", "fields": fields, **self.asking(self.data["query"]), **checked}

    def code(self) -> Json:
        if self.data.get("code_language") != "python3":
            raise Failure(f"its code is {self.data.get('code_language')}")
        return {"type": "script", "inputs": self.bindings(self.data.get("variables")), "code": self.data["code"]}

    def template_transform(self) -> Json:
        if "<form" in self.data["template"]:
            self.note("the chat page shows no HTML form. A human node asks for values.")
        inputs, body = self.bindings(self.data.get("variables")), self.data["template"].removesuffix("\n")  # as Jinja
        return {"type": "template", "template": text.as_text(body), "inputs": inputs}

    def http_request(self) -> Json:
        def lines(name: str) -> Json:
            pairs = [line.partition(":") for line in str(self.data.get(name) or "").splitlines()]
            found = {key.strip(): self.text(value.strip()) for key, _, value in pairs if key.strip()}
            if len(found) < sum(bool(key.strip()) for key, *_ in pairs):
                self.note(f"of {name} with one name, only the last was kept.")
            secret.extend(key for key, value in found.items() if SECRET.search(key) and "{{" not in value)
            return {key: value for key, value in found.items() if key not in secret}

        data, body, secret = self.data, self.data.get("body") or {}, list[str]()
        node = {"type": "http", "method": data["method"].upper(), "url": self.text(data["url"])}
        if re.match(r"[^?]*/\{\{#", data["url"]):
            self.note("values in its address are now percent-encoded, slashes too.")
        node |= {"query": lines("params"), "headers": lines("headers")}
        # A status outside 2xx is a failure only for a node that handles failures.
        node["any_status"] = not (data.get("error_strategy") or (data.get("retry_config") or {}).get("retry_enabled"))
        if (data.get("authorization") or {}).get("type", "no-auth") != "no-auth":
            secret.append("its API key")
        if secret:
            self.note(f"its credentials were left out: {', '.join(secret)}. An http tool keeps a secret encrypted.")
        rows: Any = body.get("data") if isinstance(body.get("data"), list) else [{"value": body.get("data") or ""}]
        if body.get("type") == "binary" or any(row.get("type") == "file" for row in rows):
            raise Failure("it sends a file")
        if body.get("type") in ("form-data", "x-www-form-urlencoded"):
            self.note("its multipart body is now URL-encoded.") if body["type"] == "form-data" else None
            return node | {"form": {row["key"]: self.text(row.get("value")) for row in rows if row.get("key")}}
        raw = "".join(str(row.get("value") or "") for row in rows)
        written = body.get("type") == "raw-text" and re.match(r'\s*\[?\s*\{\s*"', raw)
        if (written or body.get("type") == "json") and raw.strip():
            return node | {"json": self.structure(raw)}
        return node | {"body": self.text(raw)} if body.get("type") == "raw-text" else node

    def structure(self, raw: str) -> Any:
        """Placeholders outside quotes get quotes, so that the body parses before any value is put in."""

        def convert(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: convert(each) for name, each in value.items()}
            if isinstance(value, list):
                return list(map(convert, value))
            if not isinstance(value, str):
                return value
            bare = value.startswith("\0")  # Dify pastes a text in as it is, and then parses the body
            return self.text(value[1:])[:-2] + "| parsed }}" if bare else text.as_text(self.text(value))

        quoted = re.sub(r'("(?:\\.|[^"\\])*")|\{\{#[\w.]+#\}\}', lambda m: m[1] or f'"\0{m[0]}"', raw, flags=re.S)
        try:
            return convert(json.loads(quoted, strict=False))
        except ValueError:
            raise Failure("its body is not JSON") from None

    def variable_aggregator(self) -> Json:
        def first(selectors: list[list[str]]) -> str:
            choices = ", ".join(map(self.resolve, selectors))
            return f"{{{{ [{choices}] | reject('undefined') | reject('none') | first }}}}"

        if (advanced := self.data.get("advanced_settings") or {}).get("group_enabled"):
            groups = {group["group_name"]: {"output": first(group["variables"])} for group in advanced["groups"]}
            return {"type": "template", "template": groups}
        return {"type": "template", "template": first(self.data["variables"])}

    variable_assigner = variable_aggregator

    def assigner(self) -> Json:
        data, values = self.data, {}
        old = {
            "variable_selector": data.get("assigned_variable_selector"),
            "operation": data.get("write_mode"),
            "input_type": "variable",
        }
        for item in data.get("items") or [old | {"value": data.get("input_variable_selector")}]:
            target, operation = self.resolve(item["variable_selector"]), ASSIGNMENTS.get(item["operation"])
            if operation is None or not target.startswith("vars.") or target[5:] in values:
                raise Failure(f"its operation '{item['operation']}' on {target} has no equal here")
            selected = item.get("input_type") == "variable" and item.get("value")
            given = self.resolve(selected) if selected else text.constant(item.get("value"))
            values[target[5:]] = f"{{{{ {operation.format(target, given)} }}}}"
        return {"type": "assign", "values": values}

    def iteration(self) -> Json:
        data = self.data
        return {
            "type": "for_each",
            "items": self.value(data["iterator_selector"]),
            "output": self.value(data["output_selector"]),
            "parallel": min(data.get("parallel_nums") or 10, 50) if data.get("is_parallel") else 1,
            "skip_failed": data.get("error_handle_mode", "terminated") != "terminated",
        }

    def loop(self) -> Json:
        def first(row: Json) -> Any:
            if row.get("value_type") == "variable":
                return self.value(row["value"])
            parses = isinstance(row.get("value"), str) and row.get("var_type") != "string" and row["value"]
            return json.loads(row["value"]) if parses else row.get("value")

        initial = {f"{self.id}_{row['label']}": first(row) for row in self.data.get("loop_variables") or []}
        until = text.condition({**self.data, "conditions": self.data.get("break_conditions")}, self.resolve)
        rounds = min(self.data.get("loop_count") or 10, 1000)
        return {"type": "loop", "initial": initial, "until": until, "max_rounds": rounds}

    def list_operator(self) -> Json:
        data, items = self.data, self.resolve(self.data["variable"])
        if any((data.get(name) or {}).get("enabled") for name in ("filter_by", "extract_by")):
            raise Failure("it filters or picks from a list")
        if (order := data.get("order_by") or {}).get("enabled"):
            items = f"({items} | sort(reverse={text.constant(order.get('value') == 'desc')}))"
        if (limit := data.get("limit") or {}).get("enabled"):
            items = f"{items}[:{int(limit['size'])}]"
        outputs = {"result": items, "first_record": f"{items} | first", "last_record": f"{items} | last"}
        return {"type": "template", "template": {name: f"{{{{ {each} }}}}" for name, each in outputs.items()}}
