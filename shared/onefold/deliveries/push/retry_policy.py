"""How long a failed delivery waits for its next attempt, and how long a whole connection backs off."""

import random
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from onefold.deliveries.destinations.adapter import Outcome

JITTER = 0.1
MAX_RETRY_AFTER = timedelta(hours=6)
MAX_BACKOFF = timedelta(minutes=5)  # When the destination names no time.
MAX_OWN_FAULT_BACKOFF = timedelta(minutes=1)
# A delivery that met a fault of Onefold's own waits this long, so that it cannot block the queue if it is the cause.
OWN_FAULT_WAIT = timedelta(seconds=30)


def jitter() -> float:
    """What to multiply a scheduled wait by."""
    return 1 + random.random() * JITTER


def retry_wait(scheduled_seconds: float, outcome: Outcome, now: datetime) -> timedelta:
    """The schedule's wait, or the one that the destination asked for if that is longer."""
    return max(timedelta(seconds=scheduled_seconds), _retry_after(outcome, now))


def backoff_wait(waits_in_a_row: int, outcome: Outcome, now: datetime) -> timedelta:
    """The wait that the destination asked for, or else 1, 2, 4... seconds."""
    if (asked := _retry_after(outcome, now)) > timedelta(0):
        return asked
    longest = MAX_OWN_FAULT_BACKOFF if outcome.is_own_fault else MAX_BACKOFF
    return timedelta(seconds=min(2 ** (waits_in_a_row - 1), longest.total_seconds()))


def _retry_after(outcome: Outcome, now: datetime) -> timedelta:
    """The wait that a Retry-After header asks for, in seconds or as a date. It is zero if the header is unreadable."""
    text = (outcome.retry_after or "").strip()
    if text.isascii() and text.isdigit():
        return timedelta(seconds=min(float(text), MAX_RETRY_AFTER.total_seconds()))
    try:
        date = parsedate_to_datetime(text)
        return min(date.replace(tzinfo=date.tzinfo or UTC) - now, MAX_RETRY_AFTER)
    except (ValueError, OverflowError):
        return timedelta(0)
