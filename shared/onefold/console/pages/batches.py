"""Merging in bulk: plan every group above a score, see the totals, approve once, and follow it."""

from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.duplicates import groups
from onefold.errors import Conflict, Invalid
from onefold.merges.batches import batches, gone_groups
from onefold.merges.models import MAX_ABSORBED, PlanRequest
from onefold.merges.planning import plans
from onefold.workspaces.keys import EDITORS, READERS

GROUPS_PER_REQUEST = batches.MAX_RECORDS_PER_REQUEST // (MAX_ABSORBED + 1)
PLANS_SHOWN = 20

routes = CONSOLE.section("merges")


@routes.get("/merge-batches", READERS)
def list_batches(request: Request) -> View:
    return View("merges/batches.html", page=batches.list_batches(request.tx, request.page_query))


@routes.post("/merge-batches", EDITORS)
def plan_batch(request: Request) -> Reply:
    """Plans some groups, and answers with a form that asks for the next, so that no request runs long."""
    tx, form = request.tx, request.form
    if not 0 <= (percent := form.number("percent")) <= 100:
        raise Invalid("percent", "must be from 0 to 100")
    query = form.parse(groups.GroupQuery, limit=GROUPS_PER_REQUEST, min_score=percent / 100)
    try:
        page = gone_groups.list_groups(tx, query)
    except Conflict as error:
        if error.code != "scan_replaced":
            raise
        page = gone_groups.list_groups(tx, query.model_copy(update={"cursor": None}))
    while page.next_cursor and all(each.is_gone for each in page.data):
        page = gone_groups.list_groups(tx, query.model_copy(update={"cursor": page.next_cursor}))
    present = [each.record_ids for each in page.data if not each.is_gone]
    wanted = [PlanRequest(survivor_id=ids[0], absorbed_ids=ids[1:]) for ids in present]
    if form["batch"]:
        # After a lost reply or a new scan, some of the groups come a second time.
        batch = batches.add_groups(tx, form["batch"], wanted, skip_taken=True)
    elif wanted:
        batch = batches.create_batch(tx, batches.BatchRequest(groups=wanted, kind=query.kind))
    else:
        gone = ", except those that are gone from their source" if page.data else ""
        raise Conflict(f"No group scores {form['percent']}% or more{gone}.")
    if page.next_cursor:
        return View("merges/planning.html", batch=batch, percent=form["percent"], cursor=page.next_cursor)
    return Redirect(url("show_batch", batch.id))


@routes.get("/merge-batches/<id>", READERS)
def show_batch(request: Request, id: str) -> View:
    batch = batches.get_batch(request.tx, id)
    page = plans.list_plans(request.tx, request.page(plans.PlanQuery, batch_id=id, limit=PLANS_SHOWN))
    return View("merges/batch.html", batch=batch, page=page)


@routes.post("/merge-batches/<id>/execute", EDITORS)
def execute_batch(request: Request, id: str) -> Redirect:
    try:
        with request.tx.savepoint():
            batches.execute_batch(request.tx, id, request.form["fingerprint"])
    except Conflict as error:
        if error.code not in ("fingerprint_mismatch", "batch_cancelled"):
            raise
        return Redirect(url("show_batch", id), "The batch had changed since you opened it, so nothing was approved.")
    return Redirect(url("show_batch", id))


@routes.post("/merge-batches/<id>/cancel", EDITORS)
def cancel_batch(request: Request, id: str) -> Redirect:
    if batches.status_of(request.tx, id) == "finished":
        return Redirect(url("show_batch", id), "It had already finished.")
    batches.cancel_batch(request.tx, id)
    return Redirect(url("show_batch", id), "Cancelled. Any merge that had finished stays.")


@routes.post("/merge-batches/<id>/replan", EDITORS)
def replan_batch(request: Request, id: str) -> Redirect:
    batches.replan_batch(request.tx, id)
    return Redirect(url("show_batch", id), "What is left was planned again from today's records.")
