"""Makes deliveries on request: for the changes that a subscription missed, or for every record as it is now."""

from collections.abc import Sequence

from psycopg.types.json import Json
from pydantic import Field, StrictBool

from onefold import sources
from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.models import Status
from onefold.deliveries.queue import positions
from onefold.deliveries.replay import windows
from onefold.deliveries.routing.fanout import Subscriber, make_deliveries
from onefold.errors import Invalid
from onefold.events import commit_order, outbox
from onefold.runtime import Tx

RECORDS_AT_ONCE = 500

_SNAPSHOT_EXTRA_FIELDS: dict[str, dict[str, object]] = {"created": {}, "updated": {"changed_fields": []}}


class Backfill(windows.Window):
    snapshot: StrictBool = Field(False, description="Sends every current record instead, whatever the window")
    statuses: list[Status] | None = Field(None, description="Taken as in a replay, but a missed change has no status")


def backfill(request: Tx, id: str, backfill: Backfill) -> windows.Progress:
    if backfill.snapshot:
        return windows.in_steps(request, id, backfill.cursor, _snapshot, "subscription.backfilled", snapshot=True)

    bounds = windows.begin(request, id, backfill)

    def step(tx: Tx, subscription: Row, cursor: str | None) -> windows.Step:
        seqs, cursor = windows.next_events(tx, subscription, cursor, **bounds)
        missed = _missed(tx, subscription["key"], seqs)
        subscriber = _lock_subscriber(tx, subscription["key"])
        return windows.Step(make_deliveries(tx, [(subscriber, seq) for seq in missed]), cursor)

    return windows.in_steps(request, id, backfill.cursor, step, "subscription.backfilled", **bounds)


def _missed(tx: Tx, key: int, seqs: Sequence[int]) -> list[int]:
    """The changes among these that have no delivery for the subscription, and that routing is not about to give one."""
    # With old statistics, NOT EXISTS would read all of the subscription's deliveries, or the whole outbox.
    return tx.column(
        f"""SELECT seq FROM onefold.events e
           WHERE seq = {any_of("seqs", "bigint")} AND NOT snapshot
             AND (SELECT 1 FROM onefold.deliveries WHERE (subscription_key, event_seq) = (%(key)s, e.seq)) IS NULL
             AND (SELECT 1 FROM onefold.outbox o, onefold.subscriptions s
                  WHERE o.seq = e.seq AND s.key = %(key)s AND s.live @> {commit_order.commit_seq("o.seq")}) IS NULL
           ORDER BY seq FOR KEY SHARE OF e""",
        seqs=Json(seqs),
        key=key,
    )


def _snapshot(tx: Tx, subscription: Row, cursor: str | None) -> windows.Step:
    type = subscription["event_type"]
    kind, _, verb = type.rpartition(".")
    if verb not in _SNAPSHOT_EXTRA_FIELDS:
        raise Invalid(
            "snapshot", f"needs a subscription to {kind}.created or {kind}.updated, and this one is to {type}"
        )
    source = sources.find(tx, kind)
    ids = source.next_ids(tx, cursor, RECORDS_AT_ONCE)
    subscriber = _lock_subscriber(tx, subscription["key"])
    positions.lock_queues(tx, [subscription])  # Before reading, so that no newer version is queued ahead of ours.
    extra = _SNAPSHOT_EXTRA_FIELDS[verb]
    events = [outbox.Event(type, each | extra, source.stored_id(each["id"])) for each in source.snapshot(tx, ids)]
    seqs = outbox.save_snapshot(tx, events)
    made = make_deliveries(tx, [(subscriber, seq) for seq in seqs])
    return windows.Step(made, ids[-1] if len(ids) == RECORDS_AT_ONCE else None)


def _lock_subscriber(tx: Tx, key: int) -> Subscriber:
    """A backfill goes by today's consent and filter, whatever they were when the changes were made."""
    subscription = windows.lock_with_consent(tx, key)
    return Subscriber(key, subscription["connection_id"], subscription["filter"])
