"""Runs attempts: it begins and commits each merge's transaction, and records the failure of one that raises."""

from collections.abc import Callable, Iterable

from onefold.logs import log
from onefold.merges.execution import attempts
from onefold.merges.execution.failures import failure_of
from onefold.merges.execution.pipeline import StageFailed, pipelined
from onefold.merges.execution.steps import run_steps
from onefold.merges.models import Status
from onefold.runtime import Deadline, Runtime, Tx

QueueNext = Callable[[Tx, str, str], None]
"""Takes an id for a new attempt and the id of the last plan, and queues the attempt for the plan after that one."""


def run_attempt(runtime: Runtime, merge_id: str, deadline: Deadline) -> Status | None:
    """Returns the attempt's status, which is still `queued` if another executor has it. Safe to repeat."""
    with runtime.transaction(autocommit=True) as tx:
        correlation_id = attempts.mark_started(tx, merge_id)
    merge_and_commit(runtime, [merge_id], deadline)
    with runtime.transaction() as tx:
        attempts.close_finished_jobs(tx)
        status: Status | None = tx.value("SELECT status FROM onefold.merges WHERE id = %(id)s", id=merge_id)
    log.info("Merge finished", merge_id=merge_id, status=status, correlation_id=correlation_id)
    return status


def merge_and_commit(
    runtime: Runtime,
    merge_ids: Iterable[str],
    deadline: Deadline,
    queue_next: QueueNext | None = None,
    last_plan_id: str = "",
) -> str | None:
    """Tries one queued attempt or, with `queue_next`, queues and tries each in turn. It stops at the first failure.

    Returns the id of the plan to go on after, or None once an attempt had no plan. An error is raised only if it cannot
    be recorded as an attempt's failure.
    """
    plan_id: str | None = last_plan_id
    try:
        with pipelined(runtime) as tx:
            tx.run("BEGIN")
            for merge_id in merge_ids:
                if queue_next:
                    with_new_time = tx.for_workspace("")
                    queue_next(with_new_time, merge_id, plan_id or "")
                    tx.run("COMMIT AND CHAIN")  # Commits the previous merge and this new attempt, then begins anew.
                if not (plan_id := run_steps(tx, merge_id, deadline)):
                    break
            tx.run("COMMIT")
    except StageFailed as failed:
        failure = failure_of(failed.merge_id, failed.stage, failed.error, deadline)
        with runtime.transaction() as recording:
            # If only the reply to the commit was lost, the attempt has succeeded, and this changes nothing.
            attempts.fail_if_unfinished(recording, failed.merge_id, failure)
    return plan_id
