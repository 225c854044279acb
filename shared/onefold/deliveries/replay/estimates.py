"""Counts what a replay or a backfill would send, and sends nothing."""

from typing import Any, NamedTuple

from onefold.db.conditions import in_workspace
from onefold.deliveries.replay import windows
from onefold.deliveries.replay.backfills import Backfill
from onefold.deliveries.replay.replays import REPEATABLE, Replay
from onefold.integrations import store
from onefold.runtime import Tx

MAX_COUNTED = 2_000_000  # The changes or records that one request reads.

_CHANGES = f"""SELECT seq, snapshot FROM onefold.events
              WHERE {in_workspace()} AND type = %(type)s AND occurred_at BETWEEN %(since)s AND %(until)s
              UNION ALL SELECT seq, false {windows.BEGUN_EARLIER}"""
_STATUS = "(SELECT status::text FROM onefold.deliveries WHERE (subscription_key, event_seq) = (%(key)s, each.seq))"


class Forecast(NamedTuple):
    deliveries: int
    complete: bool
    """False if there is more than was counted."""


def of_replay(tx: Tx, id: str, replay: Replay) -> Forecast:
    statuses = [status for status in REPEATABLE if status in (replay.statuses or REPEATABLE)]
    return _count(tx, id, _CHANGES, f"{_STATUS} = ANY(%(wanted)s)", wanted=statuses, **windows.bounds(replay, tx.now))


def of_backfill(tx: Tx, id: str, backfill: Backfill) -> Forecast:
    """Before the subscription's filter, which may pass some over."""
    if backfill.snapshot:
        kind = store.get(tx, "subscription", id)["event_type"].partition(".")[0]
        return _count(tx, id, f"SELECT FROM onefold.{kind}s WHERE {in_workspace()}", "true")
    return _count(tx, id, _CHANGES, f"NOT snapshot AND {_STATUS} IS NULL", **windows.bounds(backfill, tx.now))


def _count(tx: Tx, id: str, source: str, condition: str, **parameters: Any) -> Forecast:
    subscription = store.get(tx, "subscription", id)
    (row,) = tx.rows(
        f"SELECT count(*) AS read, count(*) FILTER (WHERE {condition}) AS sent FROM ({source} LIMIT %(limit)s) each",
        key=subscription["key"],
        type=subscription["event_type"],
        limit=MAX_COUNTED,
        **parameters,
    )
    return Forecast(row["sent"], complete=row["read"] < MAX_COUNTED)
