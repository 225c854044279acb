"""Opens a database for a command: up to date, and with its failures put in plain words."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg

from onefold.adoption import upgrade
from onefold.db import Connection, Database
from onefold.errors import Refusal
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold_cli.errors import CommandError
from onefold_cli.host.edges import build_runtime
from onefold_cli.host.folder import DataFolder


@contextmanager
def migrated_runtime(folder: DataFolder, settings: Settings, url: str) -> Iterator[Runtime]:
    runtime = build_runtime(folder, settings, url)
    with explained(url), closing(runtime.database):
        upgrade(runtime.database)
        yield runtime


@contextmanager
def rehearsal(folder: DataFolder, settings: Settings, url: str) -> Iterator[Runtime]:
    """Like `migrated_runtime`, but all that it does is rolled back, the migrations too.

    It holds its locks until the block ends, so ask the user nothing inside it.
    """
    runtime = build_runtime(folder, settings, url)
    with explained(url), runtime.database.connect() as connection, connection.transaction(force_rollback=True):
        runtime.database = _InOneTransaction(url, connection)
        upgrade(runtime.database)
        yield runtime


class _InOneTransaction(Database):
    """Each of its transactions is only a savepoint in the one that the connection has open."""

    def __init__(self, url: str, connection: Connection) -> None:
        super().__init__(url)
        self._connection = connection

    @contextmanager
    def transaction(self, *, autocommit: bool = False) -> Iterator[Connection]:
        with self._connection.transaction():
            yield self._connection


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turns what a domain refuses, and a database that cannot be used, into one clear line."""
    try:
        psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.ProgrammingError:  # Its message may quote the password.
        raise CommandError("The database's URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.") from None
    try:
        yield
    except Refusal as refusal:
        raise CommandError(refusal.detail) from None
    except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
        raise CommandError(f"The database cannot be used: {str(error).splitlines()[0]}") from None
