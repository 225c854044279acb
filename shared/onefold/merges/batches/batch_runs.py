"""Works through an approved batch, in the order of its plans, and with several merges at once where that is safe.

A run is one workflow's share of that work, and is named `<batch id>-<number>`. A batch gets a new run whenever the last
one has run out of time or crashed.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Event

import psycopg

from onefold.edges import Topic
from onefold.ids import new_id
from onefold.merges.batches import parallelism
from onefold.merges.execution import attempts, executor
from onefold.runtime import Deadline, Runtime, Tx

SECONDS_BETWEEN_REPORTS = 0.25  # Closing each job and waking the router each time would cost as much as the merges.
SECONDS_BETWEEN_OTHER_THREADS_REPORTS = 1
RUN_NAME = "id || '-' || run"

_NEXT_PLAN = f"""
    SELECT p.id, p.workspace_id, p.status, b.approved_by AS executed_by, b.correlation_id
    FROM onefold.merge_batches b, LATERAL (
        SELECT id, workspace_id, status FROM onefold.merge_plans
        WHERE batch_id = b.id AND id > %(after)s AND awaits_batch
        ORDER BY id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
    ) p
    WHERE b.id = %(batch_id)s AND b.{RUN_NAME} = %(workflow)s
"""


def batch_id_of(workflow: str) -> str | None:
    return workflow.rpartition("-")[0] or None


def start_next_run(tx: Tx, batch_id: str, *, after: str | None = None) -> None:
    """With `after`, does nothing unless that is still the batch's run. So two who see it end start only one more."""
    name = tx.value(
        f"""UPDATE onefold.merge_batches SET run = run + 1, run_started_at = %(now)s
            WHERE id = %(id)s AND status = 'running' AND {RUN_NAME} = coalesce(%(after)s, {RUN_NAME})
            RETURNING {RUN_NAME}""",
        id=batch_id,
        after=after,
    )
    if name:
        tx.after_commit(lambda: tx.runtime.workflows.start(name))


def merge_waiting_plans(runtime: Runtime, workflow: str, turn: Deadline, deadline: Deadline) -> bool:
    """Starts merges until the `turn` is over, and ends each before the `deadline`. Returns whether any are left."""
    run = _Run(runtime, workflow, turn, deadline)
    with runtime.transaction(autocommit=True) as tx:
        interrupted = attempts.open_attempts_of(tx, workflow)
    run.resume(interrupted)
    with parallelism.threads_for(runtime, run.batch_id) as threads, ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(run.join_in) for _ in range(threads - 1)]
        run.merge(SECONDS_BETWEEN_REPORTS)
    for thread in others:
        thread.result()
    with runtime.transaction() as tx:
        return not _finish_if_done(tx, workflow)


@dataclass
class _Run:
    """Any number of threads may work on it. Each takes the first plan that no other has."""

    runtime: Runtime
    workflow: str
    turn: Deadline
    deadline: Deadline
    broken: Event = field(default_factory=Event)
    """One thread has raised. The others stop too, so that the workflow soon hears of it."""

    @property
    def batch_id(self) -> str:
        return batch_id_of(self.workflow) or ""

    def join_in(self) -> None:
        """The batch does without a thread for which the database has no connection to spare."""
        try:
            with self.runtime.transaction(autocommit=True):
                pass
        except psycopg.OperationalError:
            return
        self.merge(SECONDS_BETWEEN_OTHER_THREADS_REPORTS)

    def merge(self, seconds_between_reports: float) -> None:
        try:
            last_plan_id: str | None = ""
            while last_plan_id is not None:
                own_ids: list[str] = []
                next_report = Deadline(min(seconds_between_reports, self.turn.remaining()))
                last_plan_id = self._merge_until(next_report, last_plan_id, own_ids)
                self._report(own_ids)
                if self._must_pause(self.turn):
                    break
        except BaseException:
            self.broken.set()
            raise

    def resume(self, interrupted: list[str]) -> None:
        """A crash or a lost connection may have come between an attempt's queueing and its merge."""
        for id in interrupted:
            executor.run_attempt(self.runtime, id, self.deadline)

    def _merge_until(self, pause: Deadline, after: str, own_ids: list[str]) -> str | None:
        """Tries the waiting plans after `after`, at least one. Returns the last one's id, or None if none is left.

        The id of each attempt is added to `own_ids`.
        """

        def new_ids() -> Iterator[str]:
            while True:
                own_ids.append(new_id("merge"))
                yield own_ids[-1]
                if self._must_pause(pause):
                    return

        quiet_runtime = replace(self.runtime, nudges=_NoNudges())
        while True:  # The executor returns early after a failure.
            last_plan_id = executor.merge_and_commit(quiet_runtime, new_ids(), self.deadline, self._queue_next, after)
            if last_plan_id is None or self._must_pause(pause):
                return last_plan_id
            after = last_plan_id

    def _queue_next(self, tx: Tx, merge_id: str, after: str) -> None:
        """A plan is queued only when its turn has come, so that cancelling the batch stops it between two merges."""
        attempts.queue(
            tx, merge_id, _NEXT_PLAN, workflow=self.workflow, started=True, batch_id=self.batch_id, after=after
        )

    def _report(self, own_ids: list[str]) -> None:
        """It resumes only this thread's attempts. Another thread's are open because that is about to merge them."""
        with self.runtime.transaction(autocommit=True) as tx:
            attempts.close_finished_jobs(tx)
            still_open = attempts.open_attempts_of(tx, self.workflow)
            tx.nudge(Topic.ROUTE)
        self.resume([id for id in still_open if id in own_ids])

    def _must_pause(self, pause: Deadline) -> bool:
        return pause.remaining() <= 0 or self.broken.is_set()


def _finish_if_done(tx: Tx, workflow: str) -> bool:
    """Returns whether this run has nothing more to do."""
    parameters = {"id": batch_id_of(workflow), "workflow": workflow}
    this_run = f"id = %(id)s AND status = 'running' AND {RUN_NAME} = %(workflow)s"
    tx.run(
        f"""UPDATE onefold.merge_batches SET status = 'finished' WHERE {this_run}
            AND NOT EXISTS (SELECT FROM onefold.merge_plans WHERE batch_id = %(id)s AND awaits_batch)""",
        **parameters,
    )
    return not tx.value(f"SELECT true FROM onefold.merge_batches WHERE {this_run}", **parameters)


class _NoNudges:
    def send(self, topic: Topic) -> None:
        """Drops each merge's own nudge, since each report sends one for many merges."""
