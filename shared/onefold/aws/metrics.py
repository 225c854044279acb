"""Onefold's own CloudWatch metrics. They are written to the log, so sending one needs no call and no grant."""

from collections.abc import Mapping
from enum import StrEnum

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from onefold.deliveries import sweep
from onefold.merges.workflow import reconciler
from onefold.runtime import Runtime

NAMESPACE = "Onefold"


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


def emit(values: Mapping[Metric, float]) -> None:
    """The one dimension is `service`: the stack's name, which Powertools reads from the environment."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)
    for metric, value in values.items():
        metrics.add_metric(metric, MetricUnit.Seconds if metric.endswith("Seconds") else MetricUnit.Count, value)
    metrics.flush_metrics()
