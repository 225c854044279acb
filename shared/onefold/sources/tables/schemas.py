"""The JSON Schemas of an adopted table's events: those of a contact's, with its visible columns as the fields."""

from typing import Any

from onefold.records import event_catalog
from onefold.records.kinds import CONTACT
from onefold.sources.tables.definition import Column, Definition

_JSON_TYPES = {"integer": "integer", "boolean": "boolean", "text": "string", "uuid": "string", "time": "string"}


def of_event(table: Definition, verb: str) -> dict[str, Any]:
    model = event_catalog.schema_of(f"{CONTACT.name}.{verb}")
    only_of_contacts = (*CONTACT.fields, "created_at", "updated_at")
    shared = {name: schema for name, schema in model["properties"].items() if name not in only_of_contacts}
    columns = {} if verb == "deleted" else {column.field: _of_column(column) for column in table.visible_columns}
    required = [name for name in model["required"] if name in shared]
    return {"type": "object", "properties": shared | columns, "required": required}


def _of_column(column: Column) -> dict[str, Any]:
    """Any column may be null, since an erasure blanks it."""
    described = {"description": f"A column of the type {column.type}"}
    if column.family not in _JSON_TYPES:
        return described
    value = {"type": [_JSON_TYPES[column.family], "null"]}
    return described | ({"type": ["array", "null"]} if column.is_array else value)
