"""The event catalog, as integrations see it: the types, and the JSON Schema of each one's `data`."""

from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from onefold.errors import found
from onefold.models import Model
from onefold.paging import Page, PageQuery, page
from onefold.records.event_catalog import CATALOG

Schema = dict[str, Any]

_HAPPENED = {
    "created": "was created",
    "updated": "was changed",
    "deleted": "was deleted, or absorbed in a merge",
    "merged": "absorbed others in a merge",
}


def _in_catalog(type: str) -> str:
    if type not in CATALOG:
        raise ValueError(f"{type[:80]!r} is not an event type; the types are {', '.join(CATALOG)}")
    return type


TypeName = Annotated[str, AfterValidator(_in_catalog), Field(json_schema_extra={"enum": [*CATALOG]})]
TypeNames = Annotated[list[TypeName], Field(max_length=100), AfterValidator(lambda types: list(dict.fromkeys(types)))]


class EventType(Model):
    type: str
    description: str
    data_schema: Schema = Field(serialization_alias="schema", description="The JSON Schema of the event's `data`")

    model_config = Model.model_config | {"serialize_by_alias": True}


def describe(type: str) -> EventType:
    found(CATALOG.get(type), "event type", type)
    kind, verb = type.split(".")
    return EventType(type=type, description=f"The {kind} {_HAPPENED[verb]}.", data_schema=schema_of(type))


def list_event_types(query: PageQuery) -> Page[EventType]:
    rows = [{"id": type} for type in sorted(CATALOG) if type > (query.cursor or "")]
    return page(rows, query, lambda row: describe(row["id"]))


@cache
def schema_of(type: str) -> Schema:
    schema = CATALOG[type].model_json_schema()
    schema.pop("additionalProperties", None)  # A receiver that validates must not break when a field is added.
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def has_field(type: str, path: str) -> bool:
    """Whether a dotted path can lead to a value in this type's `data`."""
    root = schema_of(type)

    def has_path(schema: Schema, names: list[str]) -> bool:
        if not names:
            return True
        if "$ref" in schema:
            return has_path(root["$defs"][schema["$ref"].rpartition("/")[2]], names)
        if "anyOf" in schema:
            return any(has_path(option, names) for option in schema["anyOf"])
        if "items" in schema:
            return has_path(schema["items"], names)
        if "properties" in schema:
            return names[0] in schema["properties"] and has_path(schema["properties"][names[0]], names[1:])
        return schema.get("type") == "object"  # Custom values can have any shape.

    names = path.split(".")
    return all(names) and has_path(root, names)
