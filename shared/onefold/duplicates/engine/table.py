"""A workspace's records as columns of numbers, so that each distinct value is cleaned once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import chain, count
from operator import attrgetter
from typing import Any

import numpy as np

from onefold.duplicates.engine.arrays import Flags, Ints, distinct, first_equal_row, ranges, unpack
from onefold.duplicates.matching.fields import Field, Profile, Subject
from onefold.duplicates.matching.model import COMMON_HOLDERS, PAIR, Frequencies, chance

#: The code of a missing value, and the id of the empty key.
BLANK = NO_KEY = 0

#: Is called with the progress, from 0 to 1.
Report = Callable[[float], None]


class Typed:
    """The subjects' attributes as they were typed. Several fields read the same ones, so each is numbered once."""

    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._subjects = subjects
        self._numbered: dict[str, tuple[Ints, list[Any]]] = {}

    def numbered(self, attribute: str) -> tuple[Ints, list[Any]]:
        """Each subject's position among the attribute's distinct values, and those values."""
        if attribute not in self._numbered:
            typed = list(map(attrgetter(attribute), self._subjects))
            numbers: defaultdict[Any, int] = defaultdict(count().__next__)
            if typed and typed[0] == typed[-1] and typed.count(typed[0]) == len(typed):  # Most often, all are blank.
                self._numbered[attribute] = np.zeros(len(typed), np.int64), typed[:1]
            else:
                self._numbered[attribute] = np.fromiter(map(numbers.__getitem__, typed), np.int64), list(numbers)
        return self._numbered[attribute]

    def encode(self, field: Field, reads: tuple[str, ...], code_of: dict[Any, int]) -> Ints:
        """Cleans each distinct combination of the attributes, and gives new values the next codes."""
        read = list(map(self.numbered, reads))
        first = first_equal_row([numbers for numbers, values in read if len(values) > 1], len(self._subjects))
        chosen = np.flatnonzero(first == np.arange(len(first)))
        arguments = (map(values.__getitem__, numbers[chosen].tolist()) for numbers, values in read)
        codes = np.empty(len(first), np.int64)
        codes[chosen] = [code_of.setdefault(value or None, len(code_of)) for value in map(field.clean, *arguments)]
        return codes[first]


class Column:
    """One field of every record. A code stands for a cleaned value, and a key id for one of a value's keys.

    Keys are counted twice: first by record, and again once the copies of one person or organization count as one.
    """

    def __init__(self, field: Field, typed: Typed) -> None:
        self.field = field
        code_of: dict[Any, int] = {None: BLANK}
        self.codes = typed.encode(field, field.reads, code_of)
        self.swapped = typed.encode(field, field.swapped, code_of) if field.swapped else self.codes
        self.values: list[Any] = list(code_of)

        keys = [(), *map(field.keys, self.values[1:])]
        key_ids = defaultdict(count(NO_KEY + 1).__next__, {"": NO_KEY})
        self._keys = np.fromiter(map(key_ids.__getitem__, chain.from_iterable(keys)), np.int64)
        self._key_counts, self.key_ids = np.fromiter(map(len, keys), np.int64), dict(key_ids)
        #: Whether a record that is not in the table holds each key.
        self.held_elsewhere = np.zeros(len(self.key_ids), bool)

        fragments = list(map(field.fragments, self.key_ids)) if field.fragments else []
        positions = dict(zip(dict.fromkeys(chain.from_iterable(fragments)), count(len(self.key_ids))))
        #: The keys, and then their fragments.
        self.counted = [*self.key_ids, *positions]
        #: For each fragment of each key, the position of both in `counted`.
        self.fragments = np.fromiter(map(positions.__getitem__, chain.from_iterable(fragments)), np.int64)
        self.fragment_keys = np.repeat(np.arange(len(fragments)), np.fromiter(map(len, fragments), np.int64))

    def can_differ_or_agree(self) -> bool:
        """A field that only tells records apart, such as the mark Jr., needs two values for that."""
        return len(self.values) > (2 if self.field.only_tells_apart else 1)

    def codes_of(self, records: Ints, swap: Flags) -> Ints:
        """The records' codes, with first and last name exchanged where `swap` says so."""
        return np.where(swap, self.swapped[records], self.codes[records]) if self.field.swapped else self.codes[records]

    def held_keys(self, codes: Ints) -> tuple[Ints, Ints]:
        """For every key of these values, returns the value's position in `codes` and the key's id."""
        starts = np.cumsum(self._key_counts) - self._key_counts
        owners, positions = ranges(starts[codes], self._key_counts[codes])
        return owners, self._keys[positions]

    def holdings(self) -> tuple[Ints, Ints, Flags]:
        """For every key of every record: the record, the key, and whether it came from the exchanged names."""
        owners, keys = self.held_keys(np.concatenate([self.codes, self.swapped]) if self.field.swapped else self.codes)
        swap = owners >= len(self.codes)
        return owners - swap * len(self.codes), keys, swap

    def count_holders(self, entity_of: Ints) -> Ints:
        records, keys, _ = self.holdings()
        return np.bincount(unpack(distinct(keys << 32 | entity_of[records]))[0], minlength=len(self.key_ids))

    def count(self, entity_of: Ints, known: Frequencies | None) -> tuple[Ints, int]:
        """The holders of all that is `counted`, and how many have a value. The records of one entity count as one.

        Where the records are only a few of the workspace's, the counts are at least those `known` for all of it.
        """
        name, keys = self.field.name, len(self.key_ids)
        holders = np.array([known.holders.get((name, key), 0) for key in self.counted]) if known else None
        holders = np.zeros(len(self.counted), np.int64) if holders is None else holders
        holders[:keys] = np.maximum(holders[:keys], self.count_holders(entity_of))
        of_fragments = np.bincount(self.fragments, holders[self.fragment_keys], len(holders)).astype(np.int64)
        population = len(distinct(entity_of[self.codes != BLANK]))
        return np.maximum(holders, of_fragments), max(population, known.populations.get(name, 0) if known else 0)

    def set_counts(self, holders: Ints, population: int, *, first: bool) -> None:
        self.holders, self.population = holders, population
        if first or self.field.counted_levels:
            self.holders_by_key = Counter(dict(zip(self.counted, holders.tolist(), strict=True)))
        if first:
            self.first_holders, self.first_holders_by_key = holders, self.holders_by_key
        self.others = np.maximum(holders[: len(self.key_ids)] - 2, 0)
        self.others[[self.key_ids[key] for key in self.field.common if key in self.key_ids]] += COMMON_HOLDERS
        # Keys with as many holders weigh the same, so the chances are worked out once for each such number.
        numbers = distinct(self.others)
        self.chance_of_key = np.searchsorted(numbers, self.others)
        unweighed = np.ones(len(numbers))
        by_level = [chance(each, numbers, population) if each.floor < 1 else unweighed for each in self.field.levels]
        #: How likely strangers are to compare in each way: a row for no evidence, and then one for each level.
        self.chances = np.array([unweighed, *by_level])


class Table:
    """The columns in which some records have something to compare, or else those of the `fields` that are named."""

    def __init__(
        self,
        profile: Profile,
        subjects: Sequence[Subject],
        report: Report = lambda _: None,
        fields: Collection[str] | None = None,
    ) -> None:
        self.profile = profile
        self._known: Frequencies | None = None
        self.size = len(subjects)
        self.ids = [subject.id for subject in subjects]
        #: The records' places in the workspace, which decide ties.
        self.numbers: Ints = np.arange(self.size)
        self.is_recounted = False
        typed = Typed(subjects)
        self.tenants = typed.numbered("tenant")
        self.columns: list[Column] = []
        for done, field in enumerate(profile.fields, 1):
            if fields is None or field.name in fields:
                column = Column(field, typed)
                if fields is not None or column.can_differ_or_agree() or field in profile.must_agree:
                    self.columns.append(column)
            report(done / len(profile.fields))

    def count(self, workspace: Frequencies | None = None) -> None:
        """Counts how common each value is. Records that are only a few of the `workspace`'s need its frequencies."""
        self._known = workspace
        sorting = [each.codes for each in self.columns if each.field.sorts]
        self._first_alike = first_equal_row(sorting, self.size) if sorting else np.arange(self.size)
        self._count(np.arange(self.size), first=True)

    def recount(self, entity_of: Ints) -> None:
        """Ten copies of one person do not make a name common."""
        self._count(entity_of, first=False)
        self.is_recounted = True

    def _count(self, entity_of: Ints, *, first: bool) -> None:
        """An email entered 400 times under one name is not a shared mailbox."""
        for column in self.columns:
            holding = entity_of[self._first_alike] if column.field.shareable else entity_of
            column.set_counts(*column.count(holding, self._known), first=first)

    def counted(self) -> set[tuple[str, str]]:
        """Each (field, key) whose number of holders bears on a score."""
        return {(column.field.name, key) for column in self.columns for key in column.counted}

    def frequencies(self) -> Frequencies:
        return Frequencies(
            {column.field.name: column.population for column in self.columns},
            {
                (column.field.name, column.counted[at]): int(column.holders[at])
                for column in self.columns
                for at in np.flatnonzero(column.holders > PAIR).tolist()
            },
        )

    def are_swapped(self, left: Ints, right: Ints) -> Flags:
        """Which pairs agree on a name only when one record's first and last are exchanged."""
        names = (each for each in self.columns if each.field.swapped)
        return are_swapped(len(left), [(each.codes[left], each.codes[right], each.swapped[right]) for each in names])


def are_swapped(pairs: int, names: list[tuple[Ints, Ints, Ints]]) -> Flags:
    """Takes, for the first name and the last, the left records' names, the right ones', and the right ones' others."""
    straight, crossed = np.zeros((2, pairs), bool)
    for left, right, exchanged in names:
        straight |= (left == right) & (left != BLANK)
        crossed |= (left == exchanged) & (left != BLANK)
    return crossed & ~straight
