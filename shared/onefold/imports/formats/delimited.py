"""Reads CSV, TSV and other text in which a character separates the cells."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from onefold.imports.formats.grids import fill_from_grid
from onefold.imports.formats.headers import HEADER_SEARCH_ROWS, find_header
from onefold.imports.formats.tables import Row, Table, too_wide
from onefold.imports.formats.text import MAX_LINE_LENGTH, Text, too_long
from onefold.imports.options import MAX_COLUMNS, Options, Unreadable

SEPARATORS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars"}
_SAMPLE_LINE_LENGTH = 20_000

csv.field_size_limit(MAX_LINE_LENGTH)  # With the default limit, one huge cell would fail the whole file.


def read_delimited(text: Text, options: Options) -> Table:
    # The separator is the one that gives the best header. Counting characters would be misled by commas in names.
    above = max(0, (options.header_line or 0) - 1)
    top = [line[:_SAMPLE_LINE_LENGTH] for line in islice(text.lines(), above, above + 2 * HEADER_SEARCH_ROWS)]
    separator = max(SEPARATORS, key=lambda candidate: find_header(_sample_rows(top, candidate), options)[:2])
    return fill_from_grid(Table(SEPARATORS[separator], text.encoding), _rows(text.lines(), separator), options)


def _sample_rows(lines: list[str], separator: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(Row(0, cells) for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return rows[:HEADER_SEARCH_ROWS]


def _rows(lines: Iterator[str], separator: str) -> Iterator[Row]:
    start, length, latest = 1, 0, ""

    def measured() -> Iterator[str]:
        """Limits the length of a row, which can run over any number of lines inside quotes."""
        nonlocal length, latest
        for latest in lines:
            length += len(latest)
            if length > MAX_LINE_LENGTH:
                raise too_long(f"The row on line {start}, in which a quote may never be closed,")
            yield latest

    # Strict, or a stray quote would swallow the rows below it into one cell.
    reader = csv.reader(measured(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        start, length = reader.line_num + 1, 0
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Text after a closing quote, as in `"Bob" Smith`, is harmless, so that line is read again leniently.
            cells = next(csv.reader([latest.rstrip() + "\n"], delimiter=separator, skipinitialspace=True), [""])
            if reader.line_num > start or cells[-1].endswith("\n"):
                raise Unreadable(f"A quote on line {start} is never closed. Close it or remove it.") from None
        if len(cells) > MAX_COLUMNS + 1:  # Some exports end every row with a separator.
            raise too_wide(f"Line {start}")
        yield Row(start, cells)
