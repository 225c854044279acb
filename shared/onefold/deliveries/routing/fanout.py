"""Makes the deliveries of events to their subscribers. Routing, backfills and snapshots all make them here."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from psycopg.types.json import Json

from onefold.db import Row
from onefold.deliveries.queue import grants, narrowing, positions, turns
from onefold.events import outbox
from onefold.integrations.filters.conditions import Condition
from onefold.integrations.filters.parser import read_filter
from onefold.jsontext import from_json
from onefold.runtime import Tx


@dataclass
class Subscriber:
    """A subscription, with the filter that it had when some events committed."""

    key: int
    connection_id: str
    filter: dict[str, Any] | None
    is_ordered: bool
    revoked_reason: str | None = None  # Set if it has lost consent since those events, so that their deliveries fail.

    @cached_property
    def condition(self) -> Condition:
        return read_filter(self.filter)


SubscribedEvent = tuple[Subscriber, int]  # A subscriber, and the number of an event that it subscribes to.


def make_deliveries(
    tx: Tx, subscribed: Sequence[SubscribedEvent], commit_seqs: Mapping[int, int] | None = None
) -> Counter[str]:
    """Queues the deliveries in the order given, and returns how many it made in each status.

    Each gets the fields that were granted at its event's `commit_seq` or, without those, the fields granted today.
    The caller has locked routing or the subscriptions, so their consent cannot change meanwhile.
    """
    if not subscribed:
        return Counter()
    deliveries = list(_decide(tx, subscribed, commit_seqs or {}))
    queued = Counter(subscriber.connection_id for subscriber, row in deliveries if row["status"] == "pending")
    last_positions = positions.reserve(tx, queued)
    for subscriber, row in deliveries:
        if row["status"] == "pending":
            row["place"] = last_positions[subscriber.connection_id] = last_positions[subscriber.connection_id] + 1
            if subscriber.is_ordered:
                row["ordered_on"] = subscriber.connection_id
    made = tx.rows(_INSERT, rows=Json([row for _, row in deliveries]))
    return Counter({row["status"]: row["count"] for row in made})


def _decide(
    tx: Tx, subscribed: Sequence[SubscribedEvent], commit_seqs: Mapping[int, int]
) -> Iterator[tuple[Subscriber, Row]]:
    """The row of each delivery that is to be made. An event's body is read only if a decision depends on it."""
    histories = grants.histories(tx, {subscriber.key for subscriber, _ in subscribed})
    needed = {seq for subscriber, seq in subscribed if subscriber.filter or subscriber.key in histories}
    saved = outbox.read(tx, "body, changed_paths", needed)
    events = {seq: from_json(row["body"]) for seq, row in saved.items()}
    for subscriber, seq in subscribed:
        row: Row = {"key": subscriber.key, "seq": seq, "status": "pending"}
        if history := histories.get(subscriber.key):
            row["grant_seq"] = history.in_force_at(commit_seqs.get(seq))
            paths = history.kept_since(row["grant_seq"])
            if paths is not None and narrowing.changes_only_other_fields(
                events[seq], saved[seq]["changed_paths"], paths
            ):
                continue
        # The filter sees the whole event. It is the workspace's own rule, and narrowing must not change its meaning.
        if subscriber.filter and not (verdict := subscriber.condition(events[seq])).truth:
            row |= {"status": "skipped_filter", "error": verdict.reason}
        elif subscriber.revoked_reason:
            row |= {"status": "failed", "error": subscriber.revoked_reason}
        yield subscriber, row


# Sorting puts each subscription's rows on the same pages, so that a worker reads fewer of them.
_INSERT = f"""
    WITH made AS (
        INSERT INTO onefold.deliveries
            (subscription_key, event_seq, place, status, error, grant_seq, subject_key, turn, created_at, updated_at)
        SELECT key, seq, coalesce(place, 0), status, error, grant_seq,
               CASE WHEN ordered_on IS NOT NULL THEN {turns.subject_key("ordered_on", "new.seq")} END,
               CASE WHEN ordered_on IS NOT NULL THEN place END, %(now)s, %(now)s
        FROM json_to_recordset(%(rows)s) AS new (
            key bigint, seq bigint, place bigint, status onefold.delivery_status, error text, grant_seq bigint,
            ordered_on text
        )
        ORDER BY key, seq
        ON CONFLICT DO NOTHING RETURNING status
    )
    SELECT status::text, count(*) FROM made GROUP BY made.status
"""
