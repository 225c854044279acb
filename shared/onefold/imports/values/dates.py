"""Reads birth dates in every usual spelling, without ever guessing between day and month."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from typing import Any

from anyascii import anyascii
from babel.dates import get_month_names
from dateutil import parser

from onefold.imports.options import DateOrder, Unreadable
from onefold.records.values import LEAP_YEAR

MAX_DATE_LENGTH = 100

_TIME = r"(?:[T ,]+\d{1,2}:?\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})(?:[-/. ](\d\d?)[-/. ](\d\d?)|(\d\d)(\d\d)){_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/. ] ?(\d\d?)(?:[-/. ] ?(\d{{4}}|\d\d)|\.?){_TIME}")
_NO_YEAR = re.compile(r"--(\d\d)-?(\d\d)")
_UNSET = re.compile(r"0+[-/.]0+[-/.]0+(?: [0:]+)?|1/1/4501|4501-01-01")  # As Outlook and MySQL write "none".
_SERIAL = re.compile(r"([1-9]\d[,. ]?\d{3}|[4-9]\d{3})(?:[.,]\d+)?")  # Smaller ones may be years, or 3112 for a day.
_SERIAL_ZERO = date(1899, 12, 30)
_NO_YEAR_MARKS = (0, 1604)  # Years that stand for "not known". Apple's contacts write 1604.
_DEFAULT_DATES = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001 - only their day and leap year matter

_LANGUAGES = ("en", "de", "de_AT", "fr", "es", "it", "pt", "nl", "da", "no", "sv")
_OTHER_SPELLINGS = {3: ["Mrz", "Maerz"]}  # Babel lacks these. German Excel writes Mrz.


def is_unset(text: str) -> bool:
    return _UNSET.fullmatch(text) is not None


def read_date(text: str, order: DateOrder | None, today: date) -> str | None:
    """`1984-03-09`, or `--03-09` where the year is not known. None if the text is no date."""
    return _read_date(text, order, today) if len(text) <= MAX_DATE_LENGTH else None


def is_ambiguous(text: str) -> bool:
    """Whether it is one date if the day comes first, and another if the month does."""
    match = _YEAR_LAST.fullmatch(text)
    return match is not None and int(match[1]) != int(match[2]) and all(1 <= int(n) <= 12 for n in match.group(1, 2))


def read_serial(text: str, today: date) -> str | None:
    """A spreadsheet counts days, and shows `30750` for 1984-03-09 once a cell has lost its date format."""
    if not (match := _SERIAL.fullmatch(text)):
        return None
    day = _SERIAL_ZERO + timedelta(days=int(re.sub(r"\D", "", match[1])))
    return day.isoformat() if day <= today else None


@lru_cache(maxsize=30_000)  # About as many as there are birth dates.
def _read_date(text: str, order: DateOrder | None, today: date) -> str | None:
    try:
        year, month, day = _parts(text, order, today)
        if year is None or year in _NO_YEAR_MARKS:
            return date(LEAP_YEAR, month, day).strftime("--%m-%d")
        return date(year, month, day).isoformat() if year >= 1000 else None
    except (ValueError, ArithmeticError):
        return None


def _parts(text: str, order: DateOrder | None, today: date) -> tuple[int | None, int, int]:
    if match := _YEAR_FIRST.fullmatch(text):
        return int(match[1]), int(match[2] or match[4]), int(match[3] or match[5])
    if match := _NO_YEAR.fullmatch(text):
        return None, int(match[1]), int(match[2])
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[2])
        day, month = (first, second) if (order or _order_shown_by(first, second)) == "day-first" else (second, first)
        return (_full_year(match[3], today) if match[3] else None), month, day
    return _parts_with_month_name(anyascii(text), today)


@cache
def _vocabulary() -> parser.parserinfo:
    """The words that dateutil may meet in a date. They lack their accents, as does the text that it is given."""
    names = [get_month_names(width, locale=language) for language in _LANGUAGES for width in ("wide", "abbreviated")]

    class Vocabulary(parser.parserinfo):
        MONTHS: Any = tuple(
            (*(anyascii(each[month]).rstrip(".") for each in names), *_OTHER_SPELLINGS.get(month, ()))
            for month in range(1, 13)
        )
        JUMP: Any = (*parser.parserinfo.JUMP, "de", "del", "er", "o")  # Words to skip, as in 1er and 1º de maio.

    return Vocabulary()


def _parts_with_month_name(text: str, today: date) -> tuple[int | None, int, int]:
    if not any(map(_vocabulary().month, re.findall(r"[A-Za-z]{3,}", text))):
        raise ValueError("no month")
    # dateutil takes a missing day or year from a default date. Parsing with two defaults shows which was missing.
    one, other = (parser.parse(text, _vocabulary(), default=default, ignoretz=True) for default in _DEFAULT_DATES)
    if one.day != other.day:
        raise ValueError("no day")
    if one.year != other.year:
        return None, one.month, one.day
    return (one.year if str(one.year) in text else _full_year(f"{one:%y}", today)), one.month, one.day


def _full_year(digits: str, today: date) -> int:
    """Nobody is born in the future, so two digits are the latest such year that has begun."""
    return int(digits) if len(digits) == 4 else today.year - (today.year - int(digits)) % 100


def full_year(text: str, today: date) -> str:
    """The year that a column of its own gives in two or four digits. Any other text stays as it is."""
    return str(_full_year(text, today)) if len(text) == 2 and text.isdecimal() else text


def _order_shown_by(first: int, second: int) -> DateOrder | None:
    if 1 <= second <= 12 < first <= 31:
        return "day-first"
    return "month-first" if 1 <= first <= 12 < second <= 31 else None


@dataclass
class DateEvidence:
    """Learns a column's order from the dates that can be read only one way."""

    day_first: str | None = None  # An example from the column, such as 25/12/1990.
    month_first: str | None = None
    ambiguous: tuple[int, str] | None = None  # The line and text of the first date that can be read both ways.
    has_six_digits: bool = False  # Beside 251284, the number 30984 is 03/09/84 without its zero, and no serial number.

    def observe(self, cells: Iterable[tuple[int, str]]) -> None:
        for line, text in cells:
            if match := _YEAR_LAST.fullmatch(text):
                first, second = int(match[1]), int(match[2])
                order = _order_shown_by(first, second)
                if order == "day-first":
                    self.day_first = text
                elif order == "month-first":
                    self.month_first = text
                elif not self.ambiguous and is_ambiguous(text):
                    self.ambiguous = line, text
            elif len(text) == 6 and text.isdecimal() and text != "000000":
                self.has_six_digits = True

    def proven_order(self) -> DateOrder | None:
        if bool(self.day_first) == bool(self.month_first):
            return None
        return "day-first" if self.day_first else "month-first"

    def order(self, column: str) -> DateOrder | None:
        if self.ambiguous is None:
            return None
        if order := self.proven_order():
            return order
        line, text = self.ambiguous
        both = f", and the column has both {self.day_first} and {self.month_first}" if self.day_first else ""
        raise Unreadable(
            f"In column {column!r}, {text} (line {line}) could be day first or month first{both}. "
            "Say which with --date-order day-first or --date-order month-first."
        )
