"""Remembers the values that a row gave without keeping them, so that a later import applies only what is new.

A checksum has two halves. The low one stands for the value. The high one stands for its slot, such as one system's job
title, in which a later value takes the place of an earlier. The items of lists have no slot, since lists only grow.
"""

from collections.abc import Collection
from functools import lru_cache
from typing import Any
from zlib import crc32

from onefold.imports.values.parsed_rows import Link, ParsedRow
from onefold.jsontext import in_shortest_form, to_json

_LOW = 0xFFFF_FFFF
_LINK_SEED = crc32(b"link")


def of_value(name: str, value: Any) -> int:
    """`name` is a field, or a dot and a key of `custom`. An address counts as one value."""
    return crc32(_spelled(sorted(value.items()) if name == "address" else value), _slot("", name)[1])


def of_link(link: Link) -> int:
    return crc32(to_json((*link,)), _LINK_SEED)


def of_row(parsed: ParsedRow, system: str) -> set[int]:
    sums = {_slot(system, "link")[0] | of_link(link) for link in parsed.links}
    for prefix, values in ("", parsed.fields), (".", parsed.custom):
        for name, value in values.items():
            slot, seed = _slot(system, prefix + name)
            if isinstance(value, str):  # `of_value`, spelled out for the case that nearly every cell is.
                sums.add(slot | crc32(value.encode(), seed))
            elif isinstance(value, list) and not prefix:
                for item in value:
                    sums.add(crc32(_spelled(item), seed))
            else:
                sums.add(slot | of_value(prefix + name, value))
    return sums


def _spelled(value: Any) -> bytes:
    """A number is the same value as its text, since one file may have it either way."""
    return value.encode() if isinstance(value, str) else to_json(in_shortest_form(value))


def values_in(sums: Collection[int]) -> set[int]:
    return {each & _LOW for each in sums}


def repeated(now: set[int], before: Collection[int]) -> set[int]:
    """The values that their slot still holds, or that another system gave where this one has never spoken."""
    if now.issubset(before):
        return values_in(now)
    slots, values = {each >> 32 for each in before}, values_in(before)
    return values_in([each for each in now if each in before or (each >> 32 not in slots and each & _LOW in values)])


def still_standing(now: set[int], before: Collection[int]) -> set[int]:
    """The earlier checksums whose places the row does not take."""
    taken = {each >> 32 for each in now} - {0}
    return {each for each in before if each >> 32 not in taken}


def without(sums: set[int], values: Collection[int]) -> set[int]:
    return {each for each in sums if each & _LOW not in values}


@lru_cache(maxsize=10_000)
def _slot(system: str, name: str) -> tuple[int, int]:
    """The high half, and the seed for the low. A header in other letter case is the same column."""
    seed = crc32(name.casefold().encode())
    return (crc32(system.encode(), seed) >> 1 | 1) << 32, seed
