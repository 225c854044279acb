"""How long Onefold waits for a lock in the user's tables.

While it waits for one lock it holds others, and the application may be waiting for those. So each wait is shorter
than Postgres's `deadlock_timeout`, so that in a deadlock it is Onefold that gives up, and never the application.
"""

from datetime import timedelta

from psycopg.errors import LockNotAvailable

from onefold.runtime import Deadline, Tx
from onefold.sources.tables.rows import Rows, TableRow

ONE_TRY = timedelta(milliseconds=200)

LIMIT_WAITS = """set_config('lock_timeout', ceil(
    800 * extract(epoch FROM least(current_setting('deadlock_timeout')::interval, '1s'))
)::text, true)"""
"""SQL that limits each wait for the rest of the transaction."""


def lock_participants(tx: Tx, rows: Rows, ids: list[str]) -> list[TableRow]:
    """Tries for as long as the transaction would wait for one lock, and lets go of all the rows between tries.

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
            if -started.remaining() >= patience()[0]["seconds"]:
                raise
        else:
            tx.run(f"SELECT {LIMIT_WAITS}")
            return locked
