"""Works through an approved batch, one merge after another. A run is one workflow; a long batch takes several."""

from dataclasses import replace

from onefold.edges import Topic
from onefold.ids import new_id
from onefold.merges import attempts, executor
from onefold.runtime import Deadline, Runtime, Tx

SECONDS_BETWEEN_REPORTS = 0.25  # Closing each job and waking the router each time would cost as much as the merges.
RUN_NAME = "id || '-' || run"

# The commit of an attempt need not wait for the disk: the merge's own commit follows it in the log, and does.
_NEXT_PLAN = f"""
    SELECT p.*, b.approved_by AS executed_by, b.correlation_id, set_config('synchronous_commit', 'off', true)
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
    """With `after`, only if that is still the batch's run, so two who find it ended start one more between them."""
    name = tx.value(
        f"""UPDATE onefold.merge_batches SET run = run + 1, run_started_at = %(now)s
            WHERE id = %(id)s AND status = 'running' AND {RUN_NAME} = coalesce(%(after)s, {RUN_NAME})
            RETURNING {RUN_NAME}""",
        id=batch_id,
        after=after,
    )
    if name:
        tx.after_commit(lambda: tx.runtime.workflows.start(name))


def work_on(runtime: Runtime, workflow: str, turn: Deadline, deadline: Deadline) -> bool:
    """Starts merges until the `turn` is over, and ends each before the `deadline`. Returns whether any are left."""
    with runtime.transaction() as tx:
        interrupted = attempts.open_in(tx, workflow)
    for id in interrupted:
        executor.run_attempt(runtime, id, deadline)

    report, quiet = Deadline(SECONDS_BETWEEN_REPORTS), replace(runtime, nudges=_NoNudges())
    plan_id: str | None = ""
    while (plan_id := _merge_next(quiet, workflow, plan_id, deadline)) and turn.remaining() > 0:
        if report.remaining() <= 0:
            _report(runtime)
            report = Deadline(SECONDS_BETWEEN_REPORTS)
    _report(runtime)
    with runtime.transaction() as tx:
        return not _finish_if_done(tx, workflow)


def _merge_next(runtime: Runtime, workflow: str, after: str | None, deadline: Deadline) -> str | None:
    """Returns the plan's id. Only now is its attempt queued, so a cancellation takes effect between any two merges."""
    id = new_id("merge")

    def queue(tx: Tx) -> None:
        attempts.queue(tx, id, _NEXT_PLAN, workflow=workflow, started=True, batch_id=batch_id_of(workflow), after=after)

    return executor.try_merge(runtime, id, deadline, queue)


def _report(runtime: Runtime) -> None:
    with runtime.transaction() as tx:
        attempts.report_finished(tx)
        tx.nudge(Topic.ROUTE)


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
        """`_report` sends one for many merges."""
