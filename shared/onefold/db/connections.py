"""Connections, kept between uses. There is no background thread, because a Lambda is frozen between calls."""

import logging
import select
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.rows import dict_row
from psycopg.types.json import JsonDumper, set_json_dumps, set_json_loads
from pydantic_core import from_json, to_json

Row = dict[str, Any]
Connection = psycopg.Connection[Row]

logging.getLogger("psycopg").disabled = True  # Its warnings quote the server's errors, and those quote rows.

CONNECT_TIMEOUT_SECONDS = 3
MAX_IDLE_SECONDS = 120  # A NAT gateway drops an idle flow without telling either end.

# Every statement of ours is written for an index. Without the last setting, a plan that was cached while a queue
# table was empty would go on scanning it after it had filled.
SESSION = """
    SET timezone = 'UTC';
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '{timeout}s';
    SET idle_in_transaction_session_timeout = '5min';
    SET client_connection_check_interval = '5s';
    SET tcp_keepalives_idle = 60;
    SET jit = off;
    SET enable_seqscan = off
"""


class Database:
    """Safe to share between threads, but not across a fork."""

    def __init__(self, url: str | Callable[[], str], statement_timeout_seconds: int = 300) -> None:
        """A callable `url` is asked again for each new connection, which lets a rotated password take effect."""
        self._url = url
        self._session = SESSION.format(timeout=statement_timeout_seconds)
        self._idle: deque[tuple[Connection, float]] = deque()

    @contextmanager
    def transaction(self, *, autocommit: bool = False) -> Iterator[Connection]:
        connection = self._reuse() or self.connect()
        try:
            if connection.autocommit != autocommit:
                connection.autocommit = autocommit
            yield connection
            connection.commit()
        except BaseException:
            with suppress(psycopg.Error):
                connection.rollback()
            raise
        finally:
            if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()

    def connect(self) -> Connection:
        """A new connection, which the caller must close."""
        if isinstance(self._url, str):
            return self._connect(self._url)
        try:
            return self._connect(self._url())
        except psycopg.errors.ConnectionTimeout:
            raise
        except psycopg.OperationalError:
            return self._connect(self._url())  # The password may have been rotated since it was fetched.

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _connect(self, url: str) -> Connection:
        connection = psycopg.connect(
            url,
            row_factory=dict_row,
            application_name="onefold",
            client_encoding="utf8",
            connect_timeout=CONNECT_TIMEOUT_SECONDS,
            keepalives_idle=30,
            tcp_user_timeout=10_000,
        )
        set_json_dumps(to_json, connection)
        set_json_loads(from_json, connection)
        connection.adapters.register_dumper(dict, JsonDumper)
        connection.execute(self._session)
        connection.commit()
        return connection

    def _reuse(self) -> Connection | None:
        while True:
            try:
                connection, idle_since = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - idle_since < MAX_IDLE_SECONDS and not _was_hung_up_on(connection):
                return connection
            connection.close()


def _was_hung_up_on(connection: Connection) -> bool:
    """An idle connection has something to read only when the server has said goodbye. Asking costs no round trip."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))
