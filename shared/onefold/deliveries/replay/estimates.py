"""Counts what a replay or a backfill would send, and sends nothing."""

from typing import Any, NamedTuple

from onefold.db.conditions import in_workspace
from onefold.deliveries import visibility
from onefold.deliveries.replay import windows
from onefold.deliveries.replay.backfills import Backfill, snapshot_source
from onefold.deliveries.replay.replays import Replay
from onefold.integrations import store
from onefold.runtime import Tx

MAX_COUNTED = 2_000_000  # The most changes or records that one estimate reads.

_CHANGES = f"""SELECT seq, snapshot FROM onefold.events
              WHERE {in_workspace()} AND type = %(type)s AND occurred_at BETWEEN %(since)s AND %(until)s
              UNION ALL SELECT seq, false {windows.BEGUN_EARLIER}"""
_DELIVERY = "FROM onefold.deliveries d WHERE (subscription_key, event_seq) = (%(key)s, each.seq)"
_STATUS = f"(SELECT status::text {_DELIVERY})"


class Estimate(NamedTuple):
    deliveries: int
    complete: bool  # False if counting stopped at the limit.


def of_replay(tx: Tx, id: str, replay: Replay) -> Estimate:
    is_sent = f"(SELECT status::text = ANY(%(wanted)s) AND {visibility.of_delivery(tx)} {_DELIVERY})"
    return _count(tx, id, _CHANGES, is_sent, wanted=replay.repeatable_statuses, **windows.bounds(replay, tx.now))


def of_backfill(tx: Tx, id: str, backfill: Backfill) -> Estimate:
    """An upper bound, because the subscription's filter is not applied."""
    if backfill.snapshot:
        records = snapshot_source(tx, store.get(tx, "subscription", id)["event_type"]).count(tx, MAX_COUNTED)
        return Estimate(records, complete=records < MAX_COUNTED)
    status = f"nullif({_STATUS}, 'skipped_filter')" if backfill.include_skipped else _STATUS
    return _count(tx, id, _CHANGES, f"NOT snapshot AND {status} IS NULL", **windows.bounds(backfill, tx.now))


def _count(tx: Tx, id: str, source: str, condition: str, **parameters: Any) -> Estimate:
    subscription = store.get(tx, "subscription", id)
    (row,) = tx.rows(
        f"SELECT count(*) AS read, count(*) FILTER (WHERE {condition}) AS sent FROM ({source} LIMIT %(limit)s) each",
        key=subscription["key"],
        type=subscription["event_type"],
        limit=MAX_COUNTED,
        **parameters,
    )
    return Estimate(row["sent"], complete=row["read"] < MAX_COUNTED)
