"""What the background workers' processes do. Each is the counterpart of a Lambda's handler."""

from datetime import datetime, timedelta

from onefold import workers
from onefold.edges import Topic
from onefold.logs import log_fault
from onefold.runtime import Deadline, Runtime

WAIT_AFTER_FAULT = timedelta(seconds=5)


def work(runtime: Runtime, turn: tuple[Topic, float]) -> datetime | None:
    """Runs the topic's worker once, for at most so many seconds. Returns the time at which it should run next."""
    topic, seconds = turn
    try:
        return workers.worker_for(topic)(runtime, Deadline(seconds))
    except Exception as error:
        log_fault("A worker failed", error, topic=topic)
        return runtime.clock() + WAIT_AFTER_FAULT


def reconcile(runtime: Runtime, _: object) -> None:
    workers.reconcile(runtime)
