"""A pool of connections. It has no background thread, because a Lambda is frozen between calls."""

import logging
import select
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psycopg

from onefold.db.connect import Connection, is_read_only, open_session

logging.getLogger("psycopg").disabled = True  # Its warnings quote the server's errors, and those quote rows.

MAX_IDLE_SECONDS = 120  # A NAT gateway drops an idle flow without telling either end.

# Postgres keeps a prepared statement's plan until the table is next analyzed, which may take a minute. A plan that
# reads the whole of a small table would be kept all the while that an import or a backlog fills it.
MAX_PLAN_AGE_SECONDS = 1


@dataclass
class _Pooled:
    connection: Connection
    last_used: float
    plans_discarded: float


class Database:
    """Safe to share between threads, but not across a fork."""

    def __init__(
        self,
        url: str | Callable[[], str],
        statement_timeout_seconds: int = 300,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """A callable `url` is asked again for each new connection, which lets a rotated password take effect."""
        self._url = url
        self._statement_timeout = statement_timeout_seconds
        self._clock = clock
        self._idle: deque[_Pooled] = deque()

    @contextmanager
    def transaction(self, *, autocommit: bool = False) -> Iterator[Connection]:
        """Lends a connection, and commits when the block ends or rolls back if it raises."""
        pooled = self._reuse() or _Pooled(self.connect(), self._clock(), self._clock())
        connection = pooled.connection
        try:
            self._discard_old_plans(pooled)
            if connection.autocommit != autocommit:
                connection.autocommit = autocommit
            yield connection
            if not _is_idle(connection):
                connection.commit()
        except BaseException as error:
            with suppress(psycopg.Error):
                connection.rollback()
            if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                connection.close()  # After a failover, a new connection will reach the new writer.
                raise psycopg.OperationalError("The database has become read-only.") from error
            raise
        finally:
            if _is_idle(connection):
                pooled.last_used = self._clock()
                self._idle.append(pooled)
            else:
                connection.close()

    def connect(self) -> Connection:
        """A new connection in autocommit mode, which the caller must close."""
        if isinstance(self._url, str):
            return open_session(self._url, self._statement_timeout)
        try:
            return open_session(self._url(), self._statement_timeout)
        except psycopg.errors.ConnectionTimeout:
            raise
        except psycopg.OperationalError:  # The password may have been rotated since it was fetched.
            return open_session(self._url(), self._statement_timeout)

    def close(self, keep: int = 0) -> None:
        """Closes the idle connections, but for the `keep` that were used last."""
        with suppress(IndexError):  # Another thread took the last one.
            while len(self._idle) > keep:
                self._idle.popleft().connection.close()

    def close_idle(self, seconds: float) -> None:
        """Closes the connections that a burst left behind, and keeps the last one used."""
        with suppress(IndexError):  # Other threads have taken the rest.
            while len(self._idle) > 1 and self._clock() - self._idle[0].last_used > seconds:
                self._idle.popleft().connection.close()

    def _reuse(self) -> _Pooled | None:
        while True:
            try:
                pooled = self._idle.pop()
            except IndexError:
                return None
            is_recent = self._clock() - pooled.last_used < MAX_IDLE_SECONDS
            if is_recent and not _was_closed_by_server(pooled.connection) and not is_read_only(pooled.connection):
                return pooled
            pooled.connection.close()

    def _discard_old_plans(self, pooled: _Pooled) -> None:
        if self._clock() - pooled.plans_discarded > MAX_PLAN_AGE_SECONDS:
            pooled.connection.autocommit = True
            pooled.connection.execute("DISCARD PLANS", prepare=False)
            pooled.plans_discarded = self._clock()


def _is_idle(connection: Connection) -> bool:
    return connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE


def _was_closed_by_server(connection: Connection) -> bool:
    """An idle connection has something to read only when the server has closed it. Asking costs no round trip."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))
