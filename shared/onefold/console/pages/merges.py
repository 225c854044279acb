"""Merges: their steps as they happen, their outcome, and what to do about one that failed."""

from onefold.console.display import comparison, kinds
from onefold.console.replies import Redirect, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.merges import retention
from onefold.merges.execution import attempts
from onefold.merges.models import Merge, PlanSummary
from onefold.merges.planning import plans
from onefold.recreation import trail
from onefold.runtime import Tx
from onefold.workspaces.keys import EDITORS, READERS

routes = CONSOLE.section("merges")


@routes.get("/merges", READERS)
def list_merges(request: Request) -> View:
    page = attempts.list_merges(request.tx, request.page(attempts.MergeQuery))
    return View("merges/list.html", page=page, merges=with_plans(request.tx, page.data))


@routes.get("/merges/<id>", READERS)
def show_merge(request: Request, id: str) -> View | Redirect:
    merge = attempts.get_merge(request.tx, id)
    if merge.outcome and not plans.get_summaries(request.tx, [merge.plan_id]):
        return Redirect(
            url("show_entry", merge.outcome.audit_id), "The merge's plan has expired. This is its snapshot."
        )
    plan = plans.get_plan(request.tx, merge.plan_id)
    kind, ids = kinds.named(request.tx, plan.kind), [plan.survivor_id, *plan.absorbed_ids]
    # Once a plan has been refreshed, it no longer shows what this attempt was asked to do.
    is_latest = plan.merge_id == id
    today, survivors, live = {}, {}, {}
    if source := kind.source:
        survivors = source.survivors(request.tx, ids)
        live = source.names(request.tx, [survivors.get(id, id) for id in ids])
        if merge.failure and is_latest:
            today = {id: source.visible(record) for id, record in source.load(request.tx, ids).items()}
    return View(
        "merges/show.html",
        merge=merge,
        plan=plan,
        kind=kind,
        stored_ids=list(map(kind.stored_id, ids)),
        is_latest=is_latest,
        live=len(live),
        recreated=trail.recreated(request.tx, plan.absorbed_ids),
        is_already_merged=len({survivors.get(id, id) for id in ids}) == 1,
        table=comparison.table(kind, plan, [record["id"] for record in plan.participants]) if is_latest else None,
        changes=[
            (record["id"], *difference)
            for record in (plan.participants if today else ())
            for difference in comparison.differences(kind, record, today.get(record["id"], record))
        ],
    )


@routes.get("/merges/<id>/status", READERS)
def show_merge_status(request: Request, id: str) -> View:
    """The line at the top of a review that shows how the previous group's merge is going."""
    ((merge, plan),) = with_plans(request.tx, [attempts.get_merge(request.tx, id)])
    return View("merges/status.html", merge=merge, kind=kinds.named(request.tx, plan.kind))


@routes.post("/merge-plans/<id>/discard", EDITORS)
def discard_plan(request: Request, id: str) -> Redirect:
    if batch_id := plans.discard_plan(request.tx, id).batch_id:
        return Redirect(url("show_batch", batch_id), "That group was left out of the batch. No record changed.")
    return Redirect(url("list_merges"), "The plan was discarded. No record changed.")


def with_plans(tx: Tx, merges: list[Merge]) -> list[tuple[Merge, PlanSummary]]:
    summaries = plans.get_summaries(tx, [merge.plan_id for merge in merges])
    if expired := [merge.plan_id for merge in merges if merge.plan_id not in summaries]:
        summaries |= retention.summaries_of_expired(tx, expired)
    return [(merge, summaries[merge.plan_id]) for merge in merges if merge.plan_id in summaries]
