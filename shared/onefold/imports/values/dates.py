"""Birth dates in every usual spelling, without ever guessing between day and month."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from anyascii import anyascii
from dateutil import parser

from onefold.imports.options import DateOrder, Unreadable

MAX_DATE_LENGTH = 100

_TIME = r"(?:[T ,]+\d{1,2}:?\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})(?:[-/. ](\d\d?)[-/. ](\d\d?)|(\d\d)(\d\d)){_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/. ] ?(\d\d?)(?:[-/. ] ?(\d{{4}}|\d\d)|\.?){_TIME}")
_NO_YEAR = re.compile(r"--(\d\d)-?(\d\d)")
_UNSET = re.compile(r"0+[-/.]0+[-/.]0+(?: [0:]+)?|1/1/4501|4501-01-01")  # As Outlook and MySQL write "none".
_NO_YEAR_MARKS = (0, 1604)  # Apple's contacts write 1604.
_LEAP_YEARS = (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001 - only their calendar parts are used

_ENGLISH = parser.parserinfo()
# Beside English: German, French, Spanish, Italian, Portuguese, Dutch and Scandinavian, without their accents.
_OTHER_MONTHS = (
    "januar janner janvier janv enero ene gennaio gen janeiro januari",
    "februar fevrier fevr febrero febbraio fevereiro fev februari",
    "marz maerz mrz mars marzo marco maart mrt marts",
    "avril avr abril abr aprile",
    "mai mayo maggio mag maio mei maj",
    "juni juin junio giugno giu junho",
    "juli juillet juil julio luglio lug julho",
    "aout agosto ago augustus augusti",
    "septembre septiembre settembre set setembro",
    "oktober okt octobre octubre ottobre ott outubro out",
    "novembre noviembre novembro",
    "dezember dez decembre diciembre dic dicembre dezembro desember des",
)


class _Words(parser.parserinfo):
    MONTHS: Any = tuple(
        (*english, *other.split()) for english, other in zip(_ENGLISH.MONTHS, _OTHER_MONTHS, strict=True)
    )
    JUMP: Any = (*_ENGLISH.JUMP, "de", "del", "er", "o")  # As in 1er and 1º.


_WORDS = _Words()


def is_unset(text: str) -> bool:
    return _UNSET.fullmatch(text) is not None


def read_date(text: str, order: DateOrder | None, today: date) -> str | None:
    """`1984-03-09`, or `--03-09` where the year is not known. None if the text is no date."""
    return _read_date(text, order, today) if len(text) <= MAX_DATE_LENGTH else None


@lru_cache(maxsize=30_000)  # About as many as there are birth dates.
def _read_date(text: str, order: DateOrder | None, today: date) -> str | None:
    try:
        year, month, day = _parts(text, order, today)
        if year is None or year in _NO_YEAR_MARKS:
            return date(2000, month, day).strftime("--%m-%d")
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


def _parts_with_month_name(text: str, today: date) -> tuple[int | None, int, int]:
    if not any(map(_WORDS.month, re.findall(r"[A-Za-z]{3,}", text))):
        raise ValueError("no month")
    # The parser fills in what is missing, so a part that follows the default was not in the text.
    first, second = _LEAP_YEARS
    one = other = parser.parse(text, _WORDS, default=first, ignoretz=True)
    if one.day == first.day or one.year == first.year:
        other = parser.parse(text, _WORDS, default=second, ignoretz=True)
    if one.day != other.day:
        raise ValueError("no day")
    if one.year != other.year:
        return None, one.month, one.day
    return (one.year if str(one.year) in text else _full_year(f"{one:%y}", today)), one.month, one.day


def _full_year(digits: str, today: date) -> int:
    """Nobody is born in the future, so two digits are the latest such year that has begun."""
    return int(digits) if len(digits) == 4 else today.year - (today.year - int(digits)) % 100


def _order_shown_by(first: int, second: int) -> DateOrder | None:
    if 1 <= second <= 12 < first <= 31:
        return "day-first"
    return "month-first" if 1 <= first <= 12 < second <= 31 else None


@dataclass
class DateEvidence:
    """Learns a column's order from the dates that can be read only one way."""

    day_first: str | None = None
    month_first: str | None = None
    either: tuple[int, str] | None = None

    def observe(self, cells: Iterable[tuple[int, str]]) -> None:
        for line, text in cells:
            if match := _YEAR_LAST.fullmatch(text):
                first, second = int(match[1]), int(match[2])
                order = _order_shown_by(first, second)
                if order == "day-first":
                    self.day_first = text
                elif order == "month-first":
                    self.month_first = text
                elif first != second and 1 <= first <= 12 and 1 <= second <= 12:
                    self.either = self.either or (line, text)

    def order(self, column: str) -> DateOrder | None:
        if self.either is None:
            return None
        if bool(self.day_first) != bool(self.month_first):
            return "day-first" if self.day_first else "month-first"
        line, text = self.either
        both = f", and the column has both {self.day_first} and {self.month_first}" if self.day_first else ""
        raise Unreadable(
            f"In column {column!r}, {text} (line {line}) could be day first or month first{both}. "
            "Say which with --date-order day-first or --date-order month-first."
        )
