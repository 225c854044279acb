"""Writes the latest scan's groups as CSV, a row for each record and a page at a time."""

import base64
import hashlib
from collections.abc import Iterator
from decimal import ROUND_DOWN, Decimal
from itertools import accumulate
from typing import Any

from pydantic import Field

from onefold import sources
from onefold.duplicates import groups
from onefold.duplicates.groups import GroupQuery
from onefold.imports.cells import csv_line
from onefold.jsontext import readable_json
from onefold.merges.batches import gone_groups
from onefold.paging import TextPage
from onefold.records.field_times import CUSTOM
from onefold.records.models import Record
from onefold.review_sheets import checksums
from onefold.runtime import Tx

SURE = 0.9
FIRST_COLUMNS = ("group", "score", "reasons", "decision", "id")
CHECKSUM = "checksum"
MAX_VALUE_COLUMNS = 300
MAX_CELL_LENGTH = 200
CELLS_PER_PAGE = 20_000  # Even if each is full, that many fit in a reply.
GROUPS_PER_PAGE = 500
KEY_LENGTH = 8

_CURSOR = rf"[0-9]{{1,9}}\.(?:[\w-]{{{KEY_LENGTH}}})*\.[\w.-]{{1,200}}"


class SheetQuery(GroupQuery):
    limit: int = Field(GROUPS_PER_PAGE, ge=1, le=GROUPS_PER_PAGE, description="In groups")
    cursor: str | None = Field(
        None, max_length=MAX_VALUE_COLUMNS * KEY_LENGTH + 220, description="The `next_cursor` of the page before"
    )


def write(tx: Tx, query: SheetQuery) -> TextPage:
    """The cursor holds the number of groups so far, a key for each column of the header, and the last group.

    So only the first page has to look at every record, to see which sources and custom fields need a column.
    """
    source = sources.find(tx, query.kind)
    if cursor := query.checked_cursor(_CURSOR):
        written, joined_keys, after = cursor.split(".", 2)
        number, text = int(written), ""
        keys = [joined_keys[at : at + KEY_LENGTH] for at in range(0, len(joined_keys), KEY_LENGTH)]
    else:
        names = source.flat_names(tx, groups.record_ids(tx, query))[:MAX_VALUE_COLUMNS]
        number, text, keys, after = 0, csv_line(_header(names)), list(map(_key, names)), None

    listing = query.model_copy(update={"cursor": after})
    page = gone_groups.list_groups(tx, listing)
    # Each row may have a cell for every column, so a sheet with many columns has fewer groups on a page.
    sizes = accumulate(len(group.record_ids) * len(keys) for group in page.data)
    if (fitting := max(1, sum(size <= CELLS_PER_PAGE for size in sizes))) < len(page.data):
        page = gone_groups.list_groups(tx, listing.model_copy(update={"limit": fitting}))
    records = source.load(tx, (id for group in page.data for id in group.record_ids))
    values = _values_by_key(source.flat(tx, records))
    rows = 0
    for group in page.data:
        number += 1
        members = [records[id] for id in group.record_ids if id in records]
        starts, ends = _first_cells(number, group, members), checksums.of_group(source, members)
        for record, start, checksum in zip(members, starts, ends, strict=True):
            cells = (_cell(values[record["id"]].get(key)) for key in keys)
            text += csv_line([*start, *cells, checksum])
        rows += len(members)
    next_cursor = page.next_cursor and f"{number}.{''.join(keys)}.{page.next_cursor}"
    return TextPage(content=text, next_cursor=next_cursor, rows=rows)


def _header(names: list[str]) -> list[str]:
    """A custom field goes by the name that it was imported with, unless another column has that name."""
    own = {*FIRST_COLUMNS, CHECKSUM}
    taken = own | {name.casefold() for name in names}

    def heading(name: str) -> str:
        short = name.removeprefix(CUSTOM)
        if short.strip().casefold() not in taken:
            return short
        return f"field.{name}" if name.strip().casefold() in own else name

    return [*FIRST_COLUMNS, *map(heading, names), CHECKSUM]


def _first_cells(number: int, group: gone_groups.ListedGroup, members: list[Record]) -> Iterator[list[str]]:
    # Cut off and not rounded, so that no group looks surer than it is.
    score = str(Decimal(str(group.score)).quantize(Decimal("0.01"), ROUND_DOWN))
    is_decided = group.score >= SURE and not group.is_gone
    for record in members:
        decision = "" if not is_decided else "keep" if record["id"] == group.survivor_id else "merge"
        yield [str(number), score, "; ".join(group.reasons), decision, record["id"]]


def _values_by_key(flat: dict[str, Record]) -> dict[str, Record]:
    keys = {name: _key(name) for name in {name for values in flat.values() for name in values}}
    return {id: {keys[name]: value for name, value in values.items()} for id, values in flat.items()}


def _key(name: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(name.encode()).digest())[:KEY_LENGTH].decode()


def _cell(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    text = "" if value is None else value if isinstance(value, str) else readable_json(value)
    return text if len(text) <= MAX_CELL_LENGTH else f"{text[: MAX_CELL_LENGTH - 1]}…"
