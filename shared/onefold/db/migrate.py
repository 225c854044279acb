"""Brings the schema up to date. Migrations go forward only, and all pending ones commit together."""

import hashlib
from pathlib import Path

from onefold.db.connections import Database
from onefold.db.queries import Queries
from onefold.errors import Conflict

MIGRATIONS = Path(__file__).with_name("migrations")
OLDEST_POSTGRES = 15

CREATE_MIGRATIONS_TABLE = """
    CREATE TABLE onefold.migrations (
        name text PRIMARY KEY, checksum text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now()
    )
"""


def migrate(database: Database, folder: Path = MIGRATIONS) -> list[str]:
    """Applies what is pending and returns its names. Any number of processes may call this at once."""
    scripts = {path.name: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.sql"))}
    with database.transaction() as connection:
        db = Queries(connection)
        _check_server(db)
        db.run("SELECT pg_advisory_xact_lock(hashtextextended('onefold/migrate', 0))")
        db.run("SET LOCAL lock_timeout = '10s'")  # DDL that waits for a lock holds up all the traffic behind it.
        applied = _applied(db)
        _check_history(applied, scripts)
        pending = [name for name in scripts if name not in applied]
        for name in pending:
            connection.execute(scripts[name])
            db.insert("migrations", [{"name": name, "checksum": _checksum(scripts[name])}])
    return pending


def _check_server(db: Queries) -> None:
    version, encoding = db.connection.info.server_version // 10_000, db.value("SHOW server_encoding")
    if version < OLDEST_POSTGRES:
        raise Conflict(f"Onefold needs Postgres {OLDEST_POSTGRES} or later, and this is {version}.")
    if encoding != "UTF8":
        raise Conflict(f"Onefold needs a database in UTF8, and this one is in {encoding}.")


def _applied(db: Queries) -> dict[str, str]:
    if not db.value("SELECT 1 FROM pg_namespace WHERE nspname = 'onefold'"):
        db.run("CREATE SCHEMA onefold")  # Even with IF NOT EXISTS, this needs a right that the role may lack.
    if not db.value("SELECT 1 FROM pg_tables WHERE schemaname = 'onefold' AND tablename = 'migrations'"):
        db.run(CREATE_MIGRATIONS_TABLE)
    return {row["name"]: row["checksum"] for row in db.rows("SELECT name, checksum FROM onefold.migrations")}


def _check_history(applied: dict[str, str], scripts: dict[str, str]) -> None:
    for name, checksum in applied.items():
        if name not in scripts:
            raise Conflict(f"The database was upgraded by a newer Onefold: it has the migration {name}.")
        if checksum != _checksum(scripts[name]):
            raise Conflict(f"The migration {name} differs from the one that was applied to this database.")


def _checksum(script: str) -> str:
    return hashlib.sha256(script.encode()).hexdigest()
