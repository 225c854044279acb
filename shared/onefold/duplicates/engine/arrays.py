"""The few array operations that NumPy has no name for."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]


def distinct(numbers: Ints) -> Ints:
    """Sorted, without repeats. Several times faster than `np.unique`, which hashes."""
    ordered = np.sort(numbers)
    return ordered[run_starts(ordered)]


def run_starts(ordered: Ints) -> Ints:
    """Where each run of equal numbers begins."""
    return np.flatnonzero(np.diff(ordered, prepend=-1))


def ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Concatenates many ranges. Returns, for each element, the index of its range and its value."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(lengths) - lengths))[owners]


def first_equal_row(columns: list[Ints], size: int) -> Ints:
    """For each row, the index of the first row that equals it in all the columns."""
    first = np.zeros(size, np.int64)
    for column in columns:
        _, firsts, back = np.unique(first << 32 | column, return_index=True, return_inverse=True)
        first = firsts[back]
    return first if columns else np.arange(size)


def pack(a: Ints, b: Ints) -> Ints:
    """Encodes each unordered pair of indexes as one number, so that pairs can be sorted and compared quickly."""
    pairs: Ints = np.minimum(a, b) << 32 | np.maximum(a, b)
    return pairs


def unpack(pairs: Ints) -> tuple[Ints, Ints]:
    return pairs >> 32, pairs & 0xFFFFFFFF


def pairs_within(labels: Ints) -> Ints:
    """Every pair of positions that have the same label, packed."""
    order = np.argsort(labels, kind="stable")
    after = np.arange(1, len(labels) + 1)
    ends = np.searchsorted(labels[order], labels[order], side="right")
    first, second = ranges(after, ends - after)
    return pack(order[first], order[second])
