"""Runs one attempt to its end: starts its job, tries the transaction, and settles what came of it."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from onefold.errors import Conflict, Invalid
from onefold.logs import log, log_fault
from onefold.merges.execution import attempts
from onefold.merges.execution.transaction import OUT_OF_TIME, MergeTransaction, Refused, Stage
from onefold.merges.models import Failure, FailureCode, Status, StepName
from onefold.runtime import Deadline, Runtime, Tx

STEP_OF: dict[FailureCode, StepName] = {
    "lock_timeout": "verify",
    "participant_missing": "verify",
    "blocked": "verify",
    "stale": "verify",
    "application_refused": "accept",
    "survivor_invalid": "apply",
}
"""Any other failure belongs to the step that was under way."""


def run_attempt(runtime: Runtime, merge_id: str, deadline: Deadline) -> Status | None:
    """Returns the attempt's status, which is still `queued` if another executor has it. Safe to repeat."""
    with runtime.transaction(autocommit=True) as tx:
        correlation_id = attempts.start_job(tx, merge_id)
    try_merge(runtime, merge_id, deadline)
    with runtime.transaction() as tx:
        attempts.report_finished(tx)
        status = attempts.status_of(tx, merge_id)
    log.info("Merge finished", merge_id=merge_id, status=status, correlation_id=correlation_id)
    return status


def try_merge(runtime: Runtime, merge_id: str, deadline: Deadline) -> None:
    with merging(runtime, deadline) as tx:
        MergeTransaction(merge_id, deadline).run(tx)


@contextmanager
def merging(runtime: Runtime, deadline: Deadline) -> Iterator[Tx]:
    """An error ends the block and fails the attempt that caused it. It is raised only if that cannot be done."""
    tx = None
    try:
        with runtime.transaction(pipelined=True) as tx:
            yield tx
    except Exception as error:
        if not (tx and tx.sender.stage):
            raise  # No merge had begun.
        merge_id, stage = tx.sender.stage
        code, reason = _explain(error, stage, merge_id, deadline)
        # If only the commit's reply was lost, the attempt is no longer unfinished, and stays succeeded.
        with runtime.transaction() as settling:
            failure = Failure(code=code, reason=reason, step=STEP_OF.get(code, stage.step))
            attempts.fail_if_unfinished(settling, merge_id, failure)


def _explain(error: Exception, stage: Stage, merge_id: str, deadline: Deadline) -> tuple[FailureCode, str]:
    match error:
        case Refused():
            return error.code, error.reason
        case Conflict(code="stale"):
            return "stale", error.detail
        case Conflict(code="blocked"):
            return "blocked", error.detail
        case Invalid():
            return stage.code, f"{stage.summary}: {error.detail}"
        case psycopg.errors.LockNotAvailable() | psycopg.errors.DeadlockDetected():
            return "lock_timeout", "Another transaction kept a record locked for too long. Execute the plan again."
        case psycopg.errors.QueryCanceled():
            return "statement_timeout", "A statement of the merge ran for too long."
        case psycopg.Error() if _is_an_objection(error):
            return stage.code, f"{stage.summary}: {error.diag.message_primary}"
        case psycopg.Error() if deadline.remaining() <= 0:  # Postgres hung up, and its last word may not arrive.
            return "statement_timeout", OUT_OF_TIME
    log_fault("A merge failed unexpectedly", error, merge_id=merge_id)
    return "internal", f"The merge failed unexpectedly ({type(error).__name__}), and nothing was changed."


def _is_an_objection(error: psycopg.Error) -> bool:
    """Whether a constraint said no, or a trigger raised, under whatever error code."""
    return isinstance(error, psycopg.IntegrityError) or error.diag.source_function == "exec_stmt_raise"
