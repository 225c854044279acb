"""Keeps a row rejected that comes back unmended in a file of rejects.

A row that could not be split into its columns would otherwise pass, with its values in the wrong ones: a spreadsheet
pads the header to the longest row, and blank cells at a row's end look like a trailing separator.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from onefold.imports.formats.tables import Row, filled_cells

ADDED_COLUMNS = ("Rejected line", "Rejected because")
LEGEND = "For Onefold {"  # Begins the name of a column that says how to read the file.
EXTRA_CELL = "(extra cell)"  # Stands for a blank cell past the last column, which a spreadsheet would not keep.

_TOO_LONG = re.compile(r"The row has (\d{1,4}) cells")
_NOT_SPLIT = ("The line is not", "The card cannot be read")  # The whole line or card is then in the first column.


def cells_to_write(cells: list[str], columns: int) -> list[str]:
    if len(cells) > columns > 0 and not "".join(cells[columns:]).strip():
        return [*cells[:-1], EXTRA_CELL]
    return cells


def is_file_of_rejects(header: Sequence[str]) -> bool:
    return ADDED_COLUMNS[1] in header


def still_rejected(rows: Iterable[Row], header: Sequence[str], padded_width: int) -> Iterator[Row]:
    """`header` is without the blank names that a spreadsheet pads it with, up to `padded_width`."""
    columns, reasons = len(header), header.index(ADDED_COLUMNS[1])
    added = sum(name in ADDED_COLUMNS for name in header)
    # The legend has no cells of its own, so a cell below it is one too many.
    legend = [position for position, name in enumerate(header) if name.startswith(LEGEND)]
    for row in rows:
        reason = row.cells[reasons] if reasons < len(row.cells) else ""
        counted = _TOO_LONG.match(reason)
        as_long_as_before = counted and len(row.cells) == int(counted[1]) + added > padded_width
        left_over = (cell for position, cell in enumerate(row.cells) if position >= columns or position in legend)
        if as_long_as_before or "".join(left_over).strip():
            cause = f"The row has {len(row.cells) - added} cells and the header {columns - added - len(legend)}"
            yield Row(row.line, row.cells, f"{cause}: join the cells of the value that was split, and leave none over.")
        elif reason.startswith(_NOT_SPLIT) and _is_one_piece(filled_cells(row)[added:]):
            yield Row(row.line, row.cells, reason)
        else:
            yield Row(row.line, ["" if cell == EXTRA_CELL else cell for cell in row.cells[:columns]])


def _is_one_piece(values: list[str]) -> bool:
    return len(values) == 1 and re.search(r'[{\["]|BEGIN:', values[0], re.I) is not None
