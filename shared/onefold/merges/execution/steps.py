"""The steps of a merge: verify, accept, apply and record. They do what was approved, or raise.

They share one transaction, which the executor begins and commits.
"""

from collections.abc import Sequence
from datetime import timedelta

from onefold import sources
from onefold.db import Row
from onefold.merges.execution import success
from onefold.merges.execution.failures import OUT_OF_TIME, Refused, Stage
from onefold.merges.execution.pipeline import PipelinedTx
from onefold.merges.group import Group
from onefold.merges.planning.planner import RESULT, Planned, Planner, explaining_changed_tables
from onefold.records import references
from onefold.records.locks import LOCK_WAIT
from onefold.records.models import Record
from onefold.runtime import Deadline, Tx
from onefold.sources.base import Source

STATEMENT_LIMIT = timedelta(minutes=5)

VERIFYING, ACCEPTING, RECORDING = Stage("verify"), Stage("accept"), Stage("record")
MOVING = Stage("apply", "internal", "A row could not be moved")
SAVING = Stage("apply", "survivor_invalid", "The survivor cannot be saved")


def run_steps(tx: PipelinedTx, merge_id: str, deadline: Deadline) -> str | None:
    """Returns the plan's id. Does nothing if the attempt is not queued, or another executor has it."""

    def begin(stage: Stage) -> None:
        """Stops at the deadline, since a Lambda that runs past it is killed before it can record the failure."""
        tx.begin_stage(merge_id, stage._replace(has_hidden_values=bool(source and source.hidden)))
        if deadline.remaining() <= 0:
            raise Refused("statement_timeout", OUT_OF_TIME)

    tx.begin_stage(merge_id, VERIFYING)
    if not (plan := _claim(tx, merge_id, deadline)):
        return None
    tx = tx.for_workspace(plan["workspace_id"], plan["executed_by"], plan["correlation_id"])
    if not (source := sources.find_for_merging(tx, plan["kind"], plan["stamp"])):
        raise Refused("blocked", f"The table of {plan['kind']} is no longer adopted.")
    planner, planned = _lock_and_plan(tx, source, plan)
    group = planned.group
    _require_as_approved(planned, plan)

    begin(ACCEPTING)
    if planner.runs_users_code:
        # The claim forced generic query plans, which suit our statements but may not suit the user's functions.
        tx.run("SET LOCAL plan_cache_mode TO DEFAULT")
    if reason := next(planner.refusals(group), None):
        raise Refused("application_refused", reason)

    begin(MOVING)
    write_records = source.prepare_write(tx, planned.result, merge_id)
    _move_rows(tx, planned, merge_id)
    _require_all_moved(tx, planner, group)

    begin(SAVING)
    changes = write_records()

    begin(RECORDING)
    success.record_success(tx, merge_id, plan, planned, changes)
    source.confirm(tx, planned.result)
    for relation, survey in planned.surveys:
        relation.confirm(tx, survey)
    return str(plan["id"])


def _claim(tx: Tx, merge_id: str, deadline: Deadline) -> Row | None:
    """Marks the attempt as running, sets the transaction's time limits, and returns the plan.

    `running` is never committed: others see `queued` until the end, and a rollback restores it. From version 17,
    Postgres enforces the deadline itself, even after the last statement was sent or if this process is frozen.
    """
    seconds_left = max(deadline.remaining(), 0.001)  # Zero would mean no limit.
    return tx.row(
        f"""WITH queued AS MATERIALIZED (
               SELECT id FROM onefold.merges WHERE id = %(id)s AND status = 'queued' FOR NO KEY UPDATE SKIP LOCKED
           )
           UPDATE onefold.merges m SET status = 'running' FROM queued, onefold.merge_plans p
           WHERE m.id = queued.id AND p.id = m.plan_id
           RETURNING p.id, p.workspace_id, p.kind, p.survivor_id, p.absorbed_ids, p.choices, p.fingerprint,
               p.basis, p.preview, p.approved_by, m.executed_by, m.correlation_id,
               set_config('lock_timeout', %(lock_wait)s, true), set_config('statement_timeout', %(limit)s, true),
               set_config('plan_cache_mode', 'force_generic_plan', true),
               CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL
                    THEN set_config('transaction_timeout', %(time_left)s, true) END,
               {sources.stamp_for_merging("p.kind")} AS stamp""",
        id=merge_id,
        lock_wait=f"{LOCK_WAIT.total_seconds()}s",
        limit=f"{min(STATEMENT_LIMIT.total_seconds(), seconds_left):.3f}s",
        time_left=f"{seconds_left + 0.001:.3f}s",  # Rounded up, so Postgres never gives up before we would.
    )


def _lock_and_plan(tx: Tx, source: Source, plan: Row) -> tuple[Planner, Planned]:
    """Each query is sent before the answer to the last is needed, so that they share round trips."""
    ids = [plan["survivor_id"], *plan["absorbed_ids"]]
    with explaining_changed_tables():
        participants = source.lock(tx, ids, plan["preview"]["result"])
        planner = Planner(tx, source, for_merging=True)
        related = planner.ask_for_related(ids)
        locked = participants()
    group = _require_all_present(tx, source, ids, locked.records)
    return planner, planner.plan(group, plan["choices"], None if locked.came_late else related)


def _require_all_present(tx: Tx, source: Source, ids: list[str], locked: Sequence[Record]) -> Group:
    records = {record["id"]: record for record in locked}
    if missing := next((id for id in ids if id not in records), None):
        survivor = source.survivors(tx, [missing]).get(missing)
        raise Refused("participant_missing", f"{missing} was {f'merged into {survivor}' if survivor else 'deleted'}.")
    return Group(source, [records[id] for id in ids], locked=True)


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
    if planner.references:
        tx.run(
            f"""SELECT onefold.fail_merge('internal', 'Not every row moved. Rows of ' || name || ' point at it.')
                FROM (SELECT {references.first_pointing_at_absorbed(planner.references)}) AS found (name)
                WHERE name IS NOT NULL""",
            **group.parameters,
        )
