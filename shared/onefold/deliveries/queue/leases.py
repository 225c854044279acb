"""Leases. A worker takes a whole connection, not single deliveries.

That keeps the connection's cap and rate limit in one place, however many workers run, and claiming a delivery
writes nothing. If the worker dies, its deliveries are simply still waiting when the lease expires.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.queue import backoffs
from onefold.runtime import Tx

LEASE = timedelta(seconds=20)  # Outlasts a request that started a second after the last renewal.
CONSENT_SECONDS = 1.0  # No request starts later than this after the check-in that last read its consent and its body.


def acquire(tx: Tx, token: str, limit: int) -> list[Row]:
    """Leases connections that have work due, those that have waited longest first."""
    return tx.rows(
        """WITH free AS MATERIALIZED (
               SELECT lease.connection_id FROM (
                   SELECT connection_id FROM onefold.lines WHERE due_at <= %(now)s ORDER BY due_at
               ) line, LATERAL (
                   SELECT connection_id FROM onefold.leases
                   WHERE connection_id = line.connection_id AND (token IS NULL OR expires_at <= %(now)s)
                   FOR NO KEY UPDATE SKIP LOCKED
               ) lease LIMIT %(limit)s
           )
           UPDATE onefold.leases SET token = %(token)s, expires_at = %(expires_at)s
           WHERE connection_id = ANY(ARRAY(SELECT connection_id FROM free))
           RETURNING connection_id, next_send_at, sent_through""",
        token=token,
        expires_at=tx.now + LEASE,
        limit=limit,
    )


def renew(tx: Tx, token: str, connection_ids: Collection[str]) -> set[str]:
    """Returns those that are still this worker's. They stay locked, so none can be lost before the commit."""
    if not connection_ids:
        return set()
    return set(
        tx.column(
            f"""UPDATE onefold.leases SET expires_at = %(expires_at)s
               WHERE connection_id = {any_of("ids")} AND token = %(token)s RETURNING connection_id""",
            ids=Json(list(connection_ids)),
            token=token,
            expires_at=tx.now + LEASE,
        )
    )


def release(tx: Tx, leases: Sequence[Row]) -> None:
    """Gives up leases that this transaction has renewed or acquired, and notes when each connection is next due.

    Lines are locked first and read after, so new work is either seen here or marks the line due afterwards. A line that
    someone else has locked is getting work now, and stays due.
    """
    if not leases:
        return
    quiet = tx.column(
        f"""WITH released AS (
               UPDATE onefold.leases
               SET token = NULL, expires_at = NULL, next_send_at = new.next_send_at, sent_through = new.sent_through
               FROM json_populate_recordset(NULL::onefold.leases, %(leases)s) new
               WHERE leases.connection_id = {any_of("ids")} AND leases.connection_id = new.connection_id
           )
           SELECT connection_id FROM onefold.lines WHERE connection_id = {any_of("ids")}
           FOR NO KEY UPDATE SKIP LOCKED""",
        leases=Json(leases),
        ids=Json([lease["connection_id"] for lease in leases]),
    )
    tx.run(
        f"""UPDATE onefold.lines line SET due_at = (
                SELECT min(CASE WHEN s.cutting_off THEN %(now)s WHEN s.flowing AND line.pushed THEN (
                    SELECT greatest(min(at), lease.next_send_at, ({_BACKOFF_END}))
                    FROM ({_NEXT_WORK}) work HAVING count(*) > 0
                ) WHEN EXISTS (SELECT FROM onefold.returns WHERE connection_id = line.connection_id) THEN %(now)s END)
                FROM onefold.subscriptions s, onefold.leases lease
                WHERE s.connection_id = line.connection_id AND lease.connection_id = line.connection_id
            ) WHERE connection_id = {any_of("ids")}""",
        ids=Json(quiet),
    )


_BACKOFF_END = f"""
    SELECT b.until FROM onefold.connections c JOIN {backoffs.OF_CONNECTION} WHERE c.id = line.connection_id
"""

_NEXT_WORK = """
    (SELECT %(now)s AS at FROM onefold.deliveries WHERE subscription_key = s.key AND status = 'pending'
     AND place > coalesce((lease.sent_through ->> s.key::text)::bigint, 0) ORDER BY place LIMIT 1)
    UNION ALL
    (SELECT next_attempt_at FROM onefold.deliveries WHERE subscription_key = s.key AND next_attempt_at IS NOT NULL
     ORDER BY next_attempt_at LIMIT 1)
"""


def next_due(tx: Tx) -> datetime | None:
    """When a connection can next be leased: when its work is due and its lease, if it has one, has expired."""
    due: datetime | None = tx.value(
        """SELECT min(greatest(due_at, (
               SELECT expires_at FROM onefold.leases WHERE connection_id = line.connection_id
           ))) FROM (
               SELECT connection_id, due_at FROM onefold.lines WHERE due_at <= %(now)s
               UNION ALL
               (SELECT connection_id, due_at FROM onefold.lines WHERE due_at > %(now)s ORDER BY due_at LIMIT 1)
           ) line"""
    )
    return due


def line_lengths(tx: Tx, connection_ids: Collection[str]) -> int:
    """A sum that grows whenever a delivery joins one of these connections' lines."""
    return int(
        tx.value(
            f"SELECT coalesce(sum(last_place), 0) FROM onefold.lines WHERE connection_id = {any_of('ids')}",
            ids=Json(list(connection_ids)),
        )
    )
