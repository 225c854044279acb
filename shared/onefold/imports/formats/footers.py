"""Tells the totals and small print below a table from its last rows. A row that may be a person is a row."""

import re
from collections.abc import Iterator
from itertools import groupby

from onefold.imports.columns.shapes import has_known_name, is_full_name
from onefold.imports.formats.tables import Row, Table, filled_cells

MAX_FOOTER_ROWS = 20
MAX_FOOTER_LENGTH = 10_000

_TOTAL = re.compile(r"(?:grand |sub)?totals?(?:records?|rows?|contacts?|count|[\d\W])*+", re.I)
_COPYRIGHT = re.compile(r"^copyright\b(?:.*\d{4}| \(c\)|$)|©|all rights reserved", re.I)
_SMALL_PRINT = re.compile(
    rf"{_COPYRIGHT.pattern}|confidential information|\b(?:generated|exported|printed|created|run) (?:by|on|at|from)\b"
    r"|^page \d|^end of (?:report|file|list|export)|^\W*\d[\d,.]* (?:records?|rows?|contacts?)\b|^\W+$"
    r"|^(?:confidential|vertraulich|confidentiel|confidencial|riservato|vertrouwelijk)\W*$"
    r"|\binternal use\b|\bdo not (?:distribute|share)\b",
    re.I,
)
# A label with its value, a date, or three plain words in a row among others.
_NOTE = re.compile(r"\w: |\d[-/.]\d\d?[-/.]\d|\S (?:[a-z]+,? ){2}[a-z]{3}")


def without_footer(table: Table, rows: Iterator[Row]) -> Iterator[Row]:
    """Holds back rows of one cell until a fuller row shows that the table goes on. Drops blank rows."""
    held: list[tuple[int, Row]] = []  # Each with the number of blank rows since the last full one.
    gaps = 0
    for row in rows:
        filled = filled_cells(row)
        if not filled:
            gaps += 1
            continue
        text = " ".join(filled)
        if len(text) <= MAX_FOOTER_LENGTH and (len(filled) == 1 or _TOTAL.fullmatch(text)):
            held.append((gaps, row))
            if len(held) > MAX_FOOTER_ROWS:
                yield held.pop(0)[1]
        else:
            while held:
                yield held.pop(0)[1]
            yield row
            gaps = 0
    margin = next((index for index, name in enumerate(table.header) if name), 0)
    for gaps, numbered in groupby(held, key=lambda each: each[0]):
        block = [row for _, row in numbered]
        for position, row in enumerate(block):
            at_margin = len(row.cells) == 1 or any(map(str.strip, row.cells[: margin + 1]))
            if _is_footer(block, position, set_apart=bool(gaps and at_margin)):
                table.skip([row])
            else:
                yield row


def _is_footer(block: list[Row], position: int, *, set_apart: bool) -> bool:
    """`block` is the last rows between two blank ones."""
    texts = [" ".join(filled_cells(row))[:200] for row in block]
    text = texts[position]
    if "@" in text and " " not in text:
        return False
    if _TOTAL.fullmatch(text) or _SMALL_PRINT.search(text):
        return True
    if not set_apart:
        return False
    if _NOTE.search(text) and not (is_full_name(text) or _is_name_in_lower_case(text)):
        return True
    # Salesforce ends a report with its title, a copyright and other small print, and the name of the customer's firm.
    neighbours = texts[max(0, position - 1) : position + 2]
    if any(map(_COPYRIGHT.search, texts)) and any(map(_SMALL_PRINT.search, neighbours)):
        return not is_full_name(text) or sum(1 for each in texts if _SMALL_PRINT.search(each)) > 2
    return False


def _is_name_in_lower_case(text: str) -> bool:
    return text.islower() and is_full_name(text.title()) and has_known_name(text.split()[0])
