"""Refuses, quickly and by name, to work with a table of the user's that a migration has locked.

A request that waited instead would keep its place in the API, and a few of those would leave none for anyone else.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from psycopg.errors import LockNotAvailable

from onefold.errors import Conflict
from onefold.runtime import Tx

TABLE_LOCKED = "table_locked"


def lock(tx: Tx, oids: Sequence[int], *, for_writing: bool) -> None:
    """Keeps migrations off these tables until the transaction ends."""
    if oids:
        with refusing_locked_tables():
            tx.run("SELECT onefold.lock_tables(%(oids)s::oid[], %(writing)s)", oids=list(oids), writing=for_writing)


@contextmanager
def refusing_locked_tables() -> Iterator[None]:
    """For a statement that calls `onefold.lock_tables`, whose error is the only one of its class to name a table."""
    try:
        yield
    except LockNotAvailable as error:
        if not error.diag.table_name:
            raise
        raise Conflict(error.diag.message_primary or "", code=TABLE_LOCKED, table=error.diag.table_name) from error
