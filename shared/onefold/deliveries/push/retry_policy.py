"""When a failed delivery is tried again, and for how long a connection backs off."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from onefold.deliveries.destinations.adapter import Outcome

JITTER = 0.1
MAX_RETRY_AFTER = timedelta(hours=6)
LONGEST_BACKOFF = timedelta(minutes=5)  # When the destination names no time.
LONGEST_OWN_FAULT_BACKOFF = timedelta(minutes=1)
# A delivery that met a fault of ours steps aside for this long, so that it cannot block the line if it is the cause.
OWN_FAULT_WAIT = timedelta(seconds=30)


def next_attempt_at(failed: int, now: datetime, waits: Sequence[float], retry_after: str | None) -> datetime | None:
    """The time of the attempt that follows failure number `failed`, or None when the schedule is used up."""
    if failed > len(waits):
        return None
    wait = timedelta(seconds=waits[failed - 1] * (1 + random.random() * JITTER))
    return now + max(wait, _asked_wait(retry_after, now))


def backoff_until(outcome: Outcome, waits: int, now: datetime) -> datetime:
    """The end of wait number `waits` in a row: when the destination asked, or else after 1, 2, 4... seconds."""
    if (asked := _asked_wait(outcome.retry_after, now)) > timedelta(0):
        return now + asked
    longest = LONGEST_OWN_FAULT_BACKOFF if outcome.is_own_fault else LONGEST_BACKOFF
    return now + timedelta(seconds=min(2 ** (waits - 1), longest.total_seconds()))


def _asked_wait(retry_after: str | None, now: datetime) -> timedelta:
    """What a Retry-After header asks for, in seconds or as a date. Nonsense asks for nothing."""
    text = (retry_after or "").strip()
    if text.isascii() and text.isdigit():
        return timedelta(seconds=min(float(text), MAX_RETRY_AFTER.total_seconds()))
    try:
        date = parsedate_to_datetime(text)
        return min(date.replace(tzinfo=date.tzinfo or UTC) - now, MAX_RETRY_AFTER)
    except (ValueError, OverflowError):
        return timedelta(0)
