"""The event catalog, as integrations see it: the types, and the JSON Schema of each one's `data`."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field

from onefold import sources
from onefold.errors import Invalid, found
from onefold.models import Model
from onefold.paging import Page, PageQuery, page
from onefold.records.event_catalog import CATALOG
from onefold.runtime import Tx

Schema = dict[str, Any]

_HAPPENED = {
    "created": "was created",
    "updated": "was changed",
    "deleted": "was deleted, or absorbed in a merge",
    "merged": "absorbed others in a merge",
}


TypeName = Annotated[str, Field(min_length=1, max_length=80, examples=[*CATALOG])]
TypeNames = Annotated[list[TypeName], Field(max_length=100), AfterValidator(lambda types: list(dict.fromkeys(types)))]


class FieldType(NamedTuple):
    """One thing that a field can hold: a value of this schema, or a list of them."""

    schema: Schema
    is_list: bool = False

    @property
    def names(self) -> list[str]:
        """The JSON types that the schema names. With none, it allows all."""
        named = self.schema.get("type", [])
        return [named] if isinstance(named, str) else list(named)

    def may_be(self, names: set[str]) -> bool:
        return not self.names or not names.isdisjoint(self.names)


class EventType(Model):
    type: str
    description: str
    data_schema: Schema = Field(serialization_alias="schema", description="The JSON Schema of the event's `data`")

    model_config = Model.model_config | {"serialize_by_alias": True}

    def has_field(self, path: str) -> bool:
        """Whether a dotted path can lead to a value in this type's `data`."""
        return bool(self.types_of(path))

    def types_of(self, path: str) -> list[FieldType]:
        """What a dotted path can lead to. A step into a list of objects leads to a list."""
        names = path.split(".")
        return _types_at(self.data_schema, self.data_schema, names) if all(names) else []


def descriptions(tx: Tx) -> dict[str, str]:
    return {f"{kind}.{verb}": f"The {kind} {what}." for kind in sources.kinds(tx) for verb, what in _HAPPENED.items()}


def require_known(tx: Tx, field: str, types: Sequence[str]) -> None:
    """`field` may have `{}` for a type's position in the list."""
    known = descriptions(tx)
    for position, type in enumerate(types):
        if type not in known:
            raise Invalid(field.format(position), f"{type!r} is not an event type; the types are {', '.join(known)}")


def describe(tx: Tx, type: str) -> EventType:
    description = found(descriptions(tx).get(type), "event type", type)
    kind, _, verb = type.rpartition(".")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **sources.find(tx, kind).event_schema(verb)}
    return EventType(type=type, description=description, data_schema=schema)


def list_event_types(tx: Tx, query: PageQuery) -> Page[EventType]:
    rows = [{"id": type} for type in sorted(descriptions(tx)) if type > (query.cursor or "")]
    return page(rows, query, lambda row: describe(tx, row["id"]))


def _types_at(root: Schema, schema: Schema, names: list[str]) -> list[FieldType]:
    if "$ref" in schema:
        return _types_at(root, root["$defs"][schema["$ref"].rpartition("/")[2]], names)
    if "anyOf" in schema:
        return [each for option in schema["anyOf"] for each in _types_at(root, option, names)]
    if "items" in schema:
        return [FieldType(each.schema, is_list=True) for each in _types_at(root, schema["items"], names)]
    if not names:
        return [FieldType(schema)]
    if "properties" in schema:
        return _types_at(root, schema["properties"][names[0]], names[1:]) if names[0] in schema["properties"] else []
    # Custom values and JSON columns can have any shape.
    return [FieldType({})] if schema.get("type", "object") == "object" else []
