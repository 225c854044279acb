"""Removes the marks that spreadsheets and copying leave on a cell, and reads it as text, a list or JSON."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from onefold.errors import Invalid
from onefold.jsontext import from_json, readable_json
from onefold.models import refuse_unstorable

MAX_KEYWORD_LENGTH = 200  # Only this much of a cell is looked up in a cache, which would keep long texts in memory.
OWN_SEPARATOR = re.compile(";")  # Between the values of a list, in the files that we write.

# What a spreadsheet would run as a formula, perhaps behind the apostrophes that stop it.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # ="01234" keeps a leading zero in Excel.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_ESCAPED_NUL = re.compile(r"(\\\\)|\\u0000")
_ODD_SPACE = re.compile(r"[\xa0\u2007\u202f]")
_DAMAGED_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d+|\d\.\d+E\d\d|#N/A|#[A-Z/0]+[!?]", re.I)
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+|([1-9]\d{0,2}(?:,\d{3})+)")
_OTHER_LIST = re.compile(r"""\[('[^\n\r]*')\]|\{[^{}:\n\r]+\}""")
_PLACEHOLDERS = {"", "-", "n/a", "na", "nan", "null", "none", "unknown", "(no value)", "[]", "{}"}


def csv_line(cells: Iterable[str]) -> str:
    """Each cell that a spreadsheet would run is guarded with an apostrophe, which makes it text."""
    line = io.StringIO()
    csv.writer(line).writerow(["'" + cell if cell and _FORMULA.match(cell) else cell for cell in cells])
    return line.getvalue()


def unguard(cell: str) -> str:
    """Undoes the guard of `csv_line`. Other systems guard their phone numbers the same way."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def tidy(cell: str) -> str:
    if not (cell.isascii() and cell.isprintable()):  # Most cells are, and this saves much of an import's time.
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
        cell = unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", _INVISIBLE.sub("", cell)))
    cell = cell.strip()
    if not cell.startswith(("=", "'")):
        return cell
    return (formula[1] if (formula := _TEXT_FORMULA.fullmatch(cell)) else unguard(cell)).strip()


def as_text(value: Any) -> str:
    """JSON and vCard cells may be numbers, booleans or lists."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return readable_json(value)


def parse_json(text: str) -> Any:
    """Raises ValueError, or `Invalid` for a number that cannot be stored. NUL is dropped, as from any other cell."""
    try:
        value = from_json(_ESCAPED_NUL.sub(r"\1", text) if "\\u0000" in text else text)
    except RecursionError:
        raise ValueError("it is nested too deep") from None
    refuse_unstorable(value)
    return value


def as_json(value: Any) -> Any:
    """The list or object that a cell spells in JSON, else the cell."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, Invalid):
            return parse_json(value)
    return value


def as_list(value: Any, separators: re.Pattern[str]) -> list[str]:
    """The values in a cell: a list as JSON, Python or Postgres writes it, Mailchimp's `"a","b"`, or separated text."""
    if not isinstance(value, str) or value.startswith(("[", "{")):
        if not isinstance(value := as_json(value), str):
            return [as_text(item) for item in _items(value) if item not in (None, "")]
        if separators is not OWN_SEPARATOR and (listed := _OTHER_LIST.fullmatch(value)):
            inside = next(csv.reader([value[1:-1]], quotechar="'" if listed[1] else '"', skipinitialspace=True))
            return [stripped for part in inside if (stripped := part.strip())]
    text = value
    is_quoted = text.startswith('"') and text.endswith('"') and "\n" not in text and "\r" not in text
    parts = next(csv.reader([text], skipinitialspace=True)) if is_quoted else separators.split(text)
    return [stripped for part in parts if (stripped := part.strip())]


def _items(value: Any) -> list[Any]:
    """The one that is marked as primary comes first."""
    if isinstance(value, list):
        return [value_of(item) for item in sorted(value, key=lambda item: not _is_primary(item))]
    if isinstance(value, dict) and value_of(value) is value:  # Such as {"work": "...", "others": ["..."]}.
        inner = [each for item in value.values() for each in (item if isinstance(item, list) else [item])]
        return inner if all(isinstance(each, str | None) for each in inner) else [value]
    inner = value_of(value)
    return inner if isinstance(inner, list) else [inner]


def _is_primary(item: Any) -> bool:
    return isinstance(item, dict) and any(item.get(key) is True for key in ("primary", "is_primary", "isPrimary"))


def value_of(item: Any) -> Any:
    """The value inside an object such as `{"value": "...", "primary": true}`, which APIs often list."""
    if isinstance(item, dict):
        keys = ("value", "email", "email_address", "emailAddress", "address", "number", "name", "state", "status")
        return next((item[key] for key in keys if key in item), item)
    return item


def is_damaged_number(text: str) -> bool:
    """A long number that a spreadsheet rounded (9.02E+15), or one of its errors."""
    return _DAMAGED_NUMBER.fullmatch(text) is not None


def whole_number(text: str) -> str:
    """`1200` for the `1200.0` or `1,200` that an id or postal code becomes on its way through a number column.

    Also `01234` for `'01234`, which Shopify writes so that a spreadsheet keeps it as text.
    """
    text = text.removeprefix("'").lstrip()
    match = _WHOLE_NUMBER.fullmatch(text)
    return (match[1] or match[2].replace(",", "")) if match else text


def is_placeholder(text: str) -> bool:
    """Whether a cell that should hold an email, phone, date or yes-or-no says that it has none."""
    return text.lower() in _PLACEHOLDERS


def is_no_id(text: str) -> bool:
    """Whether the text stands for a missing id. Taken for an id, it would make all such rows one record."""
    return text.lower() in ("", "-", "n/a", "null", "nan", "none")
