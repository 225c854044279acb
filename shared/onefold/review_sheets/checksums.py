"""A row's checksum: a hash of its id, and then one of its record.

The first half tells an id that was mangled from that of a record which has since gone. Each half starts with a letter,
so that no spreadsheet takes it for a number.
"""

from onefold.merges.planning.planner import digest
from onefold.records.models import Record
from onefold.sources.base import Source

PATTERN = "i[0-9a-f]{6}r[0-9a-f]{10}"


def of_record(source: Source, record: Record) -> str:
    return f"{_of_id(source.stored_id(record['id']))}r{digest(source.contents(record))[:10]}"


def fits_id(checksum: str, stored_id: str) -> bool:
    return checksum.startswith(_of_id(stored_id))


def _of_id(stored_id: str) -> str:
    return f"i{digest(stored_id)[:6]}"
