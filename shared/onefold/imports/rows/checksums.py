"""Records the values that a row had without keeping them, so that a later import applies only those that are new.

A checksum has two halves. The low half stands for the value. The high half stands for its column, so that a new value
can replace the earlier one from that column. The items of a list have no high half, since lists only grow. Checksums
are stored, so the way that they are computed must not change.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any
from zlib import crc32

from onefold.imports.values.parsed_rows import Link, ParsedRow
from onefold.jsontext import in_shortest_form, to_json
from onefold.records.models import Record

_LOW = 0xFFFF_FFFF


def of_value(name: str, value: Any) -> int:
    """The low half. An address counts as one value."""
    if isinstance(value, str):
        return crc32(value.encode(), _seed(name))
    return crc32(to_json(sorted(value.items()) if name == "address" else value), _seed(name))


def of_custom(key: str, value: Any) -> int:
    """A number is the same value as its text, since one file may have it either way."""
    return of_value(f".{key}", value if isinstance(value, str) else in_shortest_form(value))


def of_link(link: Link) -> int:
    return crc32(to_json((*link,)), _seed("link"))


def of_linked(organization_id: str) -> int:
    """Which organization a row's link led to, so that a sync can remove the link once the row names another."""
    return of_value("linked to", organization_id)


def of_address(record: Record) -> int:
    """As `of_value` has it for a row, which lists no blank part."""
    return of_value("address", {part: text for part, text in (record["address"] or {}).items() if text})


def gone_from(source: str) -> int:
    """Marks a row whose id the source no longer has."""
    return of_value("gone from", source.casefold())


def gone_marks(source: str) -> set[int]:
    return {gone_from(source), SETTLED}


def of_row(parsed: ParsedRow, source: str = "") -> set[int]:
    """Columns of one name count as different columns if their files have a different `source`."""
    sums = {_column(source, "link") | of_link(link) for link in parsed.links}
    for key, value in parsed.custom.items():
        sums.add(_column(source, f".{key}") | of_custom(key, value))
    for name, value in parsed.fields.items():
        if isinstance(value, list):
            for item in value:
                sums.add(of_value(name, item))
        else:
            sums.add(_column(source, name) | of_value(name, value))
    if parsed.has_consent_column and "email_opt_out" not in parsed.fields:
        # It clears no opt-out, but takes the place of the last one, so that the next is seen to be new.
        sums.add(_column(source, "email_opt_out") | of_value("email_opt_out", False))
    return sums


def of_fields(fields: Record) -> set[int]:
    """The low halves, as `of_row` has them."""
    return {
        of_value(name, item)
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
    }


def repeated(now: set[int], before: Collection[int]) -> set[int]:
    """The values that their column had last time, or that came from another source if this column is new."""
    before = set(before)
    if now <= before:  # The usual case when a file is imported again.
        return {each & _LOW for each in now}
    columns, values = {each >> 32 for each in before}, {each & _LOW for each in before}
    return {each & _LOW for each in now if each in before or (each >> 32 not in columns and each & _LOW in values)}


def not_replaced(now: set[int], before: Collection[int]) -> set[int]:
    """The earlier checksums from the columns that the row now lacks or leaves blank, and those of lists."""
    columns = {each >> 32 for each in now} - {0}
    return {each for each in before if each >> 32 not in columns}


def values_in(sums: Iterable[int]) -> set[int]:
    return {each & _LOW for each in sums}


def of_items(sums: Iterable[int]) -> set[int]:
    """Those that have no column."""
    return {each for each in sums if each <= _LOW}


def links_in(sums: Iterable[int]) -> set[int]:
    """This and the next two are for rows with an id, whose columns have no `source`."""
    return {each & _LOW for each in sums if each & ~_LOW == _column("", "link")}


def columns_of(names: Iterable[str]) -> set[int]:
    return {_column("", name) for name in names}


def outside(sums: Iterable[int], columns: Collection[int]) -> set[int]:
    """Those that came from some other column. The items of lists are left out."""
    return {each for each in sums if each > _LOW and each & ~_LOW not in columns}


def without(sums: set[int], values: Collection[int]) -> set[int]:
    return {each for each in sums if each & _LOW not in values}


@lru_cache(maxsize=10_000)
def _seed(name: str) -> int:
    """A header in other letter case is the same column."""
    return crc32(name.casefold().encode())


@lru_cache(maxsize=10_000)
def _column(source: str, name: str) -> int:
    """The high half. It is never zero, and leaves the sign bit of a bigint clear."""
    return (crc32(source.encode(), _seed(name)) >> 1 | 1) << 32


#: Takes the place of `gone_from`, once another of the record's rows has dealt with what the gone id gave.
SETTLED = of_value("gone and settled", "")
OPTED_OUT = of_value("email_opt_out", True)
