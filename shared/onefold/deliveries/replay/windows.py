"""What a replay and a backfill share: a window of time, worked through in many short transactions."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from pydantic import AwareDatetime, Field

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.errors import Invalid
from onefold.events import commit_order
from onefold.integrations import flow, history, store, subscriptions
from onefold.models import Input, Model
from onefold.runtime import Deadline, Tx

MAX_WINDOW = timedelta(days=30)
CLOCK_ALLOWANCE = timedelta(minutes=1)  # A caller works out "30 days ago" a moment before we read the clock.
ROWS_AT_ONCE = 2000
REQUEST_SECONDS = 20  # API Gateway gives a request 30.

# Besides the events whose timestamp is in it, a window holds those whose transaction was still open when it started.
BEGUN_EARLIER = f"""
    FROM onefold.late_events
    WHERE {in_workspace()} AND type = %(type)s AND occurred_at < %(since)s AND committed_by >= %(since)s
"""

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class Window(Input):
    """Changes made from `since` to `until`, both included."""

    since: AwareDatetime | None = None
    until: AwareDatetime | None = Field(None, description="Now, if left out")
    cursor: str | None = Field(None, max_length=500, description="The `next_cursor` of an unfinished answer")


class Progress(Model):
    count: int = Field(description="The deliveries that this request queued")
    skipped: int = Field(description="Those that the filter passed over")
    next_cursor: str | None = Field(description="Unless null, more is left: repeat the request with this as `cursor`")


class Step(NamedTuple):
    made: Counter[str]  # Deliveries by status.
    cursor: str | None  # Where the next step starts, if there is one.


def in_steps(
    request: Tx,
    id: str,
    cursor: str | None,
    step: Callable[[Tx, Row, str | None], Step],
    action: str,
    *,
    counting: str = "pending",
    **details: Any,
) -> Progress:
    """Runs steps until none is left or time is up. Each commits by itself, so no lock is held for long.

    `counting` says which of the steps' counts is reported and audited.
    """
    deadline = Deadline(REQUEST_SECONDS)
    total = Counter[str]()
    while True:
        with request.another() as tx:
            subscription = store.get(tx, "subscription", id)
            is_first = cursor is None
            made, cursor = step(tx, subscription, cursor)
            if made or is_first:
                history.record(tx, subscription["installation_id"], action, id, count=made[counting], **details)
        total += made
        if cursor is None or deadline.remaining() <= 0:
            return Progress(count=total[counting], skipped=total["skipped_filter"], next_cursor=cursor)


def lock_with_consent(tx: Tx, key: int) -> Row:
    """Locks a subscription that is about to get deliveries on request. If it is paused, they will wait."""
    (row,) = tx.rows(
        f"SELECT {store.COLUMNS['subscription']} FROM onefold.subscriptions WHERE key = %(key)s FOR NO KEY UPDATE",
        key=key,
    )
    if row["removed_at"]:
        raise store.conflict("subscription_id", f"{row['id']} was removed", "subscription_removed")
    connection = store.get(tx, "connection", row["connection_id"])
    subscriptions.check_consent(row, connection, store.get(tx, "installation", row["installation_id"]))
    return row


def begin(request: Tx, id: str, window: Window) -> dict[str, datetime]:
    """Returns the window's bounds, and makes sure that no change falls between this window and the next.

    Late events that have committed are recorded now, without waiting for routing. A new watermark makes the events
    of open transactions late too, so that the next window holds them.
    """
    checked = bounds(window, request.now)
    if not window.cursor:
        with request.another() as tx:
            store.get(tx, "subscription", id)
            flow.hold_routing(tx)
            commit_order.add_watermark(tx)
            commit_order.record_late(tx, [tx.workspace_id])
    return checked


def bounds(window: Window, now: datetime) -> dict[str, datetime]:
    if window.since is None:
        raise Invalid("since", "is needed")
    until = window.until or now
    if until < window.since:
        raise Invalid("until" if window.since <= now else "since", "the window ends before it starts")
    if until - window.since > MAX_WINDOW + (timedelta() if window.until else CLOCK_ALLOWANCE):
        raise Invalid("since", f"the window is longer than the limit of {MAX_WINDOW.days} days", code="window_too_long")
    return {"since": window.since, "until": until}


def next_events(
    tx: Tx, subscription: Row, cursor: str | None, since: datetime, until: datetime
) -> tuple[list[int], str | None]:
    """The numbers of the window's next events of the subscription's type, and the cursor that follows them."""
    after_time, after_seq = _read_cursor(cursor)
    rows = tx.rows(
        f"""(SELECT occurred_at, seq {BEGUN_EARLIER} AND (occurred_at, seq) > (%(after_time)s, %(after_seq)s::bigint)
             ORDER BY occurred_at, seq LIMIT %(limit)s)
            UNION ALL
            (SELECT occurred_at, seq FROM onefold.events
             WHERE {in_workspace()} AND type = %(type)s
               AND (occurred_at, seq) > (%(from_time)s, %(from_seq)s::bigint) AND occurred_at <= %(until)s
             ORDER BY occurred_at, seq LIMIT %(limit)s)
            ORDER BY occurred_at, seq LIMIT %(limit)s""",
        type=subscription["event_type"],
        after_time=after_time,
        after_seq=after_seq,
        from_time=max(after_time, since),
        from_seq=after_seq if after_time >= since else 0,
        since=since,
        until=until,
        limit=ROWS_AT_ONCE,
    )
    seqs = sorted(row["seq"] for row in rows)
    if len(rows) < ROWS_AT_ONCE:
        return seqs, None
    return seqs, f"{(rows[-1]['occurred_at'] - _EPOCH) // _MICROSECOND}-{rows[-1]['seq']}"


def _read_cursor(cursor: str | None) -> tuple[datetime, int]:
    microseconds, _, seq = (cursor or "0-0").partition("-")
    if not all(part.isascii() and part.isdigit() and len(part) <= 17 for part in (microseconds, seq)):
        raise Invalid("cursor", "is not the `next_cursor` of an earlier answer")
    return _EPOCH + int(microseconds) * _MICROSECOND, int(seq)
