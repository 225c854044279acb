"""Two ways for a transaction's statements to reach Postgres. In each they run in the order given."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg import Cursor, sql

from onefold.db.sessions import Connection, Row

Statement = str | sql.Composed
Reply = Callable[[], list[Row]]
"""Gives a statement's rows, and waits for them if need be."""

NO_COUNT = -1


class Sender:
    """Waits for each statement's reply."""

    stage: Any = None
    """The caller's name for what it is doing."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._cursor = connection.cursor()

    def run(self, statement: Statement, parameters: Row) -> int:
        return self._cursor.execute(statement, parameters).rowcount

    def ask(self, statement: Statement, parameters: Row) -> Reply:
        rows = self._cursor.execute(statement, parameters).fetchall()
        return lambda: rows

    def copy(self, statement: str, text: bytes) -> None:
        with self._cursor.copy(statement) as copy:
            copy.write(text)

    def finish(self) -> None:
        """Waits for all that was sent, so that the connection is free for another sender."""


class Pipeline(Sender):
    """For many small statements: all that are sent before a reply is needed share one round trip.

    So an error may be raised by a later statement than its own. It puts back the `stage` in which it was caused.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._exits = ExitStack()
        self._pipeline: psycopg.Pipeline | None = None
        self._unanswered: list[tuple[Cursor[Row], Any]] = []

    def run(self, statement: Statement, parameters: Row) -> int:
        self._send(statement, parameters)
        return NO_COUNT

    def ask(self, statement: Statement, parameters: Row) -> Reply:
        cursor = self._send(statement, parameters)

        def rows() -> list[Row]:
            if self._pipeline and cursor.pgresult is None:
                self._wait(self._pipeline.sync)
            return cursor.fetchall()

        return rows

    def copy(self, statement: str, text: bytes) -> None:
        self.finish()  # A pipeline allows no COPY.
        Sender(self.connection).copy(statement, text)

    def finish(self) -> None:
        self._pipeline = None
        self._wait(self._exits.close)

    def _wait(self, for_replies: Callable[[], None]) -> None:
        try:
            for_replies()
        except psycopg.Error:
            self._go_back_to_failure()
            raise
        self._unanswered.clear()

    def _send(self, statement: Statement, parameters: Row) -> Cursor[Row]:
        if not self._pipeline:
            self._pipeline = self._exits.enter_context(self.connection.pipeline())
        cursor = self.connection.cursor()
        self._unanswered.append((cursor, self.stage))
        try:
            return cursor.execute(statement, parameters)
        except psycopg.Error:
            self._go_back_to_failure()
            raise

    def _go_back_to_failure(self) -> None:
        """Once every reply is in, the first statement without a result is the one that failed."""
        self._pipeline = None
        with suppress(psycopg.Error):  # The statements after it were skipped, and each says so.
            self._exits.close()
        self.stage = next((stage for cursor, stage in self._unanswered if cursor.pgresult is None), self.stage)
        self._unanswered.clear()


@contextmanager
def in_pipeline(connection: Connection) -> Iterator[Pipeline]:
    """A transaction on a connection in autocommit mode. Its BEGIN and its COMMIT cost no round trips of their own."""
    pipeline = Pipeline(connection)
    try:
        pipeline.run("BEGIN", {})
        yield pipeline
        pipeline.run("COMMIT", {})
    finally:
        pipeline.finish()  # If the block raised, a statement may have failed before that, and is then the cause.
