"""Runs plain SQL with named parameters, and gives the result in the shape that the caller asks for."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg.types.json import Json
from pydantic import BaseModel

from onefold.db import bulk
from onefold.db.senders import Reply, Sender, Statement
from onefold.db.sessions import Row

ROWS_WORTH_A_COPY = 100  # It takes one more round trip than an INSERT.

_column_types: dict[str, dict[str, str]] = {}


class Queries:
    """A dict parameter is sent as json, and a list as an array."""

    def __init__(self, sender: Sender, **bound: Any) -> None:
        self.connection = sender.connection
        self.sender = sender
        self._bound = bound

    def run(self, statement: Statement, /, **parameters: Any) -> None:
        self.sender.run(statement, self._bound | parameters)

    def count(self, statement: Statement, /, **parameters: Any) -> int:
        """The number of rows that the statement changed, which is how a conditional update says whether it applied."""
        self.sender.finish()
        return self.connection.execute(statement, self._bound | parameters).rowcount

    def ask(self, statement: Statement, /, **parameters: Any) -> Reply:
        """Like `rows`, for a caller that has more to send or to work out before it needs them."""
        return self.sender.ask(statement, self._bound | parameters)

    def rows(self, statement: Statement, /, **parameters: Any) -> list[Row]:
        return self.sender.ask(statement, self._bound | parameters)()

    def row(self, statement: Statement, /, **parameters: Any) -> Row | None:
        return next(iter(self.rows(statement, **parameters)), None)

    def column(self, statement: Statement, /, **parameters: Any) -> list[Any]:
        return [value for row in self.rows(statement, **parameters) for value in row.values()]

    def value(self, statement: Statement, /, **parameters: Any) -> Any:
        """The first column of the first row, or None without one."""
        row = self.row(statement, **parameters)
        return next(iter(row.values())) if row else None

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        """Inserts any number of rows with the same keys into one of our tables, in one statement."""
        if not rows:
            return
        columns = ", ".join(rows[0])
        if len(rows) < ROWS_WORTH_A_COPY:
            self.run(f"INSERT INTO onefold.{table} ({columns}) SELECT {columns} FROM {rows_of(table)}", rows=Json(rows))
        else:
            text = bulk.copy_text(rows, self._types_of(table))
            self.sender.copy(f"COPY onefold.{table} ({columns}) FROM STDIN", text)

    def commit(self) -> None:
        """Commits the work so far, so that no lock is held during a network call. The next statement begins anew."""
        self.connection.commit()

    def ping(self) -> None:
        self.run("SELECT")

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block raises, undoes its work and releases its locks, and the transaction can go on."""
        with self._sending_by(Sender(self.connection)):  # No error may arrive from outside the block, or after it.
            self.run("SAVEPOINT step")
            try:
                yield
            except Exception:
                if not self.connection.closed:
                    self.run("ROLLBACK TO step")
                    self.run("RELEASE step")
                raise
            self.run("RELEASE step")

    @contextmanager
    def _sending_by(self, sender: Sender) -> Iterator[None]:
        self.sender.finish()
        before, self.sender = self.sender, sender
        try:
            yield
            sender.finish()
        finally:
            self.sender = before

    def _types_of(self, table: str) -> dict[str, str]:
        if table not in _column_types:
            columns = self.rows(bulk.COLUMN_TYPES, table=f"onefold.{table}")
            _column_types[table] = {column["name"]: column["type"] for column in columns}
        return _column_types[table]


def rows_of(table: str, parameter: str = "rows") -> str:
    """SQL that reads a `Json(rows)` parameter as rows of one of our tables."""
    return f"json_populate_recordset(NULL::onefold.{table}, %({parameter})s)"


def columns_of(model: type[BaseModel]) -> str:
    """SQL that lists the model's fields.

    A statement names its columns, because a prepared one that asks for all of them fails once a migration adds another.
    """
    return ", ".join(model.model_fields)


def assignments(columns: Iterable[str]) -> str:
    """SQL that sets each column to the parameter of the same name. The names are ours, never a request's."""
    return ", ".join(f"{column} = %({column})s" for column in columns)
