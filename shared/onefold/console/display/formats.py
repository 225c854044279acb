"""Values as people read them. These are the templates' filters."""

import math
from datetime import UTC, datetime
from http.client import responses
from typing import Any

import msgspec
from psycopg import sql

from onefold.jsontext import readable_json

DAY = 24 * 3600

TONES = {
    status: tone
    for tone, statuses in {
        "good": "succeeded delivered active enabled connected executed finished created",
        "warn": "retrying paused suspended blocked type_withdrawn",
        "bad": "failed dead paused_by_failures",
        "busy": "running previewing queued pending executing previewed",
    }.items()
    for status in statuses.split()
}
"""The colour of each status. Any other is grey."""

_WORDS = {
    "parent_id": "Parent",
    "external_ids": "External ids",
    "email_opt_out": "Email opt-out",
    "skipped_filter": "Filtered out",
    "previewed": "Ready to import",
    "sqs": "SQS",
    "eventbridge": "EventBridge",
    "url": "URL",
    "dns": "DNS",
    "tls": "TLS",
    "role_arn": "Role ARN",
    "event_bus_arn": "Event bus ARN",
}


def words(name: str) -> str:
    """A field, status or action as a label. A custom field keeps the user's own spelling."""
    if name.startswith("custom."):
        return name.removeprefix("custom.")
    return _WORDS.get(name) or name.replace("_", " ").replace(".", " ").capitalize()


def number(value: float) -> str:
    return f"{value:,.0f}"


def count(value: int, noun: str, plural: str = "") -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Rounded down, so that only certainty reads as 100%."""
    return f"{math.floor(round(share * 100, 6))}%"


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{round(milliseconds / 1000, 1):g} s"


def moment(time: datetime) -> str:
    time = time.astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M:%S} UTC"


def relative(time: datetime, now: datetime) -> str:
    seconds = (now - time).total_seconds()
    if -2 < seconds < 45:
        return "just now"
    if abs(seconds) > 7 * DAY:
        return f"{time.day} {time:%b %Y}"
    return f"{_span(seconds)} ago" if seconds > 0 else f"in {_span(-seconds)}"


def _span(seconds: float) -> str:
    for size, unit, most in (1, "s", 45), (60, "min", 59), (3600, "h", 23):
        if seconds / size < most:
            return f"{seconds / size:.0f} {unit}"
    return count(round(seconds / DAY), "day")


def http_status(status: int) -> str:
    return f"HTTP {status} {responses.get(status, '')}".rstrip()


def is_objection(reason: str) -> bool:
    """Whether one of the matcher's reasons speaks against a match."""
    return reason.startswith(("Different ", "Only one ", "The names differ ", "The names sound ", "Born a generation "))


def short(id: str) -> str:
    """An id's end, which is where ids of one moment differ."""
    prefix, _, rest = id.rpartition("_")
    return f"{prefix}_…{rest[-6:]}" if prefix and len(rest) > 12 else id


def as_json(value: Any) -> str:
    return readable_json(value, indent=2)


def text(value: Any) -> str:
    return value if isinstance(value, str) else readable_json(value)


def indented(json: str) -> str:
    """The text is not parsed, so a number that cannot be read stays as it is."""
    return msgspec.json.format(json, indent=2)


def sql_literal(value: str) -> str:
    return sql.quote(value).strip()


def initials(name: str) -> str:
    letters = [word[0] for word in name.split() if word[0].isalnum()]
    return "".join(letters[:1] + letters[1:][-1:]).upper() or "?"


FILTERS = (
    words,
    number,
    count,
    percent,
    duration,
    moment,
    http_status,
    short,
    as_json,
    text,
    initials,
    indented,
    sql_literal,
)
