"""Finds the table in a grid of cells, such as a CSV file or a sheet, where titles and footers may surround it."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from onefold.imports.cells import tidy
from onefold.imports.columns.shapes import has_known_name, is_full_name
from onefold.imports.formats import rejects
from onefold.imports.formats.footers import without_footer
from onefold.imports.formats.headers import find_header, has_contact_details, top_of
from onefold.imports.formats.tables import Row, Table, check_header, filled_cells
from onefold.imports.options import MAX_COLUMNS, Options, Unreadable


def fill_from_grid(table: Table, grid: Iterator[Row], options: Options) -> Table:
    top = top_of(_from_line(options.header_line, grid, table) if options.header_line else grid)
    if not any(map(filled_cells, top)):
        raise Unreadable("The file is empty.")
    header = find_header(top, options)
    first, titles = top[header.position], top[: header.position]
    table.skip(titles)
    if people := [row for row in titles if _may_be_a_persons(row) and len(filled_cells(row)) * 2 > header.width + 1]:
        table.warn(
            people[0].line,
            f"This line looks like a person's row, and is left out because line {first.line} was read as the header. "
            "If that is wrong, name the header's line with --header-line.",
        )

    below = top[header.position + (not header.is_missing) :]
    # Some exports end every row, but not the header, with a separator.
    widths = Counter(len(row.cells) for row in below if len(filled_cells(row)) > 1)
    usual = max((width for width, _ in widths.most_common(1)), default=0)
    names = [""] * (usual or len(first.cells)) if header.is_missing else first.cells
    table.header_line = 0 if header.is_missing else first.line
    table.header = [" ".join(tidy(name).split()) for name in names]
    check_header(table.header)

    rows = without_footer(table, chain(below, grid))
    if rejects.is_file_of_rejects(table.header):
        while not table.header[-1]:
            table.header.pop()
        table.rows = rejects.still_rejected(_fitted(table, rows, names, None), table.header, len(names))
    else:
        table.rows = _fitted(table, rows, names, max(len(names), usual))
    return table


def _may_be_a_persons(row: Row) -> bool:
    cells = filled_cells(row)[:MAX_COLUMNS]
    return has_contact_details(row) or any(is_full_name(cell) and has_known_name(cell) for cell in cells)


def _from_line(line: int, grid: Iterator[Row], table: Table) -> Iterator[Row]:
    for row in grid:
        if row.line < line:
            table.skip([row])
        elif row.line == line and filled_cells(row):
            return chain([row], grid)
        else:
            break
    raise Unreadable(f"No row begins on line {line}, so it cannot be the header. Name another with --header-line.")


def _fitted(table: Table, rows: Iterator[Row], header: list[str], width: int | None) -> Iterator[Row]:
    """Skips repeats of the header, and marks a row wider than `width`, whose values may be in the wrong columns."""
    columns = len(header)
    for row in rows:
        if row.cells == header:  # Pages of a report, or files joined end to end.
            table.skip([row])
        elif len(row.cells) <= columns or width is None:
            yield row
        elif len(row.cells) > width or "".join(row.cells[columns:]).strip():
            fault = f"The row has {len(row.cells)} cells and the header {columns}: a separator in a value needs quotes."
            yield Row(row.line, row.cells, fault)
        else:
            yield Row(row.line, row.cells[:columns])
