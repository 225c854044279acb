"""The OpenAPI document, written from the endpoints' declarations and the JSON Schemas of their models."""

import inspect
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from http import HTTPStatus
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from onefold.api.routes import all_endpoints
from onefold.web.problems import MEDIA_TYPE, ProblemDocument
from onefold.web.routing import PATH_PARAMETER, Route

Json = dict[str, Any]
ModelUse = tuple[Any, JsonSchemaMode]
"""A model, and whether it is read from a request or written to a reply. The two schemas differ."""

PROBLEM: ModelUse = (ProblemDocument, "serialization")
PROBLEMS = {
    401: "The key is missing, unknown or revoked",
    403: "The key's role does not allow this",
    404: "Nothing in this workspace has the id",
    409: "The current state does not allow this",
    413: "The request, or the answer that it would get, is over a limit on size",
    422: "The input is wrong, and `errors` names each field",
    503: "The database is unavailable or busy. Try again",
}
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "required": False,
    "description": "For 24 hours, a repeat gets the first answer",
    "schema": {"type": "string"},
}


@cache
def document() -> str:
    endpoints = all_endpoints()
    uses = [PROBLEM, *(use for endpoint in endpoints for use in (_body(endpoint), _answer(endpoint)) if use)]
    references, schemas = models_json_schema(uses, ref_template="#/components/schemas/{model}")
    paths: dict[str, Json] = defaultdict(dict)
    for endpoint in endpoints:
        paths[PATH_PARAMETER.sub(r"{\1}", endpoint.path)][endpoint.method.lower()] = _operation(endpoint, references)
        if endpoint.method in ("PATCH", "PUT") and (body := _body(endpoint)):
            _remove_defaults(references[body], schemas["$defs"])
    for name, schema in schemas["$defs"].items():
        schema["title"] = name  # Generators name their classes by title, and leave out those whose titles clash.
    about = "Merges duplicate CRM records exactly as approved, and delivers every change."
    return json.dumps(
        {
            "openapi": "3.1.0",
            "info": {"title": "Onefold", "version": "1", "description": about},
            "servers": [{"url": "/"}],
            "security": [{"key": []}],
            "paths": paths,
            "components": {
                "schemas": schemas["$defs"],
                "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            },
        }
    )


def _body(endpoint: Route) -> ModelUse | None:
    model = endpoint.types.get("body", bytes)
    return None if model is bytes else (model, "validation")


def _answer(endpoint: Route) -> ModelUse | None:
    return None if endpoint.status == HTTPStatus.NO_CONTENT else (endpoint.types["return"], "serialization")


def _remove_defaults(schema: Json, definitions: Json) -> None:
    """Removes the defaults from a schema and from every schema within it.

    An edit keeps a field that it does not name. A generated client would send the field's default, and overwrite it.
    """
    schema.pop("default", None)
    if "$ref" in schema:
        _remove_defaults(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    within = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    for each in (*within, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(each, dict):
            _remove_defaults(each, definitions)


def _operation(endpoint: Route, references: dict[ModelUse, Json]) -> Json:
    roles = f"Roles: {', '.join(sorted(endpoint.roles))}."
    operation = {
        "operationId": endpoint.name,
        "tags": [endpoint.tag],
        "summary": endpoint.name.replace("_", " ").capitalize(),
        "description": f"{inspect.getdoc(endpoint.handler) or ''}\n\n{roles}".strip(),
        "parameters": list(_parameters(endpoint)),
        "responses": _responses(endpoint, references),
    }
    if body := _body(endpoint):
        required = any(field.is_required() for field in body[0].model_fields.values())  # No body is read as {}.
        operation["requestBody"] = {"required": required, **_content("application/json", references[body])}
    elif "body" in endpoint.types:
        raw = {"type": "string", "format": "binary"}
        operation["requestBody"] = {"required": True, **_content("application/octet-stream", raw)}
    return operation


def _parameters(endpoint: Route) -> Iterator[Json]:
    for name in PATH_PARAMETER.findall(endpoint.path):
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    if model := endpoint.types.get("query"):
        query = model.model_json_schema(ref_template="#/components/schemas/{model}")
        for name, schema in query["properties"].items():
            about = {"required": name in query.get("required", ()), "description": schema.get("description", "")}
            # A query string has no null, so of "this or null" only the first is left.
            yield {"name": name, "in": "query", **about, "schema": schema.get("anyOf", [schema])[0]}
    if endpoint.method == "POST":
        yield IDEMPOTENCY_KEY


def _responses(endpoint: Route, references: dict[ModelUse, Json]) -> dict[int, Json]:
    success = {"description": HTTPStatus(endpoint.status).phrase}
    if answer := _answer(endpoint):
        success |= _content("application/json", references[answer])
    problem = _content(MEDIA_TYPE, references[PROBLEM])
    successes = {endpoint.status: success}
    if endpoint.may_find_existing:
        successes[200] = success | {"description": "It existed already"}
    return successes | {status: {"description": text, **problem} for status, text in PROBLEMS.items()}


def _content(media_type: str, schema: Json) -> Json:
    return {"content": {media_type: {"schema": schema}}}
