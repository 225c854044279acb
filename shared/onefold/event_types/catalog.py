"""The event catalog: every type that a workspace has, whether it is built in, an adopted table's or its own."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field

from onefold import sources
from onefold.db.conditions import in_workspace
from onefold.errors import Invalid, found
from onefold.event_types import schemas
from onefold.event_types.schemas import FieldType, Schema
from onefold.models import Model
from onefold.paging import Page, PageQuery, page
from onefold.records.event_catalog import CATALOG
from onefold.runtime import Tx

VERBS = {
    "created": "was created",
    "updated": "was changed",
    "deleted": "was deleted, or absorbed in a merge",
    "merged": "absorbed others in a merge",
}
MAX_TYPES_NAMED = 40  # In the message about an unknown one.

TypeName = Annotated[str, Field(min_length=1, max_length=80, examples=[*CATALOG])]
TypeNames = Annotated[list[TypeName], Field(max_length=100), AfterValidator(lambda types: list(dict.fromkeys(types)))]


class EventType(Model):
    type: str
    description: str
    kind: str | None = Field(description="The kind of record whose changes it reports. Null for your own types")
    data_schema: Schema = Field(serialization_alias="schema", description="The JSON Schema of the event's `data`")

    model_config = Model.model_config | {"serialize_by_alias": True}

    @cached_property
    def plain_schema(self) -> Schema:
        return schemas.without_references(self.data_schema)

    def has_field(self, path: str) -> bool:
        """Whether a dotted path can lead to a value in this type's `data`."""
        return bool(self.types_of(path))

    def types_of(self, path: str) -> list[FieldType]:
        """What a dotted path can lead to."""
        names = path.split(".")
        return schemas.types_at(self.plain_schema, names) if all(names) else []


def descriptions(tx: Tx) -> dict[str, str]:
    own = tx.rows(f"SELECT type, description FROM onefold.event_types WHERE {in_workspace()} ORDER BY type")
    of_kinds = {f"{kind}.{verb}": f"The {kind} {what}." for kind in sources.kinds(tx) for verb, what in VERBS.items()}
    return of_kinds | {row["type"]: row["description"] for row in own}


def own_types(tx: Tx) -> list[str]:
    return tx.column(f"SELECT type FROM onefold.event_types WHERE {in_workspace()} ORDER BY type")


def require_known(tx: Tx, field: str, types: Sequence[str]) -> None:
    """`field` may have `{}` for a type's position in the list."""
    known = descriptions(tx)
    for position, type in enumerate(types):
        if type not in known:
            named = ", ".join(list(known)[:MAX_TYPES_NAMED]) + (" and more" if len(known) > MAX_TYPES_NAMED else "")
            raise Invalid(field.format(position), f"{type!r} is not an event type; the types are {named}")


def describe(tx: Tx, type: str) -> EventType:
    own = tx.row(
        f"SELECT description, schema FROM onefold.event_types WHERE {in_workspace()} AND type = %(type)s", type=type
    )
    if own:
        return EventType(type=type, description=own["description"], kind=None, data_schema=own["schema"])
    description = found(descriptions(tx).get(type), "event type", type)
    kind, _, verb = type.rpartition(".")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **sources.find(tx, kind).event_schema(verb)}
    return EventType(type=type, description=description, kind=kind, data_schema=schema)


def kind_of(tx: Tx, type: str) -> str | None:
    """The kind of record whose changes a type reports, or None for one of the application's own."""
    is_own = tx.value(f"SELECT true FROM onefold.event_types WHERE {in_workspace()} AND type = %(type)s", type=type)
    return None if is_own else type.rpartition(".")[0]


def list_event_types(tx: Tx, query: PageQuery) -> Page[EventType]:
    rows = [{"id": type} for type in sorted(descriptions(tx)) if type > (query.cursor or "")]
    return page(rows, query, lambda row: describe(tx, row["id"]))


def has_own_types(tx: Tx) -> bool:
    """Whether any workspace has. Then the application may put events in the outbox at any time."""
    return bool(tx.value("SELECT true FROM onefold.event_types LIMIT 1"))
