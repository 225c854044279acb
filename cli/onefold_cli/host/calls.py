"""A request on its thread, and the runtime that lets the dispatcher see its workspace and take away its connections."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Self

import psycopg

from onefold.db import Connection, Database
from onefold.runtime import SYSTEM, Runtime, Tx


class NoRoom(BaseException):
    """The request's workspace has its share of the threads. It is no `Exception`, so that it passes the handler."""


class Call:
    def __init__(self, admit: Callable[[Self, str], None]) -> None:
        """`admit` is told the workspace as the caller's transaction begins, and may raise `NoRoom`."""
        self.admit = admit
        self.was_aborted = False
        self._connections: list[Connection] = []
        self._lock = threading.Lock()

    def abort(self) -> None:
        """Cuts the call off from Postgres, which rolls back what was not committed, just as if its process had died."""
        with self._lock:
            self.was_aborted = True
            for connection in self._connections:
                with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as copy:
                    copy.shutdown(socket.SHUT_RDWR)  # Unlike closing, this is safe while a thread is using it.

    def hold(self, connection: Connection) -> None:
        with self._lock:
            if self.was_aborted:
                raise psycopg.OperationalError("The request ran out of time.")
            self._connections.append(connection)

    def release(self, connection: Connection) -> None:
        with self._lock:
            self._connections.remove(connection)


CURRENT_CALL: ContextVar[Call] = ContextVar("call")
_NO_CALL = Call(lambda *_: None)  # For a thread that a request has started.


class CallDatabase(Database):
    @contextmanager
    def transaction(self, *, autocommit: bool = False) -> Iterator[Connection]:
        call = CURRENT_CALL.get(_NO_CALL)
        with super().transaction(autocommit=autocommit) as connection:
            call.hold(connection)
            try:
                yield connection
                if not autocommit:
                    connection.commit()  # While it is held, since a deferred check may wait for a lock.
            finally:
                call.release(connection)


class CallRuntime(Runtime):
    def transaction(  # type: ignore[override]
        self, workspace_id: str = "", actor: str = SYSTEM, *rest: Any, **options: Any
    ) -> AbstractContextManager[Tx]:
        if workspace_id and actor != SYSTEM:
            call = CURRENT_CALL.get(_NO_CALL)
            call.admit(call, workspace_id)
        return super().transaction(workspace_id, actor, *rest, **options)
