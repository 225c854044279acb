"""What a filter means: conditions that are true, false or unknown, joined by three-valued logic as in SQL.

Two-valued languages call `country != "NO"` true for a record with no country, and would deliver it. Here that is
unknown, it stays unknown under `not`, and only true delivers.

Each public function takes the event last. The parser binds the other arguments, which makes it a `Condition`.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

from onefold.integrations.filters.hours import Hours
from onefold.jsontext import Number

Truth = bool | None  # None is unknown.
Event = Mapping[str, Any]  # As it is delivered: {type, timestamp, data}.
Condition = Callable[[Event], Truth]


def all_of(conditions: Iterable[Condition], event: Event) -> Truth:
    return _negate(_any(_negate(condition(event)) for condition in conditions))


def any_of(conditions: Iterable[Condition], event: Event) -> Truth:
    return _any(condition(event) for condition in conditions)


def opposite(condition: Condition, event: Event) -> Truth:
    return _negate(condition(event))


def changed(field: str, event: Event) -> Truth:
    return field in event["data"].get("changed_fields", ())


def exists(field: str, event: Event) -> Truth:
    found = _read(event["data"], field)
    return any(item is not None for item in found) if isinstance(found, list) else found is not None


def compare(field: str, op: str, value: Any, event: Event) -> Truth:
    return OPERATORS[op](_read(event["data"], field), value)


def during(hours: Hours, event: Event) -> Truth:
    moment = _instant(_read(event["data"], hours.field) if hours.field else event.get("timestamp"))
    try:
        return None if moment is None else hours.cover(moment)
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


def _ordered(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Truth]:
    def test(found: Any, wanted: Any) -> Truth:
        if moment := _instant(wanted):  # As text, times with different offsets would sort wrongly.
            found, wanted = _instant(found), moment
        return holds(found, wanted) if _same_type(found, wanted) else None

    return test


def _textual(holds: Callable[[str, str], bool]) -> Callable[[Any, Any], Truth]:
    return lambda found, wanted: holds(found, wanted) if isinstance(found, str) and isinstance(wanted, str) else None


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
