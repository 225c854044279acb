"""Makes the deliveries of events to their subscribers. Routing, backfills and snapshots all make them here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from psycopg.types.json import Json

from onefold.deliveries.queue import positions
from onefold.events import outbox
from onefold.integrations.filters.conditions import Condition, Event
from onefold.integrations.filters.parser import read_filter
from onefold.jsontext import from_json
from onefold.runtime import Tx


@dataclass
class Subscriber:
    """A subscription, with the filter that it had when some events committed."""

    key: int
    connection_id: str
    filter: dict[str, Any] | None
    revoked_reason: str | None = None  # Set if it has lost consent since those events, so that their deliveries fail.

    @cached_property
    def condition(self) -> Condition:
        return read_filter(self.filter)


SubscribedEvent = tuple[Subscriber, int]  # A subscriber, and the number of an event that it subscribes to.


def make_deliveries(tx: Tx, subscribed: Sequence[SubscribedEvent]) -> Counter[str]:
    """Queues the deliveries in the order given, and returns how many it made in each status.

    The caller has locked routing or the subscriptions, so their consent cannot change meanwhile.
    """
    if not subscribed:
        return Counter()
    filtered = {seq for subscriber, seq in subscribed if subscriber.filter}
    events = {seq: from_json(row["body"]) for seq, row in outbox.read(tx, "body", filtered).items()}
    deliveries = [(subscriber, seq, _first_status(subscriber, events.get(seq, {}))) for subscriber, seq in subscribed]
    queued = Counter(subscriber.connection_id for subscriber, _, (status, _) in deliveries if status == "pending")
    last_positions = positions.reserve(tx, queued)

    rows = []
    for subscriber, seq, (status, error) in deliveries:
        position = 0
        if status == "pending":
            last_positions[subscriber.connection_id] += 1
            position = last_positions[subscriber.connection_id]
        rows.append({"key": subscriber.key, "seq": seq, "place": position, "status": status, "error": error})
    return Counter({row["status"]: row["count"] for row in tx.rows(_INSERT, rows=Json(rows))})


def _first_status(subscriber: Subscriber, event: Event) -> tuple[str, str | None]:
    """The status and, for a delivery that is not to be sent, the reason, which is kept in its `error` column."""
    if subscriber.filter and not (verdict := subscriber.condition(event)).truth:
        return "skipped_filter", verdict.reason
    return ("failed", subscriber.revoked_reason) if subscriber.revoked_reason else ("pending", None)


# Sorting puts each subscription's rows on the same pages, so that a worker reads fewer of them.
_INSERT = """
    WITH made AS (
        INSERT INTO onefold.deliveries (subscription_key, event_seq, place, status, error, created_at, updated_at)
        SELECT key, seq, place, status, error, %(now)s, %(now)s
        FROM json_to_recordset(%(rows)s)
             AS (key bigint, seq bigint, place bigint, status onefold.delivery_status, error text)
        ORDER BY key, seq
        ON CONFLICT DO NOTHING RETURNING status
    )
    SELECT status::text, count(*) FROM made GROUP BY made.status
"""
