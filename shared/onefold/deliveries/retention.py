"""Removes old events, finished deliveries, attempts and tallies. A waiting delivery and its event never expire.

A pass goes through the events, oldest first, until it meets one that is too young. The `retention` table remembers how
far it has come, so one pass can take many calls. What a subscription had missed expires too, but is counted, so
that the loss stays in attention.
"""

from datetime import datetime, timedelta
from itertools import takewhile

from psycopg.types.json import Json

from onefold.db.conditions import any_of
from onefold.deliveries import metrics
from onefold.deliveries.queue import missed
from onefold.runtime import Deadline, Runtime, Tx

EVENTS_AT_ONCE = 1000
TALLIES_AT_ONCE = 5000
BETWEEN_PASSES = timedelta(hours=1)  # Every pass rereads the old events that are still needed, so they are spaced out.

_IN_BATCH = f"e.seq = {any_of('seqs', 'bigint')}"
# With old statistics, a plain join reads all of a subscription's deliveries for each event. LATERAL looks up just one.
_DELIVERIES_OF_BATCH = f"""
    FROM onefold.events e JOIN onefold.subscriptions s ON (s.workspace_id, s.event_type) = (e.workspace_id, e.type),
    LATERAL (SELECT ctid, updated_at FROM onefold.deliveries
             WHERE (subscription_key, event_seq) = (s.key, e.seq) LIMIT 1) d WHERE {_IN_BATCH}"""


def remove_expired(runtime: Runtime, deadline: Deadline) -> None:
    with runtime.transaction() as tx:
        _remove_old_tallies(tx)
    while deadline.remaining() > 0:
        with runtime.transaction() as tx:
            if not _remove_batch(tx):
                return


def _remove_old_tallies(tx: Tx) -> None:
    """A connection that keeps sending writes over its own. These are of hours, and connections, that did not."""
    too_old = tx.now - timedelta(hours=metrics.HOURS + 1)
    where = "hour < %(too_old)s LIMIT %(limit)s"
    tx.delete_unlocked("delivery_tallies", "ctid", where, too_old=too_old, limit=TALLIES_AT_ONCE)


def _remove_batch(tx: Tx) -> bool:
    """Returns whether the pass has more to do."""
    after = tx.value(
        """INSERT INTO onefold.retention AS r (after_seq, worked_at) VALUES (0, %(now)s)
           ON CONFLICT (single) DO UPDATE SET after_seq = coalesce(r.after_seq, 0), worked_at = %(now)s
           WHERE r.after_seq IS NOT NULL OR r.worked_at <= %(long_ago)s RETURNING after_seq""",
        long_ago=tx.now - BETWEEN_PASSES,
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
        _remove_finished_deliveries(tx, old, horizon)
        _remove_unneeded_events(tx, old)
    has_more = len(old) == EVENTS_AT_ONCE
    tx.run("UPDATE onefold.retention SET after_seq = %(after)s WHERE single", after=old[-1] if has_more else None)
    return has_more


def _remove_finished_deliveries(tx: Tx, seqs: list[int], horizon: datetime) -> None:
    tx.run(
        f"""WITH removed AS (
                DELETE FROM onefold.deliveries WHERE status NOT IN ('pending', 'retrying')
                AND ctid = ANY(ARRAY(SELECT d.ctid {_DELIVERIES_OF_BATCH} AND d.updated_at < %(horizon)s))
                RETURNING subscription_key, event_seq, {missed.IS_MISSED} AS was_missed
            ), counted AS ({_count_as_expired("(SELECT subscription_key, event_seq FROM removed WHERE was_missed)")})
            DELETE FROM onefold.delivery_attempts
            WHERE (subscription_key, event_seq) IN (SELECT subscription_key, event_seq FROM removed)""",
        seqs=Json(seqs),
        horizon=horizon,
    )


def _remove_unneeded_events(tx: Tx, seqs: list[int]) -> None:
    """Locks the events and then checks them again, because a backfill may have just given one a delivery."""
    unneeded = f"""FROM onefold.events e WHERE {_IN_BATCH}
        AND seq NOT IN (SELECT e.seq {_DELIVERIES_OF_BATCH})
        AND NOT EXISTS (SELECT FROM onefold.outbox WHERE seq = e.seq)
        AND NOT EXISTS (SELECT FROM onefold.unroutable_events WHERE seq = e.seq)"""
    locked = tx.column(f"SELECT seq {unneeded} FOR UPDATE SKIP LOCKED", seqs=Json(seqs))
    tx.run(
        f"""WITH removed AS (
                DELETE {unneeded} RETURNING seq, id, workspace_id, type, record_id, own, body
            ), freed_keys AS (
                DELETE FROM onefold.event_keys WHERE event_id = ANY(ARRAY(SELECT id FROM removed WHERE own))
            ), of_adopted_rows AS (
                INSERT INTO onefold.expired_versions AS old (id, version)
                SELECT record_id, max(onefold.version_in(body)) FROM removed
                WHERE strpos(record_id, ':') > 0 AND NOT own GROUP BY 1
                ON CONFLICT (id) DO UPDATE SET version = greatest(old.version, excluded.version)
            ), never_sent AS (
                DELETE FROM onefold.missed_changes WHERE ctid = ANY(ARRAY(
                    SELECT m.ctid FROM removed e
                    JOIN onefold.subscriptions s ON (s.workspace_id, s.event_type) = (e.workspace_id, e.type),
                    LATERAL (SELECT ctid FROM onefold.missed_changes
                             WHERE (subscription_key, event_seq) = (s.key, e.seq) LIMIT 1) m
                )) RETURNING subscription_key, event_seq
            ), counted AS ({_count_as_expired("never_sent")})
            DELETE FROM onefold.late_events WHERE seq = ANY(ARRAY(SELECT seq FROM removed))""",
        seqs=Json(locked),
    )


def _count_as_expired(removed: str) -> str:
    return f"""INSERT INTO onefold.expired_misses (subscription_key, count, since)
               SELECT subscription_key, count(*), min((SELECT occurred_at FROM onefold.events WHERE seq = event_seq))
               FROM {removed} each
               WHERE (SELECT {missed.CONNECTED} FROM onefold.subscriptions s WHERE key = subscription_key)
               GROUP BY subscription_key"""
