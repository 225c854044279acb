"""Makes deliveries on request: for the changes that a subscription missed, or for every record as it is now."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from psycopg.types.json import Json
from pydantic import Field, StrictBool

from onefold import sources
from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.models import Status
from onefold.deliveries.queue import missed, positions, turns
from onefold.deliveries.replay import windows
from onefold.deliveries.routing.fanout import Subscriber, make_deliveries
from onefold.errors import Invalid
from onefold.event_types import catalog
from onefold.events import commit_order, outbox
from onefold.integrations import flow
from onefold.publishing import invalid_events
from onefold.runtime import Tx
from onefold.sources.base import Source

RECORDS_AT_ONCE = 500

_SNAPSHOT_EXTRA_FIELDS: dict[str, dict[str, object]] = {"created": {}, "updated": {"changed_fields": []}}


class Backfill(windows.Window):
    snapshot: StrictBool = Field(False, description="Sends every current record instead, whatever the window")
    include_skipped: StrictBool = Field(False, description="Also offers the window's skipped changes to today's filter")
    statuses: list[Status] | None = Field(None, description="Taken as in a replay, but a missed change has no status")


def backfill(request: Tx, id: str, backfill: Backfill) -> windows.Progress:
    if backfill.snapshot:
        return windows.in_steps(request, id, backfill.cursor, _snapshot, "subscription.backfilled", snapshot=True)

    bounds = windows.begin(request, id, backfill)

    def step(tx: Tx, subscription: Row, cursor: str | None) -> windows.Step:
        seqs, cursor = windows.next_events(tx, subscription, cursor, **bounds)
        _keep_routing_from(tx, seqs)
        made = make_missing(tx, subscription["key"], seqs, include_skipped=backfill.include_skipped)
        return windows.Step(made, cursor)

    details: dict[str, Any] = bounds | ({"include_skipped": True} if backfill.include_skipped else {})
    return windows.in_steps(request, id, backfill.cursor, step, "subscription.backfilled", **details)


def make_missing(tx: Tx, key: int, seqs: Sequence[int], *, include_skipped: bool = False) -> Counter[str]:
    """Makes the deliveries that the subscription lacks for these events, and returns how many in each status."""
    lacking = _lacking(tx, key, seqs)
    subscriber = _lock_subscriber(tx, key)
    missed.forget_changes(tx, key, seqs)
    skipped = _remove_skipped(tx, key, seqs) if include_skipped else []
    return make_deliveries(tx, [(subscriber, seq) for seq in sorted({*lacking, *skipped})])


def _keep_routing_from(tx: Tx, seqs: Sequence[int]) -> None:
    """A router that took one of these events now would not see its new delivery, and would note it as missed."""
    unrouted = """SELECT true FROM json_array_elements_text(%(seqs)s) wanted
                  WHERE (SELECT true FROM onefold.outbox WHERE seq = wanted::bigint) LIMIT 1"""
    if tx.value(unrouted, seqs=Json(seqs)):
        flow.hold_routing(tx)


def _remove_skipped(tx: Tx, key: int, seqs: Sequence[int]) -> list[int]:
    """Returns the changes whose deliveries it removed. Those had no attempts, and are made again with the same ids."""
    return tx.column(
        f"""DELETE FROM onefold.deliveries d
            WHERE ctid = {missed.rows_for_seqs("deliveries")} AND status::text = 'skipped_filter'
              AND NOT (SELECT snapshot FROM onefold.events WHERE seq = d.event_seq)
            RETURNING event_seq""",
        key=key,
        seqs=Json(seqs),
    )


def _lacking(tx: Tx, key: int, seqs: Sequence[int]) -> list[int]:
    """The changes among these that have no delivery for the subscription, and that routing is not about to give one.

    Routing has not yet checked the application's events that are still in the outbox, so those are checked here.
    """
    # With old statistics, NOT EXISTS would read all of the subscription's deliveries, or the whole outbox.
    rows = tx.rows(
        f"""SELECT seq, own AND ((SELECT true FROM onefold.outbox WHERE seq = e.seq)
                                 OR (SELECT true FROM onefold.unroutable_events WHERE seq = e.seq)) AS is_unchecked
           FROM onefold.events e
           WHERE seq = {any_of("seqs", "bigint")} AND NOT snapshot
             AND (SELECT 1 FROM onefold.deliveries WHERE (subscription_key, event_seq) = (%(key)s, e.seq)) IS NULL
             AND (SELECT 1 FROM onefold.outbox o, onefold.subscriptions s
                  WHERE o.seq = e.seq AND s.key = %(key)s AND s.live @> {commit_order.commit_seq("o.seq")}) IS NULL
           ORDER BY seq FOR KEY SHARE OF e""",
        seqs=Json(seqs),
        key=key,
    )
    invalid = invalid_events.problems(tx, [row["seq"] for row in rows if row["is_unchecked"]])
    return [row["seq"] for row in rows if row["seq"] not in invalid]


def snapshot_source(tx: Tx, type: str) -> Source:
    """The records that a snapshot sends to a subscription of this type."""
    if not (kind := catalog.kind_of(tx, type)):
        raise Invalid("snapshot", f"sends records, and {type} is one of your own types. Backfill a window instead")
    if type.rpartition(".")[2] not in _SNAPSHOT_EXTRA_FIELDS:
        message = f"needs a subscription to {kind}.created or {kind}.updated, and this one is to {type}"
        raise Invalid("snapshot", message)
    return sources.find(tx, kind)


def _snapshot(tx: Tx, subscription: Row, cursor: str | None) -> windows.Step:
    type = subscription["event_type"]
    source = snapshot_source(tx, type)
    ids = source.next_ids(tx, cursor, RECORDS_AT_ONCE)
    subscriber = _lock_subscriber(tx, subscription["key"])
    positions.lock_queues(tx, [subscription])  # Before reading, so that no newer version is queued ahead of ours.
    extra = _SNAPSHOT_EXTRA_FIELDS[type.rpartition(".")[2]]
    events = [outbox.Event(type, each | extra, source.stored_id(each["id"])) for each in source.snapshot(tx, ids)]
    seqs = outbox.save_snapshot(tx, events)
    made = make_deliveries(tx, [(subscriber, seq) for seq in seqs])
    return windows.Step(made, ids[-1] if len(ids) == RECORDS_AT_ONCE else None)


def _lock_subscriber(tx: Tx, key: int) -> Subscriber:
    """A backfill goes by today's consent and filter, whatever they were when the changes were made."""
    subscription = windows.lock_with_consent(tx, key)
    connection_id = subscription["connection_id"]
    return Subscriber(key, connection_id, subscription["filter"], turns.is_ordered(tx, connection_id))
