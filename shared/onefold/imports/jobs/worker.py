"""The import worker. Previews and runs take short turns, so a large file holds up no other and fits any time limit."""

from onefold.edges import Topic
from onefold.errors import Refusal
from onefold.imports.jobs import service
from onefold.imports.jobs.turn import SPARE_SECONDS, Turn
from onefold.jobs import RETRY_AFTER, Job, Jobs
from onefold.runtime import Deadline, Runtime, Tx

MAX_ATTEMPTS = 10  # In a row, with no progress between them.
EXPIRED_PER_SWEEP = 20


class Imports(Jobs):
    topic = Topic.IMPORT
    seconds_needed = SPARE_SECONDS

    def unfinished(self, tx: Tx) -> list[Job]:
        """One workspace's many imports cannot crowd another's out of the list."""
        rows = tx.rows(
            """SELECT id, workspace_id, due_at FROM onefold.imports WHERE due_at IS NOT NULL
               ORDER BY row_number() OVER (PARTITION BY workspace_id ORDER BY due_at), due_at LIMIT 100"""
        )
        return [Job(**row, lock=row["id"], correlation_id=row["id"]) for row in rows]

    def run(self, claim: Tx, job: Job, deadline: Deadline) -> None:
        # The attempt is committed first, so that a file which kills its worker is still counted.
        with claim.runtime.transaction(autocommit=True) as tx:
            row = tx.row(
                f"""UPDATE onefold.imports SET due_at = %(retry_at)s, attempts = attempts + 1
                    WHERE id = %(id)s AND due_at IS NOT NULL RETURNING {service.COLUMNS}""",
                id=job.id,
                retry_at=tx.now + RETRY_AFTER,
            )
        if row and row["attempts"] > MAX_ATTEMPTS:
            raise Refusal("The import kept stopping on an internal error, which is in the log. It can be run again.")
        if row:
            Turn(claim.runtime, row).take(deadline)

    def fail(self, runtime: Runtime, job: Job, reason: str) -> None:
        with runtime.transaction(job.workspace_id) as tx:
            row = tx.find("imports", service.COLUMNS, "import", job.id)
        Turn(runtime, row).fail(reason)


work = Imports().work


def sweep(runtime: Runtime) -> None:
    """Each minute: wakes a worker if an import is due, and deletes expired files."""
    with runtime.transaction() as tx:
        Imports().nudge_if_due(tx)
        expired = tx.column(
            """SELECT id FROM onefold.imports WHERE expires_at <= %(now)s AND due_at IS NULL
               ORDER BY expires_at LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED""",
            limit=EXPIRED_PER_SWEEP,
        )
        for id in expired:
            service.forget_contents(tx, id)
