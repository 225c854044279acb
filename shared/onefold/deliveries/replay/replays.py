"""Sends deliveries again: one by a retry, or a window of them by a replay."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from psycopg.types.json import Json
from pydantic import Field

from onefold import audit
from onefold.db import Row
from onefold.deliveries import reads, visibility
from onefold.deliveries.models import DeliveryWithEvent, Status
from onefold.deliveries.queue import backoffs, positions, turns
from onefold.deliveries.replay import windows
from onefold.errors import Conflict
from onefold.runtime import Tx

REPEATABLE: tuple[Status, ...] = ("retrying", "delivered", "dead", "failed")


class Replay(windows.Window):
    statuses: list[Status] | None = Field(None, min_length=1, description=f"If left out: {', '.join(REPEATABLE)}")

    @property
    def repeatable_statuses(self) -> list[Status]:
        return [status for status in REPEATABLE if status in (self.statuses or REPEATABLE)]


def retry(tx: Tx, id: str) -> DeliveryWithEvent:
    subscription = windows.lock_with_consent(tx, reads.find(tx, id)["subscription_key"])
    delivery = reads.find(tx, id)
    backoffs.end(tx, subscription["connection_id"])
    if not queue_again(tx, subscription, [delivery["event_seq"]], REPEATABLE):
        why = "is already waiting to be sent" if delivery["status"] == "pending" else f"is {delivery['status']}"
        raise Conflict(f"{id} {why}, so it cannot be retried.", code="not_retryable")
    audit.record(tx, "delivery.retried", id, subscription_id=subscription["id"], was=delivery["status"])
    return reads.get_delivery(tx, id)


def replay(request: Tx, id: str, replay: Replay) -> windows.Progress:
    bounds = windows.begin(request, id, replay)
    statuses = replay.repeatable_statuses

    def step(tx: Tx, subscription: Row, cursor: str | None) -> windows.Step:
        seqs, cursor = windows.next_events(tx, subscription, cursor, **bounds)
        count = queue_again(tx, windows.lock_with_consent(tx, subscription["key"]), seqs, statuses)
        return windows.Step(+Counter(pending=count), cursor)

    details: dict[str, Any] = {"statuses": statuses, **bounds}
    return windows.in_steps(request, id, replay.cursor, step, "subscription.replayed", **details)


def queue_again(tx: Tx, subscription: Row, seqs: Sequence[int], statuses: Collection[Status]) -> int:
    """Gives each a new position, which voids its timer and any request still in flight. Its attempts are kept.

    On an ordered connection, one that is still waiting keeps its turn, so that its subject's later ones stay behind it.
    """
    # With old statistics, plain joins read all of the subscription's deliveries. LATERAL and `ctid` look up each one.
    # The others stay unlocked, or this could deadlock with a worker that is giving them their turns.
    found = tx.column(
        f"""SELECT d.ctid::text FROM json_array_elements_text(%(seqs)s) seq, LATERAL (
               SELECT ctid, subscription_key, status, place FROM onefold.deliveries
               WHERE (subscription_key, event_seq) = (%(key)s, seq::bigint) AND status::text = ANY(%(statuses)s)
               LIMIT 1 FOR NO KEY UPDATE
           ) d WHERE {visibility.of_delivery(tx)}""",
        seqs=Json(seqs),
        key=subscription["key"],
        statuses=list(statuses),
    )
    if not found:
        return 0
    (last_position,) = positions.reserve(tx, {subscription["connection_id"]: len(found)}).values()
    subject_key = turns.subject_key("%(connection_id)s::text", "event_seq")
    return tx.count(
        f"""UPDATE onefold.deliveries
           SET status = 'pending', place = %(last_position)s + found.number, attempts = 0, next_attempt_at = NULL,
               response_status = NULL, error = NULL, updated_at = %(now)s,
               subject_key = CASE WHEN %(ordered)s THEN {subject_key} WHEN status = 'retrying' THEN subject_key END,
               turn = CASE WHEN status = 'retrying' AND turn > 0 THEN turn ELSE %(last_position)s + found.number END
           FROM json_array_elements_text(%(found)s) WITH ORDINALITY AS found (row, number)
           WHERE deliveries.ctid = found.row::tid""",
        found=Json(found),
        last_position=last_position,
        connection_id=subscription["connection_id"],
        ordered=turns.is_ordered(tx, subscription["connection_id"]),
    )
