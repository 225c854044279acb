"""How imports, scans and merges are claimed, retried and swept up.

A job is a row that says it is unfinished. A worker claims one by taking an advisory lock, in a transaction that stays
open while it works. If the worker dies, Postgres releases the lock, and the next worker finds the job unfinished.
"""

import gc
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from onefold.edges import Topic
from onefold.errors import Refusal
from onefold.logs import log_fault
from onefold.runtime import Deadline, Runtime, Tx

RETRY_AFTER = timedelta(seconds=10)
OBJECTS_BETWEEN_COLLECTIONS = 100_000


@dataclass(frozen=True)
class Job:
    id: str
    lock: str
    """Jobs of one workspace that name the same lock never run at once."""
    workspace_id: str = ""
    correlation_id: str = ""
    due_at: datetime | None = None


class Jobs(ABC):
    """The jobs of one topic. A subclass says where they are stored and how one is done."""

    topic: Topic
    seconds_needed: float = 0
    """With less time left than this, a worker takes on no further job."""

    @abstractmethod
    def unfinished(self, tx: Tx) -> list[Job]:
        """In the order in which they should be taken."""

    @abstractmethod
    def run(self, claim: Tx, job: Job, deadline: Deadline) -> None:
        """Does the job, or a part of it. A `Refusal` fails it for good. After any other error it is tried again."""

    @abstractmethod
    def fail(self, runtime: Runtime, job: Job, reason: str) -> None: ...

    def work(self, runtime: Runtime, deadline: Deadline) -> datetime | None:
        """Takes the jobs in turn until none is left or time is short. Returns when to look again, if ever."""
        passed_over: set[str] = set()
        while True:
            with runtime.transaction(autocommit=True) as tx:
                jobs = self.unfinished(tx)
            due = [job for job in jobs if _is_due(job, tx.now) and job.id not in passed_over]
            if not due:
                return tx.now + RETRY_AFTER if jobs else None
            for job in due:
                if not self._attempt(runtime, job, deadline):
                    passed_over.add(job.id)
                elif deadline.remaining() < self.seconds_needed:
                    with runtime.transaction(autocommit=True) as tx:
                        return tx.now if self.unfinished(tx) else None

    def nudge_if_due(self, tx: Tx) -> None:
        """For the sweep, which makes up for a nudge or a worker that was lost."""
        if any(_is_due(job, tx.now) for job in self.unfinished(tx)):
            tx.nudge(self.topic)

    def _attempt(self, runtime: Runtime, job: Job, deadline: Deadline) -> bool:
        """False if another worker has the job, or if it failed, and so is not worth taking again at once."""
        try:
            with runtime.transaction(job.workspace_id, correlation_id=job.correlation_id) as claim:
                if not claim.try_lock(job.lock):
                    return False
                claim.run("SET LOCAL idle_in_transaction_session_timeout = '20min'")  # Longer than any job may take.
                with _rare_garbage_collection():
                    self.run(claim, job, deadline)
            return True
        except Refusal as refusal:
            self.fail(runtime, job, refusal.detail)
        except Exception as error:
            log_fault("A job was cut short", error, job_id=job.id, correlation_id=job.correlation_id)
        return False


def _is_due(job: Job, now: datetime) -> bool:
    return job.due_at is None or job.due_at <= now


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """A job makes millions of objects and hardly any cycles. The usual search for those would slow it by a tenth."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
