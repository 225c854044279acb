"""Merge plans, their attempts, batches of them, and the workspace's survivorship rules."""

from pydantic import Field

from onefold.api.routing import API
from onefold.merges.batches import batches
from onefold.merges.execution import attempts
from onefold.merges.models import Approval, Merge, Plan, PlanRequest
from onefold.merges.planning import plans, rules
from onefold.models import Input, RecordId
from onefold.paging import Page, PageQuery
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, EDITORS, READERS

routes = API.section("Merges")


class Refresh(Input):
    survivor_id: RecordId | None = Field(None, description="Another of the plan's records, to be the survivor")
    choices: dict[str, RecordId] | None = Field(None, description="Replaces the plan's choices")
    fingerprint: str | None = Field(None, description="Not needed, since refreshing approves nothing")


@routes.post("/merge-plans", EDITORS, status=201)
def create_merge_plan(tx: Tx, body: PlanRequest) -> Plan:
    """Shows what the merge would do, and changes no record."""
    return plans.create_plan(tx, body)


@routes.get("/merge-plans", READERS)
def list_merge_plans(tx: Tx, query: plans.PlanQuery) -> Page[Plan]:
    """Newest first."""
    return plans.list_plans(tx, query)


@routes.get("/merge-plans/<id>", READERS)
def get_merge_plan(tx: Tx, id: str) -> Plan:
    return plans.get_plan(tx, id)


@routes.post("/merge-plans/<id>/approve", EDITORS)
def approve_merge_plan(tx: Tx, id: str, body: Approval) -> Plan:
    return plans.approve_plan(tx, id, body.fingerprint)


@routes.post("/merge-plans/<id>/execute", EDITORS, status=202)
def execute_merge_plan(tx: Tx, id: str, body: Approval) -> Merge:
    """Approves a draft in the same step. A plan that is executing or executed answers with that attempt."""
    return attempts.submit(tx, id, body.fingerprint)


@routes.post("/merge-plans/<id>/refresh", EDITORS)
def refresh_merge_plan(tx: Tx, id: str, body: Refresh) -> Plan:
    """Plans again from today's records, and returns the plan to `draft`."""
    return plans.refresh_plan(tx, id, body.choices, body.survivor_id)


@routes.post("/merge-plans/<id>/discard", EDITORS)
def discard_merge_plan(tx: Tx, id: str) -> Plan:
    return plans.discard_plan(tx, id)


@routes.get("/merges", READERS)
def list_merges(tx: Tx, query: attempts.MergeQuery) -> Page[Merge]:
    """Newest first."""
    return attempts.list_merges(tx, query)


@routes.get("/merges/<id>", READERS)
def get_merge(tx: Tx, id: str) -> Merge:
    return attempts.get_merge(tx, id)


@routes.post("/merge-batches", EDITORS, status=201)
def create_merge_batch(tx: Tx, body: batches.BatchRequest) -> batches.Batch:
    """Plans each group. No record may be in two."""
    return batches.create_batch(tx, body)


@routes.get("/merge-batches", READERS)
def list_merge_batches(tx: Tx, query: PageQuery) -> Page[batches.BatchSummary]:
    """Newest first."""
    return batches.list_batches(tx, query)


@routes.get("/merge-batches/<id>", READERS)
def get_merge_batch(tx: Tx, id: str) -> batches.Batch:
    """For its plans, list the merge plans with `batch_id`."""
    return batches.get_batch(tx, id)


@routes.post("/merge-batches/<id>/groups", EDITORS)
def add_to_merge_batch(tx: Tx, id: str, body: batches.Groups) -> batches.Batch:
    return batches.add_groups(tx, id, body.groups)


@routes.post("/merge-batches/<id>/execute", EDITORS, status=202)
def execute_merge_batch(tx: Tx, id: str, body: Approval) -> batches.Batch:
    """One approval binds the fingerprint of each plan. Blocked plans are left out."""
    return batches.execute_batch(tx, id, body.fingerprint)


@routes.post("/merge-batches/<id>/cancel", EDITORS)
def cancel_merge_batch(tx: Tx, id: str) -> batches.Batch:
    """Takes effect between two merges."""
    return batches.cancel_batch(tx, id)


@routes.post("/merge-batches/<id>/replan", EDITORS)
def replan_merge_batch(tx: Tx, id: str) -> batches.Batch:
    """Refreshes the plans that are left, and returns the batch to `draft`."""
    return batches.replan_batch(tx, id)


@routes.get("/survivorship-rules", READERS)
def get_survivorship_rules(tx: Tx) -> rules.Rules:
    return rules.get_rules(tx)


@routes.put("/survivorship-rules", ADMINS)
def set_survivorship_rules(tx: Tx, body: rules.Rules) -> rules.Rules:
    """Replaces the rules of each kind that is given."""
    return rules.set_rules(tx, body)
