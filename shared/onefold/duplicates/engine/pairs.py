"""Comparing many pairs of records, field by field."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from onefold.duplicates.engine.arrays import Flags, Floats, Ints, pack, unpack
from onefold.duplicates.engine.table import BLANK, NO_KEY, Column, Table
from onefold.duplicates.matching.fields import Holders, Level
from onefold.duplicates.matching.model import Model, doubt

#: The level of a comparison that gives no evidence. As an index, it picks the extra last entry of a table of levels.
NO_EVIDENCE = -1
#: Arrays of this many pairs fit the processor's cache, and their memory is used again.
CHUNK = 30_000


@dataclass(frozen=True)
class Pairs:
    """Compared pairs. `levels` and `keys` have a row for each column of the table."""

    ids: Ints
    levels: NDArray[np.int8]
    keys: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        if isinstance(chosen, slice):
            return type(self)(self.ids[chosen], self.levels[:, chosen], self.keys[:, chosen])
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return type(self)(self.ids[at], self.levels.take(at, axis=1), self.keys.take(at, axis=1))

    def __add__(self, more: Self) -> Self:
        return type(self)(
            np.concatenate([self.ids, more.ids]),
            np.hstack([self.levels, more.levels]),
            np.hstack([self.keys, more.keys]),
        )


def compare(table: Table, ids: Ints) -> Pairs:
    shape = (len(table.columns), len(ids))
    pairs = Pairs(ids, np.full(shape, NO_EVIDENCE, np.int8), np.zeros(shape, np.int32))
    left, right = unpack(ids)
    swap = table.are_swapped(left, right)
    for row, column in enumerate(table.columns):
        a, b = column.codes[left], column.codes_of(right, swap)
        pairs.levels[row], pairs.keys[row] = _compare_codes(column, a, b, column.first_holders_by_key.__getitem__)
    if table.is_recounted:
        compare_again(table, pairs)
    return pairs


def compare_again(table: Table, pairs: Pairs) -> None:
    """After a recount, decides again the comparisons that depend on how many hold a value."""
    for row, chosen in depend_on_counts(table, pairs):
        column, (left, right) = table.columns[row], unpack(pairs.ids[chosen])
        a, b = column.codes[left], column.codes_of(right, table.are_swapped(left, right))
        pairs.levels[row, chosen], pairs.keys[row, chosen] = _compare_codes(
            column, a, b, column.holders_by_key.__getitem__
        )


def depend_on_counts(table: Table, pairs: Pairs) -> Iterator[tuple[int, Ints]]:
    """For each row that has them, the pairs whose level a recount may change."""
    left, right = unpack(pairs.ids)
    for row, column in enumerate(table.columns):
        if counted := column.field.counted_levels:
            chosen = np.array([level in counted for level in (*column.field.levels, None)])[pairs.levels[row]]
            if None in counted:
                chosen &= (column.codes[left] != BLANK) & (column.codes[right] != BLANK)
            yield row, np.flatnonzero(chosen)


def _compare_codes(column: Column, a: Ints, b: Ints, holders: Holders) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
    """Each distinct pair of values is compared once."""
    levels, keys = np.full(len(a), NO_EVIDENCE, np.int8), np.zeros(len(a), np.int32)
    present = (a != BLANK) & (b != BLANK)
    telling = np.flatnonzero(present & (a != b) if column.field.only_tells_apart else present)
    value_pairs, back = np.unique(pack(a[telling], b[telling]), return_inverse=True)
    levels[telling], keys[telling] = _compare_values(column, value_pairs, holders).take(back, axis=1)
    return levels, keys


def _compare_values(column: Column, value_pairs: Ints, holders: Holders) -> Ints:
    """The levels and the keys. The lesser value goes first, so that the order of the records cannot matter."""
    compare, value_of = column.field.compare, column.values.__getitem__
    level_ids = {None: NO_EVIDENCE} | {level: index for index, level in enumerate(column.field.levels)}
    compared = np.empty((2, len(value_pairs)), np.int64)
    for start in range(0, len(value_pairs), CHUNK):
        ones, others = (map(value_of, codes.tolist()) for codes in unpack(value_pairs[start : start + CHUNK]))
        found = [compare(b, a, holders) if b < a else compare(a, b, holders) for a, b in zip(ones, others, strict=True)]
        compared[0, start : start + CHUNK] = [level_ids[level] for level, _ in found]
        compared[1, start : start + CHUNK] = [column.key_ids[key] for _, key in found]
    return compared


def at_any(table: Table, pairs: Pairs, levels: Collection[Level]) -> Flags:
    """Which pairs compare at any of these levels."""
    found = np.zeros(len(pairs), bool)
    for column, seen in zip(table.columns, pairs.levels, strict=True):
        for index, level in enumerate(column.field.levels):
            if level in levels:
                found |= seen == index
    return found


def are_forbidden(table: Table, pairs: Pairs) -> Flags:
    return at_any(table, pairs, [level for each in table.columns for level in each.field.levels if level.forbids])


class Evidence:
    """The part of some pairs' scores that depends only on how common their values are, and not on the model."""

    def __init__(self, table: Table, pairs: Pairs) -> None:
        self.table = table
        #: A row for each column. 0 is for no evidence, and the field's levels follow.
        self.levels = (pairs.levels + 1).astype(np.intp)
        #: A bit for each of the `marks` that a pair shows.
        self.marks = np.zeros(len(pairs), np.int64)
        for bit, (row, index) in enumerate(_marks(table)):
            self.marks[pairs.levels[row] == index] |= 1 << bit
        self._cells: dict[Column, Ints] = {}
        smallest_crowd = np.full(len(pairs), np.inf)
        for column, levels, keys in zip(table.columns, self.levels, pairs.keys, strict=True):
            if not column.field.only_tells_apart:
                self._cells[column] = levels * column.chances.shape[1] + column.chance_of_key.take(keys)
            if column.field.shareable:
                smallest_crowd = np.minimum(smallest_crowd, np.where(keys != NO_KEY, column.others[keys] + 1, np.inf))
        self.crowd = np.where(np.isinf(smallest_crowd), 1, smallest_crowd)

    def field_ratios(self, model: Model) -> dict[str, Floats]:
        return {
            column.field.name: (np.array([1, *model.levels[column.field.name]])[:, None] / column.chances).take(cells)
            for column, cells in self._cells.items()
        }

    def ratios(self, model: Model) -> dict[str, Floats]:
        return self.field_ratios(model) | ratio_of_marks(self.table, model, self.marks)

    def doubt(self, model: Model) -> Floats:
        product = np.ones(len(self.crowd))
        for column, levels in zip(self.table.columns, self.levels, strict=True):
            doubts = list(map(doubt, column.field.levels, model.levels[column.field.name]))
            if max(doubts) > 1:
                product *= np.array([1, *doubts]).take(levels)
        return product


def _marks(table: Table) -> list[tuple[int, int]]:
    """The row and the level of each mark: a difference in a field that only tells records apart. Few pairs have any."""
    apart = [(row, column.field) for row, column in enumerate(table.columns) if column.field.only_tells_apart]
    return [(row, index) for row, field in apart for index in range(len(field.levels))]


def ratio_of_marks(table: Table, model: Model, marks: Ints) -> dict[str, Floats]:
    ratio, marked = np.ones(len(marks)), np.flatnonzero(marks != 0)
    shown = marks[marked]
    for bit, (row, index) in enumerate(_marks(table) if len(marked) else ()):
        ratio[marked[shown & 1 << bit > 0]] *= model.levels[table.columns[row].field.name][index]
    return {"marks": ratio}


def odds_of(table: Table, pairs: Pairs, model: Model) -> Floats:
    odds = np.empty(len(pairs))
    for start in range(0, len(pairs), CHUNK):
        evidence = Evidence(table, pairs[start : start + CHUNK])
        odds[start : start + CHUNK] = model.odds(
            table.profile, evidence.ratios(model), evidence.crowd, evidence.doubt(model)
        )
    return np.where(are_forbidden(table, pairs), 0, odds)
