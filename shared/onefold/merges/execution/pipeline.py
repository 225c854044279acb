"""A transaction for the merge's many small statements, which waits for Postgres only when it needs a result.

All the statements that are sent in between share one round trip. The price is that an error arrives late, while some
later statement is waited for. So the pipeline notes the stage that sent each statement, and reports the failed one's.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg import Cursor

from onefold.db import Connection, Row
from onefold.merges.execution.failures import Stage
from onefold.runtime import Runtime, Tx


class StageFailed(Exception):
    def __init__(self, merge_id: str, stage: Stage, error: Exception) -> None:
        super().__init__(merge_id, stage.step)
        self.merge_id = merge_id
        self.stage = stage
        self.error = error


@contextmanager
def pipelined(runtime: Runtime) -> Iterator["PipelinedTx"]:
    """The caller sends BEGIN and COMMIT as statements, so that they cost no round trips of their own.

    An error rolls back whatever was not committed. If a stage had begun by then, it is raised as `StageFailed`.
    """
    pipeline = None
    try:
        with runtime.database.transaction(autocommit=True) as connection, _Pipeline(connection) as pipeline:
            tx = PipelinedTx(runtime, pipeline)
            yield tx
    except Exception as error:
        if pipeline and pipeline.stage:
            raise StageFailed(*pipeline.stage, error) from error
        raise
    tx.run_follow_ups()


class PipelinedTx(Tx):
    """`run` and `insert` return at once. Every method that gives a result waits for all that was sent."""

    def __init__(self, runtime: Runtime, pipeline: "_Pipeline") -> None:
        super().__init__(runtime, pipeline.connection)
        self._pipeline = pipeline

    def begin_stage(self, merge_id: str, stage: Stage) -> None:
        self._pipeline.stage = merge_id, stage

    def run(self, statement: str, /, **parameters: Any) -> None:
        self._pipeline.send(statement, self._bound | parameters)

    def rows_later(self, statement: str, /, **parameters: Any) -> Callable[[], list[Row]]:
        """Sends a query now, and returns a function that waits for its rows."""
        cursor = self._pipeline.send(statement, self._bound | parameters)

        def rows() -> list[Row]:
            self._pipeline.wait()
            return cursor.fetchall()

        return rows

    @contextmanager
    def savepoint(self) -> Iterator[Callable[[], None]]:
        """Waits at both ends, so that the errors which are raised from the block are exactly its own."""
        self._pipeline.wait()
        with super().savepoint() as undo, self._pipeline:
            yield undo

    def _execute(self, statement: str, parameters: Row) -> Cursor[Row]:
        cursor = self._pipeline.send(statement, self._bound | parameters)
        self._pipeline.wait()
        return cursor

    def _copy(self, table: str, rows: Sequence[Row]) -> None:
        self._pipeline.wait()  # Postgres allows no COPY in pipeline mode.
        super()._copy(table, rows)


class _Pipeline:
    """The connection is in psycopg's pipeline mode from the first `send` until the next `wait`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.stage: tuple[str, Stage] | None = None
        """The merge and the stage that are under way. After an error, those of the statement that caused it."""
        self._pipeline_mode = ExitStack()
        self._unanswered: list[tuple[Cursor[Row], tuple[str, Stage] | None]] = []

    def __enter__(self) -> "_Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        """Waits even if the block raised, because an earlier statement may have failed, and is then the real cause."""
        self.wait()

    def send(self, statement: str, parameters: Row) -> Cursor[Row]:
        if not self._unanswered:
            self._pipeline_mode.enter_context(self.connection.pipeline())
        cursor = self.connection.cursor()
        self._unanswered.append((cursor, self.stage))
        try:
            return cursor.execute(statement, parameters)
        except psycopg.Error:
            self._find_failed_stage()
            raise

    def wait(self) -> None:
        try:
            self._pipeline_mode.close()
        except psycopg.Error:
            self._find_failed_stage()
            raise
        self._unanswered.clear()

    def _find_failed_stage(self) -> None:
        """Once every reply is in, the first statement without a result is the one that failed."""
        with suppress(psycopg.Error):  # Postgres skipped the statements after it, and each of them raises too.
            self._pipeline_mode.close()
        self.stage = next((stage for cursor, stage in self._unanswered if cursor.pgresult is None), self.stage)
        self._unanswered.clear()
