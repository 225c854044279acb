"""A connection's backoff: a time for which nothing is sent to it, by any worker.

A backoff belongs to one version of the connection. An edit therefore ends it, and a late answer from the old address
cannot hold back the new one.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from psycopg.types.json import Json
from pydantic import Field

from onefold.db.conditions import any_of
from onefold.deliveries.queue import positions
from onefold.models import Model
from onefold.runtime import Tx

Reason = Literal["throttled", "internal"]

# What to JOIN to get the backoff `b` of the connection `c`, whether or not its time is over.
OF_CONNECTION = "onefold.backoffs b ON (b.connection_id, b.connection_version) = (c.id, c.version)"


class Backoff(Model):
    reason: Reason = Field(description="The destination asked to slow down, or Onefold itself could not send")
    detail: str
    since: datetime = Field(description="The start of the first of these waits in a row")
    until: datetime


def in_force(tx: Tx, connection_ids: Collection[str]) -> dict[str, Backoff]:
    rows = tx.rows(
        f"""SELECT c.id, b.reason, b.detail, b.since, b.until FROM onefold.connections c JOIN {OF_CONNECTION}
            WHERE c.id = {any_of("ids")} AND b.until > %(now)s""",
        ids=Json(list(connection_ids)),
    )
    return {row["id"]: Backoff.model_validate(row) for row in rows}


def save(tx: Tx, connection_id: str, connection_version: int, backoff: Backoff, waits: int) -> None:
    tx.run(
        """INSERT INTO onefold.backoffs (connection_id, connection_version, reason, detail, waits, since, until)
           VALUES (%(id)s, %(version)s, %(reason)s, %(detail)s, %(waits)s, %(since)s, %(until)s)
           ON CONFLICT (connection_id) DO UPDATE
           SET connection_version = excluded.connection_version, reason = excluded.reason, detail = excluded.detail,
               waits = excluded.waits, since = excluded.since, until = excluded.until""",
        id=connection_id,
        version=connection_version,
        waits=waits,
        **backoff.model_dump(),
    )


def forget(tx: Tx, connection_id: str) -> bool:
    return bool(tx.count("DELETE FROM onefold.backoffs WHERE connection_id = %(id)s", id=connection_id))


def end(tx: Tx, connection_id: str) -> bool:
    """Lets the connection send again at once. Returns whether it had a backoff."""
    if had_one := forget(tx, connection_id):
        positions.wake_worker(tx, connection_id)
    return had_one
