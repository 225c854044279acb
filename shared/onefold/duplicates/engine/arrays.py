"""The few array operations that NumPy has no name for."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
#: A named tuple of arrays that have a row for each of the same things.
Arrays = TypeVar("Arrays", bound=tuple[Any, ...])


def distinct(numbers: Ints) -> Ints:
    """Sorted, without repeats. Several times faster than `np.unique`, which hashes."""
    ordered = np.sort(numbers)
    return ordered[run_starts(ordered)]


def run_starts(ordered: Ints) -> Ints:
    """Where each run of equal numbers begins."""
    begins = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    return np.flatnonzero(begins)


def ranks(numbers: Ints) -> Ints:
    """For each number, how many distinct ones are smaller."""
    return np.unique(numbers, return_inverse=True)[1]


def take(arrays: Arrays, chosen: Ints | Flags) -> Arrays:
    """The same rows of each array."""
    rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return type(arrays)(*(each.take(rows, axis=0) for each in arrays))


def concatenate(many: list[Arrays]) -> Arrays:
    return type(many[0])(*map(np.concatenate, zip(*many, strict=True)))


def ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Concatenates many ranges. Returns, for each element, the index of its range and its value."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(lengths) - lengths))[owners]


def first_equal_row(columns: list[Ints], size: int) -> Ints:
    """For each row, the index of the first row that equals it in all the columns, which hold small numbers."""
    label = columns[0] if columns else np.zeros(size, np.int64)
    for column in columns[1:]:
        label = ranks(label << 32 | column)
    first = np.full(label.max(initial=0) + 1, size)
    np.minimum.at(first, label, np.arange(size))
    return first[label]


def components(size: int, pairs: Ints) -> Ints:
    """For each index, the lowest that a chain of the pairs leads to."""
    label, (low, high) = np.arange(size), unpack(pairs)
    while len(low):
        np.minimum.at(label, high, low)
        while (label != (further := label[label])).any():
            label = further
        low, high = label[low], label[high]
        low, high = unpack(pack(low, high)[low != high])
    return label


def pack(a: Ints, b: Ints) -> Ints:
    """Encodes each unordered pair of indexes as one number, so that pairs can be sorted and compared quickly."""
    pairs: Ints = np.minimum(a, b) << 32 | np.maximum(a, b)
    return pairs


def unpack(pairs: Ints) -> tuple[Ints, Ints]:
    return pairs >> 32, pairs & 0xFFFFFFFF


def pairs_within(labels: Ints) -> Ints:
    """Every pair of positions that have the same label, packed."""
    order = np.flatnonzero(np.bincount(labels)[labels] > 1)
    order = order[np.argsort(labels[order])]
    after = np.arange(1, len(order) + 1)
    ends = np.searchsorted(labels[order], labels[order], side="right")
    first, second = ranges(after, ends - after)
    return pack(order[first], order[second])
