"""Keeps what Onefold has added to adopted tables in step with the user's migrations, and with subscriptions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from psycopg import errors

from onefold.db.identifiers import escaped, quoted
from onefold.runtime import Runtime, Tx
from onefold.sources.tables import definition

ADOPTED = "FROM onefold.adopted_tables a WHERE unadopted_at IS NULL AND table_id IS NOT NULL"
SWITCH = "to_regclass('onefold.events_switch_' || number)"


def sweep(runtime: Runtime) -> None:
    with runtime.transaction(autocommit=True) as tx:
        # A dropped table leaves its oid behind, which after a restore could come to mean another table.
        tx.run(
            """UPDATE onefold.adopted_tables SET table_id = NULL
               WHERE table_id IS NOT NULL AND onefold.table_name(table_id) IS NULL"""
        )
        tx.run(f"SELECT onefold.set_events_switch(kind) {ADOPTED} AND events")
        missing = tx.rows(f"SELECT kind, marks_absorbed, (onefold.missing_triggers(a)).statement {ADOPTED}")
    refusal = None
    for row in missing:
        try:
            with _unless_locked(runtime) as tx:
                tx.run(escaped(row["statement"]))
        except errors.InsufficientPrivilege as error:
            refusal = error  # The other tables must still get theirs.
    for kind in {row["kind"] for row in missing if row["marks_absorbed"]}:
        _move_late_rows(runtime, kind)
    if refusal:
        raise refusal


@contextmanager
def _unless_locked(runtime: Runtime) -> Iterator[Tx]:
    """The application's writes may queue behind this transaction, so it gives up almost at once."""
    with suppress(errors.LockNotAvailable), runtime.transaction() as tx:
        tx.run("SET LOCAL lock_timeout = '100ms'")
        yield tx


def _move_late_rows(runtime: Runtime, kind: str) -> None:
    """Until a new foreign key had its trigger, rows could come to point at an absorbed row that was only marked.

    A row that cannot move stays where it is, and `onefold check` lists it.
    """
    table = None
    with _unless_locked(runtime) as tx:
        table = definition.read(tx, kind)
    if not table or table.problem or table.lost_column:
        return
    absorbed = f"""SELECT {table.key} FROM {table.table} t
                   JOIN onefold.aliases a ON a.id = %(kind)s::text || ':' || {table.key}::text COLLATE "C"
                   WHERE NOT ({table.is_live})"""
    for other in table.referencing:
        for name in (each.key_column for each in other.references if each.key_column and not each.is_registered):
            column, counts = quoted(name), table.is_live if other.holds_the_records else "true"
            with suppress(errors.DatabaseError), _unless_locked(runtime) as tx:
                tx.run(
                    f"""UPDATE {other.table} t
                        SET {column} = onefold.resolve(%(kind)s, t.{column}::text)::{table.target.key_type}
                        WHERE t.{column} = ANY(ARRAY({absorbed})) AND {counts}""",
                    kind=kind,
                )


def makes_events(tx: Tx) -> bool:
    """Whether any table's triggers may put events in the outbox, which they do without a nudge."""
    return bool(tx.value(f"SELECT true {ADOPTED} AND onefold.is_switched_on({SWITCH})"))
