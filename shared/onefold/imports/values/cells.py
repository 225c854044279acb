"""What a cell holds, once the marks that spreadsheets and copying leave on it are gone."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from onefold.errors import Invalid
from onefold.jsontext import from_json, readable_json
from onefold.models import refuse_unstorable

MAX_KEYWORD_LENGTH = 200  # Cached readers see only this much of a cell, or a column of long texts would stay in memory.
OWN_SEPARATOR = re.compile(";")  # Between the values of a list, in the files that we write.

# What a spreadsheet would run as a formula, perhaps behind the apostrophes that stop it.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # ="01234" keeps a leading zero in Excel.
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_ESCAPED_NUL = re.compile(r"(\\\\)|\\u0000")
_ODD_SPACE = re.compile(r"[\xa0\u2007\u202f]")
_DAMAGED_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d+|\d\.\d+E\d\d|#N/A|#[A-Z/0]+[!?]", re.I)
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+|([1-9]\d{0,2}(?:,\d{3})+)")
_HONORIFIC = re.compile(r"(?:mr|mrs|ms|miss|mx|dr|prof|sir|rev|herr|frau|mme|mlle|sr|sra)\.?", re.I)
_NAME_SUFFIX = re.compile(r"(?:(?:jr|sr|ii|iii|iv|ph\.?d|m\.?d|mba|cpa|esq|pmp|cfa)\.?[, ]*){1,4}", re.I)

_YES = {"true", "t", "yes", "y", "x", "on", "checked", "wahr", "ja", "vrai", "oui", "si", "sí"}
_NO = {"false", "f", "no", "n", "off", "unchecked", "falsch", "nein", "nei", "nej", "faux", "non", "falso"}
_ZERO_OR_ONE = re.compile(r"-?[01](?:[.,]0+)?(?:e\+0+)?")
_UNKNOWN = {"", "-", "n/a", "na", "nan", "null", "none", "unknown", "(no value)"}
_OPTED_OUT = re.compile(
    r"unsub|opt(?:ed)?[ _-]?out|do[ _-]?not[ _-]?(?:e-?mail|mail|contact|allow|market|send)|no[ _-]?consent"
    r"|not[ _-]?(?:subscribed|allowed)|revoked|withdrawn|cleaned|suppressed|(?:\w+ as )?spam|complain|bl[ao]cklisted"
    r"|abgemeldet|d[ée]s(?:abonn|inscri)"
)
_OPTED_IN = re.compile(r"subscribed|opt(?:ed)?[ _-]?in|allow")


def csv_line(cells: Iterable[str]) -> str:
    """Each cell that a spreadsheet would run is guarded with an apostrophe, which makes it text."""
    line = io.StringIO()
    csv.writer(line).writerow(["'" + cell if cell and _FORMULA.match(cell) else cell for cell in cells])
    return line.getvalue()


def unguard(cell: str) -> str:
    """Undoes the guard of `csv_line`. Other systems guard their phone numbers the same way."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def tidy(cell: str) -> str:
    if not _is_clean(cell):
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
        cell = unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", _INVISIBLE.sub("", cell)))
    cell = cell.strip()
    if cell[:1] not in "='":
        return cell
    return (formula[1] if (formula := _TEXT_FORMULA.fullmatch(cell)) else unguard(cell)).strip()


def tidy_texts(row: list[str]) -> list[str | None]:
    """Blanks become None. Nearly every row needs only trimming, which one look at all its cells can tell."""
    whole = "".join(row)
    clean = str.strip if _is_clean(whole) and "=" not in whole and "'" not in whole else tidy
    return [clean(cell) or None for cell in row]


def _is_clean(text: str) -> bool:
    return text.isprintable() and (text.isascii() or unicodedata.is_normalized("NFC", text))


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
    """The values in a cell: a JSON list, Mailchimp's `"a","b"`, or text with separators."""
    if isinstance(value, str) and value[:1] not in '[{" ' and not separators.search(value):
        return [value]
    value = as_json(value)
    if isinstance(value, list):
        return [as_text(value_of(item)) for item in value if item not in (None, "")]
    text = as_text(value_of(value))
    parts = next(csv.reader([text], skipinitialspace=True)) if _is_quoted_list(text) else separators.split(text)
    return [stripped for part in parts if (stripped := part.strip())]


def _is_quoted_list(text: str) -> bool:
    return text.startswith('"') and text.endswith('"') and "\n" not in text and "\r" not in text


def value_of(item: Any) -> Any:
    """APIs often list `{"value": "...", "primary": true}`."""
    if isinstance(item, dict):
        keys = ("value", "email", "address", "number", "name", "state", "status")
        return next((item[key] for key in keys if key in item), item)
    return item


def is_damaged_number(text: str) -> bool:
    """A long number that a spreadsheet rounded (9.02E+15), or one of its errors."""
    return _DAMAGED_NUMBER.fullmatch(text) is not None


def whole_number(text: str) -> str:
    """`1200` for the `1200.0` or `1,200` that an id or postal code becomes on its way through a number column.

    Also `01234` for the `'01234` that Shopify writes to keep it out of one.
    """
    text = text.removeprefix("'").lstrip()
    match = _WHOLE_NUMBER.fullmatch(text)
    return (match[1] or match[2].replace(",", "")) if match else text


def is_placeholder(text: str) -> bool:
    """Whether a cell that should hold an email, phone, date or yes-or-no says that it has none."""
    return text.lower() in _UNKNOWN


def is_no_id(text: str) -> bool:
    """Were these ids, every row without one would be the same record."""
    return text.lower() in ("", "-", "n/a", "null", "nan", "none")


def is_honorific(text: str) -> bool:
    return _HONORIFIC.fullmatch(text) is not None


@lru_cache(maxsize=1000)
def yes_or_no(text: str) -> bool | None:
    word = _keyword(text)
    if _ZERO_OR_ONE.fullmatch(word):
        return "1" in word
    return True if word in _YES else False if word in _NO else None


@lru_cache(maxsize=1000)
def says_opted_out(text: str) -> bool | None:
    """What a status in words says of consent to email. None if it says nothing."""
    word = _keyword(text)
    return True if _OPTED_OUT.match(word) else False if _OPTED_IN.match(word) else None


def _keyword(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().rstrip(".")


def split_name(name: str, first: str, last: str) -> tuple[str, str]:
    """The first and last name, of which the row may already have given either."""
    if not name or (first and last):
        return first, last
    if known := (first or last).casefold().split():  # "Name" is what "Surname" or "First Name" leaves of it.
        rest = " ".join(word for word in name.replace(",", " ").split() if word.casefold() not in known)
        return (first, rest) if first else (rest, last)
    before, _, after = (part.strip() for part in name.partition(","))
    if after and not _NAME_SUFFIX.fullmatch(after):
        return after, before
    words = name.split()
    if len(words) > 2 and is_honorific(words[0]):
        del words[0]
    # Which words of "José Núñez Prat" are the surname cannot be known, so all but the first.
    return words[0], " ".join(words[1:])
