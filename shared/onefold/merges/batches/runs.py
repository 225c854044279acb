"""Works through an approved batch, one merge after another. A run is one workflow; a long batch takes several."""

from dataclasses import dataclass, replace

from onefold.edges import Topic
from onefold.ids import new_id
from onefold.merges.execution import attempts, executor
from onefold.merges.execution.transaction import MergeTransaction
from onefold.runtime import Deadline, Runtime, Tx

SECONDS_BETWEEN_REPORTS = 0.25  # Closing each job and waking the router each time would cost as much as the merges.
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
    """With `after`, only if that is still the batch's run, so two who find it ended start one more between them."""
    name = tx.value(
        f"""UPDATE onefold.merge_batches SET run = run + 1, run_started_at = %(now)s
            WHERE id = %(id)s AND status = 'running' AND {RUN_NAME} = coalesce(%(after)s, {RUN_NAME})
            RETURNING {RUN_NAME}""",
        id=batch_id,
        after=after,
    )
    if name:
        tx.after_commit(lambda: tx.runtime.workflows.start(name))


def work_on(runtime: Runtime, workflow: str, turn: Deadline, deadline: Deadline) -> bool:
    """Starts merges until the `turn` is over, and ends each before the `deadline`. Returns whether any are left."""
    _resume_interrupted(runtime, workflow, deadline)
    line = _Line(replace(runtime, nudges=_NoNudges()), workflow, deadline)
    while True:
        line.merge_until(Deadline(min(SECONDS_BETWEEN_REPORTS, turn.remaining())))
        with runtime.transaction() as tx:
            attempts.report_finished(tx)
            tx.nudge(Topic.ROUTE)
        _resume_interrupted(runtime, workflow, deadline)
        if line.is_empty or turn.remaining() <= 0:
            with runtime.transaction() as tx:
                return not _finish_if_done(tx, workflow)


def _resume_interrupted(runtime: Runtime, workflow: str, deadline: Deadline) -> None:
    """A crash or a lost connection may have come between an attempt's queueing and its merge."""
    with runtime.transaction(autocommit=True) as tx:
        interrupted = attempts.open_in(tx, workflow)
    for id in interrupted:
        executor.run_attempt(runtime, id, deadline)


@dataclass
class _Line:
    """The batch's waiting plans. Each is queued only as the one before ends, so a cancellation can come between."""

    runtime: Runtime
    workflow: str
    deadline: Deadline
    last_plan_id: str | None = ""

    @property
    def is_empty(self) -> bool:
        return self.last_plan_id is None

    def merge_until(self, pause: Deadline) -> None:
        """Tries at least one."""
        more = True
        while more:
            with executor.merging(self.runtime, self.deadline) as tx:
                while more:
                    self._merge_next(tx.for_workspace(""))
                    more = not self.is_empty and pause.remaining() > 0
            more = more and pause.remaining() > 0  # A failure ended the block.

    def _merge_next(self, tx: Tx) -> None:
        """One commit ends the merge before and queues this attempt, in the round trip that claims it."""
        id, place = new_id("merge"), {"batch_id": batch_id_of(self.workflow), "after": self.last_plan_id}
        attempts.queue(tx, id, _NEXT_PLAN, workflow=self.workflow, started=True, **place)
        tx.run("COMMIT AND CHAIN")
        self.last_plan_id = MergeTransaction(id, self.deadline).run(tx)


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
        """`work_on` sends one for many merges."""
