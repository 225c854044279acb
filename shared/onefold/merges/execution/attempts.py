"""The stored attempts, which the API calls merges: queueing one, reading them, and marking one as failed.

Each attempt also has a job, a row that says when it was started and when its end was reported. It is a separate row
because the attempt's own is locked while the merge runs. A job is open until its end has been reported.
"""

from typing import get_args

from psycopg.types.json import Json

from onefold import audit
from onefold.audit import actors
from onefold.db import Row
from onefold.db.conditions import in_workspace, without_index
from onefold.errors import found
from onefold.ids import new_id
from onefold.logs import log
from onefold.merges.models import Failure, Job, Merge, Status, Step, StepName
from onefold.merges.planning import plans
from onefold.models import Id
from onefold.paging import Page, PageQuery, newest_first
from onefold.runtime import Tx

STEPS: tuple[StepName, ...] = get_args(StepName)
UNFINISHED = "('queued', 'running')"
OPEN_JOBS = """onefold.merge_jobs j JOIN LATERAL (
                   SELECT id, workspace_id, status, workflow, correlation_id, created_at FROM onefold.merges
                   WHERE id = j.merge_id LIMIT 1
               ) m ON j.reported_at IS NULL"""
"""SQL for the attempts `m` whose jobs `j` are open. These are few, and every unfinished attempt is among them.

The LATERAL with its LIMIT makes Postgres look up each attempt. A plain join reads the whole table of merges if the
statistics were taken while most jobs were open.
"""

_SELECT = f"""SELECT m.id, m.plan_id, m.status, m.failure, m.outcome, m.executed_by, m.created_at, m.finished_at,
                     {actors.name_of("m.executed_by")} AS executed_by_name, j.started_at, j.reported_at
              FROM onefold.merges m JOIN onefold.merge_jobs j ON j.merge_id = m.id"""
_THIS_PLAN = """SELECT id, workspace_id, status, %(actor)s AS executed_by, %(correlation_id)s AS correlation_id
                FROM onefold.merge_plans WHERE id = %(plan_id)s"""


class MergeQuery(PageQuery):
    status: Status | None = None
    plan_id: Id | None = None


def submit(tx: Tx, plan_id: str, fingerprint: str) -> Merge:
    """Queues an attempt, approving a draft on the way. A plan that has a live or successful attempt gives that one."""
    plan = plans.lock_plan(tx, plan_id, fingerprint)
    if plan["status"] in ("executing", "executed"):
        return get_merge(tx, plan["merge_id"])
    plans.require_executable(plan)
    id = new_id("merge")
    queue(tx, id, _THIS_PLAN, workflow=id, plan_id=plan_id, correlation_id=tx.correlation_id)
    audit.record(tx, "merge.submitted", id, plan_id=plan_id, fingerprint=fingerprint)
    tx.after_commit(lambda: tx.runtime.workflows.start(id))
    return get_merge(tx, id)


def queue(tx: Tx, id: str, plan: str, *, workflow: str, started: bool = False, **parameters: object) -> None:
    """Creates an attempt and its job, and marks the plan as executing. With no plan, it does nothing.

    `plan` is SQL that selects at most one locked, executable plan, with the columns of `_THIS_PLAN`.
    """
    tx.run(
        f"""WITH plan AS MATERIALIZED ({plan}), attempt AS (
                INSERT INTO onefold.merges
                    (id, workspace_id, plan_id, status, workflow, reopen_as, executed_by, correlation_id, created_at)
                SELECT %(id)s, workspace_id, id, 'queued', %(workflow)s, status, executed_by, correlation_id, %(now)s
                FROM plan
            ), job AS (
                INSERT INTO onefold.merge_jobs (merge_id, started_at) SELECT %(id)s, %(started_at)s FROM plan
            )
            UPDATE onefold.merge_plans p
            SET status = 'executing', merge_id = %(id)s, approved_by = coalesce(approved_by, plan.executed_by),
                awaits_batch = false
            FROM plan WHERE p.id = plan.id""",
        id=id,
        workflow=workflow,
        started_at=tx.now if started else None,
        **parameters,
    )


def open_attempts_of(tx: Tx, workflow: str) -> list[str]:
    """The workflow's attempts whose jobs are still open."""
    return tx.column(f"SELECT m.id FROM {OPEN_JOBS} WHERE m.workflow = %(workflow)s", workflow=workflow)


def mark_started(tx: Tx, id: str) -> str | None:
    """Notes on its job when the attempt first started. Returns the correlation id of the request that submitted it."""
    correlation_id: str | None = tx.value(
        """UPDATE onefold.merge_jobs SET started_at = coalesce(started_at, %(now)s) WHERE merge_id = %(id)s
           RETURNING (SELECT correlation_id FROM onefold.merges WHERE id = merge_id)""",
        id=id,
    )
    return correlation_id


def close_finished_jobs(tx: Tx) -> None:
    """Closes the job of every attempt that has ended. One that another caller is closing is left to that caller."""
    tx.run(
        f"""WITH ended AS MATERIALIZED (
                SELECT j.merge_id FROM {OPEN_JOBS} WHERE m.status NOT IN {UNFINISHED} FOR NO KEY UPDATE OF j SKIP LOCKED
            )
            UPDATE onefold.merge_jobs j SET reported_at = %(now)s FROM ended WHERE j.merge_id = ended.merge_id"""
    )


def fail_if_unfinished(tx: Tx, id: str, failure: Failure, *, wait: bool = True) -> bool:
    """Marks the attempt as failed and reopens its plan, unless it has ended. Returns whether it did.

    If the merge is running, `wait` waits to see how it ends. Without `wait`, a running merge is left alone.
    """
    attempt = tx.row(
        f"""WITH unfinished AS MATERIALIZED (
                SELECT id FROM onefold.merges WHERE id = %(id)s AND status IN {UNFINISHED}
                FOR NO KEY UPDATE {"" if wait else "SKIP LOCKED"}
            )
            UPDATE onefold.merges m SET status = 'failed', failure = %(failure)s, finished_at = %(now)s
            FROM unfinished WHERE m.id = unfinished.id
            RETURNING m.id, m.workspace_id, m.plan_id, m.reopen_as, m.correlation_id""",
        id=id,
        failure=Json(failure),
    )
    if attempt is None:
        return False
    tx.run(
        """UPDATE onefold.merge_plans
           SET status = %(reopen_as)s::text, approved_by = CASE WHEN %(reopen_as)s = 'approved' THEN approved_by END
           WHERE id = %(plan_id)s AND status = 'executing' AND merge_id = %(id)s""",
        **attempt,
    )
    close_finished_jobs(tx)
    audit.record(tx.for_workspace(attempt["workspace_id"]), "merge.failed", id, code=failure.code, step=failure.step)
    log.info("Merge failed", merge_id=id, code=failure.code, correlation_id=attempt["correlation_id"])
    return True


def get_merge(tx: Tx, id: str) -> Merge:
    row = tx.row(f"{_SELECT} WHERE m.id = %(id)s AND {in_workspace('m')}", id=id)
    return _merge(found(row, "merge", id))


def list_merges(tx: Tx, query: MergeQuery) -> Page[Merge]:
    if query.plan_id:
        scope = f"m.plan_id = %(plan_id)s AND {without_index(in_workspace('m'))}"
    elif query.status in ("queued", "running"):
        # The array makes Postgres start from the few open jobs, whatever the statistics say.
        open_jobs = "ARRAY(SELECT merge_id FROM onefold.merge_jobs WHERE reported_at IS NULL)"
        scope = f"m.id = ANY({open_jobs}) AND {without_index(in_workspace('m'))}"
    else:
        scope = in_workspace("m")
    status = {None: "true", "failed": "m.failure IS NOT NULL"}.get(query.status, "m.status = %(status)s")
    select = f"{_SELECT} WHERE {scope} AND {status}"
    return newest_first(tx, select, query, _merge, by="m.id", plan_id=query.plan_id, status=query.status)


def _merge(row: Row) -> Merge:
    steps = [Step(name=name, status=status) for name, status in zip(STEPS, _step_statuses(row), strict=True)]
    job = Job(steps=steps, started_at=row["started_at"], reported_at=row["reported_at"])
    return Merge.model_validate(row | {"job": job})


def _step_statuses(row: Row) -> list[Status]:
    """The steps share one transaction, so their statuses all follow from how it ended."""
    if row["status"] == "succeeded":
        return ["succeeded"] * len(STEPS)
    reached = STEPS.index(row["failure"]["step"]) if row["failure"] else 0
    current: Status = "failed" if row["failure"] else "running" if row["started_at"] else "queued"
    return ["succeeded" if step < reached else current if step == reached else "queued" for step in range(len(STEPS))]
