"""Choosing the pairs worth comparing, at a cost that grows with the records and never with their square.

One tenant's records that share a key form a block. There each record meets only its next few neighbours, once for each
field that the block is sorted by. So each of 5,000 Smiths meets the few with a like first name, a like birth date or a
like email, and not all the others. A rough score then keeps each record's most promising pairs.

What happens in a block depends on its own records alone, so a large scan can take the blocks some at a time.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from onefold.duplicates.engine.arrays import (
    Flags,
    Floats,
    Ints,
    concatenate,
    first_equal_row,
    pack,
    ranks,
    run_starts,
    take,
    unpack,
)
from onefold.duplicates.engine.sketches import (
    Holdings,
    Sketches,
    key_rarity,
    sketch,
    sketched,
    sort_orders,
    with_rarity,
)
from onefold.duplicates.engine.table import BLANK, Report, Table, are_swapped
from onefold.duplicates.matching.fields import Field, Profile
from onefold.duplicates.matching.model import UNSEEN_RECORDS

#: How many neighbours a record is compared with in each sort order. A small workspace can afford more.
MIN_WINDOW, MAX_WINDOW, WINDOW_BUDGET = 2, 6, 60_000
PAIRS_PER_RECORD = 8
#: A key that more records hold finds no candidates. It says next to nothing, and its block would not fit in memory.
MAX_BLOCK = 2_000_000
#: In natural logarithms: the penalty for a field that differs, and how far below even odds a candidate may score.
DIFFERENCE, SLACK = 1.0, 2.0
#: The rough scores of this many pairs are worked out within the processor's cache.
CHUNK = 4_000


def candidate_pairs(table: Table, report: Report) -> Ints:
    """Of a table that holds the whole workspace."""
    columns = [column for column in table.columns if not column.field.only_tells_apart]
    held = []
    for at, column in enumerate(columns):
        records, keys, swap = column.holdings()
        rarity = key_rarity(column.field, column.holders, table.size)[keys]
        held.append(Holdings(np.full(len(keys), at, np.int8), records, keys, swap, rarity))
    if not held:
        return np.empty(0, np.int64)
    fields, holdings = [column.field for column in table.columns], concatenate(held)
    sketches = with_rarity(sketch(table), fields, holdings)
    return Blocks(table.profile, fields, sketches, table.size).best_pairs(holdings, report)[0]


class Blocks:
    """Finds the pairs among sketched records, which are some or all of a workspace of so many `records`."""

    def __init__(self, profile: Profile, fields: Sequence[Field], sketches: Sketches, records: int) -> None:
        self.sketches, self.size = sketches, len(sketches.bits)
        layout = sketched(fields)
        self.fields = [field for field, swap in layout if not swap]
        #: The column of each name, and the column that has it exchanged.
        self.exchanged = {layout.index((field, False)): at for at, (field, swap) in enumerate(layout) if swap}
        self.window = int(np.clip(WINDOW_BUDGET // records, MIN_WINDOW, MAX_WINDOW))
        self.needed = np.log(records + UNSEEN_RECORDS) - SLACK
        self.places = {field: self._places(field, tie_break) for field, tie_break in sort_orders(profile, fields)}
        self.partitions = [first_equal_row([ranks(sketches.labels[:, 0])], self.size)]
        if profile.must_agree:
            self.partitions.append(first_equal_row(list(map(ranks, sketches.labels.T)), self.size))

    def best_pairs(self, holdings: Holdings, report: Report = lambda _: None) -> tuple[Ints, Floats]:
        """Each record's most promising pairs, and their rough scores. Keys are numbered from 0."""
        pairs: Ints = np.empty(0, np.int64)
        scores: Floats = np.empty(0, np.float32)
        for at, field in enumerate(self.fields):
            if field.finds_candidates:
                found = [(pairs, scores)]
                for left, right, rarity in self._neighbours(field, take(holdings, holdings.field == at)):
                    for start in range(0, len(left), CHUNK):
                        some = slice(start, start + CHUNK)
                        found.append(self._promising(at, left[some], right[some], rarity[some]))
                pairs, scores = map(np.concatenate, zip(*found, strict=True))
                if len(pairs) > PAIRS_PER_RECORD * self.size:
                    pairs, scores = best_of_each_record(pairs, scores)
            report((at + 1) / len(self.fields))
        return best_of_each_record(pairs, scores)

    def _places(self, field: Field, tie_break: Field) -> Ints:
        """Each record's place when sorted by a field, or -1 if blank. The same follows with the names exchanged."""

        def order(by: Field) -> Ints:
            at = self.fields.index(by)
            return np.concatenate([self.sketches.order[:, at], self.sketches.order[:, self.exchanged.get(at, at)]])

        values = order(field)
        places = ranks(ranks(ranks(values) << 32 | ranks(order(tie_break))) << 32 | np.arange(len(values)))
        return np.where(values == BLANK, -1, places)

    def _neighbours(self, field: Field, holdings: Holdings) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yields (left records, right records, rarity of the key) for records that share a key and sort together.

        Where a field must agree, records meet those with the same value, so that the others cannot crowd them out. If
        any in a block is blank there, or has several values, all of the block meet once more.
        """
        sharing = np.bincount(holdings.key)[holdings.key]
        holdings = take(holdings, (sharing > 1) & (sharing <= MAX_BLOCK))
        for partition in self.partitions:
            blocks = ranks(partition[holdings.record] << 32 | holdings.key) if partition.any() else holdings.key
            sizes = np.bincount(blocks)[blocks]
            if partition is not self.partitions[-1]:
                is_open = (self.sketches.labels[:, 1:] == 0).any(axis=1)
                sizes *= np.bincount(blocks, is_open[holdings.record])[blocks] > 0
            # A block that is small enough is compared in full.
            small = np.flatnonzero((sizes > 1) & (sizes <= 4 * self.window))
            yield from _close_in(holdings, blocks, small, holdings.record[small], 4 * self.window - 1)
            large = np.flatnonzero(sizes > 4 * self.window)
            for sorting, places in self.places.items():
                if not (sorting is field and field.swapped):
                    order = places[holdings.record[large] + self.size * holdings.swap[large]]
                    yield from _close_in(holdings, blocks, large[order >= 0], order[order >= 0], self.window)

    def _promising(self, block: int, left: Ints, right: Ints, key: Floats) -> tuple[Ints, Floats]:
        """The rough score adds up the fields: their rarity if alike, a penalty if not, and zero if one is blank."""
        bits, rarity, order, labels = self.sketches
        names = [(order[left, at], order[right, at], order[right, other]) for at, other in self.exchanged.items()]
        swapped = np.flatnonzero(are_swapped(len(left), names))

        def of_both(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            a, b = values.take(left, axis=0), values.take(right, axis=0)
            for at, other in self.exchanged.items():
                b[swapped, at] = b[swapped, other]
            return a, b

        bits_a, bits_b = of_both(bits)
        both = np.multiply(np.bitwise_count(bits_a), np.bitwise_count(bits_b), dtype=np.float32)
        by_chance = both / 64
        likeness = (np.bitwise_count(bits_a & bits_b) - by_chance) / (np.sqrt(both) - by_chance + 1e-6)
        worth = np.minimum(*of_both(rarity))
        evidence = ((likeness * 2 - 0.6).clip(0, 1) * (worth + DIFFERENCE) - DIFFERENCE) * (worth > 0)
        # A shared key counts even where the values look unlike, as two lists with one email in common do.
        if block not in self.exchanged:
            evidence[:, block] = np.maximum(evidence[:, block], key)
        scores = sum(evidence.T[1 : len(self.fields)], evidence[:, 0])

        kept = scores >= self.needed
        for label in labels.T[1:]:
            kept &= (label[left] == label[right]) | (label[left] == 0) | (label[right] == 0)
        return pack(left[kept], right[kept]), scores[kept]


def _close_in(
    holdings: Holdings, blocks: Ints, chosen: Ints, order: Ints, reach: int
) -> Iterator[tuple[Ints, Ints, Floats]]:
    chosen = chosen[np.argsort(blocks[chosen] << 32 | order)]
    rarity, record, of_block = holdings.rarity[chosen], holdings.record[chosen], blocks[chosen]
    for step in range(1, reach + 1):
        close = np.flatnonzero((of_block[step:] == of_block[:-step]) & (record[step:] != record[:-step]))
        yield record[close], record[close + step], rarity[close]


def best_of_each_record(pairs: Ints, scores: Floats, among: range | None = None) -> tuple[Ints, Floats]:
    """The pairs, in order, that are among the best few of either of their records. Only those `among` have a say."""
    order = np.argsort(pairs)
    starts = run_starts(pairs[order])
    pairs, scores = pairs[order[starts]], np.maximum.reduceat(scores[order], starts)
    ends = np.concatenate(unpack(pairs))
    points = np.tile((scores * 100).astype(np.int64), 2)
    order = np.argsort(ranks((ends << 32) - points) << 32 | np.arange(len(ends)))  # By record, and then best first.
    starts = run_starts(ends[order])
    is_best: Flags = np.arange(len(ends)) - np.repeat(starts, np.diff(starts, append=len(ends))) < PAIRS_PER_RECORD
    if among is not None:
        is_best &= (ends[order] >= among.start) & (ends[order] < among.stop)
    keep = np.zeros(len(pairs), bool)
    keep[order[is_best] % max(len(pairs), 1)] = True
    return pairs[keep], scores[keep]
