"""The measures of Onefold's progress that alarms watch, in CloudWatch and in Prometheus alike.

Each is read from the database through an index, so it is the same on every server and costs little at any size.
"""

from datetime import datetime
from enum import StrEnum

from onefold.deliveries import sweep
from onefold.merges.workflow import reconciler
from onefold.runtime import Runtime


class Metric(StrEnum):
    ROUNDS = "ReconcilerRounds"
    MISSING_WATCHER = "MissingWatcher"
    OLDEST_EVENT = "OldestUnroutedEventSeconds"
    OLDEST_DELIVERY = "OldestDueDeliverySeconds"
    OLDEST_MERGE = "OldestUnfinishedMergeSeconds"


def oldest_waiting(runtime: Runtime) -> dict[Metric, float]:
    seconds = sweep.waiting(runtime)
    return {
        Metric.OLDEST_EVENT: seconds["route"],
        Metric.OLDEST_DELIVERY: seconds["deliver"],
        Metric.OLDEST_MERGE: reconciler.waiting(runtime),
    }


def count_round(runtime: Runtime) -> None:
    """For a round of the reconciler in which no sweep failed."""
    with runtime.transaction(autocommit=True) as tx:
        tx.run(
            """INSERT INTO onefold.reconciler_rounds AS r (count, last_at) VALUES (1, %(now)s)
               ON CONFLICT (single) DO UPDATE SET count = r.count + 1, last_at = excluded.last_at"""
        )


def rounds(runtime: Runtime) -> tuple[int, datetime | None]:
    """How many were counted, and when the last one ended."""
    with runtime.transaction(autocommit=True) as tx:
        row = tx.row("SELECT count, last_at FROM onefold.reconciler_rounds")
    return (row["count"], row["last_at"]) if row else (0, None)
