"""Pull connections: the receiver reads its queue in order, and acknowledges by moving a cursor along it."""

from typing import Annotated, Any

import msgspec
from pydantic import BeforeValidator, Field

from onefold.deliveries import metrics
from onefold.deliveries.destinations.batch_bodies import with_id
from onefold.deliveries.models import delivery_id
from onefold.deliveries.queue import narrowing
from onefold.errors import Conflict, Forbidden, Invalid
from onefold.integrations import connections, store
from onefold.models import Input, Model
from onefold.paging import MAX_PAGE_BYTES, MAX_PAGE_ROWS
from onefold.runtime import Tx
from onefold.workspaces.keys import Caller


class PullQuery(Input):
    limit: int = Field(100, ge=1, le=MAX_PAGE_ROWS)


class Pulled(Model):
    id: str = Field(description="The delivery's id")
    type: str
    timestamp: str
    subject: str | None = Field(None, exclude_if=lambda subject: subject is None, description="Only in your own events")
    data: dict[str, Any]


class PulledPage(Model):
    data: list[Pulled]
    cursor: int = Field(description="Put this as the cursor to acknowledge the page")


def _not_a_boolean(value: Any) -> Any:
    """A cursor may come as a number or as text, but pydantic would also take `true` for 1."""
    return str(value) if isinstance(value, bool) else value


class Cursor(Input):
    cursor: Annotated[int, Field(ge=0), BeforeValidator(_not_a_boolean)]


class Acknowledgement(Model):
    cursor: int
    acknowledged: int = Field(description="How many deliveries this marked as delivered")


# The end of the queue. During a requeue that is the last position which has been filled so far.
_END = """(SELECT least(last_place, (SELECT min(filled) FROM onefold.returns WHERE connection_id = %(id)s))
           FROM onefold.lines WHERE connection_id = %(id)s)"""

# The deliveries of the subscription `s` that follow the cursor, without those that were revoked or await a requeue.
_READABLE = f"""FROM onefold.deliveries WHERE subscription_key = s.key AND status = 'pending' AND place <= {_END}
                AND place > greatest(%(after)s, s.cut_off_place, (
                    SELECT max(old_end) FROM onefold.returns WHERE connection_id = %(id)s AND s.key = ANY(keys)
                ))"""


def read(tx: Tx, caller: Caller, id: str, query: PullQuery) -> dict[str, Any]:
    """A `PulledPage`, whose events are passed on without being parsed. It comes again until the cursor is moved."""
    _check_pullable(tx, caller, id)
    after = tx.value("SELECT cursor FROM onefold.lines WHERE connection_id = %(id)s", id=id)
    rows = tx.rows(
        f"""SELECT subscription_key, event_seq, place, grant_seq FROM (
                SELECT subscription_key, event_seq, place, grant_seq,
                       sum(octet_length(body)) OVER (ORDER BY place) - octet_length(body) AS bytes_before
                FROM (
                    SELECT subscription_key, event_seq, place, grant_seq FROM onefold.subscriptions s, LATERAL (
                        SELECT subscription_key, event_seq, place, grant_seq {_READABLE} ORDER BY place LIMIT %(limit)s
                    ) d WHERE s.connection_id = %(id)s AND s.flowing ORDER BY place LIMIT %(limit)s
                ) d JOIN onefold.events ON seq = event_seq
            ) sized WHERE bytes_before < %(max_bytes)s ORDER BY place""",
        id=id,
        after=after,
        limit=query.limit,
        max_bytes=MAX_PAGE_BYTES * 9 // 10,  # Leaves room for the row that crosses it, and for the ids.
    )
    deliveries = [(row["subscription_key"], row["event_seq"], row["grant_seq"]) for row in rows]
    bodies = zip(deliveries, narrowing.read_bodies(tx, deliveries), strict=True)
    data = [msgspec.Raw(with_id(delivery_id(key, seq), body)) for (key, seq, _), body in bodies]
    return {"data": data, "cursor": rows[-1]["place"] if rows else after}


def acknowledge(tx: Tx, caller: Caller, id: str, cursor: int) -> Acknowledgement:
    """What the cursor passes is delivered, except for a paused subscription's backlog, which its resume requeues."""
    _check_pullable(tx, caller, id)
    # A subscription that is created after this lock needs none, since all its deliveries will follow the cursor.
    keys = tx.column(
        "SELECT key FROM onefold.subscriptions WHERE connection_id = %(id)s ORDER BY key FOR NO KEY UPDATE", id=id
    )
    (queue,) = tx.rows(
        f"SELECT cursor, {_END} AS end FROM onefold.lines WHERE connection_id = %(id)s FOR NO KEY UPDATE", id=id
    )
    if cursor < queue["cursor"]:
        message = f"is behind the connection's cursor, {queue['cursor']}; use a replay to read deliveries again"
        raise store.conflict("cursor", message, "cursor_behind")
    if cursor > queue["end"]:
        raise Invalid("cursor", "is past the last delivery; put a cursor that a pull gave", code="cursor_ahead")
    # With old statistics, a plain UPDATE with a join reads through every connection's waiting deliveries.
    acknowledged = tx.count(
        f"""WITH moved AS (UPDATE onefold.lines SET cursor = %(cursor)s WHERE connection_id = %(id)s)
            UPDATE onefold.deliveries SET status = 'delivered', updated_at = %(now)s WHERE ctid = ANY(ARRAY(
                SELECT d.ctid FROM onefold.subscriptions s, LATERAL (
                    SELECT ctid {_READABLE} AND place <= %(cursor)s ORDER BY place
                ) d WHERE s.key = ANY(%(keys)s::bigint[]) AND s.flowing
            ))""",
        id=id,
        keys=keys,
        after=queue["cursor"],
        cursor=cursor,
    )
    metrics.add(tx, {(tx.workspace_id, id, "delivered", None): acknowledged})
    return Acknowledgement(cursor=cursor, acknowledged=acknowledged)


def _check_pullable(tx: Tx, caller: Caller, id: str) -> None:
    connection = store.get(tx, "connection", id)
    if caller.connection_id not in (None, id):
        raise Forbidden("This key is for another connection.")
    if connections.check_connected(connection)["kind"] != "pull":
        raise Conflict(
            f"{id} is a {connection['kind']} connection, so it cannot be pulled.", code="not_a_pull_connection"
        )
