"""Turns the error that ended a merge into the failure that users see: a code, a reason and a step."""

from typing import NamedTuple

import psycopg

from onefold.errors import Conflict, Invalid
from onefold.logs import log_fault
from onefold.merges.models import Failure, FailureCode, StepName
from onefold.records import table_locks
from onefold.runtime import Deadline

OUT_OF_TIME = "The merge ran out of time."

FIXED_STEPS: dict[FailureCode, StepName] = {"lock_timeout": "verify", "blocked": "verify", "stale": "verify"}
"""These are reported under `verify` even if a later step finds them, as when it must wait for a member's lock."""


class Refused(Exception):
    """The merge has found a reason not to go on."""

    def __init__(self, code: FailureCode, reason: str) -> None:
        super().__init__(code)
        self.code = code
        self.reason = reason


class Stage(NamedTuple):
    """A step or a part of one. Its code and summary are reported if validation, a constraint or a trigger objects."""

    step: StepName
    code: FailureCode = "internal"
    summary: str = "The database refused the merge"
    has_hidden_values: bool = False
    """Then a trigger's own message is withheld, since it may quote one."""


def failure_of(merge_id: str, stage: Stage, error: Exception, deadline: Deadline) -> Failure:
    code, reason = _code_and_reason(merge_id, stage, error, deadline)
    return Failure(code=code, reason=reason, step=FIXED_STEPS.get(code, stage.step))


def _code_and_reason(merge_id: str, stage: Stage, error: Exception, deadline: Deadline) -> tuple[FailureCode, str]:
    match error:
        case Refused():
            return error.code, error.reason
        case Conflict(code="stale" | "blocked" as code):
            return code, error.detail
        case Conflict(code=table_locks.TABLE_LOCKED):
            return "lock_timeout", error.detail
        case psycopg.errors.LockNotAvailable() if error.diag.table_name:  # The same, where a pipeline made it late.
            return "lock_timeout", error.diag.message_primary or ""
        case Invalid():
            return stage.code, f"{stage.summary}: {error.detail}"
        case psycopg.errors.LockNotAvailable() | psycopg.errors.DeadlockDetected():
            return "lock_timeout", "Another transaction kept a record locked for too long. Execute the plan again."
        case psycopg.errors.QueryCanceled():
            return "statement_timeout", "A statement of the merge ran for too long."
        case psycopg.Error(sqlstate="OF001"):  # From `onefold.fail_merge`.
            return "stale" if error.diag.message_detail == "stale" else "internal", error.diag.message_primary or ""
        case psycopg.Error() if stage.has_hidden_values and _is_raised(error):
            return (
                stage.code,
                f"{stage.summary}: a trigger raised the error {error.sqlstate}. Postgres's log has its message.",
            )
        case psycopg.Error() if _is_an_objection(error) or isinstance(error, psycopg.errors.InsufficientPrivilege):
            return stage.code, f"{stage.summary}: {error.diag.message_primary}"
        case psycopg.Error() if deadline.remaining() <= 0:  # Postgres disconnected, maybe with no message.
            return "statement_timeout", OUT_OF_TIME
    log_fault("A merge failed unexpectedly", error, merge_id=merge_id)
    return "internal", f"The merge failed unexpectedly ({type(error).__name__}), and nothing was changed."


def _is_an_objection(error: psycopg.Error) -> bool:
    """Whether a constraint was violated, or a trigger used RAISE, with whatever error code."""
    return isinstance(error, psycopg.IntegrityError) or _is_raised(error)


def _is_raised(error: psycopg.Error) -> bool:
    return error.diag.source_function == "exec_stmt_raise"
