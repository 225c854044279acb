"""The API reference, read from the OpenAPI document."""

import json
from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from onefold.api.openapi import document
from onefold.console.replies import View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE
from onefold.errors import found
from onefold.workspaces.keys import READERS

NESTING_SHOWN = 2

routes = CONSOLE.section("reference")

Schema = dict[str, Any]


class Field(NamedTuple):
    name: str
    type: str
    required: bool
    description: str


@routes.get("/reference", READERS)
def show_reference(request: Request) -> View:
    tags = _operations()
    tag = request.query["tag"] or "Records"
    operations = found(tags.get(tag), "part of the API called", tag)
    chosen = request.query["operation"] or next(iter(operations))
    operation = found(operations.get(chosen), "operation", chosen)
    status = min(operation["responses"])
    return View(
        "reference.html",
        tags=sorted(tags),
        tag=tag,
        operations=operations,
        operation=operation,
        query=_query_fields(operation),
        body=_json_fields(operation.get("requestBody", {})),
        status=status,
        answer=_json_fields(operation["responses"][status]),
    )


@cache
def _operations() -> dict[str, dict[str, Schema]]:
    """The document's operations by tag and then by id, each with its method and path."""
    tags: dict[str, dict[str, Schema]] = defaultdict(dict)
    for path, methods in sorted(_document()["paths"].items()):
        for method, operation in methods.items():
            tags[operation["tags"][0]][operation["operationId"]] = operation | {"method": method.upper(), "path": path}
    return tags


@cache
def _document() -> Schema:
    return dict(json.loads(document()))


def _query_fields(operation: Schema) -> list[Field]:
    in_query = [each for each in operation["parameters"] if each["in"] == "query"]
    return [Field(each["name"], _type(each["schema"]), each["required"], each["description"]) for each in in_query]


def _json_fields(message: Schema) -> list[Field]:
    return _fields(message.get("content", {}).get("application/json", {}).get("schema", {}))


def _fields(schema: Schema, prefix: str = "", depth: int = 0) -> list[Field]:
    """An object's fields, each followed by its own."""
    schema = _resolved(schema)
    if "items" in schema:
        return _fields(schema["items"], f"{prefix.rstrip('.')}[].", depth)
    if "anyOf" in schema:  # Of a union, the fields that every case has.
        first, *others = (_fields(case, prefix, depth) for case in schema["anyOf"] if case != {"type": "null"})
        return [field for field in first if all(field in other for other in others)]
    fields = []
    for name, each in schema.get("properties", {}).items():
        fields.append(
            Field(prefix + name, _type(each), name in schema.get("required", ()), each.get("description", ""))
        )
        if depth < NESTING_SHOWN:
            fields += _fields(each, f"{prefix}{name}.", depth + 1)
    return fields


def _type(schema: Schema) -> str:
    nullable = " or null" if {"type": "null"} in schema.get("anyOf", ()) else ""
    schema = _resolved(schema)
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"])) + nullable
    if "anyOf" in schema:
        return (
            " or ".join(dict.fromkeys(_type(case) for case in schema["anyOf"] if case != {"type": "null"})) + nullable
        )
    if "items" in schema:
        return f"list of {_type(schema['items'])}{nullable}"
    return str(schema.get("format") or schema.get("type", "any")) + nullable


def _resolved(schema: Schema) -> Schema:
    """Follows a reference, and looks past "or null"."""
    if "$ref" in schema:
        return _resolved(_document()["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    cases = [case for case in schema.get("anyOf", ()) if case != {"type": "null"}]
    return _resolved(cases[0]) if len(cases) == 1 else schema
