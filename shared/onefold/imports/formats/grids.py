"""Finds the table in a grid of cells, such as a CSV file or a sheet, where titles and footers may surround it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from onefold.imports.cells import MAX_KEYWORD_LENGTH, tidy
from onefold.imports.columns.mapping import known_columns
from onefold.imports.formats.tables import Row, Table, check_header, filled_cells
from onefold.imports.formats.text import MAX_LINE_LENGTH
from onefold.imports.options import MAX_COLUMNS, Options, Unreadable

HEADER_SEARCH_ROWS = 60
MAX_FOOTER_ROWS = 20
MAX_FOOTER_LENGTH = 10_000

_TOTAL = re.compile(r"(?:grand |sub)?totals?(?:records?|rows?|contacts?|count|[\d\W])*+", re.I)
_SMALL_PRINT = re.compile(
    r"confidential information|copyright|©|\b(?:generated|exported|printed|created|run) (?:by|on|at|from)\b"
    r"|^page \d|^end of (?:report|file|list|export)|^\W*\d[\d,.]* (?:records?|rows?|contacts?)\b|^\W+$",
    re.I,
)
_SENTENCE = re.compile(r"[\d:]|(?:\S+ ){4}")


class Header(NamedTuple):
    known: int  # How many of its names can be mapped to a field.
    width: int
    position: int


def top_of(grid: Iterator[Row]) -> list[Row]:
    """Takes the rows among which the header is looked for: fewer if they are huge, since all are held in memory."""
    top, length = [], 0
    for row in islice(grid, HEADER_SEARCH_ROWS):
        top.append(row)
        length += sum(map(len, row.cells))
        if length > MAX_LINE_LENGTH:
            break
    return top


def find_header(top: Sequence[Row], options: Options) -> Header:
    """The row with the most known column names. If none has any, it is the first of the widest rows."""
    best = Header(0, 0, 0)
    widest = 0
    for position, row in enumerate(top):
        names = [name[:MAX_KEYWORD_LENGTH] for name in filled_cells(row)[:MAX_COLUMNS]]
        known = known_columns(names, options)
        # A single known name counts only in the widest row so far. Elsewhere it is a value, such as "Mobile".
        if (known > 1 or len(names) > widest) and (known, len(names)) > best[:2]:
            best = Header(known, len(names), position)
        widest = max(widest, len(names))
        if any(re.search(r"\w@\w", name) for name in names) and best.known > 1 and len(names) > 2:
            break  # The data has begun.
    return best


def fill_from_grid(table: Table, grid: Iterator[Row], options: Options) -> Table:
    top = top_of(grid)
    if not any(map(filled_cells, top)):
        raise Unreadable("The file is empty.")
    position = find_header(top, options).position
    table.header = [" ".join(tidy(name).split()) for name in top[position].cells]
    check_header(table.header)
    table.skip(top[:position])

    below = top[position + 1 :]
    # Some exports end every row, but not the header, with a separator.
    widths = Counter(len(row.cells) for row in below if len(filled_cells(row)) > 1)
    width = max([len(table.header), *(usual for usual, _ in widths.most_common(1))])
    rows = _without_footer(table, chain(below, grid))
    table.rows = _fitted(table, rows, top[position].cells, width)
    return table


def _fitted(table: Table, rows: Iterator[Row], header: list[str], width: int) -> Iterator[Row]:
    """Skips repeats of the header, and marks a row with too many cells, whose values may be in the wrong columns."""
    columns = len(header)
    for row in rows:
        if row.cells == header:  # Pages of a report, or files joined end to end.
            table.skip([row])
        elif len(row.cells) <= columns:
            yield row
        elif len(row.cells) > width or "".join(row.cells[columns:]).strip():
            fault = f"The row has {len(row.cells)} cells and the header {columns}: a separator in a value needs quotes."
            yield Row(row.line, row.cells, fault)
        else:
            yield Row(row.line, row.cells[:columns])


def _without_footer(table: Table, rows: Iterator[Row]) -> Iterator[Row]:
    """Holds back rows of one cell until a fuller row shows that the table goes on. Drops blank rows."""
    held: list[tuple[Row, bool]] = []
    after_gap = False
    for row in rows:
        filled = filled_cells(row)
        if not filled:
            after_gap = True
            continue
        text = " ".join(filled)
        if len(text) <= MAX_FOOTER_LENGTH and (len(filled) == 1 or _TOTAL.fullmatch(text)):
            held.append((row, after_gap))
            if len(held) > MAX_FOOTER_ROWS:
                yield held.pop(0)[0]
        else:
            while held:
                yield held.pop(0)[0]
            yield row
        after_gap = False
    start = _footer_start(held, table.header)
    yield from (row for row, _ in held[:start])
    table.skip(row for row, _ in held[start:])


def _footer_start(last_rows: list[tuple[Row, bool]], header: list[str]) -> int:
    """A last row of one cell may be a person with one name, so it is a footer only if it reads like one.

    That is a total, small print, or a note below a blank row. Each row comes with whether a blank row precedes it.
    """
    gap = None
    margin = next((index for index, name in enumerate(header) if name), 0)
    for position, (row, after_gap) in enumerate(last_rows):
        text = " ".join(filled_cells(row))[:200]
        gap = position if after_gap else gap
        if "@" in text and " " not in text:
            gap = None
        elif _TOTAL.fullmatch(text) or _SMALL_PRINT.search(text):
            return position if gap is None else gap
        elif gap is not None and len(header) > 1:
            at_margin = len(row.cells) > margin and row.cells[margin].strip()
            if len(row.cells) == 1 or (at_margin and _SENTENCE.search(text)):
                return gap
    return len(last_rows)
