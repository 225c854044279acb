"""Moves a resumed pull subscription's backlog to the end of the queue, since the cursor may have passed it meanwhile.

The workspace's routing waits for a resume, so the resume only reserves the new positions. The deliveries then move
there in batches, and the receiver reads no further than they have come. A requeue under way is a row of `returns`.
"""

from collections.abc import Sequence

from onefold.db import Row
from onefold.deliveries.queue import positions
from onefold.runtime import Tx

MOVED_AT_ONCE = 2000

_WAITING = "FROM onefold.deliveries WHERE subscription_key = s.key AND status = 'pending' AND place > s.cut_off_place"


def begin(tx: Tx, subscriptions: Sequence[Row]) -> None:
    """Moves a first batch, and leaves the rest to a worker. The caller has locked the subscriptions and the queues."""
    backlogs = tx.rows(
        f"""SELECT connection_id, array_agg(key) AS keys, sum(waiting.count)::bigint AS count
            FROM onefold.subscriptions s JOIN onefold.lines USING (connection_id),
                 LATERAL (SELECT count(*) {_WAITING} AND NOT pushed) waiting
            WHERE key = ANY(%(keys)s::bigint[]) AND waiting.count > 0 GROUP BY connection_id""",
        keys=[each["key"] for each in subscriptions],
    )
    ends = positions.reserve(tx, {each["connection_id"]: each["count"] for each in backlogs})
    for backlog in backlogs:
        id = backlog["connection_id"]
        tx.insert("returns", [{"connection_id": id, "keys": backlog["keys"], "old_end": ends[id], "filled": ends[id]}])
        move_batch(tx, id)
        if tx.value("SELECT true FROM onefold.returns WHERE connection_id = %(id)s", id=id):
            positions.wake_worker(tx, id)


def move_batch(tx: Tx, connection_id: str) -> None:
    """Moves a batch, unless that would wait for a lock. Requeues may cover the same rows, so the oldest goes first."""
    oldest = tx.row(
        """SELECT connection_id, old_end, keys, emptied, filled FROM onefold.returns WHERE connection_id = %(id)s
           AND old_end = (SELECT min(old_end) FROM onefold.returns WHERE connection_id = %(id)s)
           FOR UPDATE SKIP LOCKED""",
        id=connection_id,
    )
    if not oldest or len(positions.try_lock_subscriptions(tx, oldest["keys"])) < len(oldest["keys"]):
        return
    (moved,) = tx.rows(_MOVE, **oldest, limit=MOVED_AT_ONCE)
    this = "connection_id = %(connection_id)s AND old_end = %(old_end)s"
    if moved["count"] < MOVED_AT_ONCE:
        tx.run(f"DELETE FROM onefold.returns WHERE {this}", **oldest)
    else:
        progress = "filled = filled + %(count)s, emptied = %(last)s"
        tx.run(f"UPDATE onefold.returns SET {progress} WHERE {this}", **oldest, **moved)


# `emptied` is the last old position that a delivery has left, and `filled` the last new one that a delivery has taken.
_MOVE = f"""
    WITH batch AS (
        SELECT key, event_seq, place, row_number() OVER (ORDER BY place) AS number
        FROM onefold.subscriptions s, LATERAL (
            SELECT event_seq, place {_WAITING} AND place > %(emptied)s AND place <= %(old_end)s
            ORDER BY place LIMIT %(limit)s
        ) d WHERE s.key = ANY(%(keys)s::bigint[]) ORDER BY place LIMIT %(limit)s
    ), moved AS (
        UPDATE onefold.deliveries d SET place = %(filled)s + number
        FROM batch WHERE (d.subscription_key, d.event_seq) = (batch.key, batch.event_seq)
    )
    SELECT count(*), max(place) AS last FROM batch
"""
