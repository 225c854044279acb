"""What stands in for Step Functions on one machine: it runs the same tasks for whatever is unfinished."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

import psycopg

from onefold.logs import log_fault
from onefold.merges.batches import runs
from onefold.merges.execution import attempts, executor
from onefold.merges.workflow import tasks
from onefold.runtime import Deadline, Runtime

BATCH_TURN_SECONDS = 2  # After this, merges that people are waiting for get their turn.
LOOK_AGAIN = timedelta(seconds=30)  # The most that a lost nudge costs.

UNFINISHED = f"""
    SELECT m.workflow FROM {attempts.OPEN_JOBS} WHERE m.status = 'queued'
    UNION SELECT {runs.RUN_NAME} FROM onefold.merge_batches WHERE status = 'running'
"""


def work(runtime: Runtime, deadline: Deadline) -> datetime:
    while deadline.remaining() > 0:
        with runtime.transaction() as tx:
            names = sorted(tx.column(UNFINISHED), key=lambda name: (bool(runs.batch_id_of(name)), name))
        if not sum(_run_unless_taken(runtime, name) for name in names):
            return runtime.clock() + LOOK_AGAIN
    return runtime.clock()


def _run_unless_taken(runtime: Runtime, name: str) -> bool:
    deadline = Deadline(tasks.TASK_LIMIT.total_seconds())
    with _sole_execution(runtime, name) as ours:
        try:
            if ours and runs.batch_id_of(name):
                runs.work_on(runtime, name, Deadline(BATCH_TURN_SECONDS), deadline)
            elif ours:
                executor.run_attempt(runtime, name, deadline)
        except psycopg.OperationalError:
            raise  # Transient: the host calls the worker again.
        except Exception as error:
            log_fault("A merge workflow failed", error, workflow=name)
            tasks.fail(runtime, name)
            return False
    return ours


@contextmanager
def _sole_execution(runtime: Runtime, name: str) -> Iterator[bool]:
    """Like Step Functions, runs one workflow of a name at a time. A crash lets go of the lock."""
    with runtime.transaction() as tx:
        tx.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield tx.try_lock(name)
