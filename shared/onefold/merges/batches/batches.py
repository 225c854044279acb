"""What users do with a batch: create it, add groups, execute, cancel and replan it, and read its totals."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from onefold import audit, sources
from onefold.audit import actors
from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.errors import Conflict, Invalid, found
from onefold.ids import new_id
from onefold.merges import retention
from onefold.merges.batches import batch_runs, dismissals
from onefold.merges.models import Plan, PlanRequest
from onefold.merges.planning import plans
from onefold.merges.planning.planner import Planner
from onefold.models import AnyKindName, Input, Model
from onefold.paging import Page, PageQuery, newest_first
from onefold.records.kinds import public_id
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.base import Source

MAX_GROUPS_PER_REQUEST = 1000
MAX_RECORDS_PER_REQUEST = 10_000
MAX_REPLANNED_PER_REQUEST = 2000

_CANNOT_CHANGE = {
    "running": "The batch has been approved, and is running.",
    "finished": "The batch has already finished.",
    "cancelled": "The batch has been cancelled.",
}


class Groups(Input):
    groups: list[PlanRequest] = Field(min_length=1, max_length=MAX_GROUPS_PER_REQUEST)


class BatchRequest(Groups):
    kind: AnyKindName | None = Field(None, description="By default, the kind of the first group")


class Totals(Model):
    plans: int = Field(description="Discarded plans count nowhere")
    absorbed: int = Field(description="The records that the plans absorb. A blocked plan absorbs none")
    removed: int = Field(description="Those of them that have been absorbed so far")
    conflicts: int = Field(description="In the plans that are not blocked")
    moved_rows: int = Field(description="In the plans that are not blocked")
    blocked: int = Field(description="Plans with a blocker, which the batch leaves out")
    waiting: int
    succeeded: int
    failed: int
    left: int = Field(description="Plans that are neither executed nor waiting: what replanning would take up")
    dismissals: int = Field(description="Pairs that a review sheet says are not duplicates")
    dismissals_left: int = Field(description="Those that take effect when the batch is executed")


class BatchSummary(Model):
    id: str
    kind: str
    status: Literal["draft", "running", "finished", "cancelled"]
    approved_by: str | None
    approved_by_name: str | None = Field(None, description="The name of that key")
    created_at: datetime


_SUMMARY = f"id, kind, status, approved_by, {actors.name_of('approved_by')} AS approved_by_name, created_at"


class Batch(BatchSummary):
    fingerprint: str = Field(description="Covers the fingerprint of every plan, and the dismissals")
    totals: Totals


def create_batch(tx: Tx, request: BatchRequest) -> Batch:
    plans.begin_planning(tx)
    first = request.groups[0]
    source = sources.of_records(tx, first.ids, request.kind or first.kind)
    return add_groups(tx, create_empty(tx, source), request.groups)


def create_empty(tx: Tx, source: Source) -> str:
    id = new_id("batch")
    row = {"id": id, "workspace_id": tx.workspace_id, "kind": source.name, "status": "draft", "created_at": tx.now}
    tx.insert("merge_batches", [row])
    return id


def add_groups(tx: Tx, id: str, groups: list[PlanRequest], *, skip_taken: bool = False) -> Batch:
    """A group with a record that the batch already holds is refused or, with `skip_taken`, left out."""
    plans.begin_planning(tx)
    source = lock_draft(tx, id)
    groups = plans.with_own_ids(tx, source, groups)
    taken = _records_taken(tx, source, id, groups) if skip_taken else set()
    plan_groups(tx, source, id, [group for group in groups if taken.isdisjoint(group.ids)])
    return get_batch(tx, id)


def lock_draft(tx: Tx, id: str) -> Source:
    return sources.find(tx, _lock(tx, id, "draft")["kind"])


def plan_groups(
    tx: Tx, source: Source, id: str, groups: list[PlanRequest], records: dict[str, Record] | None = None
) -> None:
    """The caller has called `begin_planning`, and has made or locked the draft."""
    _require_disjoint(tx, source, id, groups)
    plans.create_plans(tx, source, groups, id, records)


def revise_group(tx: Tx, batch_id: str, plan_id: str, survivor_id: str | None, choices: dict[str, str]) -> Plan:
    """Saves a survivor, or more choices, in one plan of a draft. If it has lost a record, a new one replaces it."""
    plans.begin_planning(tx)
    source = lock_draft(tx, batch_id)
    plan = plans.lock_plan(tx, plan_id)
    ids = [plan["survivor_id"], *plan["absorbed_ids"]]
    survivor_id = survivor_id if survivor_id in ids else ids[0]
    wanted = PlanRequest(
        survivor_id=survivor_id,
        absorbed_ids=[id for id in ids if id != survivor_id],
        choices=plan["choices"] | choices,
    )
    if not (rest := plans.what_is_left(tx, source, wanted)):
        raise Conflict("There is nothing left to merge: the group's other records have been merged or deleted.")
    if len(rest.ids) == len(ids) or plan["status"] not in plans.OPEN:  # Refreshing refuses a plan that is closed.
        return plans.refresh_plan(tx, plan_id, rest.choices, rest.survivor_id)
    plans.discard_plan(tx, plan_id)
    return plans.get_plan(tx, plans.create_plans(tx, source, [rest], batch_id)[0]["id"])


def execute_batch(tx: Tx, id: str, fingerprint: str) -> Batch:
    """Approves each plan that has no blocker, at its present fingerprint. A repeat starts nothing."""
    locked = _lock(tx, id, "draft", "running", "finished")
    if not (already_started := locked["status"] != "draft"):
        dismissals.carry_out(tx, locked["kind"], id)  # It locks records, which an erasure too locks before plans.
        # This comes before the fingerprints are compared, because it locks the plans against a refresh.
        tx.run(
            f"""UPDATE onefold.merge_plans SET status = 'approved', approved_by = %(actor)s, awaits_batch = true
                WHERE batch_id = %(id)s AND status IN {plans.OPEN} AND blocker_count = 0""",
            id=id,
        )
    batch = get_batch(tx, id)
    if batch.fingerprint != fingerprint:
        raise Conflict("That is not the batch's fingerprint. Read the batch again.", code="fingerprint_mismatch")
    if already_started:
        return batch
    tx.run(
        """UPDATE onefold.merge_batches
           SET status = 'running', approved_by = %(actor)s, correlation_id = %(correlation_id)s,
               run_started_at = %(now)s
           WHERE id = %(id)s""",
        id=id,
        correlation_id=tx.correlation_id,
    )
    batch_runs.start_next_run(tx, id)
    audit.record(tx, "merge_batch.approved", id, fingerprint=fingerprint, plans=batch.totals.waiting)
    name = actors.names(tx, [tx.actor]).get(tx.actor)
    return batch.model_copy(update={"status": "running", "approved_by": tx.actor, "approved_by_name": name})


def cancel_batch(tx: Tx, id: str) -> Batch:
    """A merge that is under way ends as it would have. The plans that were waiting are drafts again."""
    if _lock(tx, id, "draft", "running", "cancelled")["status"] != "cancelled":
        tx.run(
            """UPDATE onefold.merge_plans SET status = 'draft', approved_by = NULL, awaits_batch = false
               WHERE batch_id = %(id)s AND awaits_batch""",
            id=id,
        )
        tx.run("UPDATE onefold.merge_batches SET status = 'cancelled' WHERE id = %(id)s", id=id)
        audit.record(tx, "merge_batch.cancelled", id)
    return get_batch(tx, id)


def replan_batch(tx: Tx, id: str) -> Batch:
    """Refreshes what is left, failed and blocked plans first, and makes the batch a draft that needs a new approval."""
    plans.begin_planning(tx)
    planner = Planner(tx, sources.find(tx, _lock(tx, id, "draft", "finished", "cancelled")["kind"]))
    left = tx.rows(
        f"""SELECT id, kind, survivor_id, absorbed_ids, choices, batch_id FROM onefold.merge_plans
            WHERE batch_id = %(id)s AND status IN {plans.OPEN}
            ORDER BY merge_id IS NULL, blocker_count = 0, id LIMIT %(limit)s FOR NO KEY UPDATE""",
        id=id,
        limit=MAX_REPLANNED_PER_REQUEST,
    )
    for plan in left:
        try:
            plans.replan(planner, plan)
        except Invalid:  # One of its records is gone.
            plans.discard_plan(tx, plan["id"])
            before = PlanRequest(**{name: plan[name] for name in ("survivor_id", "absorbed_ids", "choices")})
            if rest := plans.what_is_left(tx, planner.source, before):
                plans.create_plans(tx, planner.source, [rest], id)
    tx.run("UPDATE onefold.merge_batches SET status = 'draft', approved_by = NULL WHERE id = %(id)s", id=id)
    return get_batch(tx, id)


def get_batch(tx: Tx, id: str) -> Batch:
    """One statement, so that the status and the totals agree."""
    totals = ", ".join(f'"{name}"' for name in Totals.model_fields)
    row = tx.row(
        f"""SELECT {_SUMMARY}, {totals}, {retention.BATCH_TOTALS} AS expired,
                   CASE dismissals WHEN 0 THEN fingerprint ELSE md5(fingerprint || dismissals) END AS fingerprint
            FROM onefold.merge_batches b, LATERAL ({dismissals.TOTALS}) apart, LATERAL (
                SELECT count(*) AS plans,
                       coalesce(sum(cardinality(absorbed_ids)) FILTER (WHERE blocker_count = 0), 0) AS absorbed,
                       coalesce(sum(cardinality(absorbed_ids)) FILTER (WHERE status = 'executed'), 0) AS removed,
                       coalesce(sum(conflict_count) FILTER (WHERE blocker_count = 0), 0) AS conflicts,
                       coalesce(sum(moved_count) FILTER (WHERE blocker_count = 0), 0) AS moved_rows,
                       count(*) FILTER (WHERE blocker_count > 0) AS blocked,
                       count(*) FILTER (WHERE awaits_batch OR status = 'executing') AS waiting,
                       count(*) FILTER (WHERE status = 'executed') AS succeeded,
                       count(*) FILTER (WHERE is_left AND merge_id IS NOT NULL) AS failed,
                       count(*) FILTER (WHERE is_left) AS left,
                       md5(coalesce(string_agg(id || fingerprint || blocker_count, '' ORDER BY id), '')) AS fingerprint
                FROM onefold.merge_plans, LATERAL (SELECT status IN {plans.OPEN} AND NOT awaits_batch AS is_left) state
                WHERE batch_id = b.id AND status <> 'discarded'
            ) totals
            WHERE b.id = %(id)s AND {in_workspace("b")}""",
        id=id,
    )
    row = found(row, "merge batch", id)
    with_expired = {name: row[name] + (row["expired"] or {}).get(name, 0) for name in Totals.model_fields}
    return Batch.model_validate(row | {"totals": with_expired})


def status_of(tx: Tx, id: str) -> str:
    """Without the totals, which read every plan."""
    return str(tx.find("merge_batches", "status", "merge batch", id)["status"])


def list_batches(tx: Tx, query: PageQuery) -> Page[BatchSummary]:
    select = f"SELECT {_SUMMARY} FROM onefold.merge_batches WHERE {in_workspace()}"
    return newest_first(tx, select, query, BatchSummary.model_validate)


def _lock(tx: Tx, id: str, *statuses: str) -> Row:
    batch = tx.find("merge_batches", "kind, status", "merge batch", id, "FOR NO KEY UPDATE")
    if batch["status"] not in statuses:
        raise Conflict(_CANNOT_CHANGE[batch["status"]], code=f"batch_{batch['status']}")
    return batch


def _records_taken(tx: Tx, source: Source, id: str, groups: list[PlanRequest]) -> set[str]:
    ids = source.stored_ids(each for group in groups for each in group.ids)
    query = "SELECT record_id FROM onefold.merge_participants WHERE batch_id = %(id)s AND record_id = ANY(%(ids)s)"
    return {public_id(source.name, each) for each in tx.column(query, id=id, ids=ids)}


def _require_disjoint(tx: Tx, source: Source, id: str, groups: list[PlanRequest]) -> None:
    if sum(len(group.ids) for group in groups) > MAX_RECORDS_PER_REQUEST:
        raise Invalid("groups", f"has more than {MAX_RECORDS_PER_REQUEST:,} records; add the rest in another request")
    taken = _records_taken(tx, source, id, groups)
    for position, group in enumerate(groups):
        if shared := taken.intersection(group.ids):
            raise Invalid(f"groups.{position}", f"{min(shared)} is already in another group of the batch")
        taken.update(group.ids)
