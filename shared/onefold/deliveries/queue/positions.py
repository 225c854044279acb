"""Each connection's line of waiting deliveries: joining it, and being dropped from it.

Whoever changes deliveries locks in one order: routing, subscriptions (by key), then their lines (by connection).
"""

from collections.abc import Iterable, Mapping, Sequence

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.edges import Topic
from onefold.runtime import Tx

FAILED_AT_ONCE = 5000


def open_line(tx: Tx, connection_id: str, *, pushed: bool) -> None:
    tx.run(
        "INSERT INTO onefold.lines (connection_id, pushed) VALUES (%(id)s, %(pushed)s)", id=connection_id, pushed=pushed
    )
    tx.run("INSERT INTO onefold.leases (connection_id) VALUES (%(id)s)", id=connection_id)


def reserve(tx: Tx, counts: Mapping[str, int]) -> dict[str, int]:
    """Reserves places at the end of each connection's line, and returns the place that they come after.

    The lines stay locked until the commit, so no reader can see a later place before an earlier one.
    """
    if not counts:
        return {}
    rows = tx.rows(
        f"""UPDATE onefold.lines
           SET last_place = last_place + ((SELECT %(counts)s::jsonb) ->> connection_id)::bigint,
               due_at = CASE WHEN pushed THEN least(due_at, %(now)s) ELSE due_at END
           WHERE connection_id = ANY(ARRAY(
               SELECT connection_id FROM onefold.lines WHERE connection_id = {any_of("ids")}
               ORDER BY connection_id FOR NO KEY UPDATE
           ))
           RETURNING connection_id, last_place, pushed""",
        ids=Json(list(counts)),
        counts=Json(counts),
    )
    if any(row["pushed"] for row in rows):
        tx.nudge(Topic.DELIVER)
    return {row["connection_id"]: row["last_place"] - counts[row["connection_id"]] for row in rows}


def call_worker(tx: Tx, connection_id: str) -> None:
    tx.run("UPDATE onefold.lines SET due_at = least(due_at, %(now)s) WHERE connection_id = %(id)s", id=connection_id)
    tx.nudge(Topic.DELIVER)


def lock_free_subscriptions(tx: Tx, keys: Iterable[int]) -> list[int]:
    """Skips those that another has locked, because waiting out of the usual order could deadlock."""
    return tx.column(
        "SELECT key FROM onefold.subscriptions WHERE key = ANY(%(keys)s::bigint[]) FOR NO KEY UPDATE SKIP LOCKED",
        keys=list(keys),
    )


def drop_waiting(tx: Tx, subscriptions: Sequence[Row]) -> None:
    """Fails the waiting deliveries of subscriptions that were just cut off, and leaves the rest to a worker.

    Only the worker that holds a connection knows which requests are open, and those must still settle.
    """
    connection_ids = [each["connection_id"] for each in subscriptions]
    unleased = tx.column(
        """SELECT connection_id FROM onefold.leases WHERE connection_id = ANY(%(ids)s) AND token IS NULL
           FOR NO KEY UPDATE SKIP LOCKED""",
        ids=connection_ids,
    )
    for each in subscriptions:
        if each["connection_id"] not in unleased or not fail_cut_off(tx, each["key"]):
            call_worker(tx, each["connection_id"])


def fail_cut_off(tx: Tx, key: int, sparing: Iterable[int] = ()) -> bool:
    """Fails some of the deliveries that were waiting at the cut-off, and returns whether that was the last of them.

    The caller has locked the subscription. `sparing` are the places of deliveries that a worker has in hand.
    """
    spared = list(sparing)
    failed = tx.count(
        """WITH cut AS (SELECT cut_off_place, cut_off_reason FROM onefold.subscriptions WHERE key = %(key)s)
           UPDATE onefold.deliveries
           SET status = 'failed', error = (SELECT cut_off_reason FROM cut), next_attempt_at = NULL, updated_at = %(now)s
           WHERE ctid = ANY(ARRAY(
               (SELECT ctid FROM onefold.deliveries WHERE subscription_key = %(key)s AND status = 'pending'
                AND place <= (SELECT cut_off_place FROM cut) AND place <> ALL(%(spared)s::bigint[]) ORDER BY place)
               UNION ALL
               (SELECT ctid FROM onefold.deliveries WHERE subscription_key = %(key)s AND next_attempt_at IS NOT NULL
                AND place <= (SELECT cut_off_place FROM cut) AND place <> ALL(%(spared)s::bigint[])
                ORDER BY next_attempt_at)
               LIMIT %(limit)s
           ))""",
        key=key,
        spared=spared,
        limit=FAILED_AT_ONCE,
    )
    return failed < FAILED_AT_ONCE and bool(
        tx.count(
            """UPDATE onefold.subscriptions SET cutting_off = false
               WHERE key = %(key)s AND cut_off_place < ALL(%(spared)s::bigint[])""",
            key=key,
            spared=spared,
        )
    )
