"""Brings a pull subscription's backlog back after a pause, in which the cursor may have passed it.

The resume only reserves places at the end of the line, because all routing waits for a resume. The rows then move there
in order, some at a time, and the puller reads no further than they have come.
"""

from collections.abc import Sequence

from onefold.db import Row
from onefold.deliveries.queue import positions
from onefold.runtime import Tx

MOVED_AT_ONCE = 2000

_WAITING = "FROM onefold.deliveries WHERE subscription_key = s.key AND status = 'pending' AND place > s.cut_off_place"


def begin(tx: Tx, subscriptions: Sequence[Row]) -> None:
    """The caller has locked these subscriptions and their lines. A short backlog is back at once."""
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
        move_some(tx, id)
        if tx.value("SELECT true FROM onefold.returns WHERE connection_id = %(id)s", id=id):
            positions.call_worker(tx, id)


def move_some(tx: Tx, connection_id: str) -> None:
    """Works on the connection's oldest return, since a later one may cover the same rows. It waits for no lock."""
    oldest = tx.row(
        """SELECT connection_id, old_end, keys, emptied, filled FROM onefold.returns WHERE connection_id = %(id)s
           AND old_end = (SELECT min(old_end) FROM onefold.returns WHERE connection_id = %(id)s)
           FOR UPDATE SKIP LOCKED""",
        id=connection_id,
    )
    if not oldest or len(positions.lock_free_subscriptions(tx, oldest["keys"])) < len(oldest["keys"]):
        return
    (moved,) = tx.rows(_MOVE, **oldest, limit=MOVED_AT_ONCE)
    this = "connection_id = %(connection_id)s AND old_end = %(old_end)s"
    if moved["count"] < MOVED_AT_ONCE:
        tx.run(f"DELETE FROM onefold.returns WHERE {this}", **oldest)
    else:
        progress = "filled = filled + %(count)s, emptied = %(last)s"
        tx.run(f"UPDATE onefold.returns SET {progress} WHERE {this}", **oldest, **moved)


_MOVE = f"""
    WITH next AS MATERIALIZED (
        SELECT d.ctid, place, row_number() OVER (ORDER BY place) AS number FROM onefold.subscriptions s, LATERAL (
            SELECT ctid, place {_WAITING} AND place > %(emptied)s AND place <= %(old_end)s
            ORDER BY place LIMIT %(limit)s
        ) d WHERE s.key = ANY(%(keys)s::bigint[]) ORDER BY place LIMIT %(limit)s
    ), moved AS (
        UPDATE onefold.deliveries SET place = %(filled)s + number FROM next WHERE deliveries.ctid = next.ctid
    )
    SELECT count(*), max(place) AS last FROM next
"""
