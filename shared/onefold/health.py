"""Whether the database can be written, found out in a few seconds even when it does not answer at all."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

import psycopg

from onefold.runtime import Runtime

T = TypeVar("T")

PATIENCE_SECONDS = 2.0


class Probe(Generic[T]):
    """Asks the database something on a thread of its own, so that the caller can stop waiting.

    No timeout of Postgres's covers a frozen server, or a commit that waits for a replica. Callers share a question that
    is still unanswered, so however often they ask, each process has one thread and one connection waiting.
    """

    def __init__(self, ask: Callable[[Runtime], T]) -> None:
        self._ask = ask
        self._lock = threading.Lock()
        self._answer: Future[T] | None = None

    def __call__(self, runtime: Runtime) -> T:
        """Raises `OperationalError` if the database refuses, or takes too long."""
        with self._lock:
            if self._answer is None or self._answer.done():
                self._answer = Future()
                threading.Thread(target=self._run, args=(runtime, self._answer), daemon=True).start()
            answer = self._answer
        try:
            return answer.result(PATIENCE_SECONDS)
        except psycopg.OperationalError:
            raise
        except (TimeoutError, psycopg.Error) as error:
            raise psycopg.OperationalError("The database refused, or did not answer in time.") from error

    def _run(self, runtime: Runtime, answer: Future[T]) -> None:
        try:
            answer.set_result(self._ask(runtime))
        except Exception as error:
            answer.set_exception(error)


def write_a_row(runtime: Runtime) -> None:
    """Anyone may call /health, so one write vouches for a whole second. Rights and read-only mode count every time."""
    with runtime.transaction(autocommit=True) as tx:
        tx.run(
            """INSERT INTO onefold.health_checks (written_at) SELECT %(now)s WHERE NOT EXISTS (
                   SELECT FROM onefold.health_checks WHERE abs(extract(epoch FROM written_at - %(now)s)) < 1
               ) ON CONFLICT (single) DO UPDATE SET written_at = excluded.written_at"""
        )


require_writable = Probe(write_a_row)
