"""A row's checksum: a hash of its id, one of its group's members, and one of its record.

The first tells an id that was mangled from that of a record which has since gone. The second notices rows of different
groups that came to share a name, as when only some columns are sorted. Each part starts with a letter, so that no
spreadsheet takes it for a number.
"""

from collections.abc import Sequence

from onefold.merges.planning.planner import digest
from onefold.records.models import Record
from onefold.sources.base import Source

PATTERN = "i[0-9a-f]{6}g[0-9a-f]{6}r[0-9a-f]{10}"


def of_group(source: Source, members: Sequence[Record]) -> list[str]:
    """One for each member's row."""
    group = f"g{digest(sorted(record['id'] for record in members))[:6]}"
    return [_of_id(source.stored_id(record["id"])) + group + _of_record(source, record) for record in members]


def fits_id(checksum: str, stored_id: str) -> bool:
    return checksum.startswith(_of_id(stored_id))


def fits_record(checksum: str, source: Source, record: Record) -> bool:
    return checksum.endswith(_of_record(source, record))


def group_in(checksum: str) -> str:
    return checksum.partition("g")[2].partition("r")[0]


def _of_id(stored_id: str) -> str:
    return f"i{digest(stored_id)[:6]}"


def _of_record(source: Source, record: Record) -> str:
    return f"r{digest(source.contents(record))[:10]}"
