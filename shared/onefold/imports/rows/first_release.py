"""Recognises a row with no id or email that release 0.1 imported, and that is read better today.

Such a row's key is a hash of its values, so it changes when a cell moves from `custom` to a field. Release 0.1 kept no
hash of the cells. So the row is found by its name or phone, and is the same one if no text has come or gone.
"""

import hashlib
from collections.abc import Collection, Sequence

from onefold.imports.cells import as_text
from onefold.imports.columns.known_names import ADDRESS_FIELDS
from onefold.imports.formats.vcards import ALL_CONTACTS, LEFT_OUT
from onefold.imports.models import Column
from onefold.imports.rows import checksums
from onefold.imports.rows.differences import folded
from onefold.imports.rows.preparing import last_digits
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records.models import Record

TERM = "first release:"
_NAMES = ("first_name", "last_name")


def terms(fields: Record) -> list[str]:
    name = " ".join(filter(None, map(fields.get, _NAMES)))
    return [TERM + text for text in (name, *map(last_digits, fields.get("phones", ())[:3])) if text]


def hash_of(workspace_id: str, term: str) -> str:
    """MD5, because the migration that listed the rows had to compute it in SQL."""
    return hashlib.md5(f"{workspace_id} {term.removeprefix(TERM)}".encode(), usedforsecurity=False).hexdigest()


def is_same_row(parsed: ParsedRow, columns: Sequence[Column], record: Record, earlier: Collection[int]) -> bool:
    """`earlier` is the checksums of the row that made the record."""
    before, now = checksums.values_in(earlier), checksums.values_in(checksums.of_row(parsed))
    texts, cells = texts_by_checksum(record), parsed.row.cells
    in_row = folded("".join(as_text(cell) for cell in cells if cell is not None))
    gone, opts_out_now = before - now, checksums.OPTED_OUT in now - before  # An opt-out's cell stays in `custom`.
    if not (gone or opts_out_now) or not all(each in texts and folded(texts[each]) in in_row for each in gone):
        return False
    values = (*map(record.get, _NAMES), *record["phones"], *record["tags"], *record["custom"].values())
    in_record = folded("".join(as_text(each) for each in (*values, *(record["address"] or {}).values()) if each))
    return all(
        folded(as_text(item)).lstrip("0") in in_record
        for column, cell in zip(columns, cells, strict=False)
        if cell and not _is_as_before(parsed, column, before)
        for item in (cell if isinstance(cell, list) else [cell])
    )


def texts_by_checksum(record: Record) -> dict[int, str]:
    """What a row must still have of each of the record's values. Nothing, of those that vCards no longer give."""
    texts = {checksums.of_value(name, record[name]): record[name] for name in _NAMES if record[name]}
    texts |= {checksums.of_value("phones", phone): last_digits(phone) for phone in record["phones"]}
    texts |= {checksums.of_value("tags", tag): "" if tag.lower() in ALL_CONTACTS else tag for tag in record["tags"]}
    for name, value in record["custom"].items():
        texts[checksums.of_custom(name, value)] = "" if name in LEFT_OUT else as_text(value)
    return texts


def _is_as_before(parsed: ParsedRow, column: Column, before: set[int]) -> bool:
    """Whether the column's field has no new value."""
    field = "address" if column.field in ADDRESS_FIELDS else column.field
    if field in ("organization", "organization_id"):
        return before.issuperset(map(checksums.of_link, parsed.links))
    return field in parsed.fields and checksums.of_fields({field: parsed.fields[field]}) <= before
