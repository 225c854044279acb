"""The table inside a grid of cells: its header, its rows, and the titles and footers that are neither."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

from onefold.imports.columns.mapping import known_columns
from onefold.imports.formats.text import MAX_LINE_LENGTH
from onefold.imports.options import MAX_COLUMNS, Options, Unreadable
from onefold.imports.values.cells import MAX_KEYWORD_LENGTH, tidy

HEADER_SEARCH_ROWS = 60
MAX_HEADER_LENGTH = 500_000  # The names are repeated in each record's `custom`, and shown with the import.
MAX_FOOTER_ROWS = 20
MAX_FOOTER_LENGTH = 10_000
MAX_SKIPPED_SHOWN = 20

_TOTAL = re.compile(r"(?:grand |sub)?totals?(?:records?|rows?|contacts?|count|[\d\W])*+", re.I)
_SMALL_PRINT = re.compile(
    r"confidential information|copyright|©|\b(?:generated|exported|printed|created|run) (?:by|on|at|from)\b"
    r"|^page \d|^end of (?:report|file|list|export)|^\W*\d[\d,.]* (?:records?|rows?|contacts?)\b|^\W+$",
    re.I,
)
_SENTENCE = re.compile(r"[\d:]|(?:\S+ ){4}")


class Row(NamedTuple):
    line: int
    cells: list[Any]  # Text, except that JSON and vCard give lists, numbers and the like.
    fault: str | None = None  # Why the row cannot be read, if so.


@dataclass
class Table:
    format: str
    encoding: str | None
    header: list[str] = field(default_factory=list)  # In JSON Lines and vCard, it grows while the rows are read.
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    skipped: list[str] = field(default_factory=list)  # Titles and footers, so that nothing is left out silently.

    def skip(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if (filled := _filled(row)) and len(self.skipped) < MAX_SKIPPED_SHOWN:
                self.skipped.append(f"line {row.line}: {' '.join(' '.join(filled).split())[:80]}")


class Header(NamedTuple):
    known: int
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
    """The row that names the most columns we know; failing that, the first of the widest."""
    best = Header(0, 0, 0)
    widest = 0
    for position, row in enumerate(top):
        names = [name[:MAX_KEYWORD_LENGTH] for name in _filled(row)[:MAX_COLUMNS]]
        known = known_columns(names, options)
        # One known word is no header below a row as wide: it is a value, such as the "Mobile" of a phone's type.
        if (known > 1 or len(names) > widest) and (known, len(names)) > best[:2]:
            best = Header(known, len(names), position)
        widest = max(widest, len(names))
        if any(re.search(r"\w@\w", name) for name in names) and best.known > 1 and len(names) > 2:
            break  # The data has begun.
    return best


def fill_from_grid(table: Table, grid: Iterator[Row], options: Options) -> Table:
    top = top_of(grid)
    if not any(map(_filled, top)):
        raise Unreadable("The file is empty.")
    position = find_header(top, options).position
    table.header = [" ".join(tidy(name).split()) for name in top[position].cells]
    check_header(table.header)
    table.skip(top[:position])

    below = top[position + 1 :]
    # Some exports end every row, but not the header, with a separator.
    widths = Counter(len(row.cells) for row in below if len(_filled(row)) > 1)
    width = max([len(table.header), *(usual for usual, _ in widths.most_common(1))])
    rows = _without_footer(table, chain(below, grid))
    table.rows = _fitted(table, rows, top[position].cells, width)
    return table


def check_header(header: Sequence[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise too_wide("The file")
    if sum(map(len, header)) > MAX_HEADER_LENGTH:
        raise Unreadable(f"Together, the columns' names are over the limit of {MAX_HEADER_LENGTH:,} characters.")


def too_wide(what: str) -> Unreadable:
    return Unreadable(f"{what} is over the limit of {MAX_COLUMNS:,} columns.")


def _fitted(table: Table, rows: Iterator[Row], header: list[str], width: int) -> Iterator[Row]:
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
        filled = _filled(row)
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
    """A last row of one cell may be a person with one name, so a footer has to look like one."""
    gap = None
    margin = next((index for index, name in enumerate(header) if name), 0)
    for position, (row, after_gap) in enumerate(last_rows):
        text = " ".join(_filled(row))[:200]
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


def _filled(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row.cells)))
