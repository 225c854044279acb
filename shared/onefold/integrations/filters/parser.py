"""Reads a subscription's filter, and refuses one that is malformed or has a condition that can never be true."""

from functools import partial
from typing import Any

from onefold.errors import Invalid
from onefold.event_types.catalog import EventType
from onefold.integrations.filters import conditions, field_types
from onefold.integrations.filters.conditions import Condition, Test, Verdict
from onefold.integrations.filters.hours import Hours
from onefold.jsontext import Number
from onefold.models import parse

MAX_FILTER_DEPTH = 8
MAX_FILTER_CONDITIONS = 100
MAX_FILTER_VALUES = 1000  # In the list of one `in`.
MAX_FILTER_TEXT = 1000

_SHAPES = "must be an object with one of all, any, not, changed and during, or with field, op and value"
_TEXT = (str,)
_ORDERED = (str, int, Number)
_SCALAR = (str, int, Number, bool)
_VALUE_TYPES = {"starts_with": _TEXT, "ends_with": _TEXT} | dict.fromkeys(conditions.ORDERINGS, _ORDERED)
_TYPE_NAMES = {_TEXT: "text", _ORDERED: "text or a number", _SCALAR: "text, a number, true or false"}


def read_filter(filter: Any, event_type: EventType | None = None) -> Condition:
    """Raises `Invalid`, whose field is the path of the offending condition, such as `filter.all.1.op`.

    A stored filter is read with no `event_type`, so that it goes on working even if it would be refused today, as when
    a column that it names is gone.
    """
    return _Reader(event_type).condition(filter, "filter", depth=1)


class _Reader:
    def __init__(self, event_type: EventType | None) -> None:
        self._event_type = event_type
        self._count = 0

    def condition(self, node: Any, path: str, depth: int) -> Condition:
        if depth > MAX_FILTER_DEPTH:
            raise Invalid(path, f"is nested deeper than the limit of {MAX_FILTER_DEPTH}")
        keys = set(node) if isinstance(node, dict) else set()
        if keys == {"all"}:
            return partial(conditions.all_of, self._each(node["all"], f"{path}.all", depth))
        if keys == {"any"}:
            parts = self._each(node["any"], f"{path}.any", depth)
            return partial(conditions.any_of, parts, _verdict(False, node, path))
        if keys == {"not"}:
            inner = self.condition(node["not"], f"{path}.not", depth + 1)
            return partial(conditions.opposite, inner, _verdict(False, node, path))
        test = self._test(node, keys, path)
        return partial(conditions.single, test, _verdict(False, node, path), _verdict(None, node, path))

    def _test(self, node: Any, keys: set[str], path: str) -> Test:
        self._count += 1
        if self._count > MAX_FILTER_CONDITIONS:
            raise Invalid("filter", f"has more than the limit of {MAX_FILTER_CONDITIONS} conditions")
        if keys == {"changed"}:
            return self._changed(node["changed"], f"{path}.changed")
        if keys == {"during"}:
            return self._during(node["during"], f"{path}.during")
        if keys - {"value"} == {"field", "op"}:
            return self._comparison(node, path)
        raise Invalid(path, _SHAPES)

    def _each(self, nodes: Any, path: str, depth: int) -> tuple[Condition, ...]:
        if not isinstance(nodes, list) or not nodes:
            raise Invalid(path, "must be a list of one or more conditions")
        return tuple(self.condition(node, f"{path}.{index}", depth + 1) for index, node in enumerate(nodes))

    def _changed(self, field: Any, path: str) -> Test:
        if "." in self._field(field, path):
            raise Invalid(path, f"changes are listed by whole field; use {field.partition('.')[0]!r}")
        if self._event_type:
            field_types.check_changed(self._event_type, field, path)
        return partial(conditions.changed, field)

    def _during(self, window: Any, path: str) -> Test:
        if not isinstance(window, dict):
            raise Invalid(path, "must be an object with zone, and any of days, from, to and field")
        try:
            hours = parse(Hours, window)
        except Invalid as invalid:
            error = invalid.errors[0]
            raise Invalid(f"{path}.{error['field']}".removesuffix(".body"), error["message"]) from None
        if hours.field is not None:
            self._field(hours.field, f"{path}.field")
            if self._event_type:
                field_types.check_time(self._event_type, hours.field, f"{path}.field")
        return partial(conditions.during, hours)

    def _comparison(self, node: dict[str, Any], path: str) -> Test:
        field, op, value = self._field(node["field"], f"{path}.field"), node["op"], node.get("value")
        if op == "exists":
            if not isinstance(value, bool | None):
                raise Invalid(f"{path}.value", "must be true, false or left out")
            return partial(conditions.is_missing if value is False else conditions.exists, field)
        if not isinstance(op, str) or op not in conditions.OPERATORS:
            raise Invalid(f"{path}.op", f"{op!r:.80} is not one of {', '.join(conditions.OPERATORS)}, exists")
        if op == "in" and not (isinstance(value, list) and 0 < len(value) <= MAX_FILTER_VALUES):
            raise Invalid(f"{path}.value", f"must be a list of 1 to {MAX_FILTER_VALUES:,} values")
        values = node["value"] if op == "in" else [value]
        for each in values:
            _check_value(each, op, f"{path}.value")
        if self._event_type:
            field_types.check_comparison(self._event_type, field, op, values, path)
        return conditions.comparison(field, op, value)

    def _field(self, field: Any, path: str) -> str:
        if not isinstance(field, str) or len(field) > MAX_FILTER_TEXT:
            raise Invalid(path, "must be the name of a field")
        if self._event_type and not self._event_type.has_field(field):
            raise Invalid(path, f"{self._event_type.type} has no field {field[:80]!r}")
        return field


def _verdict(truth: bool | None, node: dict[str, Any], path: str) -> Verdict:
    return Verdict(truth, f"{path} ({_summary(node)}) was {'unknown' if truth is None else 'false'}")


def _summary(node: dict[str, Any]) -> str:
    """Leaves out the filter's values, which may be personal data: a delivery is kept after its filter is purged."""
    match node:
        case {"not": inner}:
            return f"not {_summary(inner)}"
        case {"all": parts} | {"any": parts}:
            return f"{next(iter(node))} of {len(parts)}"
        case {"changed": field}:
            return f"changed {field:.80}"
        case {"during": window}:
            return f"{window.get('field') or 'timestamp':.80} during"
        case {"op": "exists", "value": False}:
            return f"not {node['field']:.80} exists"
    return f"{node['field']:.80} {node['op']}"


def _check_value(value: Any, op: str, path: str) -> None:
    types = _VALUE_TYPES.get(op, _SCALAR)
    if type(value) not in types:
        hint = "; use exists to test for a missing value" if value is None else ""
        raise Invalid(path, f"must be {_TYPE_NAMES[types]} for {op}{hint}")
    if isinstance(value, str) and len(value) > MAX_FILTER_TEXT:
        raise Invalid(path, f"is longer than the limit of {MAX_FILTER_TEXT:,} characters")
