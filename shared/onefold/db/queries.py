"""Runs plain SQL with named parameters, and gives the result in the shape that the caller asks for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

from psycopg import Cursor
from psycopg.types.json import Json
from pydantic import BaseModel

from onefold.db import bulk
from onefold.db.connect import Connection, Row

ROWS_WORTH_A_COPY = 100  # A COPY is quicker for each row, but takes one more round trip than an INSERT.


class Queries:
    """A dict parameter is sent as json, and a list as an array."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._cursor = connection.cursor()
        self._bound: Row = {}
        """The parameters that every statement gets."""

    def run(self, statement: str, /, **parameters: Any) -> None:
        self._execute(statement, parameters)

    def count(self, statement: str, /, **parameters: Any) -> int:
        """The number of rows that the statement changed, which is how a conditional update says whether it applied."""
        return self._execute(statement, parameters).rowcount

    def rows(self, statement: str, /, **parameters: Any) -> list[Row]:
        return self._execute(statement, parameters).fetchall()

    def rows_later(self, statement: str, /, **parameters: Any) -> Callable[[], list[Row]]:
        """Runs a query whose rows are needed only later. In a merge's pipeline, that saves a round trip."""
        rows = self.rows(statement, **parameters)
        return lambda: rows

    def row(self, statement: str, /, **parameters: Any) -> Row | None:
        return next(iter(self.rows(statement, **parameters)), None)

    def column(self, statement: str, /, **parameters: Any) -> list[Any]:
        return [value for row in self.rows(statement, **parameters) for value in row.values()]

    def value(self, statement: str, /, **parameters: Any) -> Any:
        """The first column of the first row, or None without one."""
        row = self.row(statement, **parameters)
        return next(iter(row.values())) if row else None

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        """Inserts any number of rows with the same keys into one of our tables, in one statement.

        Given a generator of many rows, Postgres writes the first while Python is still making the rest.
        """
        rest = iter(rows)
        first = list(islice(rest, ROWS_WORTH_A_COPY))
        if len(first) == ROWS_WORTH_A_COPY:
            self._copy(table, list(first[0]), chain(first, rest))
        elif first:
            columns = ", ".join(first[0])
            insert = f"INSERT INTO onefold.{table} ({columns}) SELECT {columns} FROM {rows_of(table)}"
            self.run(insert, rows=Json(first))

    def delete_unlocked(self, table: str, key: str, where: str, /, **parameters: Any) -> None:
        """Deletes rows that can as well go later, so it skips those that are locked. `where` may end in a LIMIT."""
        self.run(
            f"""WITH unlocked AS MATERIALIZED (SELECT {key} FROM onefold.{table} WHERE {where} FOR UPDATE SKIP LOCKED)
                DELETE FROM onefold.{table} WHERE {key} IN (SELECT {key} FROM unlocked)""",
            **parameters,
        )

    def clean_gin_indexes(self, table: str) -> None:
        """Comes before many searches. After a bulk write, each reads all the pending entries until they are filed."""
        self.run(
            """SELECT gin_clean_pending_list(c.oid) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
               WHERE indrelid = %(table)s::regclass AND indisvalid AND pg_has_role(relowner, 'USAGE')
                 AND relam = (SELECT oid FROM pg_am WHERE amname = 'gin')""",
            table=f"onefold.{table}",
        )

    def commit(self) -> None:
        """Commits the work so far, so that no lock is held during a network call. The next statement begins anew."""
        self.connection.commit()

    def ping(self) -> None:
        self.run("SELECT")

    @contextmanager
    def savepoint(self) -> Iterator[Callable[[], None]]:
        """If the block raises, undoes its work and releases its locks, and the transaction can go on.

        The block is handed a function that does the same at once, so that it can start over.
        """
        undo = partial(self.run, "ROLLBACK TO step")
        self.run("SAVEPOINT step")
        try:
            yield undo
        except Exception:
            if not self.connection.closed:
                undo()
                self.run("RELEASE step")
            raise
        self.run("RELEASE step")

    def _execute(self, statement: str, parameters: Row) -> Cursor[Row]:
        return self._cursor.execute(statement, self._bound | parameters)

    def _copy(self, table: str, columns: list[str], rows: Iterable[Row]) -> None:
        bulk.copy_rows(self.connection, table, columns, rows)


def rows_of(table: str) -> str:
    """SQL that reads a `Json(rows)` parameter as rows of one of our tables."""
    return f"json_populate_recordset(NULL::onefold.{table}, %(rows)s)"


def columns_of(model: type[BaseModel]) -> str:
    """SQL that lists the model's fields.

    A statement names its columns, because a prepared one that asks for all of them fails once a migration adds another.
    """
    return ", ".join(model.model_fields)


def assignments(columns: Iterable[str]) -> str:
    """SQL that sets each column to the parameter of the same name. The names are ours, never a request's."""
    return ", ".join(f"{column} = %({column})s" for column in columns)
