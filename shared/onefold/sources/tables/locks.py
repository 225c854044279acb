"""How long Onefold waits for a lock in the user's tables.

While it waits for one lock it holds others, and the application may be waiting for those. So each wait is shorter
than Postgres's `deadlock_timeout`, so that in a deadlock it is Onefold that gives up.

Postgres looks for a deadlock once, that long into a wait, and fails whoever looked. A short wait is thus not enough if
the application began to wait first. So a merge does not wait at all if, at the start of a step, it is waited for.
The application can still lose a deadlock that forms late in one long statement.
"""

from collections.abc import Callable
from datetime import timedelta

from psycopg.errors import LockNotAvailable

from onefold.records.kinds import stored_id
from onefold.records.locks import LOCK_WAIT, MERGING_KEY
from onefold.runtime import Deadline, Tx
from onefold.sources.base import Locked
from onefold.sources.tables.rows import Rows

ONE_TRY = timedelta(milliseconds=200)

_IS_WAITED_FOR = """EXISTS (
    SELECT FROM pg_locks WHERE NOT granted AND locktype <> 'advisory' AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
)"""

_DEADLOCK_SECONDS = "extract(epoch FROM least(current_setting('deadlock_timeout')::interval, '1s'))"

# Reading pg_locks is slow, and no one can have waited long for a transaction that has only just begun.
LIMIT_WAITS = f"""set_config('lock_timeout', CASE
    WHEN extract(epoch FROM clock_timestamp() - now()) > 0.1 * {_DEADLOCK_SECONDS} AND {_IS_WAITED_FOR} THEN 1
    ELSE ceil(800 * {_DEADLOCK_SECONDS})
END::text, true)"""
"""SQL that limits each wait for the rest of the transaction. A merge runs it again before each step that writes."""

_WAIT_FOR_MERGES = f"""SELECT set_config('lock_timeout', '{ONE_TRY.total_seconds()}s', true)
                       WHERE (SELECT count(pg_advisory_xact_lock({MERGING_KEY})) FROM unnest(%(ids)s::text[]) id) > 0"""
"""Takes a merge's advisory locks, and only then shortens the wait for any other lock."""


def lock_participants(tx: Tx, rows: Rows, ids: list[str]) -> Callable[[], Locked]:
    """As a rule the rows are free. If not, it tries again and again, and lets go of them all between tries.

    It keeps its lock on the table, so it gives up if a migration is waiting for that. The migration may hold the rows.

    The savepoint is never released. If it were, Postgres would have to note two holders for each row that is written.
    """
    # Where rows point at each other, two merges at once could together make a loop. So all lock the empty key too.
    keys = [*ids, ""] if rows.table.parent_references else ids
    patience = Deadline(LOCK_WAIT.total_seconds())
    tx.run(_WAIT_FOR_MERGES, ids=sorted(stored_id(rows.table.kind, key) for key in keys))
    tx.run("SAVEPOINT participants")
    free_rows = rows.lock(tx, ids, wait=False)

    def locked() -> Locked:
        if len(records := free_rows()) == len(ids):
            return Locked(records)
        tx.run("ROLLBACK TO participants")
        while True:
            try:
                return Locked(rows.lock(tx, ids, wait=True)(), came_late=True)
            except LockNotAvailable:
                tx.run("ROLLBACK TO participants")
                if patience.remaining() <= 0 or tx.value(f"SELECT {_IS_WAITED_FOR}"):
                    raise

    return locked
