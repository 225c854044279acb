"""Keeps what Onefold has added to adopted tables in step with the user's migrations, and with subscriptions."""

from contextlib import suppress

from psycopg import errors

from onefold.db.identifiers import escaped
from onefold.runtime import Runtime, Tx

ADOPTED = "FROM onefold.adopted_tables a WHERE unadopted_at IS NULL AND table_id IS NOT NULL"


def sweep(runtime: Runtime) -> None:
    with runtime.transaction(autocommit=True) as tx:
        # A dropped table leaves its oid behind, which after a restore could come to mean another table.
        tx.run(
            """UPDATE onefold.adopted_tables SET table_id = NULL
               WHERE table_id IS NOT NULL AND onefold.table_name(table_id) IS NULL"""
        )
        tx.run(f"SELECT onefold.set_events_switch(kind) {ADOPTED} AND events")
        missing = tx.column(f"SELECT onefold.missing_triggers(a) {ADOPTED}")
    for statement in missing:
        # The application's writes queue behind this statement, so it gives up almost at once, until the next sweep.
        with suppress(errors.LockNotAvailable), runtime.transaction() as tx:
            tx.run("SET LOCAL lock_timeout = '100ms'")
            tx.run(escaped(statement))


def makes_events(tx: Tx) -> bool:
    """Whether any table's triggers may put events in the outbox, which they do without a nudge."""
    switch = "to_regclass('onefold.events_switch_' || number)"
    return bool(tx.value(f"SELECT true {ADOPTED} AND pg_sequence_last_value({switch}) = 1"))
