"""A worker as a Lambda that its queue wakes."""

from typing import cast

from onefold.aws.handlers import Event, Handler, lambda_handler
from onefold.aws.nudges import QueueNudges
from onefold.edges import Topic
from onefold.logs import log_fault
from onefold.runtime import Deadline, Runtime
from onefold.workers import Worker, worker_for

NEAR_SECONDS = 120  # Work that is due later is left to the reconciler, which runs at least this often.


def queue_handler(topic: Topic, last_step_seconds: float = 0, work: Worker | None = None) -> Handler:
    """`last_step_seconds` is kept back from the deadline, for a worker with a step that it cannot cut short."""
    worker = work or worker_for(topic)

    @lambda_handler
    def handler(runtime: Runtime, event: Event, deadline: Deadline) -> Event:
        """Runs the worker once for the whole batch of nudges. If it fails, SQS delivers them all again.

        Only Onefold's own faults raise here. A receiver's failure is recorded as an attempt, and retried from there.
        """
        try:
            next_work = worker(runtime, Deadline(deadline.remaining() - last_step_seconds))
            if next_work and (seconds := (next_work - runtime.clock()).total_seconds()) <= NEAR_SECONDS:
                cast(QueueNudges, runtime.nudges).send(topic, after_seconds=seconds)
        except Exception as error:
            log_fault("A worker failed", error, topic=topic)
            return {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record in event["Records"]]}
        return {"batchItemFailures": []}

    return handler
