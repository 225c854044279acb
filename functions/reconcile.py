"""Runs the sweeps each minute, and emits the metrics that the alarms watch."""

from onefold.aws.handlers import Event, lambda_handler
from onefold.aws.metrics import Metric, emit, oldest_waiting
from onefold.runtime import Deadline, Runtime
from onefold.workers import reconcile


@lambda_handler
def handler(runtime: Runtime, event: Event, _: Deadline) -> Event:
    failed = reconcile(runtime)
    emit({Metric.ROUNDS: 0 if failed else 1} | oldest_waiting(runtime))
    return {"failed": failed}
