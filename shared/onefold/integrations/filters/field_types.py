"""Refuses a condition that can never be true, given what its field holds. `conditions` would call it unknown."""

from collections.abc import Sequence
from typing import Any

from onefold.errors import Invalid
from onefold.event_types.catalog import EventType
from onefold.event_types.schemas import FieldType
from onefold.integrations.filters import conditions
from onefold.jsontext import Number, readable_json
from onefold.records.event_catalog import CATALOG

_JSON_TYPES = {str: {"string"}, bool: {"boolean"}, int: {"integer", "number"}, Number: {"integer", "number"}}
_WORDS = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "object": "an object",
}
_FORMATS_WITH_NO_OFFSET = {"date": "a date", "date-time-local": "a time with no offset"}
_NEVER_LISTED = ("id", "version", "changed_fields", "merge_id", "absorbed_ids", "erased")
_NEVER_LISTED_IF_BUILT_IN = ("created_at", "updated_at")  # In an adopted table, these are columns like any other.


def check_comparison(event_type: EventType, field: str, op: str, values: Sequence[Any], path: str) -> None:
    """`values` has one value, or those of an `in`, of which one that fits is enough."""
    types = event_type.types_of(field)
    holds = f"{field[:80]!r} is {_in_words(types)}"
    comparable = [each for each in types if _takes(each, op)]
    if not comparable:
        hint = "; use contains or exists" if any(each.is_list for each in types) else ""
        raise Invalid(f"{path}.op", f"{holds}, so {op} can never be true{hint}")
    if all(each.values or each.names == ["null"] for each in types):
        holds = f"{field[:80]!r} is one of {readable_json([value for each in types for value in each.values]):.200}"
        test = conditions.comparison(field, op, values if op == "in" else values[0])
        allowed = ([value] if each.is_list else value for each in comparable for value in each.values)
        may_be_true = any(test({"data": _holding(field, value)}) for value in allowed)
    else:
        may_be_true = any(_fits(each, op, value) for each in comparable for value in values)
    if not may_be_true:
        raise Invalid(f"{path}.value", f"{holds}, so {op} can never be true with this value")


def check_time(event_type: EventType, field: str, path: str) -> None:
    types = event_type.types_of(field)
    if not any(_may_be_an_instant(each) for each in types):
        raise Invalid(path, f"{field[:80]!r} is {_in_words(types)}, and during needs a time with an offset")


def check_changed(event_type: EventType, field: str, path: str) -> None:
    if not event_type.has_field("changed_fields"):
        raise Invalid(path, f"{event_type.type} has no changed_fields, so {field!r} would never have changed")
    if field in _NEVER_LISTED or (field in _NEVER_LISTED_IF_BUILT_IN and event_type.type in CATALOG):
        raise Invalid(path, f"{field!r} is never among the changed_fields")


def _holding(field: str, value: Any) -> Any:
    """Data that has this value at this path."""
    for name in reversed(field.split(".")):
        value = {name: value}
    return value


def _takes(type: FieldType, op: str) -> bool:
    if type.is_list:
        return op == "contains"
    if op in ("contains", "starts_with", "ends_with"):
        return type.may_be({"string"})
    return type.may_be({"string", "integer", "number"} | (set() if op in conditions.ORDERINGS else {"boolean"}))


def _fits(field_type: FieldType, op: str, value: Any) -> bool:
    if op in conditions.ORDERINGS and conditions.instant(value):
        return _may_be_an_instant(field_type)
    needs_a_fraction = op in ("eq", "in", "contains") and isinstance(value, Number) and value != int(value)
    json_types = {"number"} if needs_a_fraction else _JSON_TYPES[type(value)]
    return field_type.may_be(json_types) and value in (field_type.values or [value])


def _may_be_an_instant(type: FieldType) -> bool:
    is_free_text = type.may_be({"string"}) and "enum" not in type.schema
    return is_free_text and not type.is_list and type.schema.get("format") not in _FORMATS_WITH_NO_OFFSET


def _in_words(types: Sequence[FieldType]) -> str:
    """Goes by the first type, since any others are null or rare, such as a number's NaN."""
    first = types[0]
    words = next((_WORDS[name] for name in first.names if name in _WORDS), "any value")
    words = _FORMATS_WITH_NO_OFFSET.get(first.schema.get("format", ""), words)
    return f"a list whose items are each {words}" if first.is_list else words
