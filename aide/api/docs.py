"""One OpenAPI document for both APIs: what their frameworks can tell, and what they cannot."""

from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from django.db.models import JSONField
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from pydantic import TypeAdapter

from aide import registry
from aide.api import rest
from aide.api.urls import api
from aide.core import bundles
from aide.core.models import Plugged
from aide.sdk import Json
from aide.sdk.config import secret_names
from aide.workflows.graph import Options

REF = "#/components/schemas/"


def _generated() -> Json:
    from drf_spectacular.generators import SchemaGenerator
    from drf_spectacular.settings import patched_settings

    with patched_settings({"POSTPROCESSING_HOOKS": [], "ENUM_GENERATE_CHOICE_DESCRIPTION": False}):
        definitions = SchemaGenerator(urlconf="aide.api.urls").get_schema(public=True)
    for operations in definitions["paths"].values():
        for operation in operations.values():
            operation["security"] = [{"Bearer": []}]
    for schema in definitions["components"]["schemas"].values():
        for field in schema["properties"].values():
            if "oneOf" in field:  # null fits both of "anything or null"
                field["anyOf"] = field.pop("oneOf")
            if field.pop("nullable", False):  # as OpenAPI 3.0 put it
                field["type"] = [field["type"], "null"]
    runs = api.get_openapi_schema(path_prefix="/")
    runs["paths"] |= definitions["paths"]
    runs["components"]["schemas"] |= definitions["components"]["schemas"]
    return runs


def _schema(shape: Any, schemas: Json, prefix: str = "") -> Json:
    """Adds the parts that it names to `schemas`."""
    found = TypeAdapter(shape).json_schema(ref_template=f"{REF}{prefix}{{model}}")
    schemas |= {prefix + name: part for name, part in found.pop("$defs", {}).items()}
    return found


def _types(classes: registry.Classes, schemas: Json, beside: Json) -> list[Json]:
    """Each installed type's own settings."""
    found = []
    for name, plugin in classes.all().items():
        own = _schema(plugin.Config, schemas, f"{classes.noun.title().replace(' ', '')}.{name}.")
        own.pop("additionalProperties", None)
        own["required"] = sorted({*own.get("required", ())} - secret_names(plugin.Config))  # no answer has them
        found.append(own | {"title": name, "properties": {"type": {"const": name}, **own["properties"], **beside}})
    return found


def _describe(view: Any, listing: Json, schemas: Json) -> None:
    model, name = view.model, view.serializer_class.__name__.removesuffix("Serializer")
    listing["parameters"] += [{"in": "query", "name": each, "schema": {"type": "string"}} for each in view.filters]
    for properties in (schemas[each]["properties"] for each in (name, f"Patched{name}") if each in schemas):
        for field in model._meta.fields:
            if field.name in properties and isinstance(field, JSONField) and field.default in (list, dict):
                properties[field.name]["type"] = "array" if field.default is list else "object"
        if "nodes" in properties:
            nodes = _types(registry.nodes, schemas, _schema(Options, schemas)["properties"])
            properties["nodes"] |= {"type": "object", "additionalProperties": {"anyOf": nodes}}
    if issubclass(model, Plugged):
        schemas[name]["anyOf"] = _types(model.PLUGINS, schemas, {})


def _answer(description: str, shapes: Any, schemas: Json, media: str = "application/json") -> Json:
    content: Json = {}
    for shape in shapes:
        if isinstance(shape, str) and "/" in shape:
            content[shape] = {}
        else:
            content[media] = {"schema": {"$ref": REF + shape} if isinstance(shape, str) else _schema(shape, schemas)}
    return {"description": description} | ({"content": content} if content else {})


@cache
def _merged() -> Json:
    from aide.api import answers

    merged, written = _generated(), bundles.load(Path(__file__).with_name("reference.yaml").read_text())
    paths, schemas = merged["paths"], merged["components"]["schemas"]
    for prefix, view, _ in rest.router.registry:
        _describe(view, paths[f"/api/{prefix}/"]["get"], schemas)
    schemas["AppToken"]["required"].remove("token")
    paths["/api/document/"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"] = written["upload"]
    for line, (status, *shapes) in answers.ANSWERS.items():
        methods, *routes = line.split()
        for operation in (paths[urljoin("/api/", r)][method] for r in routes for method in methods.lower().split(",")):
            operation["responses"] = {status: _answer(HTTPStatus(status).phrase, shapes, schemas)}
    for route, example in written["examples"].items():
        paths[urljoin("/api/", route)]["post"]["requestBody"]["content"]["application/json"]["example"] = example
    merged["components"]["responses"] = {
        "Problem": _answer("An error", [answers.Problem], schemas, "application/problem+json"),
        "OpenAI": _answer("An error", [answers.OpenAIError], schemas),
    }
    tags = written["tags"]
    for path, operations in sorted(paths.items()):
        tags.setdefault(tag := path.removeprefix("/api").split("/")[1], "")
        for operation in operations.values():
            error = {"$ref": f"#/components/responses/{'OpenAI' if tag == 'v1' else 'Problem'}"}
            operation |= {"tags": [tag], "responses": operation["responses"] | {"default": error}}
    merged["info"] |= {"description": written["description"], "version": version("fusion-aide")}
    return merged | {"tags": [{"name": name, "description": text} for name, text in tags.items()]}


def document(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_merged())


def page(request: HttpRequest) -> HttpResponse:
    return render(request, "api.html")
