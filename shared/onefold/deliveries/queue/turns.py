"""Keeps each subject's deliveries in order, on a connection that is `ordered`.

Such a delivery has a `subject_key` and a `turn`. It is blocked while one of the same subject with an earlier turn is
still waiting. A worker reads past a blocked delivery, so that other subjects go on, and does not come back to it.
Instead, whatever ends a delivery sets a timer on its subject's next one, which is then claimed as a due retry is.

A delivery has ended only once that is committed. So a crash can repeat a subject's last delivery, but no earlier one.
"""

from collections.abc import Sequence

from psycopg.types.json import Json

from onefold.errors import Conflict
from onefold.runtime import Tx

MAX_BACKLOG = 20_000  # To which `ordered` can be applied. All routing waits meanwhile.

Turn = tuple[int, int]
"""A delivery's `subject_key` and `turn`."""

# The first waiting delivery of the subject `%s`, by the index `deliveries_by_turn`.
_FIRST = "FROM onefold.deliveries WHERE subject_key = %s AND status IN ('pending', 'retrying') ORDER BY turn LIMIT 1"

IS_BLOCKED = f"(d.subject_key IS NOT NULL AND d.turn > (SELECT turn {_FIRST % 'd.subject_key'}))"
"""SQL that tests the waiting delivery `d`."""


def subject_key(connection_id: str, event_seq: str) -> str:
    """SQL for the key. A record's events have its id as their subject."""
    subject = f"(SELECT record_id FROM onefold.events WHERE events.seq = {event_seq})"
    return f"""hashtextextended({connection_id} || ' ' || {subject} COLLATE "C", 0)"""


def is_ordered(tx: Tx, connection_id: str) -> bool:
    return bool(tx.value(is_ordered_sql("%(id)s"), id=connection_id))


def is_ordered_sql(connection_id: str) -> str:
    """Pulling is always in order, and needs no turns."""
    return f"SELECT ordered AND kind <> 'pull' FROM onefold.connections WHERE id = {connection_id}"


def start_next(tx: Tx, ended: Sequence[Turn]) -> None:
    """Lets the next delivery of each subject go, if these ended deliveries were all that blocked it."""
    if ended:
        tx.run(
            f"""UPDATE onefold.deliveries SET next_attempt_at = %(now)s WHERE ctid = ANY(ARRAY(
                    SELECT next.ctid FROM json_to_recordset(%(ended)s) AS ended (subject bigint, turn bigint),
                           LATERAL (SELECT ctid, turn, next_attempt_at {_FIRST % "ended.subject"}) next
                    WHERE next.turn > ended.turn AND next.next_attempt_at IS NULL
                ))""",
            ended=Json([{"subject": subject, "turn": turn} for subject, turn in ended]),
        )


def give_to_backlog(tx: Tx, connection_id: str, subscription_keys: Sequence[int]) -> None:
    """For a connection that becomes ordered. The caller has locked routing and the connection's subscriptions."""
    waiting = tx.column(
        """SELECT d.ctid::text FROM unnest(%(keys)s::bigint[]) key, LATERAL (
               (SELECT ctid FROM onefold.deliveries WHERE subscription_key = key AND status = 'pending' ORDER BY place)
               UNION ALL
               (SELECT ctid FROM onefold.deliveries WHERE subscription_key = key AND status = 'retrying')
           ) d LIMIT %(limit)s""",
        keys=list(subscription_keys),
        limit=MAX_BACKLOG + 1,
    )
    if len(waiting) > MAX_BACKLOG:
        detail = f"More than the limit of {MAX_BACKLOG:,} deliveries wait for {connection_id}."
        raise Conflict(f"{detail} Turn on `ordered` once there are fewer.", code="backlog_too_large")
    given = tx.column(
        f"""UPDATE onefold.deliveries
            SET subject_key = {subject_key("%(id)s::text", "event_seq")}, turn = coalesce(turn, place)
            WHERE ctid = ANY(%(rows)s::tid[]) RETURNING ctid::text""",
        id=connection_id,
        rows=waiting,
    )
    # A retry that now has to wait loses its timer, and gets a new one when its turn comes.
    tx.run(
        f"""UPDATE onefold.deliveries d SET status = 'pending', next_attempt_at = NULL
            WHERE ctid = ANY(%(rows)s::tid[]) AND next_attempt_at IS NOT NULL AND {IS_BLOCKED}""",
        rows=given,
    )
