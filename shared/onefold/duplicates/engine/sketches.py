"""Records reduced to a few numbers, which are enough to choose the pairs worth comparing."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onefold.duplicates.engine.arrays import Flags, Floats, Ints
from onefold.duplicates.engine.table import Column, Table
from onefold.duplicates.matching.fields import Field, Profile
from onefold.duplicates.matching.model import UNSEEN_RECORDS

#: An office shares its phone, street and domain all at once, so the rough score discounts crowds more steeply.
CROWD_POWER = 1.6
TEXT_BYTES = 32
#: As many letters and digits as fit into one number.
SORTED_LETTERS = 12
_ALPHABET = b"0123456789abcdefghijklmnopqrstuvwxyz"
#: For each byte: 0 after the end of a text, 1 for punctuation, and then the alphabet in order.
_PLACES = np.array([0, *(_ALPHABET.find(byte) + 2 for byte in range(1, 256))])


class Sketches(NamedTuple):
    """A row for each record. The first three have a column for each of the `sketched` fields."""

    #: The value's pairs of letters, as 64 bits.
    bits: NDArray[np.uint64]
    #: How rare the value is, or 0 for a blank.
    rarity: Floats
    #: The value's first letters, as a number that sorts as they do. It is 0 in a field that nothing is sorted by.
    order: Ints
    #: Digests of the tenant, and of each field that must agree. Those are 0 unless it has exactly one value.
    labels: Ints


class Holdings(NamedTuple):
    """An element for each key by which a record finds candidates."""

    #: Its field's position among the `sketched` ones.
    field: NDArray[np.int8]
    record: Ints
    key: Ints
    #: Whether it came from the exchanged names.
    swap: Flags
    rarity: Floats


def sketched(fields: Iterable[Field]) -> list[tuple[Field, bool]]:
    """The fields that can agree, and then the names once more, exchanged."""
    weighed = [field for field in fields if not field.only_tells_apart]
    return [(field, False) for field in weighed] + [(field, True) for field in weighed if field.swapped]


def sort_orders(profile: Profile, fields: Iterable[Field]) -> list[tuple[Field, Field]]:
    """Each field that large blocks are sorted by, with the next one, which decides ties."""
    shown = [field for field in fields if not field.only_tells_apart and field not in profile.identifiers]
    return [(field, tie_break) for field, tie_break in zip(shown, shown[1:] + shown[:1], strict=True) if field.sorts]


def sketch(table: Table) -> Sketches:
    """All but the `rarity`, which has to wait until the whole workspace is counted."""
    columns = {column.field: column for column in table.columns}
    layout = sketched(columns)
    bits, order = np.zeros((table.size, len(layout)), np.uint64), np.zeros((table.size, len(layout)), np.int64)
    letters = {field: _letters(columns[field]) for field, swap in layout if not swap}
    for at, (field, swap) in enumerate(layout):
        codes = columns[field].swapped if swap else columns[field].codes
        bits[:, at] = _letter_pairs(letters[field])[codes]
        if field not in table.profile.identifiers:  # They may be hidden columns.
            order[:, at] = _first_letters(letters[field])[codes]

    tenant_of, tenants = table.tenants
    labels = [digests(tenants)[tenant_of]]
    for column in map(columns.__getitem__, table.profile.must_agree):
        is_single = [bool(values) and len(values) == 1 for values in column.values]
        labels.append((digests(column.values) * is_single)[column.codes])
    return Sketches(bits, np.zeros(bits.shape, np.float32), order, np.column_stack(labels))


def key_rarity(field: Field, holders: Ints, records: int) -> Floats:
    """In natural logarithms, in a workspace of so many records."""
    crowd = np.maximum(holders - 1, 1) ** (CROWD_POWER if field.shareable else 1)
    rarity: Floats = np.log((records + UNSEEN_RECORDS) / crowd).astype(np.float32).clip(0.1)
    return rarity


def with_rarity(sketches: Sketches, fields: Iterable[Field], holdings: Holdings) -> Sketches:
    """A value is as rare as its rarest key."""
    layout = sketched(fields)
    exchanged = np.array([layout.index((field, bool(field.swapped))) for field, _ in layout], np.int64)
    rarity = np.zeros(sketches.bits.size, np.float32)
    cells = holdings.record * len(layout) + np.where(holdings.swap, exchanged[holdings.field], holdings.field)
    np.maximum.at(rarity, cells, holdings.rarity)
    return sketches._replace(rarity=rarity.reshape(sketches.bits.shape))


def digests(values: Sequence[object]) -> Ints:
    """Of texts or tuples of texts. They are the same in every process, as Python's own hashes are not."""
    return np.frombuffer(
        b"".join(hashlib.blake2b(repr(each).encode(), digest_size=8).digest() for each in values), "<q"
    )


def _letters(column: Column) -> NDArray[np.uint8]:
    """A row for each position in the values' texts, as far as the longest goes."""
    texts = np.array([b"", *map(str.encode, map(column.field.as_text, column.values[1:]))], dtype=f"S{TEXT_BYTES}")
    longest = max(int(np.strings.str_len(texts).max()) + 1, SORTED_LETTERS)
    return np.ascontiguousarray(texts.view(np.uint8).reshape(len(texts), TEXT_BYTES).T[:longest])


def _first_letters(letters: NDArray[np.uint8]) -> Ints:
    number = np.zeros(letters.shape[1], np.int64)
    for row in letters[:SORTED_LETTERS]:
        number = number * (len(_ALPHABET) + 2) + _PLACES[row]
    return number


def _letter_pairs(letters: NDArray[np.uint8]) -> NDArray[np.uint64]:
    bits, before = np.zeros((2, letters.shape[1]), np.uint64)
    for row in letters:
        letter = row.astype(np.uint64)
        # The two letters are sorted, so that exchanging them changes two pairs instead of three.
        pair = np.minimum(letter, before) << np.uint64(8) | np.maximum(letter, before)
        bits |= (pair > 0).astype(np.uint64) << (pair * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58))
        before = letter
    return np.asarray(bits)
