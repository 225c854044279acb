"""A workspace's records as columns of numbers, so that each distinct value is cleaned once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, starmap
from operator import attrgetter
from typing import Any

import numpy as np

from onefold.duplicates.engine.arrays import Flags, Floats, Ints, distinct, first_equal_row, ranges, unpack
from onefold.duplicates.matching.fields import Field, Profile, Subject
from onefold.duplicates.matching.model import COMMON_HOLDERS, Frequencies

#: The code of a missing value, and the id of the empty key.
BLANK = NO_KEY = 0

#: Is called with the progress, from 0 to 1.
Report = Callable[[float], None]


class Column:
    """One field of every record. A code stands for a cleaned value, and a key id for one of a value's keys."""

    def __init__(self, field: Field, subjects: Sequence[Subject]) -> None:
        self.field = field
        code_of: dict[Any, int] = {None: BLANK}
        self.codes = _encode(field, field.reads, subjects, code_of)
        self.swapped = _encode(field, field.swapped, subjects, code_of) if field.swapped else self.codes
        self.values: list[Any] = list(code_of)

        keys = [(), *(sorted(field.keys(value)) for value in self.values[1:])]
        self.key_ids = {key: id for id, key in enumerate(dict.fromkeys(chain([""], *keys)))}
        self._key_counts = np.array([len(each) for each in keys], np.int64)
        self._keys = np.array([self.key_ids[key] for each in keys for key in each], np.int64)

        fragments = [field.fragments(key) for key in self.key_ids] if field.fragments else []
        self._fragment_ids = {each: id for id, each in enumerate(dict.fromkeys(chain.from_iterable(fragments)))}
        self._fragments = np.array([self._fragment_ids[one] for each in fragments for one in each], np.int64)
        self._fragment_keys = np.repeat(np.arange(len(fragments)), np.array(list(map(len, fragments)), np.int64))

    def can_differ_or_agree(self) -> bool:
        """A field without keys, such as the mark Jr., only ever tells records apart. That takes two values."""
        return len(self.values) > (1 if len(self.key_ids) > 1 else 2)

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
        return owners % len(self.codes), keys, owners >= len(self.codes)

    def count_holders(self, entity_of: Ints) -> Ints:
        records, keys, _ = self.holdings()
        return np.bincount(unpack(distinct(keys << 32 | entity_of[records]))[0], minlength=len(self.key_ids))

    def recount(self, entity_of: Ints, known: Frequencies | None) -> None:
        """Count each key's holders, taking the records of one entity as one: ten copies do not make a name common.

        Where the records are only a few of the workspace's, the counts are at least those `known` for all of it.
        """
        name = self.field.name
        self.holders = self.count_holders(entity_of)
        self.population = len(distinct(entity_of[self.codes != BLANK]))
        if known:
            self.holders = np.maximum(self.holders, [known.holders.get((name, key), 0) for key in self.key_ids])
            self.population = max(self.population, known.populations.get(name, 0))
        self.holders_by_key = Counter(dict(zip(self.key_ids, self.holders.tolist(), strict=True)))
        counts = np.bincount(self._fragments, self.holders[self._fragment_keys], len(self._fragment_ids))
        for fragment, held in zip(self._fragment_ids, counts.tolist(), strict=True):
            self.holders_by_key[fragment] = max(int(held), known.holders.get((name, fragment), 0) if known else 0)
        self.others: Floats = np.maximum(self.holders - 2.0, 0)
        self.others[[self.key_ids[key] for key in self.field.common if key in self.key_ids]] += COMMON_HOLDERS

    def counted(self) -> Iterator[str]:
        return chain(self.key_ids, self._fragment_ids)


class Table:
    """The columns in which a workspace's records have something to compare."""

    def __init__(self, profile: Profile, subjects: Sequence[Subject], report: Report = lambda _: None) -> None:
        self.profile = profile
        self._known: Frequencies | None = None
        self.size = len(subjects)
        self.ids = [subject.id for subject in subjects]
        numbers: dict[str | None, int] = {}
        self.tenants: Ints = np.array([numbers.setdefault(each.tenant, len(numbers)) for each in subjects], np.int64)
        self.columns: list[Column] = []
        for done, field in enumerate(profile.fields, 1):
            column = Column(field, subjects)
            if column.can_differ_or_agree():
                self.columns.append(column)
            report(done / len(profile.fields))
        self._first_alike = first_equal_row([each.codes for each in self.columns if each.field.sorts], self.size)
        self.recount(np.arange(self.size))

    def recount(self, entity_of: Ints) -> None:
        """Counts how common each value is. An email entered 400 times under one name is not a shared mailbox."""
        for column in self.columns:
            column.recount(entity_of[self._first_alike] if column.field.shareable else entity_of, self._known)

    def counted(self) -> set[tuple[str, str]]:
        """Each (field, key) whose number of holders bears on a score."""
        return {(column.field.name, key) for column in self.columns for key in column.counted()}

    def count_within(self, workspace: Frequencies) -> None:
        """For records that are only a few of the workspace's."""
        self._known = workspace
        self.recount(np.arange(self.size))

    def frequencies(self) -> Frequencies:
        return Frequencies(
            {column.field.name: column.population for column in self.columns},
            {
                (column.field.name, key): holders
                for column in self.columns
                for key, holders in column.holders_by_key.items()
                if holders > 2
            },
        )

    def are_swapped(self, left: Ints, right: Ints) -> Flags:
        """Which pairs agree on a name only when one record's first and last are exchanged."""
        straight, crossed = np.zeros((2, len(left)), bool)
        for column in self.columns:
            if column.field.swapped:
                codes = column.codes[left]
                straight |= (codes == column.codes[right]) & (codes != BLANK)
                crossed |= (codes == column.swapped[right]) & (codes != BLANK)
        return crossed & ~straight


def _encode(field: Field, reads: tuple[str, ...], subjects: Sequence[Subject], code_of: dict[Any, int]) -> Ints:
    forms: defaultdict[Any, int] = defaultdict(count().__next__)
    typed = np.fromiter(map(forms.__getitem__, map(attrgetter(*reads), subjects)), np.int64, len(subjects))
    cleaned = starmap(field.clean, forms) if len(reads) > 1 else map(field.clean, forms)
    codes: Ints = np.array([code_of.setdefault(value or None, len(code_of)) for value in cleaned], np.int64)[typed]
    return codes
