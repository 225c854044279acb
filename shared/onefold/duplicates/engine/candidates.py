"""Choosing the pairs worth comparing, at a cost that grows with the records and never with their square.

One tenant's records that share a key form a block. There each record meets only its next few neighbours, once for each
field that the block is sorted by. So each of 5,000 Smiths meets the few with a like first name, a like birth date or a
like email, and not all the others. A rough score then keeps each record's most promising pairs.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from onefold.duplicates.engine.arrays import Flags, Floats, Ints, first_equal_row, pack, run_starts, unpack
from onefold.duplicates.engine.table import BLANK, Column, Table
from onefold.duplicates.matching.model import UNSEEN_RECORDS

#: How many neighbours a record is compared with in each sort order. A small workspace can afford more.
MIN_WINDOW, MAX_WINDOW, WINDOW_BUDGET = 2, 6, 60_000
PAIRS_PER_RECORD = 8
#: In natural logarithms: the penalty for a field that differs, and how far below even odds a candidate may score.
DIFFERENCE, SLACK = 1.0, 2.0
#: An office shares its phone, street and domain all at once, so the rough score discounts crowds more steeply.
CROWD_POWER = 1.6
TEXT_BYTES = 32
#: A key and two ranks are packed into one number, which sorts faster. A field has fewer than 2**21 values in a scan.
RANK_BITS = 21


class RoughColumn:
    """A column reduced to what is cheap to compare: for each value, its letter pairs as 64 bits, and its rarity."""

    def __init__(self, column: Column) -> None:
        self.column = column
        texts = np.array([b"", *map(str.encode, map(column.field.as_text, column.values[1:]))], dtype=f"S{TEXT_BYTES}")
        self.ranks = np.argsort(np.argsort(texts, kind="stable"))
        self.bits = _letter_pairs(texts)
        crowd = np.maximum(column.holders - 1, 1) ** (CROWD_POWER if column.field.shareable else 1)
        self.key_rarity = np.log((len(column.codes) + UNSEEN_RECORDS) / crowd, dtype=np.float32).clip(0.1)
        self.rarity = np.zeros(len(texts), np.float32)
        owners, keys = column.held_keys(np.arange(len(texts)))
        np.maximum.at(self.rarity, owners, self.key_rarity[keys])

    def evidence(self, a: Ints, b: Ints) -> Floats:
        """The rough score of each pair of values: their rarity if alike, a penalty if not, and zero if one is blank."""
        bits_a, bits_b = self.bits.take(a), self.bits.take(b)
        both = np.multiply(np.bitwise_count(bits_a), np.bitwise_count(bits_b), dtype=np.float32)
        by_chance = both / 64
        likeness = (np.bitwise_count(bits_a & bits_b) - by_chance) / (np.sqrt(both) - by_chance + 1e-6)
        worth = np.minimum(self.rarity.take(a), self.rarity.take(b))
        evidence: Floats = ((likeness * 2 - 0.6).clip(0, 1) * (worth + DIFFERENCE) - DIFFERENCE) * (worth > 0)
        return evidence


def candidate_pairs(table: Table, report: Callable[[float], None]) -> Ints:
    columns = [RoughColumn(column) for column in table.columns if len(column.key_ids) > 1]
    blocking = [rough for rough in columns if rough.column.field.finds_candidates]
    needed = np.log(table.size + UNSEEN_RECORDS) - SLACK
    pairs: Ints = np.empty(0, np.int64)
    scores: Floats = np.empty(0, np.float32)
    passes = list(product(blocking, _partitions(table)))
    for done, (rough, partition) in enumerate(passes):
        found = [(pairs, scores)]
        for left, right, keys in _neighbours(table, partition, rough, columns):
            score = _rough_scores(table, columns, left, right, rough, rough.key_rarity[keys])
            kept = (score >= needed) & _may_agree(table, left, right)
            found.append((pack(left, right)[kept], score[kept]))
            report(done / len(passes))
        pairs, scores = _best_of_each_record(*map(np.concatenate, zip(*found, strict=True)))
    return pairs


def _partitions(table: Table) -> list[Ints]:
    """Labels that records must share to meet in a block.

    Where a field must agree, records meet those with the same value, so that the others cannot crowd them out. If any
    is blank there, or has several values, all of a tenant's records meet once more.
    """
    agreeing = [column for column in table.columns if column.field in table.profile.must_agree]
    if not agreeing:
        return [table.tenants]
    alike = first_equal_row([table.tenants, *(column.codes for column in agreeing)], table.size)
    return [alike] if all(_single_valued(column)[column.codes].all() for column in agreeing) else [alike, table.tenants]


def _single_valued(column: Column) -> Flags:
    return np.array([False, *(len(values) == 1 for values in column.values[1:])])


def _may_agree(table: Table, left: Ints, right: Ints) -> Flags:
    possible = np.ones(len(left), bool)
    for column in table.columns:
        if column.field in table.profile.must_agree:
            a, b, single = column.codes[left], column.codes[right], _single_valued(column)
            possible &= (a == b) | ~single[a] | ~single[b]
    return possible


def _neighbours(
    table: Table, partition: Ints, block: RoughColumn, columns: list[RoughColumn]
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Yields (left records, right records, shared keys) for records that share a key of `block` and sort together."""
    column = block.column
    window = int(np.clip(WINDOW_BUDGET // table.size, MIN_WINDOW, MAX_WINDOW))
    records, keys, swap = column.holdings()
    blocks = np.unique(partition[records] << 32 | keys, return_inverse=True)[1] if partition.any() else keys
    sizes = np.bincount(blocks)[blocks]

    def close_in(chosen: Ints, order: Ints, reach: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        chosen = chosen[np.argsort(blocks[chosen] << 2 * RANK_BITS | order)]
        key, record, of_block = keys[chosen], records[chosen], blocks[chosen]
        for step in range(1, reach + 1):
            close = np.flatnonzero((of_block[step:] == of_block[:-step]) & (record[step:] != record[:-step]))
            yield record[close], record[close + step], key[close]

    # A block that is small enough is compared in full.
    small = np.flatnonzero((sizes > 1) & (sizes <= 4 * window))
    yield from close_in(small, records[small], 4 * window - 1)
    large = np.flatnonzero(sizes > 4 * window)
    for rough, tie_break in zip(columns, columns[1:] + columns[:1], strict=True):
        if not rough.column.field.sorts or (rough is block and column.field.swapped):
            continue
        codes = rough.column.codes_of(records[large], swap[large])
        ties = tie_break.column.codes_of(records[large], swap[large])
        order = rough.ranks[codes] << RANK_BITS | tie_break.ranks[ties]
        yield from close_in(large[codes != BLANK], order[codes != BLANK], window)


def _rough_scores(
    table: Table, columns: list[RoughColumn], left: Ints, right: Ints, block: RoughColumn, key: Floats
) -> Floats:
    swap = table.are_swapped(left, right)
    total = np.zeros(len(left), np.float32)
    for rough in columns:
        evidence = rough.evidence(rough.column.codes[left], rough.column.codes_of(right, swap))
        # A shared key counts even where the values look unlike, as two lists with one email in common do.
        total += np.maximum(evidence, key) if rough is block and not block.column.field.swapped else evidence
    return total


def _best_of_each_record(pairs: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """The pairs that are among the best few of either of their records."""
    order = np.argsort(pairs)
    starts = run_starts(pairs[order])
    pairs, scores = pairs[order[starts]], np.maximum.reduceat(scores[order], starts)
    ends = np.concatenate(unpack(pairs))
    points = np.tile((scores * 100).astype(np.int64), 2)
    order = np.argsort((ends << 32) - points, kind="stable")  # By record, and then best first.
    starts = run_starts(ends[order])
    position = np.arange(len(ends)) - np.repeat(starts, np.diff(starts, append=len(ends)))
    keep = np.zeros(len(pairs), bool)
    keep[order[position < PAIRS_PER_RECORD] % max(len(pairs), 1)] = True
    return pairs[keep], scores[keep]


def _letter_pairs(texts: np.ndarray) -> np.ndarray:
    letters = texts.view(np.uint8).reshape(len(texts), TEXT_BYTES)
    bits = np.zeros(len(texts), np.uint64)
    before = np.zeros(len(texts), np.uint64)
    for position in range(TEXT_BYTES):
        letter = letters[:, position].astype(np.uint64)
        # The two letters are sorted, so that exchanging them changes two pairs instead of three.
        pair = np.minimum(letter, before) << np.uint64(8) | np.maximum(letter, before)
        bits |= (pair > 0).astype(np.uint64) << (pair * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58))
        before = letter
    return bits
