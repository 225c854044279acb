"""The form in which a filter is edited: a row for each condition, or JSON for one that rows cannot express."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from onefold.console.display.formats import as_json
from onefold.console.display.record_form import read_json
from onefold.console.requests import Fields
from onefold.errors import Invalid
from onefold.event_types.catalog import EventType
from onefold.integrations.filters.hours import Hours
from onefold.jsontext import from_users_json, readable_json
from onefold.records.values import same

Filter = dict[str, Any]

TESTS = {
    "eq": "is",
    "ne": "is not",
    "in": "is one of",
    "contains": "contains",
    "starts_with": "starts with",
    "ends_with": "ends with",
    "gt": "is over",
    "gte": "is at least",
    "lt": "is under",
    "lte": "is at most",
    "exists": "has a value",
    "missing": "has no value",
    "changed": "has changed",
}
_WITH_NO_VALUE = ("exists", "missing", "changed")
_OPERATOR = re.compile(rf"\b(so|for|use|or) ({'|'.join(TESTS)})\b")
_LIST_ITEM = re.compile(r'\s*+"(?:\\.|[^"\\])*+"|[^,]+')


class Condition(NamedTuple):
    """One row, as it is typed."""

    field: str = ""
    test: str = "eq"
    value: str = ""


@dataclass
class FilterForm:
    event_type: EventType
    joined_by: str = "all"
    conditions: list[Condition] = field(default_factory=list)
    json: str | None = None
    """Given instead of the conditions."""

    @classmethod
    def showing(cls, filter: Filter | None, event_type: EventType) -> Self:
        """Rows are used only if reading them gives this very filter, so that saving never changes it unasked."""
        if filter is None:
            return cls(event_type)
        joined_by = "any" if "any" in filter else "all"
        with suppress(Invalid, KeyError):
            parts = filter.get(joined_by, [filter])
            form = cls(event_type, joined_by, [_as_condition(part, event_type) for part in parts])
            if same(form.filter, filter):
                return form
        return cls(event_type, json=as_json(filter))

    @classmethod
    def read(cls, form: Fields, event_type: EventType) -> Self:
        if "filter" in form:
            return cls(event_type, json=form["filter"])
        rows = map(Condition, map(str.strip, form.all("field")), form.all("test"), form.all("value"))
        joined_by = "any" if form["joined_by"] == "any" else "all"
        return cls(
            event_type,
            joined_by,
            [row for row in rows if row.field or (row.value.strip() and row.test not in _WITH_NO_VALUE)],
        )

    @property
    def filter(self) -> Filter | None:
        if self.json is not None:
            given: Filter | None = read_json("filter", self.json)
            return given
        parts = [self._as_json(each, number) for number, each in enumerate(self.conditions, start=1)]
        return {self.joined_by: parts} if len(parts) > 1 else next(iter(parts), None)

    def _as_json(self, row: Condition, number: int) -> Filter:
        if row.test == "changed":
            return {"changed": row.field}
        if row.test in ("exists", "missing"):
            return {"field": row.field, "op": "exists"} | ({"value": False} if row.test == "missing" else {})
        if not (row.field and row.value.strip()):
            raise Invalid("filter", f"Condition {number} needs a {'value' if row.field else 'field'}")
        if row.test != "in":
            return {"field": row.field, "op": row.test, "value": _value(row.value, row.field, self.event_type)}
        items = filter(None, map(str.strip, _LIST_ITEM.findall(row.value)))
        return {"field": row.field, "op": "in", "value": [_value(item, row.field, self.event_type) for item in items]}

    @contextmanager
    def refusals_by_row(self) -> Iterator[None]:
        """The parser speaks of places and operators in the JSON, which someone who fills in rows has not seen."""
        try:
            yield
        except Invalid as refusal:
            place, message = refusal.errors[0]["field"], refusal.errors[0]["message"]
            if self.json is not None or not place.startswith("filter."):
                raise
            index = next((int(step) for step in place.split(".") if step.isdecimal()), 0)
            message = _OPERATOR.sub(lambda found: f"{found[1]} “{TESTS[found[2]]}”", message)
            raise Invalid("filter", f"Condition {index + 1}: {message}") from None


def in_words(filter: Filter, is_nested: bool = False) -> str:
    """A stored filter as a phrase, such as `last_name is "Lee" and (tags contains "vip" or phones has a value)`."""
    match filter:
        case {"all": [part]} | {"any": [part]}:
            return in_words(part, is_nested)
        case {"all": parts} | {"any": parts}:
            joined = (" and " if "all" in filter else " or ").join(in_words(part, is_nested=True) for part in parts)
            return f"({joined})" if is_nested else joined
        case {"not": part}:
            return f"not ({in_words(part)})"
        case {"changed": name}:
            return f"{name} {TESTS['changed']}"
        case {"during": window}:
            hours = Hours.model_validate(window)
            days = ", ".join(day.capitalize() for day in hours.days)
            return f"{hours.field or 'its time'} is from {hours.start} to {hours.end} in {hours.zone} on {days}"
        case {"op": "exists"}:
            return f"{filter['field']} {TESTS['missing' if filter.get('value') is False else 'exists']}"
    values = filter["value"] if filter["op"] == "in" else [filter["value"]]
    return f"{filter['field']} {TESTS[filter['op']]} {', '.join(map(readable_json, values))}"


def skip_reason(reason: str) -> str:
    """Words a reason such as `filter.all.0 (address.country in) was unknown` as the form would."""
    found = re.fullmatch(r"filter(\S*) \((.*)\) was (false|unknown)", reason, re.DOTALL)
    if not found:
        return reason
    place = ".".join(str(int(step) + 1) for step in found[1].split(".") if step.isdecimal())
    subject, _, test = found[2].rpartition(" ")
    summary = f"{subject} {TESTS[test]}{'' if test == 'exists' else ' …'}" if test in TESTS else found[2]
    verdict = "was false" if found[3] == "false" else "met a value that is missing or of another type"
    return f"{f'Condition {place}' if place else 'The condition'} ({summary}) {verdict}."


def _as_condition(part: Filter, event_type: EventType) -> Condition:
    if "changed" in part:
        return Condition(part["changed"], "changed")
    if part["op"] == "exists":
        return Condition(part["field"], "missing" if part.get("value") is False else "exists")
    values = part["value"] if part["op"] == "in" else [part["value"]]
    return Condition(part["field"], part["op"], ", ".join(_typed(each, part["field"], event_type) for each in values))


def _value(text: str, field: str, event_type: EventType) -> Any:
    """For a field that holds only text, 42 and true are text. For any other, they are text only in quotes."""
    types = event_type.types_of(field)
    if text.strip().startswith('"') or not all(each.names and {*each.names} <= {"string", "null"} for each in types):
        with suppress(ValueError, RecursionError):
            if not isinstance(value := from_users_json(text), list | dict | None):
                return value
    return text.strip()


def _typed(value: Any, field: str, event_type: EventType) -> str:
    """What to type for the value. Quotes keep a comma, a line break or a space at either end."""
    is_plain = isinstance(value, str) and value.isprintable() and "," not in value
    return value if is_plain and value and _value(value, field, event_type) == value else readable_json(value)
