"""The document's operations, written from the endpoints' declarations, and the document as a whole."""

import inspect
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from http import HTTPStatus
from typing import Any

from onefold.api.openapi import events, filters, records
from onefold.api.openapi.json_schema import REFERENCE_PREFIX, TEXT, Json, reference
from onefold.api.openapi.models import ModelSchemas
from onefold.api.routes import all_endpoints
from onefold.integrations.filters.hours import Hours
from onefold.records.event_catalog import CATALOG
from onefold.web.problems import MEDIA_TYPE, ProblemDocument
from onefold.web.routing import PATH_PARAMETER, Route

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
def document(server_url: str = "/") -> str:
    endpoints = all_endpoints()
    models = _model_schemas(endpoints)
    paths: dict[str, Json] = defaultdict(dict)
    for endpoint in endpoints:
        paths[PATH_PARAMETER.sub(r"{\1}", endpoint.path)][endpoint.method.lower()] = _operation(endpoint, models)
    operations = {"paths": paths, "webhooks": events.webhooks()}
    about = "Merges duplicate CRM records exactly as approved, and delivers every change."
    return json.dumps(
        {
            "openapi": "3.1.0",
            "info": {"title": "Onefold", "version": "1", "description": about},
            "servers": [{"url": server_url}],
            "security": [{"key": []}],
            **operations,
            "components": {
                "schemas": _used_by(operations, _schemas(models)),
                "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            },
        }
    )


def _model(endpoint: Route, part: str) -> Any:
    """The model of the "body", the "query" or the "return", if the endpoint has one."""
    model = endpoint.types.get(part)
    return None if model in (bytes, type(None)) else model


def _model_schemas(endpoints: list[Route]) -> ModelSchemas:
    def models_of(part: str, among: list[Route] = endpoints) -> list[Any]:
        return [model for endpoint in among if (model := _model(endpoint, part))]

    bodies = [*models_of("body"), Hours]
    models = ModelSchemas([*bodies, *models_of("query")], [*models_of("return"), ProblemDocument, *CATALOG.values()])
    # An edit keeps a field that it leaves out, so there a default would not be true even in words.
    edits = [each for each in endpoints if each.method in ("PATCH", "PUT") or each.path.endswith("upsert")]
    for model in models_of("body", edits):
        models.remove_defaults(models.input_names[model], describe=False)
    for model in bodies:
        models.remove_defaults(models.input_names[model], describe=True)
    return models


def _schemas(models: ModelSchemas) -> dict[str, Json]:
    """The models' schemas, in which each plain dict that has a known form is given that form."""
    schemas = models.by_name
    for place, form in (records.fields() | events.fields() | filters.fields()).items():
        name, field = place.split(".")
        properties = schemas[name]["properties"]
        properties[field] = form | {key: text for key, text in properties[field].items() if key == "description"}
    data_names = {type: models.output_names[model] for type, model in CATALOG.items()}
    added = records.schemas(schemas) | events.schemas(schemas, data_names) | filters.schemas(models.input_names[Hours])
    assert not added.keys() & schemas.keys(), f"Models already have the names {added.keys() & schemas.keys()}."
    return schemas | added


def _used_by(operations: Json, schemas: dict[str, Json]) -> dict[str, Json]:
    used: set[str] = set()
    unread = [operations]
    while unread:
        names = set(re.findall(rf'"{REFERENCE_PREFIX}(\w+)"', json.dumps(unread.pop()))) - used
        used |= names
        unread += [schemas[name] for name in names]
    return {name: {"title": name} | schemas[name] for name in sorted(used)}


def _operation(endpoint: Route, models: ModelSchemas) -> Json:
    roles = f"Roles: {', '.join(sorted(endpoint.roles))}."
    operation = {
        "operationId": endpoint.name,
        "tags": [endpoint.tag],
        "summary": endpoint.name.replace("_", " ").capitalize(),
        "description": f"{inspect.getdoc(endpoint.handler) or ''}\n\n{roles}".strip(),
        "parameters": list(_parameters(endpoint, models)),
        "responses": _responses(endpoint, models),
    }
    if model := _model(endpoint, "body"):
        required = any(field.is_required() for field in model.model_fields.values())  # No body is read as {}.
        content = _content("application/json", reference(models.input_names[model]))
        operation["requestBody"] = {"required": required, **content}
    elif "body" in endpoint.types:
        raw = TEXT | {"format": "binary"}
        operation["requestBody"] = {"required": True, **_content("application/octet-stream", raw)}
    return operation


def _parameters(endpoint: Route, models: ModelSchemas) -> Iterator[Json]:
    for name in PATH_PARAMETER.findall(endpoint.path):
        yield {"name": name, "in": "path", "required": True, "schema": TEXT}
    if model := _model(endpoint, "query"):
        query = models.by_name[models.input_names[model]]
        for name, schema in query["properties"].items():
            about = {"required": name in query.get("required", ()), "description": schema.get("description", "")}
            # A query string has no null, so of "this or null" only the first is left.
            yield {"name": name, "in": "query", **about, "schema": schema.get("anyOf", [schema])[0]}
    if endpoint.method == "POST":
        yield IDEMPOTENCY_KEY


def _responses(endpoint: Route, models: ModelSchemas) -> dict[int, Json]:
    success = {"description": HTTPStatus(endpoint.status).phrase}
    if model := _model(endpoint, "return"):
        success |= _content("application/json", reference(models.output_names[model]))
    problem = _content(MEDIA_TYPE, reference(models.output_names[ProblemDocument]))
    successes = {endpoint.status: success}
    if endpoint.may_find_existing:
        successes[200] = success | {"description": "It existed already"}
    return successes | {status: {"description": text, **problem} for status, text in PROBLEMS.items()}


def _content(media_type: str, schema: Json) -> Json:
    return {"content": {media_type: {"schema": schema}}}
