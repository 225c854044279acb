"""An event type's schema as a list of fields, and as an example of its data."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from onefold.console.display import kinds
from onefold.event_types import catalog, schemas
from onefold.event_types.catalog import EventType
from onefold.event_types.schemas import FieldType, Schema
from onefold.runtime import Tx

_EXAMPLES = {"string": "text", "number": 1, "integer": 1, "boolean": True}


class Field(NamedTuple):
    path: str
    holds: str
    description: str
    is_required: bool
    is_list: bool
    is_free_form: bool


def why_unreadable(tx: Tx, type: str) -> str | None:
    """The fields of an adopted table's type cannot be told while the table is gone or locked."""
    kind = catalog.kind_of(tx, type) if type in catalog.descriptions(tx) else None
    return kinds.named(tx, kind).problem if kind else None


def of(event_type: EventType) -> list[Field]:
    """Each object is followed by the fields inside it."""
    return list(_inside(event_type.plain_schema, []))


def example(event_type: EventType) -> Any:
    """A starting point for typing. It follows the types, but not rules such as a pattern or a minimum."""
    return _example(event_type.plain_schema, [])


def _inside(schema: Schema, names: list[str]) -> Iterator[Field]:
    parents = schemas.types_at(schema, names)
    for name in dict.fromkeys(name for parent in parents for name in parent.schema.get("properties", ())):
        declared = [each.schema["properties"][name] for each in parents if name in each.schema.get("properties", ())]
        options = [option for each in declared for option in schemas.types_at(each, [])]
        yield Field(
            path=".".join([*names, name]),
            holds=" or ".join(dict.fromkeys(map(_in_words, options))),
            description=next((each.get("description", "") for each in declared if isinstance(each, dict)), ""),
            is_required=any(name in parent.schema.get("required", ()) for parent in parents),
            is_list=any(each.is_list for each in options),
            is_free_form=any(each.takes_any_field for each in options),
        )
        yield from _inside(schema, [*names, name])


def _in_words(option: FieldType) -> str:
    names = [f"{name}s" for name in option.names] if option.is_list else option.names
    return ("list of " if option.is_list else "") + (" or ".join(names) or "anything")


def _example(schema: Schema, names: list[str]) -> Any:
    options = schemas.types_at(schema, names)
    option = next((each for each in options if each.names != ["null"]), FieldType({"const": None}))
    suggested = option.schema.get("examples") or option.schema.get("enum")
    if "const" in option.schema:
        value = option.schema["const"]
    elif suggested and isinstance(suggested, list):
        value = suggested[0]
    elif "properties" in option.schema or "object" in option.names:
        value = {name: _example(option.schema, [name]) for name in option.schema.get("properties", ())}
    else:
        value = next((_EXAMPLES[name] for name in option.names if name in _EXAMPLES), "text")
    return [value] if option.is_list else value
