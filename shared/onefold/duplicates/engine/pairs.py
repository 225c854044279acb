"""Comparing many pairs of records, field by field."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from onefold.duplicates.engine.arrays import Flags, Floats, Ints, pack, unpack
from onefold.duplicates.engine.table import BLANK, NO_KEY, Column, Table
from onefold.duplicates.matching.fields import Level
from onefold.duplicates.matching.model import Model, chance, doubt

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
        return type(self)(self.ids[chosen], self.levels[:, chosen], self.keys[:, chosen])

    def __add__(self, more: Self) -> Self:
        return type(self)(
            np.concatenate([self.ids, more.ids]),
            np.hstack([self.levels, more.levels]),
            np.hstack([self.keys, more.keys]),
        )


def compare(table: Table, ids: Ints) -> Pairs:
    shape = (len(table.columns), len(ids))
    pairs = Pairs(ids, np.full(shape, NO_EVIDENCE, np.int8), np.zeros(shape, np.int32))
    _fill(table, pairs, dict.fromkeys(range(len(table.columns)), np.True_))
    return pairs


def compare_again(table: Table, pairs: Pairs) -> None:
    """After a recount, decides again the comparisons that depend on how many hold a value."""
    chosen = {
        row: np.array([level in column.field.counted_levels for level in (*column.field.levels, None)])[levels]
        for row, (column, levels) in enumerate(zip(table.columns, pairs.levels, strict=True))
        if column.field.counted_levels
    }
    _fill(table, pairs, chosen)


def _fill(table: Table, pairs: Pairs, chosen_by_row: Mapping[int, Flags | np.bool_]) -> None:
    left, right = unpack(pairs.ids)
    swap = table.are_swapped(left, right)
    for row, chosen in chosen_by_row.items():
        column = table.columns[row]
        a, b = column.codes[left], column.codes_of(right, swap)
        present = np.flatnonzero((a != BLANK) & (b != BLANK) & chosen)
        value_pairs, back = np.unique(pack(a[present], b[present]), return_inverse=True)
        levels, keys = _compare_values(column, value_pairs)
        pairs.levels[row, present], pairs.keys[row, present] = levels[back], keys[back]


def _compare_values(column: Column, value_pairs: Ints) -> tuple[Ints, Ints]:
    """This loop runs in Python and is slow, so the caller passes each distinct pair of values only once."""
    field, values = column.field, column.values
    holders = column.holders_by_key.__getitem__
    level_ids = {None: NO_EVIDENCE} | {level: index for index, level in enumerate(field.levels)}
    levels, keys = np.empty((2, len(value_pairs)), np.int64)
    for start in range(0, len(value_pairs), CHUNK):
        a, b = unpack(value_pairs[start : start + CHUNK])
        found = [field.compare(values[i], values[j], holders) for i, j in zip(a.tolist(), b.tolist(), strict=True)]
        levels[start : start + CHUNK] = [level_ids[level] for level, _ in found]
        keys[start : start + CHUNK] = [column.key_ids.get(key, NO_KEY) for _, key in found]
    return levels, keys


def at_any(table: Table, pairs: Pairs, levels: Collection[Level]) -> Flags:
    """Which pairs compare at any of these levels."""
    found = np.zeros(len(pairs), bool)
    for column, seen in zip(table.columns, pairs.levels, strict=True):
        wanted = [level in levels for level in column.field.levels]
        if any(wanted):
            found |= np.array([*wanted, False])[seen]
    return found


def are_forbidden(table: Table, pairs: Pairs) -> Flags:
    return at_any(table, pairs, [level for each in table.columns for level in each.field.levels if level.forbids])


class Evidence:
    """The part of some pairs' scores that depends only on how common their values are, and not on the model."""

    def __init__(self, table: Table, pairs: Pairs) -> None:
        self.table, self.levels = table, pairs.levels.astype(np.intp)
        self.chances = np.ones(pairs.levels.shape)
        smallest_crowd = np.full(len(pairs), np.inf)
        for column, levels, keys, chances in zip(table.columns, pairs.levels, pairs.keys, self.chances, strict=True):
            others = column.others[keys]
            present = np.bincount(levels + 1, minlength=len(column.field.levels) + 1)[1:].tolist()
            for index, level in enumerate(column.field.levels):
                if present[index] and level.floor < 1:
                    at_level = np.flatnonzero(levels == index)
                    chances[at_level] = chance(level, others[at_level], column.population)
            if column.field.shareable:
                smallest_crowd = np.minimum(smallest_crowd, np.where(keys != NO_KEY, others + 1, np.inf))
        self.crowd = np.where(np.isinf(smallest_crowd), 1, smallest_crowd)

    def ratios(self, model: Model) -> dict[str, Floats]:
        return {
            column.field.name: np.array([*model.levels[column.field.name], 1])[levels] / chances
            for column, levels, chances in zip(self.table.columns, self.levels, self.chances, strict=True)
        }

    def doubt(self, model: Model) -> Floats:
        product = np.ones(len(self.crowd))
        for column, levels in zip(self.table.columns, self.levels, strict=True):
            doubts = list(map(doubt, column.field.levels, model.levels[column.field.name]))
            if max(doubts) > 1:
                product *= np.array([*doubts, 1])[levels]
        return product


def odds_of(table: Table, pairs: Pairs, model: Model) -> Floats:
    odds = np.empty(len(pairs))
    for start in range(0, len(pairs), CHUNK):
        evidence = Evidence(table, pairs[start : start + CHUNK])
        odds[start : start + CHUNK] = model.odds(
            table.profile, evidence.ratios(model), evidence.crowd, evidence.doubt(model)
        )
    return np.where(are_forbidden(table, pairs), 0, odds)
