"""The ids in a sync's file. They are all listed before a record is touched, since any other id counts as gone."""

import re
from collections.abc import Iterable, Iterator

from onefold.imports import cells
from onefold.imports.models import Layout
from onefold.imports.options import Unreadable
from onefold.imports.rows.replacing import lacks_cells
from onefold.imports.values.parsed_rows import OWN_ID
from onefold.jsontext import from_json

_BETWEEN_CELLS = re.compile(r"""[,;|\t\r\n"]+""")


def list_ids(layout: Layout, batches: Iterable[list[bytes]]) -> Iterator[dict[str, int | None]]:
    """Each with its line, also those of rejected rows. A file that does not show its ids is `Unreadable`."""
    column = next((column for column in layout.columns if column.field == "id"), None)
    if column is None:
        raise Unreadable(
            "A sync goes by ids, and the file has no column of them. Say which it is with --map, as in --map "
            "'COLUMN=id'."
        )
    has_ids, short_rows, ends_short, line = False, 0, False, 0
    for stored_rows in batches:
        lines: dict[str, int | None] = {}
        for line, row, fault, *_ in from_json(b"[%b]" % b",".join(stored_rows)):
            ends_short = lacks_cells(layout, row)
            short_rows += ends_short
            if fault:
                lines |= {id: lines.get(id) for id in _possible_ids(line, row, fault, layout)}
            elif column.position < len(row) and (id := _id(line, row[column.position])):
                lines[id] = line
                has_ids = True
        yield lines
    if ends_short and short_rows == 1:  # Where several are short, the file's writer leaves out blanks at the end.
        raise Unreadable(
            f"The last row, on line {line}, has fewer cells than the header, so the file seems to be cut off. "
            "A sync needs all of it. Export it again."
        )
    if not has_ids:
        raise Unreadable(f"A sync goes by ids, and no row has one under {column.name!r}.")


def _id(line: int, cell: object) -> str | None:
    text = "" if cell is None else cells.tidy(cells.as_text(cell))
    if cells.is_damaged_number(text):
        raise Unreadable(
            f"Line {line}: the id {text} was damaged by a spreadsheet, so a sync cannot tell which ids are gone. "
            "Export the file again, and keep the column as text."
        )
    if OWN_ID.fullmatch(text):
        raise Unreadable(f"Line {line} has one of Onefold's own ids. A sync takes the source's own export.")
    return None if cells.is_no_id(text) else cells.whole_number(text)


def _possible_ids(line: int, row: list[object], fault: str, layout: Layout) -> list[str]:
    """A row with too many cells may have its id in any of them. Any other broken row may hide several rows."""
    if len(row) <= len(layout.columns):
        raise Unreadable(f"Line {line} cannot be read, so a sync cannot tell which ids are gone. {fault}")
    texts = (cells.tidy(text) for cell in row for text in _BETWEEN_CELLS.split(cells.as_text(cell)))
    return [cells.whole_number(text) for text in texts if text]
