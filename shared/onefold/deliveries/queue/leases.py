"""Leases: a worker takes the sole right to send for a whole connection, and renews it for as long as it has work.

One worker can then enforce the connection's `max_in_flight` and rate limit by itself, however many workers run. If it
dies, the deliveries that it had claimed are still waiting in the database when the lease expires.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from psycopg.types.json import Json

from onefold.db.conditions import any_of
from onefold.db.queries import rows_of
from onefold.deliveries.queue import backoffs
from onefold.runtime import Tx

CONSENT_SECONDS = 1.0  # No request starts later than this after the heartbeat that confirmed its consent and its body.
LEASE = timedelta(seconds=20)  # Long enough for such a request to time out before another worker may send it again.
SHARE = 4
FULL = 1_000_000  # As a workspace's count in `Room.held`, this leaves it no room.

_IS_UNLEASED = """(SELECT token IS NULL OR expires_at <= %(now)s FROM onefold.leases
                   WHERE connection_id = queue.connection_id)"""


class Room(NamedTuple):
    """How many more leases a worker can take, and how many it has of each workspace."""

    free: int
    held: dict[str, int]


class Lease(NamedTuple):
    """The state that passes from one holder of a connection's lease to the next."""

    connection_id: str
    claimed_through: dict[int, int]  # By subscription key, the position of the last first attempt that was read.
    rate_limit_wait: float  # In seconds, until the next request is allowed.


# The due connections that a worker with this `Room` may lease. The workspace with the fewest leases goes first, and can
# take another only while it has under SHARE times as many as are free. So a workspace alone takes four fifths of a
# worker, and leaves room for the next.
# The subqueries look up only the due connections. A join reads every lease when the statistics are out of date.
_LEASABLE = f"""
    SELECT connection_id FROM (
        SELECT connection_id, number, row_number() OVER (ORDER BY number, due_at) - 1 AS ahead FROM (
            SELECT connection_id, due_at, coalesce(((SELECT %(held)s::jsonb) ->> workspace_id)::int, 0)
                   + row_number() OVER (PARTITION BY workspace_id ORDER BY due_at) AS number
            FROM onefold.lines queue,
                 LATERAL (SELECT workspace_id FROM onefold.connections WHERE id = queue.connection_id LIMIT 1) owner
            WHERE due_at <= %(now)s AND {_IS_UNLEASED}
        ) due
    ) ranked WHERE number <= {SHARE} * (%(free)s - ahead)
"""


def acquire(tx: Tx, token: str, room: Room) -> list[Lease]:
    """Leases connections that have work due. Within a workspace, those that have waited longest come first."""
    rows = tx.rows(
        f"""UPDATE onefold.leases SET token = %(token)s, expires_at = %(expires_at)s
           WHERE connection_id = ANY(ARRAY(
               SELECT connection_id FROM ({_LEASABLE}) queue, LATERAL (
                   SELECT FROM onefold.leases
                   WHERE connection_id = queue.connection_id AND (token IS NULL OR expires_at <= %(now)s)
                   FOR NO KEY UPDATE SKIP LOCKED
               ) free
           ))
           RETURNING connection_id, sent_through, coalesce(next_send_at - %(now)s, '0') AS wait""",
        token=token,
        expires_at=tx.now + LEASE,
        **room._asdict(),
    )
    return [
        Lease(row["connection_id"], by_subscription_key(row["sent_through"]), row["wait"].total_seconds())
        for row in rows
    ]


def can_acquire(tx: Tx, room: Room) -> bool:
    return bool(tx.value(f"SELECT true FROM ({_LEASABLE}) leasable LIMIT 1", **room._asdict()))


def count_overdue(tx: Tx, wait: timedelta) -> int:
    """How many connections have waited at least this long for a worker."""
    select = f"SELECT count(*) FROM onefold.lines queue WHERE due_at <= %(since)s AND {_IS_UNLEASED}"
    return int(tx.value(select, since=tx.now - wait))


def by_subscription_key(positions: dict[str, int]) -> dict[int, int]:
    """Turns the keys of a JSON object, which are always text, back into numbers."""
    return {int(key): position for key, position in positions.items()}


def renew(tx: Tx, token: str, connection_ids: Collection[str]) -> set[str]:
    """Returns those that are still this worker's. They stay locked, so none can be lost before the commit."""
    if not connection_ids:
        return set()
    statement = f"""UPDATE onefold.leases SET expires_at = %(expires_at)s
                    WHERE connection_id = {any_of("ids")} AND token = %(token)s RETURNING connection_id"""
    return set(tx.column(statement, ids=Json(list(connection_ids)), token=token, expires_at=tx.now + LEASE))


def release(tx: Tx, leases: Sequence[Lease]) -> None:
    """Gives up leases that this transaction has renewed or acquired, and notes when each connection is next due.

    A queue is locked in one statement and read in the next, so a new delivery is either seen here or marks the queue
    as due afterwards. A queue that someone else has locked is getting new deliveries now, and simply stays due.
    """
    if not leases:
        return
    rows = [
        {
            "connection_id": id,
            "sent_through": through,
            "next_send_at": tx.now + timedelta(0, wait) if wait > 0 else None,
        }
        for id, through, wait in leases
    ]
    locked = tx.column(
        f"""WITH released AS (
               UPDATE onefold.leases
               SET token = NULL, expires_at = NULL, next_send_at = new.next_send_at, sent_through = new.sent_through
               FROM {rows_of("leases")} new WHERE leases.connection_id = new.connection_id
                AND leases.connection_id = {any_of("ids")}  -- Without this, Postgres may read every lease.
           )
           SELECT connection_id FROM onefold.lines WHERE connection_id = {any_of("ids")}
           FOR NO KEY UPDATE SKIP LOCKED""",
        rows=Json(rows),
        ids=Json([lease.connection_id for lease in leases]),
    )
    tx.run(
        f"""UPDATE onefold.lines queue SET due_at = (
                SELECT min({_SUBSCRIPTION_DUE_AT})
                FROM onefold.subscriptions s JOIN onefold.leases lease USING (connection_id)
                WHERE connection_id = queue.connection_id
            ) WHERE connection_id = {any_of("ids")}""",
        ids=Json(locked),
    )


# When the subscription `s` next needs a worker. Failing or requeueing a backlog is due at once. Sending is due at the
# next first attempt or retry, if there is one, but not before the rate limit and any backoff allow it.
_SUBSCRIPTION_DUE_AT = f"""CASE
    WHEN s.cutting_off THEN %(now)s
    WHEN s.flowing AND queue.pushed THEN (
        SELECT greatest(min(at), lease.next_send_at, (
            SELECT b.until FROM onefold.connections c JOIN {backoffs.OF_CONNECTION} WHERE c.id = queue.connection_id
        )) FROM (
            (SELECT %(now)s AS at FROM onefold.deliveries WHERE subscription_key = s.key AND status = 'pending'
             AND place > coalesce((lease.sent_through ->> s.key::text)::bigint, 0) ORDER BY place LIMIT 1)
            UNION ALL
            (SELECT next_attempt_at FROM onefold.deliveries WHERE subscription_key = s.key
             AND next_attempt_at IS NOT NULL ORDER BY next_attempt_at LIMIT 1)
        ) attempts HAVING count(*) > 0
    )
    WHEN EXISTS (SELECT FROM onefold.returns WHERE connection_id = queue.connection_id) THEN %(now)s
END"""


def next_due(tx: Tx) -> datetime | None:
    """When a connection can next be leased: when its work is due and its lease, if it has one, has expired."""
    due: datetime | None = tx.value(
        """SELECT min(greatest(due_at, (  -- A join would read every lease when the statistics are out of date.
               SELECT expires_at FROM onefold.leases WHERE connection_id = queue.connection_id
           ))) FROM (
               SELECT connection_id, due_at FROM onefold.lines WHERE due_at <= %(now)s
               UNION ALL
               (SELECT connection_id, due_at FROM onefold.lines WHERE due_at > %(now)s ORDER BY due_at LIMIT 1)
           ) queue"""
    )
    return due


def any_queue_grew(tx: Tx, last_positions: Mapping[str, int]) -> bool:
    """Whether any of these connections has a delivery beyond the given position. Positions only grow."""
    statement = f"SELECT sum(last_place) FROM onefold.lines WHERE connection_id = {any_of('ids')}"
    return int(tx.value(statement, ids=Json(list(last_positions)))) > sum(last_positions.values())
