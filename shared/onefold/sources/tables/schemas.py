"""The JSON Schemas of an adopted table's events: those of a contact's, with its visible columns as the fields."""

from typing import Any

from onefold.records import event_catalog
from onefold.records.kinds import CONTACT
from onefold.sources.tables.definition import Column, Definition

_JSON_TYPES = {"integer": "integer", "boolean": "boolean", "text": "string", "uuid": "string", "time": "string"}
_FORMATS = {"date": "date", "timestamp without time zone": "date-time-local"}
_FRACTIONS = ("numeric", "real", "double precision")
_NOT_FINITE = {"type": "string", "enum": ["NaN", "Infinity", "-Infinity"]}  # Postgres writes these as text.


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
    if column.is_array:  # Any array of Postgres's may have more dimensions, so an item may be an array too.
        return described | {"type": ["array", "null"], "items": _of_value(column, "array", "null")}
    return described | _of_value(column, "null")


def _of_value(column: Column, *other_types: str) -> dict[str, Any]:
    """Empty, which allows anything, for JSON and for the types whose form is not known here."""
    if column.element_type in _FRACTIONS:
        return {"anyOf": [{"type": ["number", *other_types]}, _NOT_FINITE]}
    if column.family not in _JSON_TYPES:
        return {}
    format = {"format": _FORMATS[column.element_type]} if column.element_type in _FORMATS else {}
    return {"type": [_JSON_TYPES[column.family], *other_types], **format}
