"""The steps of a merge: verify, accept, apply and record. They do what was approved, or raise.

They share one transaction, which the executor begins and commits.
"""

from collections.abc import Callable
from datetime import timedelta

from onefold.db import Row
from onefold.merges.execution import success
from onefold.merges.execution.failures import OUT_OF_TIME, Refused, Stage
from onefold.merges.execution.pipeline import PipelinedTx
from onefold.merges.group import Group
from onefold.merges.planning.planner import RESULT, Planned, Planner
from onefold.records import aliases, links, locks, references, store, values
from onefold.records.kinds import KINDS, ORGANIZATION, RecordKind
from onefold.records.models import Record
from onefold.records.store import Change
from onefold.runtime import Deadline, Tx

LOCK_WAIT = timedelta(seconds=5)
STATEMENT_LIMIT = timedelta(minutes=5)

VERIFYING, ACCEPTING, RECORDING = Stage("verify"), Stage("accept"), Stage("record")
MOVING = Stage("apply", "internal", "A row could not be moved")
SAVING = Stage("apply", "survivor_invalid", "The survivor cannot be saved")


def run_steps(tx: PipelinedTx, merge_id: str, deadline: Deadline) -> str | None:
    """Returns the plan's id. Does nothing if the attempt is not queued, or another executor has it."""

    def begin(stage: Stage) -> None:
        """Stops at the deadline, since a Lambda that runs past it is killed before it can record the failure."""
        tx.begin_stage(merge_id, stage)
        if deadline.remaining() <= 0:
            raise Refused("statement_timeout", OUT_OF_TIME)

    tx.begin_stage(merge_id, VERIFYING)
    if not (plan := _claim(tx, merge_id, deadline)):
        return None
    kind = KINDS[plan["kind"]]
    tx = tx.for_workspace(plan["workspace_id"], plan["executed_by"], plan["correlation_id"])

    participants = _lock_participants(tx, kind, plan)
    planner = Planner(tx, kind)  # Its query shares a round trip with the locks.
    group = _require_all_present(tx, kind, plan, participants())
    planned = planner.plan(group, plan["choices"])
    _require_as_approved(planned, plan)

    begin(ACCEPTING)
    if planner.references or planner.check_names:
        # The claim forced generic query plans, which suit our statements but may not suit the user's functions.
        tx.run("SET LOCAL plan_cache_mode TO DEFAULT")
    if reason := next(planner.refusals(group), None):
        raise Refused("application_refused", reason)

    begin(MOVING)
    _move_rows(tx, planned, merge_id)
    _require_all_moved(tx, planner, group)

    begin(SAVING)
    changes = _write_records(tx, planned, merge_id)

    begin(RECORDING)
    success.record_success(tx, merge_id, plan, planned, changes)
    return str(plan["id"])


def _claim(tx: Tx, merge_id: str, deadline: Deadline) -> Row | None:
    """Marks the attempt as running, sets the transaction's time limits, and returns the plan.

    `running` is never committed: others see `queued` until the end, and a rollback restores it. From version 17,
    Postgres enforces the deadline itself, even after the last statement was sent or if this process is frozen.
    """
    seconds_left = max(deadline.remaining(), 0.001)  # Zero would mean no limit.
    return tx.row(
        """WITH queued AS MATERIALIZED (
               SELECT id FROM onefold.merges WHERE id = %(id)s AND status = 'queued' FOR NO KEY UPDATE SKIP LOCKED
           )
           UPDATE onefold.merges m SET status = 'running' FROM queued, onefold.merge_plans p
           WHERE m.id = queued.id AND p.id = m.plan_id
           RETURNING p.id, p.workspace_id, p.kind, p.survivor_id, p.absorbed_ids, p.choices, p.fingerprint,
               p.basis, p.preview, p.approved_by, m.executed_by, m.correlation_id,
               set_config('lock_timeout', %(lock_wait)s, true), set_config('statement_timeout', %(limit)s, true),
               set_config('plan_cache_mode', 'force_generic_plan', true),
               CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL
                    THEN set_config('transaction_timeout', %(time_left)s, true) END""",
        id=merge_id,
        lock_wait=f"{LOCK_WAIT.total_seconds()}s",
        limit=f"{min(STATEMENT_LIMIT.total_seconds(), seconds_left):.3f}s",
        time_left=f"{seconds_left + 0.001:.3f}s",  # Rounded up, so Postgres never gives up before we would.
    )


def _lock_participants(tx: PipelinedTx, kind: RecordKind, plan: Row) -> Callable[[], list[Record]]:
    if kind is ORGANIZATION:
        locks.lock_hierarchy(tx)
    elif links.linked_ids(plan["preview"]["result"]):
        locks.lock_hierarchy_shared(tx)
    tx.run(references.block_new_foreign_keys(kind))
    # One statement locks and reads them. A record that changes during the wait may be read with its old memberships,
    # but its new version makes the plan stale anyway.
    return tx.rows_later(locks.for_merging(kind), ids=sorted([plan["survivor_id"], *plan["absorbed_ids"]]))


def _require_all_present(tx: Tx, kind: RecordKind, plan: Row, locked: list[Record]) -> Group:
    ids, records = [plan["survivor_id"], *plan["absorbed_ids"]], {record["id"]: record for record in locked}
    if missing := next((id for id in ids if id not in records), None):
        survivor = aliases.survivors(tx, [missing]).get(missing)
        raise Refused("participant_missing", f"{missing} was {f'merged into {survivor}' if survivor else 'deleted'}.")
    return Group(kind, [records[id] for id in ids], locked=True)


def _require_as_approved(planned: Planned, plan: Row) -> None:
    if blockers := planned.preview.blockers:
        raise Refused("blocked", blockers[0].message)
    if planned.fingerprint != plan["fingerprint"]:
        then, now = plan["basis"], planned.basis
        changed = [name for name in then | now if name != RESULT and then.get(name) != now.get(name)]
        raise Refused("stale", f"Changed since the plan was made: {', '.join(changed) or 'the survivorship rules'}.")


def _move_rows(tx: Tx, planned: Planned, merge_id: str) -> None:
    """The updates are one statement, so that a foreign key between two tables is checked once both have moved."""
    for relation, survey in planned.surveys:
        relation.apply(tx, planned.group, survey, merge_id)
    if updates := [update for relation, survey in planned.surveys if (update := relation.update(survey))]:
        steps = ", ".join(f"moved_{number} AS ({update})" for number, update in enumerate(updates))
        tx.run(f"WITH {steps} SELECT", **planned.group.parameters)


def _require_all_moved(tx: Tx, planner: Planner, group: Group) -> None:
    """A trigger may have skipped a row or added one, and deleting its record could cascade to it."""
    if left := references.obstacle_to_removal(tx, planner.references, group.absorbed_ids):
        raise Refused("internal", f"Not every row moved. {left}")


def _write_records(tx: Tx, planned: Planned, merge_id: str) -> list[Change]:
    """Returns the changes: the deletion of each absorbed record, and last the survivor's update."""
    group = planned.group
    group.kind.validate(planned.fields)
    changes = [store.deletion(record, merged_into=group.survivor_id, merge_id=merge_id) for record in group.absorbed]
    # The version rises above every participant's, even if no field changes. Otherwise an edit that was meant for an
    # absorbed record could quote the survivor's version by chance.
    version = max(record["version"] for record in group.records) + 1
    after = group.survivor | planned.fields | {"version": version, "updated_at": tx.now}
    changed = [name for name, value in planned.fields.items() if not values.same(group.survivor[name], value)]
    facts = {"changed_fields": changed, "merge_id": merge_id}
    changes.append(Change(group.survivor_id, group.survivor, after, facts, planned.set_at))
    store.write_rows(tx, group.kind, changes)
    return changes
