"""Reads Excel workbooks, with each cell as the text that its sheet shows."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from typing import Any, BinaryIO

from openpyxl.cell.read_only import EMPTY_CELL

from onefold.imports.formats.grids import fill_from_grid
from onefold.imports.formats.headers import find_header, has_contact_details, top_of
from onefold.imports.formats.tables import Row, Table, too_wide
from onefold.imports.formats.text import MAX_LINE_LENGTH, too_long
from onefold.imports.formats.workbook_limits import DAMAGED, MAX_ROWS, LimitedReader, over_limit
from onefold.imports.options import MAX_COLUMNS, Options, Unreadable

MAX_CELLS = 100_000_000  # Counting the blanks to the left of a cell, which take time though not space.
EXCEL_DIGITS = 15

warnings.filterwarnings("ignore", module="openpyxl")  # It warns of the styles and extensions that it leaves out.


def read_workbook(file: BinaryIO, options: Options) -> Table:
    with _damage_reported():
        workbook = LimitedReader(file, formulas=False).wb
    sheet = _choose_sheet(workbook.worksheets, options)
    rows = _rows(sheet, formulas=_rows_with_formulas(file, sheet.title))
    table = Table(f"xlsx, sheet {sheet.title!r}", None)
    for other in () if options.sheet else workbook.worksheets:
        if other is not sheet and other.sheet_state == "visible" and _seems_to_list_people(other):
            table.warn(1, f"The sheet {other.title!r} lists people too, and is left out. Import it with --sheet.")
    return fill_from_grid(table, rows, options)


def _seems_to_list_people(sheet: Any) -> bool:
    return sum(map(has_contact_details, top_of(_rows(sheet)))) > 1


def _choose_sheet(sheets: list[Any], options: Options) -> Any:
    if options.sheet:
        for sheet in sheets:
            if sheet.title.strip().casefold() == options.sheet.casefold():
                return sheet
        raise Unreadable(f"The workbook has no sheet {options.sheet!r}. It has {_titles(sheets)}.")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if not visible:
        raise Unreadable("The file is empty.")
    unguided = options.model_copy(update={"header_line": None})
    headers = {sheet: find_header(top_of(_rows(sheet)), unguided) for sheet in visible}
    best = max(visible, key=lambda sheet: headers[sheet][:2])
    tables = [sheet for sheet in visible if headers[sheet].known >= max(1, min(2, headers[best].known))]
    if len(tables) > 1:
        raise Unreadable(f"The workbook has a table on each of {_titles(tables)}. Choose one with --sheet.")
    return best


def _rows(sheet: Any, formulas: Iterator[tuple[int, Any]] | None = None) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the table short.
    cells_read = 0
    with _damage_reported():
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            cells_read += len(cells)
            if number > MAX_ROWS or cells_read > MAX_CELLS:
                raise over_limit(f"{MAX_ROWS:,} rows, or {MAX_CELLS:,} cells, in a sheet")
            texts = [_shown(cell) for cell in cells]
            if formulas and any(map(_may_await_calculation, cells)):
                written = next(values for at, values in formulas if at == number)
                pairs = zip(texts, written, strict=False)
                texts = [text or (formula if isinstance(formula, str) else "") for text, formula in pairs]
            while texts and not texts[-1]:
                texts.pop()
            if len(texts) > MAX_COLUMNS:
                raise too_wide(f"Row {number}")
            if sum(map(len, texts)) > MAX_LINE_LENGTH:
                raise too_long(f"Row {number}")
            yield Row(number, texts)


def _may_await_calculation(cell: Any) -> bool:
    """A program may save a formula without its result. Such a cell is read as its formula, and not as a blank."""
    return cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n" and not cell.has_style


def _rows_with_formulas(file: BinaryIO, title: str) -> Iterator[tuple[int, Any]]:
    """openpyxl gives either results or formulas, so this reads the sheet again, but only as far as it is needed."""
    sheet: Any = LimitedReader(file, formulas=True).wb[title]
    sheet.reset_dimensions()
    yield from enumerate(sheet.iter_rows(values_only=True), start=1)


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time.min else value)
    if not isinstance(value, int | float) or value % 1:
        return str(value)
    digits = str(int(value))
    if len(digits) > EXCEL_DIGITS and (isinstance(value, float) or not digits[EXCEL_DIGITS:].strip("0")):
        return f"{value:.14E}"  # Excel has dropped its last digits, and this is how a CSV file would show that.
    # A format such as 00000 or +0 is how postal codes and phone numbers keep their first characters.
    if padded := re.fullmatch(r'["\\]?(\+?)"?(0+)', cell.number_format or ""):
        return padded[1] + digits.zfill(len(padded[2]))
    return digits


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:  # Whatever the zip, XML and cell parsers below openpyxl raise.
        raise Unreadable(DAMAGED) from error


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)
