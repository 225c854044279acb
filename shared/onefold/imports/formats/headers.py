"""Finds the header among a grid's first rows. What is above it is left out, so in doubt the earlier row is taken."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from onefold.imports.cells import MAX_KEYWORD_LENGTH, is_placeholder
from onefold.imports.columns.mapping import known_columns
from onefold.imports.columns.shapes import has_known_name, is_email, is_formatted_phone, is_full_name
from onefold.imports.formats.tables import Row, filled_cells
from onefold.imports.formats.text import MAX_LINE_LENGTH
from onefold.imports.options import MAX_COLUMNS, Options

HEADER_SEARCH_ROWS = 60


class Header(NamedTuple):
    known: int  # How many of its names can be mapped to a field.
    width: int
    position: int
    is_missing: bool = False  # The row at `position` is already a person's.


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
    """The row with the most known column names. If none has two, it is the first that is as wide as most are."""
    rows = [Header(_known(row, options), len(filled_cells(row)), position) for position, row in enumerate(top)]
    rows = [each for each in rows if each.width]
    if not rows or options.header_line is not None:
        return rows[0]._replace(is_missing=not options.header_line) if rows else Header(0, 0, 0)
    best = rows[0]
    if best.known > 1 and has_contact_details(top[best.position]):
        return best  # A column may be named after someone's email.
    for each in rows:
        if not has_contact_details(top[each.position]):
            best = each if each.known > 1 and each[:2] > best[:2] else best
        elif best.known > 1 and (each.width > 2 or each.width >= best.width):
            break  # The data has begun.
    if best.known > 1 and not has_contact_details(top[best.position]) and not _is_among_data(best, rows, top):
        return best
    return _by_width(rows, top)


def has_contact_details(row: Row) -> bool:
    return any(is_email(cell) or is_formatted_phone(cell) for cell in filled_cells(row)[:MAX_COLUMNS])


def _known(row: Row, options: Options) -> int:
    return known_columns([name[:MAX_KEYWORD_LENGTH] for name in filled_cells(row)[:MAX_COLUMNS]], options)


def _is_among_data(header: Header, rows: list[Header], top: Sequence[Row]) -> bool:
    """A row's values may be words such as "Contact" and "Mobile". Then several people's rows come before it."""
    above = [each for each in rows if each.position < header.position and each.width >= header.width - 1]
    return header.known * 3 <= header.width * 2 and sum(has_contact_details(top[each.position]) for each in above) > 1


def _by_width(rows: list[Header], top: Sequence[Row]) -> Header:
    extents = [_extent(top[each.position]) for each in rows]
    # Not the widest row, since an unquoted separator makes a person's row wider than the header.
    usual = max(Counter(extents).items(), key=lambda pair: (pair[1], pair[0] > 1, -pair[0]))[0]
    first_full = next((n for n, each in enumerate(rows) if each.width > 1 and extents[n] >= usual), 0)
    titles, best = rows[:first_full], rows[first_full]
    if has_contact_details(top[best.position]):
        # The header is narrower than the rows, or there is none.
        named = [each for each in titles if each.known or each.width > 1 or usual == 1]
        named = [each for each in named if not has_contact_details(top[each.position])]
        if named:
            return max(named, key=lambda each: each[:2])
        first = next(each for each in rows if each.width > 1 or has_contact_details(top[each.position]))
        return first._replace(known=0, is_missing=True)
    if usual == 1 and not best.known and not (len(rows) > first_full > 0 and _is_set_apart(best, rows[first_full - 1])):
        best = next((each for each in titles if each.known), rows[0])
    elif titles and titles[-1].known > best.known and not _is_set_apart(best, titles[-1]):
        best = titles[-1]
    elif usual == 1 and titles and titles[0].known:
        best = titles[0]
    is_missing = has_contact_details(top[best.position]) or (not best.known and _is_a_persons_row(best, top))
    return best._replace(is_missing=is_missing)


def _is_set_apart(row: Header, previous: Header) -> bool:
    return row.position > previous.position + 1 and previous.position < 3


def _extent(row: Row) -> int:
    return next(number for number in range(len(row.cells), 0, -1) if row.cells[number - 1].strip())


def _is_a_persons_row(header: Header, top: Sequence[Row]) -> bool:
    """It has a blank or a mistyped email above a column of emails, or a well-known name above a column of names."""
    for position, name in enumerate(map(str.strip, top[header.position].cells)):
        below = [row.cells[position].strip() for row in top[header.position + 1 :] if position < len(row.cells)]
        if (is_placeholder(name) or "@" in name[1:]) and any(map(is_email, below)):
            return True
        if is_full_name(name) and has_known_name(name) and sum(map(is_full_name, below)) * 2 > len(below):
            return True
    return False
