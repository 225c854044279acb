"""How long Onefold waits for a lock in the user's tables.

While it waits for one lock it holds others, and the application may be waiting for those. So each wait is shorter
than Postgres's `deadlock_timeout`, so that in a deadlock it is Onefold that gives up, and never the application.

Postgres looks for a deadlock once, that long into a wait, and fails whoever looked. So a short wait is not enough if
the application began to wait first. Onefold does not wait at all while it is being waited for.
"""

from datetime import timedelta

from psycopg.errors import LockNotAvailable

from onefold.runtime import Deadline, Tx
from onefold.sources.tables.rows import Rows, TableRow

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


def lock_participants(tx: Tx, rows: Rows, ids: list[str]) -> list[TableRow]:
    """Tries for as long as the transaction would wait for one lock, and lets go of all the rows between tries.

    It keeps its lock on the table, so it gives up if a migration is waiting for that. The migration may hold the rows.

    The savepoint is never released. If it were, Postgres would have to note two holders for each row that is written.
    """
    patience = tx.rows_later("SELECT extract(epoch FROM current_setting('lock_timeout')::interval)::float8 AS seconds")
    tx.run("SAVEPOINT participants")
    started = Deadline(0)
    while True:
        try:
            tx.run(f"SET LOCAL lock_timeout = '{ONE_TRY.total_seconds()}s'")
            locked = rows.load(tx, ids, "FOR UPDATE OF t")
        except LockNotAvailable:
            tx.run("ROLLBACK TO participants")
            if -started.remaining() >= patience()[0]["seconds"] or tx.value(f"SELECT {_IS_WAITED_FOR}"):
                raise
        else:
            tx.run(f"SELECT {LIMIT_WAITS}")
            return locked
