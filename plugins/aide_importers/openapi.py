"""OpenAPI 2.0, 3.0 and 3.1: each operation becomes an `http` tool."""

import re
from collections.abc import Set
from typing import Any
from urllib.parse import unquote

from aide.sdk import Failure, Imported, Importer, ImportHost, Json, as_key

METHODS = ("get", "head", "post", "put", "patch", "delete")
# What a model needs of a schema, and JSON Schema agrees with.
KEPT = {"type", "description", "enum", "const", "format", "default", "required", "pattern", "minimum", "maximum"}
KEPT |= {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "multipleOf"}
SEPARATORS = {"ssv": " ", "spaceDelimited": " ", "pipes": "|", "pipeDelimited": "|", "tsv": "\t"}
# Templates have their own meaning for these.
TAKEN = ("user", "today", "in", "is", "not", "and", "or", "if", "true", "false", "none", "self")
MAX_NODES = 2000  # of one schema, with its references written out


class Document:
    def __init__(self, root: Json) -> None:
        self.root, self.budget, self.notes = root, 0, dict[str, None]()

    def resolved(self, node: Any) -> Any:
        for _ in range(20):
            if not (isinstance(node, dict) and isinstance(ref := node.get("$ref"), str)):
                return node
            if not ref.startswith("#/"):
                raise Failure(f"it refers to another file, {ref}")
            node = self.root
            for step in unquote(ref[2:]).split("/"):
                step = step.replace("~1", "/").replace("~0", "~")
                node = node[int(step)] if isinstance(node, list) else node.get(step, {})
        raise Failure("its references go round in a circle")

    def read_only(self, node: Any, depth: int = 3) -> set[str]:
        """Its own properties' names, and those of the schemas that it is all of."""
        if not (depth and isinstance(node := self.resolved(node), dict)):
            return set()
        fields = {name: self.resolved(each) for name, each in (node.get("properties") or {}).items()}
        own = {name for name, each in fields.items() if isinstance(each, dict) and each.get("readOnly")}
        return own.union(*(self.read_only(each, depth - 1) for each in node.get("allOf", ())[:20]))

    def schema(self, node: Any, inside: tuple[int, ...] = (), fixed: Set[str] = frozenset()) -> Any:
        """As JSON Schema. Where it holds itself or grows too large, anything is allowed."""
        node, self.budget = self.resolved(node), self.budget - 1
        if not isinstance(node, dict) or id(node) in inside or self.budget < 0 or len(inside) > 12:
            return node if isinstance(node, bool) else {}
        inside, out = (*inside, id(node)), {name: value for name, value in node.items() if name in KEPT}
        try:
            re.compile(str(out.get("pattern")))
        except re.error:
            self.notes[f"The pattern {out.pop('pattern')} is not checked before a call."] = None
        fixed = fixed | self.read_only(node)
        if fields := node.get("properties"):
            out["properties"] = {
                str(name): self.schema(each, inside) for name, each in fields.items() if name not in fixed
            }
        if isinstance(required := out.pop("required", None), list):
            out["required"] = [name for name in required if name not in fixed]
        out |= {name: self.schema(node[name], inside) for name in ("items", "additionalProperties") if name in node}
        for name in node.keys() & {"allOf", "anyOf"}:
            out[name] = [self.schema(each, inside, fixed) for each in node[name]]
        if "oneOf" in node:  # a discriminator tells them apart, which JSON Schema lacks
            out["anyOf"] = [self.schema(each, inside) for each in node["oneOf"]]
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if node.get(exclusive, False) is not False:
                out[exclusive] = out.pop(bound, 0) if node[exclusive] is True else node[exclusive]
        if node.get("nullable") and isinstance(out.get("type"), str):
            out["type"] = [out["type"], "null"]
        return {"anyOf": [out, {"type": "null"}]} if node.get("nullable") and out.keys() & {"allOf", "anyOf"} else out

    def base_url(self, *levels: Json) -> str:
        if "swagger" in self.root:
            schemes = self.root.get("schemes") or ["https"]
            scheme = "https" if "https" in schemes else schemes[0]
            return f"{scheme}://{self.root.get('host', '')}{self.root.get('basePath', '')}"
        server: Json = next(
            (level["servers"][0] for level in (*levels, self.root) if level.get("servers")), {"url": ""}
        )
        return re.sub(r"\{(.+?)\}", lambda match: str(server["variables"][match[1]]["default"]), server["url"])

    def auth(self, operation: Json) -> Json:
        schemes = self.root.get("securityDefinitions") or self.root.get("components", {}).get("securitySchemes", {})
        choices: Any = operation.get("security", self.root.get("security", []))
        if choices and min(map(len, choices := sorted(choices, key=len))) > 1:
            self.notes[f"Operations that need {' and '.join(choices[0])} together send only the first."] = None
        named = (self.resolved(schemes.get(name, {})) for choice in choices for name in choice)
        if (scheme := min(named, key=lambda scheme: scheme.get("in") == "cookie", default=None)) is None:
            return {}
        if scheme.get("in") == "cookie":
            raise Failure("it needs a cookie")
        if scheme.get("type") == "apiKey":
            return {"auth": scheme["in"], "auth_name": scheme["name"]}
        return {"auth": "basic" if "basic" in (scheme.get("type"), str(scheme.get("scheme")).lower()) else "bearer"}

    def serialised(self, parameter: Json, variable: str, schema: Json) -> dict[str, str]:
        """The names that a parameter is sent under, each with its expression. None, for a free-form object."""
        name, style = parameter["name"], parameter.get("collectionFormat", parameter.get("style"))
        exploded = parameter["in"] == "query" and parameter.get("explode", style in (None, "form"))
        exploded = style == "multi" if "swagger" in self.root else exploded or style == "deepObject"
        while "type" not in schema and (ways := schema.get("allOf") or schema.get("anyOf")):
            schema = next((way for way in ways if isinstance(way, dict) and way.get("type") != "null"), {})
        if schema.get("type") == "array" and not exploded:
            each = " | map('lower')" * (schema.get("items", {}).get("type") == "boolean")
            return {name: f"{variable}{each} | join('{SEPARATORS.get(str(style), ',')}') if {variable} else none"}
        if schema.get("type") != "object" and "properties" not in schema:
            return {name: variable}
        if not (exploded and schema.get("properties")):
            return {}
        return {f"{name}[{p}]" if style == "deepObject" else p: f"{variable}[{p!r}]" for p in schema["properties"]}


def _tool(document: Document, path: str, method: str, item: Json, base_url: str) -> Json:
    operation, document.budget = item[method], MAX_NODES
    given = map(document.resolved, [*item.get("parameters", ()), *operation.get("parameters", ())])
    properties, required, tool = Json(), list[str](), Json(query={}, headers={}, form={})
    places = {"path": {}, "query": tool["query"], "header": tool["headers"], "formData": tool["form"]}

    def argument(name: str, schema: Any, described: Json) -> str:
        about = {"description": text} if (text := described.get("description") or name * (not name.isascii())) else {}
        name = re.sub(r"\W", "_", name, flags=re.A)
        while name in (*properties, *TAKEN) or name[0].isdigit():
            name = f"_{name}"
        properties[name] = document.schema(schema) | about
        required.extend([name] if described.get("required") else ())
        return name

    consumes = ", ".join(operation.get("consumes") or document.root.get("consumes") or ())  # in 2.0
    for (name, where), parameter in {(p["name"], p["in"]): p for p in given}.items():
        sendable = {"body": r"json|\*", "formData": r"urlencoded|json|\*"}.get(where, "")
        if consumes and not re.search(sendable, consumes):
            raise Failure(f"its body is {consumes}")
        if parameter.get("type") == "file" or where == "cookie":
            if parameter.get("required") or where == "formData":
                raise Failure("it needs a file or a cookie")
        elif where == "body":
            tool["json"] = f"{{{{ {argument('body', parameter['schema'], parameter)} }}}}"
        elif (where, name.lower()) == ("header", "authorization"):  # a secret, and not the model's to give
            tool |= {"auth": "header", "auth_name": name}
        elif where != "header" or name.lower() not in ("accept", "content-type"):
            schema = properties[variable := argument(name, parameter.get("schema", parameter), parameter)]
            if (
                where == "path" and schema.get("type", "string") == "string"
            ):  # left empty, it would name the whole collection
                schema.setdefault("minLength", 1)
            if not (sent := document.serialised(parameter, variable, schema)):
                if variable in required:
                    raise Failure(f"its parameter {name} is an object that cannot be spelt out")
                del properties[variable]
            places[where] |= {key: f"{{{{ {expression} }}}}" for key, expression in sent.items()}
    if body := document.resolved(operation.get("requestBody")):
        media = min(
            body["content"], key=lambda each: (each != "application/json", "json" not in each, "url" not in each)
        )
        if not (kind := "json" if "json" in media else "form" if "urlencoded" in media else ""):
            raise Failure(f"its body is {', '.join(body['content'])}")
        if body["content"][media].get("encoding"):
            document.notes["A form's objects are sent as JSON text, whatever `encoding` the file asks for."] = None
        tool[kind] = f"{{{{ {argument('body', body['content'][media].get('schema', {}), body)} }}}}"
        tool["headers"] |= {"Content-Type": media} if "+json" in media and "*" not in media else {}
    path = re.sub(r"\{(.+?)\}", lambda match: places["path"].get(match[1], match[0]), path)
    url = (base_url or document.base_url(operation, item)).rstrip("/") + path
    if not re.match(r"https?://[^/]", url):
        raise Failure("the file names no server: give a base URL")
    errors = {
        str(status): f"HTTP {status}: {text}"
        for status, answer in operation.get("responses", {}).items()
        if re.fullmatch(r"[45]\d\d", str(status)) and (text := document.resolved(answer).get("description"))
    }
    return {
        "type": "http",
        "description": "\n".join(dict.fromkeys(filter(None, map(operation.get, ("summary", "description")))))[:1000],
        "version": str(document.root.get("info", {}).get("version", ""))[:50],
        "method": method.upper(),
        "url": url,
        "confirm": method not in ("get", "head"),
        "input_schema": {"type": "object", "properties": properties, "required": required},
        "errors": errors,
        **{name: value for name, value in tool.items() if value},
        **document.auth(operation),
    }


class OpenApi(Importer):
    name, label = "openapi", "An OpenAPI document"

    async def convert(self, files: dict[str, bytes], options: dict[str, str], host: ImportHost) -> Imported:
        root = host.load(next(iter(files.values()))) if len(files) == 1 else None
        if not (isinstance(root, dict) and root.keys() & {"openapi", "swagger"}):
            raise Failure("Give one OpenAPI 2.0, 3.0 or 3.1 file.")
        document, tools, notes = Document(root), Json(), []
        paths = {path: document.resolved(item) for path, item in root.get("paths", {}).items() if path.startswith("/")}
        for path, item in paths.items():
            for method in (method for method in METHODS if method in item):
                key = as_key(options.get("prefix", "") + str(item[method].get("operationId") or f"{method}{path}"))
                key = f"{key[:58]}-{len(tools)}" if key in tools else key
                try:
                    tools[key] = _tool(document, path, method, item, options.get("base_url", ""))
                except Failure as failure:
                    notes.append(f"{method.upper()} {path} was left out: {failure.message}.")
        if not tools:
            raise Failure(" ".join(["No operation could be imported.", *notes[:1]]))
        if locked := [key for key, tool in tools.items() if "auth" in tool]:
            notes.append(f"These need their `secret`: {', '.join(locked)}.")
        notes += [f"{name} in the file were left out." for name in ("webhooks",) if root.get(name)]
        return Imported({"tools": tools}, [*notes, *document.notes])
