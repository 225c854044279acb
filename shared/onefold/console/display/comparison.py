"""Lays a merge's records side by side: a row for each field, and in it what becomes of each record's value."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from onefold.console.display.kinds import Kind
from onefold.merges.models import HiddenConflict, Preview
from onefold.records import values
from onefold.records.models import Record

MAX_CELLS = 10_000  # Fifty records that each have custom fields of their own would make a page of many megabytes.
PARENT = "parent_id"
TELLING_FIELDS = 3


class Cell(NamedTuple):
    record_id: str
    value: Any
    outcome: Literal["blank", "kept", "dropped"]
    is_offered: bool = False
    """Whether it can be chosen though it is blank."""


class Row(NamedTuple):
    field: str
    cells: list[Cell]
    result: Any
    differs: bool
    decided_by: str | None
    """Why the result won, where values conflict and a person can choose among them."""
    is_hidden: bool = False
    """A hidden column's cells have no values, and its result is the number of the record whose value stays."""


class Table(NamedTuple):
    rows: list[Row]
    left_out: int
    """How many more fields there are than the page has room for. Conflicts are the last to be left out."""


def table(kind: Kind, preview: Preview, order: list[str]) -> Table:
    """`order` is that of the columns, which stay where they are when another survivor is chosen."""
    records = {record["id"]: kind.flatten(record) for record in preview.participants}
    dropped = {(each.field, each.record_id) for each in preview.dropped}
    reasons: dict[str, str] = {conflict.field: conflict.decided_by for conflict in preview.conflicts}
    winners = {conflict.field: conflict.winner for conflict in preview.conflicts}
    blank_winners = {field: winner.record_id for field, winner in winners.items() if values.is_blank(winner.value)}
    # The way out of a loop is the parent of the highest organization, which may have none.
    blanks_offered = set(blank_winners)
    if any(blocker.code == "hierarchy_loop" for blocker in preview.blockers):
        reasons[PARENT] = "hierarchy_loop"
        blanks_offered.add(PARENT)

    def cell(field: str, id: str) -> Cell:
        value = records[id].get(field)
        if values.is_blank(value):
            return Cell(id, value, "kept" if blank_winners.get(field) == id else "blank", field in blanks_offered)
        if field == PARENT and not kind.is_table and value in records:  # The link ends once the two are one.
            return Cell(id, value, "blank")
        return Cell(id, value, "dropped" if (field, id) in dropped else "kept")

    def row(field: str, result: Any) -> Row:
        cells = [cell(field, id) for id in order]
        differs = not all(values.same(each.value, cells[0].value) for each in cells)
        return Row(field, cells, result, differs, reasons.get(field) if kind.can_choose(field) else None)

    filled = {field for record in records.values() for field, value in record.items() if kind.is_filled(field, value)}
    results = {field: result for field, result in kind.flatten(preview.result).items() if field in filled}
    hidden = {each.field: _hidden_row(each, order) for each in preview.hidden_conflicts}
    conflicts = reasons.keys() | {field for field, each in hidden.items() if each.decided_by}
    shown = set(sorted([*results, *hidden], key=lambda field: field not in conflicts)[: MAX_CELLS // len(order)])
    rows = [row(field, result) for field, result in results.items() if field in shown]
    rows += (each for field, each in hidden.items() if field in shown)
    return Table(rows, len(results) + len(hidden) - len(rows))


def differences(kind: Kind, before: Record, after: Record) -> Iterator[tuple[str, Any, Any]]:
    then, now = kind.flatten(before), kind.flatten(after)
    for field in then | now:
        if not values.same(then.get(field), now.get(field)):
            yield field, then.get(field), now.get(field)


def telling_fields(kind: Kind, record: Record, other: Record | None) -> list[tuple[str, Any]]:
    """A few of a record's values, beyond its name, by which to tell it from the other. Those that differ come first."""
    own, others, name = kind.flatten(record), kind.flatten(other) if other else {}, kind.name_of(record)
    unnamed = {field: value for field, value in own.items() if value != [name] and str(value) not in name}
    filled = [(field, value) for field, value in unnamed.items() if kind.is_filled(field, value)]
    return sorted(filled, key=lambda each: values.same(each[1], others.get(each[0])))[:TELLING_FIELDS]


def loses_a_value(conflict: HiddenConflict) -> bool:
    """Otherwise the survivor only takes a value that it lacked."""
    return conflict.record_ids != [conflict.winner_id]


def _hidden_row(conflict: HiddenConflict, order: list[str]) -> Row:
    filled, winner = conflict.record_ids, conflict.winner_id
    cells = [Cell(id, None, "blank" if id not in filled else "kept" if id == winner else "dropped") for id in order]
    result = order.index(winner) + 1 if winner in filled else None
    decided_by = conflict.decided_by if loses_a_value(conflict) else None
    return Row(conflict.field, cells, result, differs=True, decided_by=decided_by, is_hidden=True)
