"""Lays a merge's records side by side: a row for each field, and in it what becomes of each record's value."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from onefold.merges.models import Preview
from onefold.merges.planning.survivorship import holds_one_value
from onefold.records import values
from onefold.records.field_times import CUSTOM
from onefold.records.models import Record
from onefold.sources.base import Source
from onefold.sources.built_in import OPT_OUT

MAX_CELLS = 10_000  # Fifty records that each have custom fields of their own would make a page of many megabytes.


class Cell(NamedTuple):
    record_id: str
    value: Any
    outcome: Literal["blank", "kept", "dropped"]


class Row(NamedTuple):
    field: str
    cells: list[Cell]
    result: Any
    differs: bool
    decided_by: str | None
    """Why the result won, where values conflict and a person can choose among them."""


class Table(NamedTuple):
    rows: list[Row]
    left_out: int
    """How many more fields there are than the page has room for. Conflicts are the last to be left out."""


def table(kind: Source, preview: Preview, order: list[str]) -> Table:
    """`order` is that of the columns, which stay where they are when another survivor is chosen."""
    records = {record["id"]: flatten(kind, record) for record in preview.participants}
    dropped = {(each.field, each.record_id) for each in preview.dropped}
    reasons = {conflict.field: conflict.decided_by for conflict in preview.conflicts}

    def cell(field: str, id: str) -> Cell:
        value = records[id].get(field)
        return Cell(id, value, "dropped" if (field, id) in dropped else "blank" if values.is_blank(value) else "kept")

    def row(field: str, result: Any) -> Row:
        cells = [cell(field, id) for id in order]
        differs = not all(values.same(each.value, cells[0].value) for each in cells)
        return Row(field, cells, result, differs, reasons.get(field) if holds_one_value(kind, field) else None)

    filled = {field for record in records.values() for field, value in record.items() if is_shown(field, value)}
    results = {field: result for field, result in flatten(kind, preview.result).items() if field in filled}
    shown = set(sorted(results, key=lambda field: field not in reasons)[: MAX_CELLS // len(order)])
    return Table([row(field, result) for field, result in results.items() if field in shown], len(results) - len(shown))


def flatten(kind: Source, record: Record) -> Record:
    """The record's fields, with each custom one as a field of its own."""
    fields = {field: record[field] for field in kind.fields if field != "custom"}
    return fields | {CUSTOM + key: value for key, value in record["custom"].items()}


def is_shown(field: str, value: Any) -> bool:
    return bool(value) if field == OPT_OUT else not values.is_blank(value)


def differences(kind: Source, before: Record, after: Record) -> Iterator[tuple[str, Any, Any]]:
    then, now = flatten(kind, before), flatten(kind, after)
    for field in then | now:
        if not values.same(then.get(field), now.get(field)):
            yield field, then.get(field), now.get(field)
