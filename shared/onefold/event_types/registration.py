"""Registers, changes and removes the application's own event types."""

import json
from typing import Annotated, Any

from psycopg.types.json import Json
from pydantic import Field, StringConstraints

from onefold import audit, sources
from onefold.db.conditions import in_workspace
from onefold.edges import Topic
from onefold.errors import Conflict, Invalid
from onefold.event_types import catalog, compatibility, schemas, validation
from onefold.event_types.catalog import EventType
from onefold.event_types.schemas import Schema
from onefold.jsontext import to_json
from onefold.models import Input
from onefold.runtime import Tx

MAX_OWN_TYPES = 1000
MAX_SCHEMA_BYTES = 256 * 1024

_NAME = r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$"


class Registration(Input):
    type: Annotated[str, StringConstraints(max_length=80, pattern=_NAME), Field(examples=["invoice.paid"])]
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] = ""
    data_schema: Schema = Field(alias="schema", description="The JSON Schema of the event's `data`, an object")


def register(tx: Tx, new: Registration) -> EventType:
    """Registering a type again changes it, so a deploy can register all its types each time."""
    schema = _checked_schema(new.data_schema)
    tx.lock("event types")
    existing = tx.row(
        f"SELECT description, schema FROM onefold.event_types WHERE {in_workspace()} AND type = %(type)s", type=new.type
    )
    if existing:
        _check_change(new.type, existing["schema"], schema)
    else:
        _check_name(tx, new.type)
    description = existing["description"] if existing and "description" not in new.model_fields_set else new.description
    if existing != {"description": description, "schema": schema}:
        _save(tx, new.type, description, schema)
        audit.record(tx, "event_type.updated" if existing else "event_type.registered", new.type)
        tx.nudge(Topic.WATCH)  # A host that was not yet watching the outbox for the application's events starts to.
    return catalog.describe(tx, new.type)


def remove(tx: Tx, type: str) -> None:
    """Only an unused type can go. Otherwise its name could come back with a schema that breaks a receiver."""
    tx.lock("event types")
    if refusal := refusal_to_remove(tx, type):
        raise refusal
    tx.run(f"DELETE FROM onefold.event_types WHERE {in_workspace()} AND type = %(type)s", type=type)
    audit.record(tx, "event_type.removed", type)


def refusal_to_remove(tx: Tx, type: str) -> Conflict | None:
    if catalog.describe(tx, type).kind:
        return Conflict(f"{type} reports changes to records, so it cannot be removed.", code="not_own_type")
    declared_by = tx.value(
        f"SELECT id FROM onefold.integrations WHERE {in_workspace()} AND removed_at IS NULL AND %(type)s = ANY(events)",
        type=type,
    )
    if declared_by:
        return Conflict(f"{declared_by} declares {type}. Take it out of that manifest first.", code="type_in_use")
    if tx.value(f"SELECT true FROM onefold.events WHERE {in_workspace()} AND type = %(type)s LIMIT 1", type=type):
        return Conflict(f"{type} has events. It can be removed once they have expired.", code="type_in_use")
    return None


def _checked_schema(given: Schema) -> Schema:
    """The schema as it is stored: with no references, and allowing no field that it does not declare."""
    schema = schemas.without_references(given)
    if len(text := to_json(schema)) > MAX_SCHEMA_BYTES:
        limit = f"the limit of {MAX_SCHEMA_BYTES // 1024} KB"
        raise Invalid("schema", f"is {len(text):,} bytes with each $ref written out, over {limit}")
    validation.validator_of(text.decode())
    if schema.get("type", "object") != "object":
        raise Invalid("schema.type", "must be object")
    if schema.get("additionalProperties") is True:
        del schema["additionalProperties"]
    if schema.keys().isdisjoint(("properties", "anyOf", "oneOf", "allOf")):
        schema["properties"] = {}
    if schemas.declared_fields(schema, []) is None:
        raise Invalid("schema", "must name each field under properties; put free-form values inside one of them")
    for names in schemas.paths_in(schema, []):
        fields = schemas.named_fields(schema, names)
        if unnameable := [field for field in fields if "." in field or field in ("", schemas.ANY_NAME)]:
            reason = "Filters and consent name a field by a path with dots, so it cannot be empty, be * or hold a dot"
            raise Invalid("schema", f"{'.'.join(['data', *names])} has a field {unnameable[0][:80]!r}. {reason}")
    if schemas.types_at(schema, ["erased"]):
        raise Invalid("schema.properties.erased", "is Onefold's own field, which marks an erased event")
    if not all(each.is_list or each.names == ["null"] for each in schemas.types_at(schema, ["changed_fields"])):
        raise Invalid("schema.properties.changed_fields", "must be an array of the names of fields, as in every type")
    return schema


def _check_name(tx: Tx, type: str) -> None:
    known = catalog.descriptions(tx)
    if type in known or type in sources.kinds(tx) or type.startswith("onefold."):
        raise Conflict(f"The name {type} is taken by one of Onefold's types or kinds.", code="name_taken")
    if tx.value(f"SELECT count(*) FROM onefold.event_types WHERE {in_workspace()}") >= MAX_OWN_TYPES:
        raise Conflict(f"The workspace is at the limit of {MAX_OWN_TYPES:,} event types.", code="too_many_types")
    # An unadopted table's events and subscriptions stay under its names.
    if tx.value(f"SELECT true FROM onefold.events WHERE {in_workspace()} AND type = %(type)s LIMIT 1", type=type):
        raise Conflict(f"The name {type} is taken by earlier events that are still kept.", code="name_taken")


def _check_change(type: str, old: Schema, new: Schema) -> None:
    if change := next(compatibility.breaking_changes(old, new), None):
        advice = f"That could break a receiver or a filter of {type}. Only optional fields can be added"
        raise Invalid("schema", f"{change}. {advice}; for more, register a new type", code="breaking_change")


def _save(tx: Tx, type: str, description: str, schema: Schema) -> None:
    closed = [names for names in schemas.paths_in(schema, []) if schemas.declared_fields(schema, names) is not None]
    tx.run(
        """INSERT INTO onefold.event_types (workspace_id, type, description, schema, fields, inner_objects)
           VALUES (%(workspace)s, %(type)s, %(description)s, %(schema)s, %(fields)s, nullif(%(inner)s::jsonb, '[]'))
           ON CONFLICT (workspace_id, type) DO UPDATE
           SET description = excluded.description, schema = excluded.schema, fields = excluded.fields,
               inner_objects = excluded.inner_objects""",
        type=type,
        description=description,
        schema=schema,
        fields=schemas.named_fields(schema, []),
        inner=Json([_for_sql(schema, names) for names in closed if names]),
    )


def _for_sql(schema: Schema, names: list[str]) -> dict[str, Any]:
    """A JSON path to the objects at this place, and their fields. Each step also goes into the items of a list."""
    only_objects = ' ? (@.type() == "object")'
    path = "$"
    for depth, name in enumerate(names):
        if name == schemas.ANY_NAME:
            named = schemas.named_fields(schema, names[:depth])
            path += f"{only_objects}.keyvalue(){''.join(f' ? (@.key != {_quoted(each)})' for each in named)}.value[*]"
        else:
            path += f".{_quoted(name)}[*]"
    return {
        "path": path + only_objects,
        "prefix": ".".join([*names, ""]),
        "fields": schemas.named_fields(schema, names),
    }


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
