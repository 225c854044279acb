"""Builds and walks JSON Schemas."""

from collections.abc import Iterable, Iterator
from typing import Any

Json = dict[str, Any]

REFERENCE_PREFIX = "#/components/schemas/"
TEXT: Json = {"type": "string"}


def reference(name: str) -> Json:
    return {"$ref": REFERENCE_PREFIX + name}


def any_of(names: Iterable[str]) -> Json:
    return {"anyOf": [reference(name) for name in names]}


def list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def object_of(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def walk(schema: Json) -> Iterator[Json]:
    """The schema and every schema within it. It does not follow references."""
    yield schema
    within = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    for keyword in ("anyOf", "oneOf", "prefixItems"):
        within += schema.get(keyword, ())
    for each in within:
        if isinstance(each, dict):
            yield from walk(each)
