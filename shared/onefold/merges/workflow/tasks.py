"""The two tasks of the merge workflow. A workflow is named by its merge's id, or by its run of a batch."""

from datetime import timedelta
from typing import Literal

import psycopg

from onefold.merges.batches import batch_runs
from onefold.merges.execution import attempts, executor
from onefold.merges.execution.steps import STATEMENT_LIMIT
from onefold.merges.models import Failure
from onefold.runtime import Deadline, Runtime

TASK_LIMIT = timedelta(minutes=15)
WORKFLOW_LIMIT = timedelta(minutes=21)

ABANDONED = Failure(code="internal", reason="The workflow ended before the merge did. Nothing changed.", step="verify")

Result = Literal["succeeded", "refused", "more"]


class TransientError(Exception):
    """The attempt has not ended, and running the task again may end it. The message never quotes any data."""


def execute(runtime: Runtime, name: str, deadline: Deadline) -> Result:
    """`refused` is a recorded failure, which is not retried. `more` is a batch whose next run has been started."""
    try:
        if batch_id := batch_runs.batch_id_of(name):
            turn = Deadline(deadline.remaining() - STATEMENT_LIMIT.total_seconds())
            if not batch_runs.merge_waiting_plans(runtime, name, turn, deadline):
                return "succeeded"
            with runtime.transaction() as tx:
                batch_runs.start_next_run(tx, batch_id, after=name)
            return "more"
        status = executor.run_attempt(runtime, name, deadline)
    except psycopg.OperationalError as error:
        raise TransientError(type(error).__name__) from None
    finally:
        runtime.database.close(keep=1)  # An idle Lambda would hold on to the connections of a batch's threads.
    if status in ("queued", "running"):
        raise TransientError("Another executor still has the attempt")
    return "succeeded" if status == "succeeded" else "refused"


def fail(runtime: Runtime, name: str) -> None:
    """Fails whatever the workflow left unfinished. The reconciler then gives a batch its next run."""
    with runtime.transaction() as tx:
        for merge_id in attempts.open_attempts_of(tx, name):
            attempts.fail_if_unfinished(tx, merge_id, ABANDONED)
        attempts.close_finished_jobs(tx)
