"""Removes old plans that can no longer be executed, with their failed attempts.

A merge that succeeded stays, and so do its aliases and its snapshot in the audit log, which are all that recreating,
erasing and id maps need. A pass goes through the plans, oldest first, until it meets one that is too young.
"""

from datetime import datetime, timedelta
from itertools import takewhile

from onefold.db.conditions import in_workspace, without_index
from onefold.merges.models import PlanSummary
from onefold.merges.planning.plans import OPEN
from onefold.records.kinds import KINDS, kind_of
from onefold.runtime import Deadline, Runtime, Tx

PLANS_AT_ONCE = 500
SWEEP_SECONDS = 10
BETWEEN_LONG_PASSES = timedelta(hours=1)  # Every pass rereads the old plans that are still open.

# The ids by which other tables know the records of the plan `p`.
_STORED_IDS = f"""ARRAY(
    SELECT CASE WHEN p.kind IN {tuple(KINDS)} THEN '' ELSE p.kind || ':' END || each COLLATE "C"
    FROM unnest(p.absorbed_ids || p.survivor_id) each)"""

BATCH_TOTALS = """(
    SELECT json_build_object('plans', plans, 'succeeded', plans, 'absorbed', absorbed, 'removed', absorbed,
                             'conflicts', conflicts, 'moved_rows', moved_rows)
    FROM onefold.expired_plan_totals WHERE batch_id = b.id)"""
"""SQL for what expired plans add to the totals of the batch `b`, or null."""


def sweep(runtime: Runtime) -> None:
    deadline = Deadline(SWEEP_SECONDS)
    while deadline.remaining() > 0:
        with runtime.transaction() as tx:
            if not _take_step(tx):
                return


def summaries_of_expired(tx: Tx, plan_ids: list[str]) -> dict[str, PlanSummary]:
    """For plans whose merges succeeded. The survivor is as the snapshot has it, from just before the merge."""
    rows = tx.rows(
        f"""SELECT m.plan_id, m.outcome, entry.subject_id, entry.details -> 'participants' -> 0 AS survivor
            FROM onefold.merges m
            JOIN onefold.audit entry ON (entry.workspace_id, entry.id) = (m.workspace_id, m.outcome ->> 'audit_id')
            WHERE m.plan_id = ANY(%(ids)s) AND {without_index(in_workspace("m"))}""",
        ids=plan_ids,
    )
    return {
        row["plan_id"]: PlanSummary(
            id=row["plan_id"],
            kind=row["subject_id"].partition(":")[0] if ":" in row["subject_id"] else kind_of(row["subject_id"]).name,
            absorbed_ids=row["outcome"]["absorbed_ids"],
            result=row["survivor"] or {"id": row["outcome"]["survivor_id"]},
        )
        for row in rows
    }


def _take_step(tx: Tx) -> bool:
    """Returns whether the pass has more to do. The row that it locks first makes several servers take turns."""
    after = tx.value(
        """INSERT INTO onefold.plan_retention AS r (after_id, due_at) VALUES ('', %(now)s)
           ON CONFLICT (single) DO UPDATE SET due_at = %(now)s WHERE r.due_at <= %(now)s RETURNING after_id"""
    )
    if after is None:
        return False
    plans = tx.rows(
        "SELECT id, created_at FROM onefold.merge_plans WHERE id > %(after)s ORDER BY id LIMIT %(limit)s",
        after=after,
        limit=PLANS_AT_ONCE,
    )
    horizon = tx.now - timedelta(days=tx.runtime.settings.retention_days)
    old = [plan["id"] for plan in takewhile(lambda plan: plan["created_at"] < horizon, plans)]
    if old:
        # Checked again once they are locked, since an attempt may have been submitted in between.
        _remove(tx, _lock_expired(tx, _lock_expired(tx, old, horizon), horizon))
    has_more = len(old) == PLANS_AT_ONCE
    tx.run(
        "UPDATE onefold.plan_retention SET after_id = %(after)s, due_at = %(due_at)s WHERE single",
        after=old[-1] if has_more else "",
        due_at=tx.now + BETWEEN_LONG_PASSES if after and not has_more else tx.now,
    )
    return has_more


def _lock_expired(tx: Tx, ids: list[str], horizon: datetime) -> list[str]:
    """An open plan expires only if another merge has since absorbed one of its records."""
    return tx.column(
        f"""SELECT id FROM onefold.merge_plans p
            WHERE id = ANY(%(ids)s) AND status <> 'executing'
              AND (status NOT IN {OPEN} OR (
                  SELECT min(created_at) FROM onefold.aliases
                  WHERE id = ANY({_STORED_IDS}) AND created_at >= p.created_at
              ) < %(horizon)s)
              AND (SELECT max(coalesce(finished_at, 'infinity')) >= %(horizon)s
                   FROM onefold.merges WHERE plan_id = p.id) IS NOT TRUE
              AND (SELECT status FROM onefold.merge_batches WHERE id = p.batch_id) IS DISTINCT FROM 'running'
            FOR UPDATE SKIP LOCKED""",
        ids=ids,
        horizon=horizon,
    )


def _remove(tx: Tx, ids: list[str]) -> None:
    # An executed plan's mentions stay, because erasure finds the snapshot by them. An erasure locks mentions before
    # plans, so waiting for one here could deadlock.
    unexecuted = "SELECT id FROM onefold.merge_plans WHERE id = ANY(%(ids)s) AND status <> 'executed'"
    tx.delete_unlocked("merge_mentions", "ctid", f"plan_id = ANY(ARRAY({unexecuted}))", ids=ids)
    tx.run(
        f"""WITH removed AS (
                DELETE FROM onefold.merge_plans WHERE id = ANY(%(ids)s)
                RETURNING id, kind, status, survivor_id, absorbed_ids, batch_id, conflict_count, moved_count
            ), participants AS (
                DELETE FROM onefold.merge_participants WHERE ctid = ANY(ARRAY(
                    SELECT its.ctid FROM removed p, unnest({_STORED_IDS}) stored (id), LATERAL (
                        -- Once an adopted row's key is used again, the old row has "(absorbed in ...)" after its id.
                        SELECT ctid FROM onefold.merge_participants
                        WHERE record_id BETWEEN stored.id AND stored.id || ' )' AND plan_id = p.id OFFSET 0
                    ) its))
            ), failed AS (
                DELETE FROM onefold.merges WHERE plan_id = ANY(%(ids)s) AND status = 'failed' RETURNING id
            ), jobs AS (
                DELETE FROM onefold.merge_jobs WHERE merge_id = ANY(ARRAY(SELECT id FROM failed))
            )
            INSERT INTO onefold.expired_plan_totals AS t (batch_id, plans, absorbed, conflicts, moved_rows)
            SELECT batch_id, count(*), sum(cardinality(absorbed_ids)), sum(conflict_count), sum(moved_count)
            FROM removed WHERE status = 'executed' AND batch_id IS NOT NULL GROUP BY batch_id
            ON CONFLICT (batch_id) DO UPDATE
            SET plans = t.plans + excluded.plans, absorbed = t.absorbed + excluded.absorbed,
                conflicts = t.conflicts + excluded.conflicts, moved_rows = t.moved_rows + excluded.moved_rows""",
        ids=ids,
    )
