"""The migrations from release 0.1's schema, on a large workspace: the time of each, and the tables that it locks.

The workspace is today's, copied into the columns that release 0.1 had.
"""

import argparse
from functools import partial

import large_workspace
import psycopg
import stopwatch

from onefold.db.migrate import MIGRATIONS
from onefold_cli.host.postgres import embedded_postgres

MIGRATIONS_OF_FIRST_RELEASE = 11
SHOWN_FROM_SECONDS = 0.1

# Each schema has enum types of its own, so such a value is copied as text.
SHARED_COLUMNS = """
    SELECT table_name, string_agg(quote_ident(column_name), ', '), string_agg(
        quote_ident(column_name)
        || CASE old.udt_schema WHEN 'onefold' THEN '::text::onefold.' || old.udt_name ELSE '' END, ', ')
    FROM information_schema.columns old JOIN information_schema.columns new USING (table_name, column_name)
    JOIN pg_tables ON (schemaname, tablename) = (old.table_schema, table_name)
    WHERE old.table_schema = 'onefold' AND new.table_schema = 'today' AND old.is_generated = 'NEVER' GROUP BY 1"""
LOCKED = """
    SELECT DISTINCT relname || CASE WHEN mode = 'AccessExclusiveLock' THEN '' ELSE ' (writes)' END
    FROM pg_locks JOIN pg_class ON pg_class.oid = relation
    WHERE pid = pg_backend_pid() AND mode ~ 'ShareLock|ShareRow|AccessExclusive' AND mode !~ 'AccessShare|RowShare'
      AND relname IN ('contacts', 'events', 'deliveries', 'audit')"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    large_workspace.add_options(parser)
    stopwatch.add_option(parser)
    options = parser.parse_args()
    scripts = [(path.name, path.read_text()) for path in sorted(MIGRATIONS.glob("*.sql"))]
    with (
        large_workspace.data_folder(options.contacts, options.keep) as data,
        embedded_postgres(data) as url,
        psycopg.connect(url, autocommit=True) as connection,
    ):
        go_back(connection, scripts[:MIGRATIONS_OF_FIRST_RELEASE])
        print(f"{options.contacts:,} contacts; a table stays locked until the last migration commits")
        upgrade(connection, scripts[MIGRATIONS_OF_FIRST_RELEASE:])


def go_back(connection: psycopg.Connection, scripts: list[tuple[str, str]]) -> None:
    connection.execute("ALTER SCHEMA onefold RENAME TO today; CREATE SCHEMA onefold")
    for _, script in scripts:
        connection.execute(script)
    connection.execute("SET session_replication_role = replica")  # The copies need no check of their keys.
    for table, columns, values in connection.execute(SHARED_COLUMNS).fetchall():
        with large_workspace.indexed_afterwards(connection, table):
            connection.execute(
                f"INSERT INTO onefold.{table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {values} FROM today.{table}"
            )
    connection.execute("RESET session_replication_role; DROP SCHEMA today CASCADE")
    connection.execute("VACUUM ANALYZE")
    connection.execute("CHECKPOINT")


def upgrade(connection: psycopg.Connection, scripts: list[tuple[str, str]]) -> None:
    total, locked = 0.0, set()
    with connection.transaction():
        for name, script in scripts:
            elapsed = stopwatch.seconds(partial(connection.execute, script))
            total += elapsed
            newly_locked = {table for (table,) in connection.execute(LOCKED)} - locked
            locked |= newly_locked
            if newly_locked or elapsed >= SHOWN_FROM_SECONDS:
                print(f"  {name:32} {elapsed:6.1f} s  {', '.join(sorted(newly_locked))}")
    print(f"  {'All':32} {total:6.1f} s")


if __name__ == "__main__":
    main()
