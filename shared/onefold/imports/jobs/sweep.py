"""The minute's round: wakes a worker for imports whose nudge was lost, and deletes old files."""

from onefold.edges import Topic
from onefold.imports.jobs import service
from onefold.runtime import Runtime

EXPIRED_PER_SWEEP = 20


def sweep(runtime: Runtime) -> None:
    with runtime.transaction() as tx:
        if tx.value("SELECT true FROM onefold.imports WHERE due_at <= %(now)s LIMIT 1"):
            tx.nudge(Topic.IMPORT)
    with runtime.transaction() as tx:
        expired = tx.column(
            """SELECT id FROM onefold.imports WHERE expires_at <= %(now)s AND due_at IS NULL
               ORDER BY expires_at LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED""",
            limit=EXPIRED_PER_SWEEP,
        )
        for id in expired:
            service.forget_contents(tx, id)
