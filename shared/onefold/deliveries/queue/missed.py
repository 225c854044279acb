"""Keeps track of what a subscription has missed: dead and failed deliveries, and changes made while it was stopped.

The deliveries say so themselves. The changes made no delivery, so routing notes them in `missed_changes`. Retention
removes both in the end, and leaves their number in `expired_misses`.
"""

from collections.abc import Sequence

from psycopg.types.json import Json

from onefold.db import Row
from onefold.runtime import Tx

MAX_COUNTED = 10_000  # Counting stops here, so that reading a subscription costs the same however much it has missed.
WAIVED = -1  # The position of a dead or failed delivery that someone has waived.

# Nothing can be sent to any other subscription, so only these can miss something.
CONNECTED = "removed_at IS NULL AND (SELECT status FROM onefold.connections WHERE id = s.connection_id) = 'connected'"
NOT_WAIVED = "place >= 0"
# The condition of the index `deliveries_missed`.
IS_MISSED = f"status IN ('dead', 'failed') AND {NOT_WAIVED}"


def events_of(key: str, limit: str, after: str = "0") -> str:
    """SQL for the oldest events that the subscription with this key has missed, and that can still be sent.

    The limit is hidden in a subquery. With old statistics Postgres would expect fewer rows than that, and read all.
    """
    oldest = f"subscription_key = {key} AND event_seq > {after} ORDER BY event_seq LIMIT (SELECT {limit})"
    return f"""(SELECT event_seq, true AS has_delivery FROM onefold.deliveries WHERE {IS_MISSED} AND {oldest})
               UNION ALL (SELECT event_seq, false FROM onefold.missed_changes WHERE {oldest})
               ORDER BY event_seq LIMIT {limit}"""


def counts(tx: Tx, keys: Sequence[int]) -> dict[int, Row]:
    """By key, how much each subscription has `missed`, and how much of that is `missed_expired`."""
    rows = tx.rows(
        f"""SELECT key, kept.count + expired.count AS missed, expired.count AS missed_expired
            FROM json_array_elements_text(%(keys)s) wanted,
                 LATERAL (SELECT key FROM onefold.subscriptions s WHERE key = wanted::bigint AND {CONNECTED} LIMIT 1) s,
                 LATERAL (SELECT count(*) FROM ({events_of("s.key", "%(limit)s")}) each) kept,
                 LATERAL (SELECT coalesce(sum(count), 0)::bigint AS count FROM onefold.expired_misses
                          WHERE subscription_key = s.key) expired""",
        keys=Json(keys),
        limit=MAX_COUNTED,
    )
    return {key: {"missed": 0, "missed_expired": 0} for key in keys} | {row.pop("key"): row for row in rows}


def next_events(tx: Tx, key: int, after: int, limit: int) -> list[Row]:
    return tx.rows(events_of("%(key)s", "%(limit)s", "%(after)s::bigint"), key=key, after=after, limit=limit)


def note_changes(tx: Tx, changes: Sequence[tuple[int, int]]) -> None:
    """Takes pairs of a subscription's key and an event's number. A backfill may have come before routing did."""
    if changes:
        tx.run(
            """INSERT INTO onefold.missed_changes (subscription_key, event_seq)
               SELECT key, seq FROM json_to_recordset(%(rows)s) AS (key bigint, seq bigint)
               WHERE (SELECT 1 FROM onefold.deliveries WHERE (subscription_key, event_seq) = (key, seq)) IS NULL
               ON CONFLICT DO NOTHING""",
            rows=Json([{"key": key, "seq": seq} for key, seq in changes]),
        )


def forget_changes(tx: Tx, key: int, seqs: Sequence[int]) -> int:
    """Returns how many of these changes had been missed."""
    statement = f"DELETE FROM onefold.missed_changes WHERE ctid = {rows_for_seqs('missed_changes')}"
    return tx.count(statement, key=key, seqs=Json(seqs)) if seqs else 0


def waive_deliveries(tx: Tx, key: int, seqs: Sequence[int]) -> int:
    """They keep their status and their attempts. The caller has locked the subscription, so none is queued again."""
    statement = f"UPDATE onefold.deliveries SET place = {WAIVED} WHERE ctid = {rows_for_seqs('deliveries')}"
    return tx.count(statement, key=key, seqs=Json(seqs)) if seqs else 0


def waive_expired(tx: Tx, key: int) -> int:
    return sum(
        tx.column("DELETE FROM onefold.expired_misses WHERE subscription_key = %(key)s RETURNING count", key=key)
    )


def rows_for_seqs(table: str) -> str:
    """SQL that matches the `ctid` of the subscription `key`'s rows for the events `seqs`.

    It looks up each one. With old statistics, a plain condition reads all of the subscription's rows.
    """
    return f"""ANY(ARRAY(SELECT found.ctid FROM json_array_elements_text(%(seqs)s) seq, LATERAL (
                   SELECT ctid FROM onefold.{table} WHERE (subscription_key, event_seq) = (%(key)s, seq::bigint) LIMIT 1
               ) found))"""
