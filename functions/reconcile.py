"""Runs the sweeps each minute, and emits the metrics that the alarms watch."""

from onefold.aws import watcher
from onefold.aws.handlers import Event, lambda_handler
from onefold.aws.metrics import emit
from onefold.metrics import Metric, oldest_waiting
from onefold.runtime import Deadline, Runtime
from onefold.workers import reconcile


@lambda_handler
def handler(runtime: Runtime, event: Event, _: Deadline) -> Event:
    failed = reconcile(runtime)
    was_missing = watcher.restart_if_missing(runtime)
    emit({Metric.ROUNDS: 0 if failed else 1, Metric.MISSING_WATCHER: int(was_missing)} | oldest_waiting(runtime))
    return {"failed": failed}
