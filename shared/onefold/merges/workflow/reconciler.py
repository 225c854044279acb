"""Finishes what a lost start, a crash or a timed-out workflow left behind. It never fails or waits on a live merge."""

from datetime import timedelta

from onefold.db import Row
from onefold.merges.batches import batch_runs
from onefold.merges.execution import attempts
from onefold.merges.relations import tables
from onefold.merges.workflow.tasks import ABANDONED, WORKFLOW_LIMIT
from onefold.runtime import Runtime

OVERDUE_AFTER = timedelta(seconds=30)
LOOKUPS_PER_SWEEP = 100  # Step Functions allows about 15 descriptions a second.


def sweep(runtime: Runtime) -> None:
    limits = {"overdue": runtime.clock() - OVERDUE_AFTER, "limit": LOOKUPS_PER_SWEEP}
    with runtime.transaction() as tx:
        attempts.close_finished_jobs(tx)
        tables.forget_dropped_tables(tx)
        overdue_attempts = tx.rows(
            f"""SELECT m.id, m.workflow, m.created_at AS since FROM {attempts.OPEN_JOBS}
                WHERE m.status IN {attempts.UNFINISHED} AND m.created_at <= %(overdue)s
                ORDER BY j.merge_id LIMIT %(limit)s""",
            **limits,
        )
        overdue_runs = tx.rows(
            f"""SELECT id, {batch_runs.RUN_NAME} AS workflow, run_started_at AS since FROM onefold.merge_batches
                WHERE status = 'running' AND run_started_at <= %(overdue)s ORDER BY id LIMIT %(limit)s""",
            **limits,
        )
    for attempt in overdue_attempts:
        if _is_over(runtime, attempt):
            with runtime.transaction() as tx:
                attempts.fail_if_unfinished(tx, attempt["id"], ABANDONED, wait=False)
    for run in overdue_runs:
        if _is_over(runtime, run):
            with runtime.transaction() as tx:
                batch_runs.start_next_run(tx, run["id"], after=run["workflow"])


def waiting(runtime: Runtime) -> float:
    """For how many seconds the oldest unfinished attempt has been so."""
    with runtime.transaction() as tx:
        since = tx.value(f"SELECT min(m.created_at) FROM {attempts.OPEN_JOBS} WHERE m.status IN {attempts.UNFINISHED}")
    return (tx.now - since).total_seconds() if since else 0.0


def _is_over(runtime: Runtime, work: Row) -> bool:
    """Whether its workflow has ended or run out of time. One whose start was lost is started, while there is time."""
    if runtime.clock() - work["since"] >= WORKFLOW_LIMIT:
        return True
    status = runtime.workflows.status(work["workflow"])
    if status == "missing":
        runtime.workflows.start(work["workflow"])
    return status == "ended"
