"""How imports, scans and merges are claimed, retried and swept up.

A job is a row that says it is unfinished. A worker claims one by taking an advisory lock, in a transaction that stays
open while it works. If the worker dies, Postgres releases the lock, and the next worker finds the job unfinished.

Several workers of a topic run side by side. Workspaces take turns, and none may have all the workers at once.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from onefold.edges import Topic
from onefold.errors import Refusal
from onefold.garbage_collection import rare_garbage_collection
from onefold.logs import log_fault
from onefold.runtime import Deadline, Runtime, Tx

WORKERS_PER_TOPIC = 4
WORKERS_PER_WORKSPACE = 2  # So a workspace's small job passes its large one, and the other workers are left to others.
RETRY_AFTER = timedelta(seconds=10)
LIST_AGAIN_SECONDS = 0.1  # Listing the jobs before each of many quick ones would take longer than doing them.

Outcome = Literal["worked", "failed", "taken", "workspace at its limit"]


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
        """In the order in which they should be taken, as far as fairness between workspaces allows."""

    @abstractmethod
    def run(self, claim: Tx, job: Job, deadline: Deadline) -> None:
        """Does the job, or a part of it. A `Refusal` fails it for good. After any other error it is tried again."""

    @abstractmethod
    def fail(self, runtime: Runtime, job: Job, reason: str) -> None: ...

    def work(self, runtime: Runtime, deadline: Deadline) -> datetime | None:
        """Takes the jobs in turn until none is left or time is short. Returns when to look again, if ever."""
        failed: set[str] = set()
        turns: dict[str, int] = {}
        while True:
            with runtime.transaction(autocommit=True) as tx:
                jobs = self.unfinished(tx)
            due = _in_fair_order([job for job in jobs if _is_due(job, tx.now) and job.id not in failed], turns)
            list_again, has_worked, at_their_limit = Deadline(LIST_AGAIN_SECONDS), False, set()
            for job in due:
                if job.workspace_id in at_their_limit:
                    continue
                outcome = self._attempt(runtime, job, deadline, call_another=not has_worked and job is not due[-1])
                if outcome == "workspace at its limit":
                    at_their_limit.add(job.workspace_id)
                elif outcome != "taken":
                    has_worked, turns[job.workspace_id] = True, max(turns.values(), default=0) + 1
                    if outcome == "failed":
                        failed.add(job.id)  # It is not worth taking again at once.
                    elif deadline.remaining() < self.seconds_needed:
                        with runtime.transaction(autocommit=True) as tx:
                            return tx.now if self.unfinished(tx) else None
                    if list_again.remaining() <= 0:
                        break
            if not has_worked:
                return tx.now + RETRY_AFTER if jobs else None

    def nudge_if_due(self, tx: Tx) -> None:
        """For the sweep, which makes up for a nudge or a worker that was lost."""
        if any(_is_due(job, tx.now) for job in self.unfinished(tx)):
            tx.nudge(self.topic)

    def _attempt(self, runtime: Runtime, job: Job, deadline: Deadline, *, call_another: bool) -> Outcome:
        """`call_another` wakes a worker for the jobs behind this one, whose nudges this worker may have used up."""
        try:
            with runtime.transaction(job.workspace_id, correlation_id=job.correlation_id) as claim:
                if not claim.try_lock(job.lock):
                    return "taken"
                if not any(claim.try_lock(f"{self.topic}/worker {n}") for n in range(WORKERS_PER_WORKSPACE)):
                    return "workspace at its limit"
                claim.stay_open_while_idle()
                if call_another:
                    runtime.nudge(self.topic)
                with rare_garbage_collection():
                    self.run(claim, job, deadline)
            return "worked"
        except Refusal as refusal:
            self.fail(runtime, job, refusal.detail)
        except Exception as error:
            log_fault("A job was cut short", error, job_id=job.id, correlation_id=job.correlation_id)
        return "failed"


def _in_fair_order(jobs: list[Job], turns: dict[str, int]) -> list[Job]:
    """Each workspace's first job comes before any second one, and the workspace with the latest turn comes last."""
    seen: Counter[str] = Counter()
    places = {}
    for job in jobs:
        seen[job.workspace_id] += 1
        places[job] = seen[job.workspace_id], turns.get(job.workspace_id, 0)
    return sorted(jobs, key=places.__getitem__)


def _is_due(job: Job, now: datetime) -> bool:
    return job.due_at is None or job.due_at <= now
