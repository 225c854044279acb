"""What a filter means: conditions that are true, false or unknown, joined by three-valued logic as in SQL.

Two-valued languages call `country != "NO"` true for a record with no country, and would deliver it. Here that is
unknown, it stays unknown under `not`, and only true delivers.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from onefold.integrations.filters.hours import Hours
from onefold.jsontext import Number

Truth = bool | None  # None is unknown.
Event = Mapping[str, Any]  # As it is delivered: {type, timestamp, data}.


class Condition(Protocol):
    def holds(self, event: Event) -> Truth: ...


@dataclass(frozen=True)
class All:
    conditions: tuple[Condition, ...]

    def holds(self, event: Event) -> Truth:
        return _negate(_any(_negate(condition.holds(event)) for condition in self.conditions))


@dataclass(frozen=True)
class AnyOf:
    conditions: tuple[Condition, ...]

    def holds(self, event: Event) -> Truth:
        return _any(condition.holds(event) for condition in self.conditions)


@dataclass(frozen=True)
class Not:
    condition: Condition

    def holds(self, event: Event) -> Truth:
        return _negate(self.condition.holds(event))


@dataclass(frozen=True)
class Changed:
    field: str

    def holds(self, event: Event) -> Truth:
        return self.field in event["data"].get("changed_fields", ())


@dataclass(frozen=True)
class Exists:
    field: str

    def holds(self, event: Event) -> Truth:
        found = _read(event["data"], self.field)
        return any(item is not None for item in found) if isinstance(found, list) else found is not None


@dataclass(frozen=True)
class Compare:
    field: str
    op: str
    value: Any

    def holds(self, event: Event) -> Truth:
        return OPERATORS[self.op](_read(event["data"], self.field), self.value)


@dataclass(frozen=True)
class During:
    hours: Hours

    def holds(self, event: Event) -> Truth:
        moment = _instant(_read(event["data"], self.hours.field) if self.hours.field else event.get("timestamp"))
        try:
            return None if moment is None else self.hours.cover(moment)
        except OverflowError:  # The first and last days of the calendar do not exist in every zone.
            return None


def _negate(truth: Truth) -> Truth:
    return None if truth is None else not truth


def _any(truths: Iterable[Truth]) -> Truth:
    found = set(truths)
    return True if True in found else None if None in found else False


def _read(value: Any, path: str) -> Any:
    """The value at a dotted path, or None. A step into a list of objects reads that field from each of them."""
    for name in path.split("."):
        if isinstance(value, list):
            value = [item.get(name) if isinstance(item, dict) else None for item in value]
        else:
            value = value.get(name) if isinstance(value, dict) else None
    return value


def _instant(value: object) -> datetime | None:
    """An ISO 8601 time with an offset. One with no offset names no instant."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else None
    except ValueError:
        return None
    return moment if moment and moment.tzinfo else None


def _same_type(found: object, wanted: object) -> bool:
    """Whether two values have the same JSON type. Python's own test would take True for the number 1."""
    return type(found) is type(wanted) or {type(found), type(wanted)} == {int, Number}


def _equal(found: Any, wanted: Any) -> Truth:
    return found == wanted if _same_type(found, wanted) else None


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Truth]:
    def test(found: Any, wanted: Any) -> Truth:
        if moment := _instant(wanted):  # As text, times with different offsets would sort wrongly.
            found, wanted = _instant(found), moment
        return compare(found, wanted) if _same_type(found, wanted) else None

    return test


def _textual(compare: Callable[[str, str], bool]) -> Callable[[Any, Any], Truth]:
    return lambda found, wanted: compare(found, wanted) if isinstance(found, str) and isinstance(wanted, str) else None


def _contains(found: Any, wanted: Any) -> Truth:
    if isinstance(found, list):
        return _any(_equal(item, wanted) for item in found)
    return _textual(operator.contains)(found, wanted)


OPERATORS: dict[str, Callable[[Any, Any], Truth]] = {
    "eq": _equal,
    "ne": lambda found, wanted: _negate(_equal(found, wanted)),
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
    "in": lambda found, wanted: _any(_equal(found, item) for item in wanted),
    "contains": _contains,
    "starts_with": _textual(str.startswith),
    "ends_with": _textual(str.endswith),
}
