"""Gives deliveries their positions in a connection's queue, and fails the waiting ones when consent is revoked.

In the database a queue is a row of `lines`, a position is a `place`, and a revocation is a `cut_off`.
To avoid deadlocks, every writer locks in one order: routing, subscriptions (by key), then queues (by connection).
"""

from collections.abc import Iterable, Mapping, Sequence

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.queue import turns
from onefold.edges import Topic
from onefold.runtime import Tx

FAILED_AT_ONCE = 5000


def create_queue(tx: Tx, connection_id: str, *, pushed: bool) -> None:
    tx.insert("lines", [{"connection_id": connection_id, "pushed": pushed}])
    tx.insert("leases", [{"connection_id": connection_id}])


def reserve(tx: Tx, counts: Mapping[str, int]) -> dict[str, int]:
    """Reserves so many positions at the end of each connection's queue, and returns the position that they follow.

    The queues stay locked until the commit, so no reader can see a later position before an earlier one.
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


def lock_queues(tx: Tx, subscriptions: Iterable[Row]) -> dict[str, int]:
    """Locks their connections' queues, wakes a worker for the pushed ones, and returns each queue's last position."""
    return reserve(tx, {each["connection_id"]: 0 for each in subscriptions})


def wake_worker(tx: Tx, connection_id: str) -> None:
    tx.run("UPDATE onefold.lines SET due_at = least(due_at, %(now)s) WHERE connection_id = %(id)s", id=connection_id)
    tx.nudge(Topic.DELIVER)


def try_lock_subscriptions(tx: Tx, keys: Iterable[int]) -> list[int]:
    """Returns the keys that it locked. It skips those in use, because waiting out of the usual order could deadlock."""
    return tx.column(
        "SELECT key FROM onefold.subscriptions WHERE key = ANY(%(keys)s::bigint[]) FOR NO KEY UPDATE SKIP LOCKED",
        keys=list(keys),
    )


def fail_waiting(tx: Tx, revoked: Sequence[Row]) -> None:
    """Fails a first batch of these subscriptions' waiting deliveries, and leaves the rest to a worker.

    A leased connection is left to its worker altogether, which alone knows the requests that are still in flight.
    """
    unleased = tx.column(
        """SELECT connection_id FROM onefold.leases WHERE connection_id = ANY(%(ids)s) AND token IS NULL
           FOR NO KEY UPDATE SKIP LOCKED""",
        ids=[each["connection_id"] for each in revoked],
    )
    for each in revoked:
        if each["connection_id"] not in unleased or not fail_revoked(tx, each["key"]):
            wake_worker(tx, each["connection_id"])


def fail_revoked(tx: Tx, key: int, sparing: Iterable[int] = ()) -> bool:
    """Fails a batch of the deliveries that were waiting when consent was revoked, and returns whether none is left.

    The caller has locked the subscription. `sparing` are the positions of the deliveries that a worker has claimed.
    """
    spared = list(sparing)
    # By `ctid`, because with old statistics a lookup by key reads all of the subscription's deliveries.
    revoked = """SELECT ctid FROM onefold.deliveries WHERE subscription_key = %(key)s
                 AND place <= (SELECT cut_off_place FROM cut) AND place <> ALL(%(spared)s::bigint[])"""
    failed = tx.rows(
        f"""WITH cut AS (SELECT cut_off_place, cut_off_reason FROM onefold.subscriptions WHERE key = %(key)s)
           UPDATE onefold.deliveries
           SET status = 'failed', error = (SELECT cut_off_reason FROM cut), next_attempt_at = NULL, updated_at = %(now)s
           WHERE ctid = ANY(ARRAY(
               ({revoked} AND status = 'pending' ORDER BY place)
               UNION ALL
               ({revoked} AND next_attempt_at IS NOT NULL AND status::text <> 'pending' ORDER BY next_attempt_at)
               LIMIT %(limit)s
           )) RETURNING subject_key, turn""",
        key=key,
        spared=spared,
        limit=FAILED_AT_ONCE,
    )
    turns.start_next(tx, [(row["subject_key"], row["turn"]) for row in failed if row["subject_key"]])
    finish = """UPDATE onefold.subscriptions SET cutting_off = false
                WHERE key = %(key)s AND cut_off_place < ALL(%(spared)s::bigint[])"""
    return len(failed) < FAILED_AT_ONCE and tx.count(finish, key=key, spared=spared) > 0
