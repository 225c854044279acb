"""What a filter means: conditions that are true, false or unknown, joined by three-valued logic as in SQL.

Two-valued languages call `country != "NO"` true for a record with no country, and would deliver it. Here that is
unknown, it stays unknown under `not`, and only true delivers.

The parser binds all of a function's arguments but the event, which makes it a `Condition` or a `Test`.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from onefold.integrations.filters.hours import Hours
from onefold.jsontext import Number
from onefold.records.countries import country_identity, is_country_field

Truth = bool | None  # None is unknown.
Event = Mapping[str, Any]  # As it is delivered: {type, timestamp, data}.


class Verdict(NamedTuple):
    """The parser makes each one in advance, so a reason costs routing nothing, and cannot hold an event's values."""

    truth: Truth
    reason: str | None = None  # Which condition was false or unknown.


TRUE = Verdict(True)

Test = Callable[[Event], Truth]
Condition = Callable[[Event], Verdict]


def all_of(conditions: Iterable[Condition], event: Event) -> Verdict:
    """The first false part decides, or else the first unknown one."""
    result = TRUE
    for condition in conditions:
        verdict = condition(event)
        if verdict.truth is False:
            return verdict
        if result.truth:
            result = verdict
    return result


def any_of(conditions: Iterable[Condition], if_false: Verdict, event: Event) -> Verdict:
    """A true part decides, or else the first unknown one."""
    result = if_false
    for condition in conditions:
        verdict = condition(event)
        if verdict.truth:
            return verdict
        if verdict.truth is None and result is if_false:
            result = verdict
    return result


def opposite(condition: Condition, if_false: Verdict, event: Event) -> Verdict:
    verdict = condition(event)
    return verdict if verdict.truth is None else if_false if verdict.truth else TRUE


def single(test: Test, if_false: Verdict, if_unknown: Verdict, event: Event) -> Verdict:
    truth = test(event)
    return TRUE if truth else if_unknown if truth is None else if_false


def changed(field: str, event: Event) -> Truth:
    return field in (event["data"].get("changed_fields") or ())


def exists(field: str, event: Event) -> Truth:
    found = _read(event["data"], field)
    return any(item is not None for item in found) if isinstance(found, list) else found is not None


def is_missing(field: str, event: Event) -> Truth:
    return not exists(field, event)


def comparison(field: str, op: str, value: Any) -> Test:
    is_country = op in ("eq", "ne", "in") and is_country_field(field)
    if is_country:
        value = as_countries(value)
    return partial(compare_countries if is_country else compare, field, op, _by_type(value) if op == "in" else value)


def compare(field: str, op: str, value: Any, event: Event) -> Truth:
    return OPERATORS[op](_read(event["data"], field), value)


def compare_countries(field: str, op: str, countries: Any, event: Event) -> Truth:
    """`countries` has been through `as_countries` too, so that `us`, `US` and `United States` are equal."""
    return OPERATORS[op](as_countries(_read(event["data"], field)), countries)


def as_countries(value: Any) -> Any:
    if isinstance(value, list):
        return [country_identity(item) if isinstance(item, str) else item for item in value]
    return country_identity(value) if isinstance(value, str) else value


def during(hours: Hours, event: Event) -> Truth:
    moment = instant(_read(event["data"], hours.field) if hours.field else event.get("timestamp"))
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


def instant(value: object) -> datetime | None:
    """An ISO 8601 time with an offset. One with no offset names no instant."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else None
    except ValueError:
        return None
    return moment if moment and moment.tzinfo else None


def _json_type(value: object) -> type:
    """Values are compared only within a type, because Python would take True for the number 1."""
    return int if type(value) is Number else type(value)


def _same_type(found: object, wanted: object) -> bool:
    return _json_type(found) is _json_type(wanted)


def _by_type(values: Iterable[Any]) -> dict[type, set[Any]]:
    sets: dict[type, set[Any]] = {}
    for value in values:
        sets.setdefault(_json_type(value), set()).add(value)
    return sets


def _is_among(found: Any, wanted: Mapping[type, set[Any]]) -> Truth:
    """The same as testing each value for equality, but at one cost however many there are."""
    if (comparable := wanted.get(_json_type(found))) is None:
        return None
    return True if found in comparable else False if len(wanted) == 1 else None


def _equal(found: Any, wanted: Any) -> Truth:
    return found == wanted if _same_type(found, wanted) else None


def _ordered(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Truth]:
    def test(found: Any, wanted: Any) -> Truth:
        if moment := instant(wanted):  # As text, times with different offsets would sort wrongly.
            found, wanted = instant(found), moment
        return holds(found, wanted) if _same_type(found, wanted) else None

    return test


def _textual(holds: Callable[[str, str], bool]) -> Callable[[Any, Any], Truth]:
    return lambda found, wanted: holds(found, wanted) if isinstance(found, str) and isinstance(wanted, str) else None


def _contains(found: Any, wanted: Any) -> Truth:
    if isinstance(found, list):
        return _any(_equal(item, wanted) for item in found)
    return _textual(operator.contains)(found, wanted)


ORDERINGS = ("gt", "gte", "lt", "lte")
OPERATORS: dict[str, Callable[[Any, Any], Truth]] = {
    "eq": _equal,
    "ne": lambda found, wanted: _negate(_equal(found, wanted)),
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
    "in": _is_among,
    "contains": _contains,
    "starts_with": _textual(str.startswith),
    "ends_with": _textual(str.endswith),
}
