"""Removes old events, finished deliveries and their attempts. A waiting delivery never expires, nor does its event."""

from datetime import timedelta
from itertools import takewhile

from psycopg.types.json import Json

from onefold.db.conditions import any_of
from onefold.runtime import Deadline, Runtime, Tx

EVENTS_AT_ONCE = 1000
# Old events that something still needs are met again in every round, so rounds are not run back to back.
BETWEEN_ROUNDS = timedelta(hours=1)


def remove_expired(runtime: Runtime, deadline: Deadline) -> None:
    """Goes on with the round through the events, oldest first, from where the last call left it."""
    while deadline.remaining() > 0:
        with runtime.transaction() as tx:
            if not _remove_some(tx):
                return


def _remove_some(tx: Tx) -> bool:
    """Returns whether the round goes on."""
    after = tx.value(
        """INSERT INTO onefold.retention AS r (after_seq, worked_at) VALUES (0, %(now)s)
           ON CONFLICT (single) DO UPDATE SET after_seq = coalesce(r.after_seq, 0), worked_at = %(now)s
           WHERE r.after_seq IS NOT NULL OR r.worked_at <= %(long_ago)s RETURNING after_seq""",
        long_ago=tx.now - BETWEEN_ROUNDS,
    )
    if after is None:
        return False
    horizon = tx.now - timedelta(days=tx.runtime.settings.retention_days)
    events = tx.rows(
        "SELECT seq, occurred_at FROM onefold.events WHERE seq > %(after)s ORDER BY seq LIMIT %(limit)s",
        after=after,
        limit=EVENTS_AT_ONCE,
    )
    old = [event["seq"] for event in takewhile(lambda event: event["occurred_at"] < horizon, events)]
    if old:
        tx.run(_REMOVE_DELIVERIES, seqs=Json(old), horizon=horizon)
        # An event that a backfill is giving a delivery is locked, and the second look sees any that it has just given.
        unneeded = tx.column(f"SELECT seq {_UNNEEDED} FOR UPDATE SKIP LOCKED", seqs=Json(old))
        tx.run(_REMOVE_EVENTS, seqs=Json(unneeded))
    goes_on = len(old) == EVENTS_AT_ONCE
    tx.run("UPDATE onefold.retention SET after_seq = %(after)s WHERE single", after=old[-1] if goes_on else None)
    return goes_on


_AMONG = f"e.seq = {any_of('seqs', 'bigint')}"
_DELIVERIES_OF_EVENT = """
    SELECT d.* FROM onefold.subscriptions s, LATERAL (
        SELECT ctid AS row, * FROM onefold.deliveries WHERE (subscription_key, event_seq) = (s.key, e.seq) LIMIT 1
    ) d WHERE (s.workspace_id, s.event_type) = (e.workspace_id, e.type) OFFSET 0
"""

_REMOVE_DELIVERIES = f"""
    WITH removed AS (
        DELETE FROM onefold.deliveries WHERE ctid = ANY(ARRAY(
            SELECT d.row FROM onefold.events e, LATERAL ({_DELIVERIES_OF_EVENT}) d
            WHERE {_AMONG} AND d.status NOT IN ('pending', 'retrying') AND d.updated_at < %(horizon)s
        )) AND status NOT IN ('pending', 'retrying') RETURNING subscription_key, event_seq
    )
    DELETE FROM onefold.delivery_attempts WHERE ctid = ANY(ARRAY(
        SELECT a.ctid FROM removed, LATERAL (
            SELECT ctid FROM onefold.delivery_attempts
            WHERE (subscription_key, event_seq) = (removed.subscription_key, removed.event_seq) OFFSET 0
        ) a
    ))
"""

_UNNEEDED = f"""
    FROM onefold.events e WHERE {_AMONG} AND NOT EXISTS ({_DELIVERIES_OF_EVENT})
    AND (SELECT 1 FROM onefold.outbox WHERE seq = e.seq) IS NULL
    AND (SELECT 1 FROM onefold.unroutable_events WHERE seq = e.seq) IS NULL
"""

_REMOVE_EVENTS = f"""
    WITH removed AS (DELETE {_UNNEEDED} RETURNING seq)
    DELETE FROM onefold.late_events WHERE seq = ANY(ARRAY(SELECT seq FROM removed))
"""
