"""Works through an approved batch, one merge after another.

A run is one workflow's share of that work, and is named `<batch id>-<number>`. A batch gets a new run whenever the last
one has run out of time or crashed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from onefold.edges import Topic
from onefold.ids import new_id
from onefold.merges.execution import attempts, executor
from onefold.runtime import Deadline, Runtime, Tx

SECONDS_BETWEEN_REPORTS = 0.25  # Closing each job and waking the router each time would cost as much as the merges.
RUN_NAME = "id || '-' || run"

_NEXT_PLAN = f"""
    SELECT p.id, p.workspace_id, p.status, b.approved_by AS executed_by, b.correlation_id
    FROM onefold.merge_batches b, LATERAL (
        SELECT id, workspace_id, status FROM onefold.merge_plans
        WHERE batch_id = b.id AND id > %(after)s AND awaits_batch
        ORDER BY id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ) p
    WHERE b.id = %(batch_id)s AND b.{RUN_NAME} = %(workflow)s
"""


def batch_id_of(workflow: str) -> str | None:
    return workflow.rpartition("-")[0] or None


def start_next_run(tx: Tx, batch_id: str, *, after: str | None = None) -> None:
    """With `after`, does nothing unless that is still the batch's run. So two who see it end start only one more."""
    name = tx.value(
        f"""UPDATE onefold.merge_batches SET run = run + 1, run_started_at = %(now)s
            WHERE id = %(id)s AND status = 'running' AND {RUN_NAME} = coalesce(%(after)s, {RUN_NAME})
            RETURNING {RUN_NAME}""",
        id=batch_id,
        after=after,
    )
    if name:
        tx.after_commit(lambda: tx.runtime.workflows.start(name))


def merge_waiting_plans(runtime: Runtime, workflow: str, turn: Deadline, deadline: Deadline) -> bool:
    """Starts merges until the `turn` is over, and ends each before the `deadline`. Returns whether any are left."""
    _resume_interrupted(runtime, workflow, deadline)
    last_plan_id: str | None = ""
    while last_plan_id is not None:
        next_report = Deadline(min(SECONDS_BETWEEN_REPORTS, turn.remaining()))
        last_plan_id = _merge_until(runtime, workflow, last_plan_id, next_report, deadline)
        with runtime.transaction() as tx:
            attempts.close_finished_jobs(tx)
            tx.nudge(Topic.ROUTE)
        _resume_interrupted(runtime, workflow, deadline)
        if turn.remaining() <= 0:
            break
    with runtime.transaction() as tx:
        return not _finish_if_done(tx, workflow)


def _resume_interrupted(runtime: Runtime, workflow: str, deadline: Deadline) -> None:
    """A crash or a lost connection may have come between an attempt's queueing and its merge."""
    with runtime.transaction(autocommit=True) as tx:
        interrupted = attempts.open_attempts_of(tx, workflow)
    for id in interrupted:
        executor.run_attempt(runtime, id, deadline)


def _merge_until(runtime: Runtime, workflow: str, after: str, pause: Deadline, deadline: Deadline) -> str | None:
    """Tries the waiting plans that follow `after`, at least one. Returns the last one's id, or None if none is left."""
    quiet_runtime, queue_next = replace(runtime, nudges=_NoNudges()), partial(_queue_next, workflow)
    while True:  # The executor returns early after a failure.
        last_plan_id = executor.merge_and_commit(quiet_runtime, _new_ids_until(pause), deadline, queue_next, after)
        if last_plan_id is None or pause.remaining() <= 0:
            return last_plan_id
        after = last_plan_id


def _new_ids_until(pause: Deadline) -> Iterator[str]:
    yield new_id("merge")
    while pause.remaining() > 0:
        yield new_id("merge")


def _queue_next(workflow: str, tx: Tx, merge_id: str, after: str) -> None:
    """A plan is queued only when its turn has come, so that cancelling the batch stops it between two merges."""
    batch_id = batch_id_of(workflow)
    attempts.queue(tx, merge_id, _NEXT_PLAN, workflow=workflow, started=True, batch_id=batch_id, after=after)


def _finish_if_done(tx: Tx, workflow: str) -> bool:
    """Returns whether this run has nothing more to do."""
    parameters = {"id": batch_id_of(workflow), "workflow": workflow}
    this_run = f"id = %(id)s AND status = 'running' AND {RUN_NAME} = %(workflow)s"
    tx.run(
        f"""UPDATE onefold.merge_batches SET status = 'finished' WHERE {this_run}
            AND NOT EXISTS (SELECT FROM onefold.merge_plans WHERE batch_id = %(id)s AND awaits_batch)""",
        **parameters,
    )
    return not tx.value(f"SELECT true FROM onefold.merge_batches WHERE {this_run}", **parameters)


class _NoNudges:
    def send(self, topic: Topic) -> None:
        """Drops each merge's own nudge, since `merge_waiting_plans` sends one for many merges."""
