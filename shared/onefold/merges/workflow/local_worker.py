"""Stands in for Step Functions on one machine: it runs the same tasks for every workflow that is unfinished."""

from datetime import datetime, timedelta

import psycopg

from onefold.edges import Topic
from onefold.errors import Refusal
from onefold.jobs import Job, Jobs
from onefold.logs import log_fault
from onefold.merges.batches import batch_runs
from onefold.merges.execution import attempts, executor
from onefold.merges.workflow import tasks
from onefold.runtime import Deadline, Runtime, Tx

BATCH_TURN_SECONDS = 2  # After this, merges that people are waiting for get their turn.
LOOK_AGAIN = timedelta(seconds=30)  # The most that a lost nudge costs.


class Workflows(Jobs):
    topic = Topic.MERGE

    def unfinished(self, tx: Tx) -> list[Job]:
        """Single merges come before batches."""
        rows = tx.rows(
            f"""SELECT m.workflow AS id, m.workspace_id FROM {attempts.OPEN_JOBS} WHERE m.status = 'queued'
                UNION SELECT {batch_runs.RUN_NAME}, workspace_id FROM onefold.merge_batches WHERE status = 'running'"""
        )
        jobs = (Job(**row, lock=row["id"]) for row in rows)
        return sorted(jobs, key=lambda job: (bool(batch_runs.batch_id_of(job.id)), job.id))

    def run(self, claim: Tx, job: Job, deadline: Deadline) -> None:
        """As on AWS, only a database that is out of reach is tried again, and the task has its own time limit."""
        task_deadline = Deadline(tasks.TASK_LIMIT.total_seconds())
        try:
            if batch_runs.batch_id_of(job.id):
                batch_runs.merge_waiting_plans(claim.runtime, job.id, Deadline(BATCH_TURN_SECONDS), task_deadline)
            else:
                executor.run_attempt(claim.runtime, job.id, task_deadline)
        except psycopg.OperationalError:
            raise
        except Exception as error:
            log_fault("A merge workflow failed", error, workflow=job.id)
            raise Refusal(tasks.ABANDONED.reason) from error

    def fail(self, runtime: Runtime, job: Job, reason: str) -> None:
        tasks.fail(runtime, job.id)


def work(runtime: Runtime, deadline: Deadline) -> datetime:
    try:
        return Workflows().work(runtime, deadline) or runtime.clock() + LOOK_AGAIN
    finally:
        runtime.database.close(keep=2)  # One for a claim and one for a merge. The rest were a batch's threads'.
