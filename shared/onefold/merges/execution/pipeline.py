"""A transaction for the merge's many small statements, which waits for Postgres only when it needs a result.

All the statements that are sent in between share one round trip. The price is that an error arrives late, while some
later statement is waited for. So the pipeline notes the stage that sent each statement, and reports the failed one's.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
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
        with runtime.database.transaction(autocommit=True) as connection, closing(_Pipeline(connection)) as pipeline:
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
        sent = self._pipeline.send(statement, self._bound | parameters, wants_rows=True)

        def rows() -> list[Row]:
            self._pipeline.wait()
            if sent.rows is None:
                raise psycopg.ProgrammingError("The query has no rows, since it or an earlier statement failed.")
            return sent.rows

        return rows

    @contextmanager
    def savepoint(self) -> Iterator[Callable[[], None]]:
        """Waits at both ends, so that the errors which are raised from the block are exactly its own."""
        self._pipeline.wait()
        with super().savepoint() as undo, closing(self._pipeline):
            yield undo

    def _execute(self, statement: str, parameters: Row) -> Cursor[Row]:
        sent = self._pipeline.send(statement, self._bound | parameters)
        self._pipeline.wait()
        return sent.cursor

    def _copy(self, table: str, columns: list[str], rows: Iterable[Row]) -> None:
        self._pipeline.close()  # Postgres allows no COPY in pipeline mode.
        super()._copy(table, columns, rows)


@dataclass(slots=True)
class _Sent:
    statement: str
    cursor: Cursor[Row]
    stage: tuple[str, Stage] | None
    wants_rows: bool
    rows: list[Row] | None = None


class _Pipeline:
    """The connection is in psycopg's pipeline mode from the first `send` until `close`, and again after the next."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.stage: tuple[str, Stage] | None = None
        """The merge and the stage that are under way. After an error, those of the statement that caused it."""
        self._mode: psycopg.Pipeline | None = None
        self._exits = ExitStack()
        self._unanswered: list[_Sent] = []
        self._answered: dict[str, list[_Sent]] = defaultdict(list)

    def send(self, statement: str, parameters: Row, *, wants_rows: bool = False) -> _Sent:
        """A cursor that runs the very same string again keeps its adapters, which saves an eighth of Python's time."""
        self._mode = self._mode or self._exits.enter_context(self.connection.pipeline())
        if earlier := self._answered[statement]:
            last = earlier.pop()
            sent = _Sent(last.statement, last.cursor, self.stage, wants_rows)
        else:
            sent = _Sent(statement, self.connection.cursor(), self.stage, wants_rows)
        self._unanswered.append(sent)
        self._tracing_errors(lambda: sent.cursor.execute(sent.statement, parameters))
        return sent

    def wait(self) -> None:
        if self._mode and self._unanswered:
            self._tracing_errors(self._mode.sync)
            self._take_answers()

    def close(self) -> None:
        """Waits too. If the caller has raised and a statement failed before that, the earlier error wins."""
        self._mode = None
        self._tracing_errors(self._exits.close)
        self._take_answers()

    def _take_answers(self) -> None:
        """Rows are fetched now, since the cursor may have run again by the time they are asked for."""
        answered, self._unanswered = self._unanswered, []
        for sent in answered:
            if sent.wants_rows and sent.cursor.pgresult is not None:
                sent.rows = sent.cursor.fetchall()
            self._answered[sent.statement].append(sent)

    def _tracing_errors(self, action: Callable[[], object]) -> None:
        try:
            action()
        except psycopg.Error:
            self._mode = None
            with suppress(psycopg.Error):  # Postgres skipped the statements after the failed one, and each raises too.
                self._exits.close()
            # Now that every reply is in, the first statement without a result is the one that failed.
            self.stage = next((each.stage for each in self._unanswered if each.cursor.pgresult is None), self.stage)
            self._take_answers()
            raise
