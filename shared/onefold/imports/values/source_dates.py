"""Reads when a row's record was created and last modified in the system that it comes from.

These columns stay custom fields. Their dates are also what the survivorship rules `oldest` and `newest` go by.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from onefold.imports.columns.known_names import normalized_name
from onefold.imports.models import Column
from onefold.imports.options import DateOrder
from onefold.imports.values import dates
from onefold.records.field_times import CREATED, MODIFIED

_NAME = (
    "(?:person|contact|lead|customer|organi[sz]ation|company|account|record|properties|attributes|hs)*"
    "(?:date|time)?(?:of)?(?:{})(?:date|time|timestamp|at|on|am|le|utc|gmt)*"
)
_NAMES = {
    CREATED: re.compile(_NAME.format("created?|creation|add|added|erstellt|erstell(?:ungs)?datum|cree|datedecreation")),
    MODIFIED: re.compile(
        _NAME.format(
            "(?:last)?(?:modified|modification|updated?|changed|edited)|systemmodstamp|(?:zuletzt)?geandert|modifie"
        )
    ),
}
_TIME = re.compile(r"[T ,]+(?:at )?(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?(?:[A-Z]{1,4})?$", re.I)
_NUMBER = re.compile(r"[0-9]{5}(?:[.,][0-9]+)?|[0-9]{10}|[0-9]{13}")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)  # Anything before this is some system's way to say "never".


def columns_of(columns: Iterable[Column]) -> dict[str, Column]:
    """The first column for each of the two dates."""
    found: dict[str, Column] = {}
    for column in columns:
        for which, names in _NAMES.items():
            if column.field == "custom" and len(column.name) < 100 and names.fullmatch(normalized_name(column.name)):
                found.setdefault(which, column)
    return found


def is_ambiguous(text: str) -> bool:
    evidence = dates.DateEvidence()
    evidence.observe([(0, text)])
    return evidence.ambiguous is not None


def read(text: str, order: DateOrder | None, today: date) -> datetime | None:
    """None if the text is no date. A time with no offset counts as UTC, which keeps the order of one file's rows."""
    with suppress(ValueError, OverflowError):
        moment = _from_number(text) if _NUMBER.fullmatch(text) else _from_iso(text) or _from_words(text, order, today)
        if moment and (moment := moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)) > _EARLIEST:
            return moment
    return None


def _from_number(text: str) -> datetime:
    """A spreadsheet's serial number, or the seconds or milliseconds since 1970."""
    if text.isdigit() and len(text) >= 10:
        return datetime.fromtimestamp(int(text) / 10 ** (len(text) - 10), UTC)
    return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))


def _from_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _from_words(text: str, order: DateOrder | None, today: date) -> datetime | None:
    if len(text) > dates.MAX_DATE_LENGTH:
        return None
    time = _TIME.search(text)
    day = dates.read_date(text[: time.start()] if time else text, order, today)
    if not day or day.startswith("-"):
        return None
    hour, minute, second = (int(part or 0) for part in time.groups()[:3]) if time else (0, 0, 0)
    if time and time[4]:
        hour = hour % 12 + (12 if time[4].lower() == "p" else 0)
    return datetime.fromisoformat(day).replace(hour=hour, minute=minute, second=second)
