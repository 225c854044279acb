"""Removes old imports, once their files have gone. The audit log keeps each one's name and counts.

What recognises a row in a later file is kept with the row's record, and does not expire.
"""

from datetime import timedelta

from onefold.runtime import Runtime

IMPORTS_AT_ONCE = 500


def sweep(runtime: Runtime) -> None:
    with runtime.transaction() as tx:
        tx.delete_unlocked(
            "imports",
            "id",
            "expires_at IS NULL AND due_at IS NULL AND coalesce(finished_at, created_at) < %(horizon)s LIMIT %(limit)s",
            horizon=tx.now - timedelta(days=runtime.settings.retention_days),
            limit=IMPORTS_AT_ONCE,
        )
