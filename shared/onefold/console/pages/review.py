"""Reviewing a merge side by side. What is then decided goes to `decisions`.

Looking and choosing store nothing: the choices are in the page's address. The exception is a group of a draft batch,
whose choices are saved in its plan, since that is what the batch's approval will run.
"""

import re
from datetime import datetime

from pydantic import AwareDatetime

from onefold import audit, sources
from onefold.console.display import comparison, kinds, review_form
from onefold.console.display.refusals import ID
from onefold.console.pages.decisions import next_review_url
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url, with_query
from onefold.duplicates import groups
from onefold.errors import Conflict, Invalid, NotFound
from onefold.merges.batches import batches
from onefold.merges.models import Plan, PlanRequest
from onefold.merges.planning import plans
from onefold.merges.planning.previews import preview_plan
from onefold.models import Input
from onefold.paging import PageQuery
from onefold.records.values import unique
from onefold.runtime import Tx
from onefold.sources.base import Blocker
from onefold.workspaces.keys import EDITORS, READERS

CHANGES_SHOWN = 10

routes = CONSOLE.section("duplicates")


class ReviewQuery(Input):
    seen_at: AwareDatetime | None = None


@routes.get("/duplicates/<id>", READERS)
def review_group(request: Request, id: str) -> Reply:
    """Once a choice has been made the address names the members too, so the review can outlast its group."""
    tx, query, seen = request.tx, request.query, review_form.records_seen(request.query)
    if group := groups.follow(tx, id):
        has_changed = set(seen) != set(group.record_ids) if seen else group.id != id
        ids = unique([*(each for each in seen if each in group.record_ids), *group.record_ids])
        return _review(
            request, review_form.plan_request(group.kind, ids, query), ids, group=group, regrouped=has_changed
        )
    if seen and len(sources.of_records(tx, seen, query["kind"]).names(tx, seen)) > 1:
        address = with_query(url("review_records"), review_form.as_query(query, seen) | query.filled(["seen_at"]))
        return Redirect(address, "This group is no longer listed. Here are its records as they are now.")
    raise NotFound("duplicate group", id)


@routes.get("/compare", READERS)
def review_records(request: Request) -> Reply:
    """Records are ticked in a list, which gives `id`. Rows' keys are typed, one on each line of `keys`."""
    tx, query = request.tx, request.query
    ticked, typed = review_form.records_seen(query), [line for line in query["keys"].split("\n") if line]
    source = sources.of_records(tx, ticked, query["kind"])
    own_ids = source.own_ids(tx, ticked)
    ticked = [own_ids.get(id, id) for id in ticked]
    survivors = source.survivors(tx, [*ticked, *typed])
    today = unique(survivors.get(id, id) for id in (*ticked, *typed))
    if typed or len(ticked) < 2:
        if len(today) < 2 and survivors:
            raise Invalid("records", "choose two or more to compare, that are not yet merged")
        return _review(request, review_form.plan_request(source.name, today, query), today, regrouped=False)

    # The address may be an old one, as after going back from the merge.
    names = source.names(tx, today)
    live = [id for id in today if id in names]
    if len(today) == len(live) == 1 and (link := kinds.named(tx, source.name).link(*live)):
        return Redirect(link, "Those records have been merged into this one.")
    if len(live) < 2:
        raise NotFound(source.name, next(id for id in today if id not in names))
    return _review(request, review_form.plan_request(source.name, live, query), live, regrouped=live != ticked)


@routes.get("/merge-plans/<id>", READERS)
def review_plan(request: Request, id: str) -> Reply:
    """Replans from today's records, starting from the plan's own choices."""
    tx, plan = request.tx, plans.get_plan(request.tx, id)
    if plan.merge_id and plan.status not in plans.OPEN:
        return Redirect(url("show_merge", plan.merge_id))
    kind, ids = kinds.named(tx, plan.kind), [plan.survivor_id, *plan.absorbed_ids]
    if not (source := kind.source):
        return View("merges/plan.html", plan=plan, kind=kind, table=comparison.table(kind, plan, ids))
    if is_in_draft := bool(plan.batch_id and batches.status_of(tx, plan.batch_id) == "draft"):
        if plan.status not in plans.OPEN:
            return Redirect(url("show_batch", plan.batch_id), "That group is no longer in the batch.")
        today = ids  # A record that has absorbed one of them may be in another of the batch's groups.
    else:
        survivors = source.survivors(tx, ids)
        today = unique(survivors.get(id, id) for id in ids)
    stored = PlanRequest.model_construct(survivor_id=today[0], absorbed_ids=today[1:], choices=plan.choices)
    if not (rest := plans.what_is_left(tx, source, stored)):
        return View("merges/plan.html", plan=plan, kind=kind, table=comparison.table(kind, plan, ids))
    wanted = review_form.plan_request(plan.kind, rest.ids, request.query, rest.choices)
    # Saving another survivor reorders the plan's records, and the columns should stay where they are.
    columns = sorted(rest.ids, key=lambda id: (len(id), id)) if is_in_draft else rest.ids
    return _review(request, wanted, columns, plan=plan, is_in_draft=is_in_draft, regrouped=set(rest.ids) != set(ids))


@routes.post("/merge-plans/<id>", EDITORS)
def save_choice(request: Request, id: str) -> Reply:
    """The form has only the choice that was just made, so two tabs do not undo each other's."""
    tx, form = request.tx, request.form
    if not (batch_id := plans.get_plan(tx, id).batch_id):
        raise Conflict("This plan is in no batch, so its choices take effect when you merge it.")
    saved = batches.revise_group(tx, batch_id, id, form["survivor"], form.under(review_form.CHOICE_PREFIX))
    return review_plan(request, id) if saved.id == id else Redirect(url("review_plan", saved.id))


def _review(
    request: Request,
    wanted: PlanRequest,
    columns: list[str],
    *,
    regrouped: bool,
    group: groups.Group | None = None,
    plan: Plan | None = None,
    is_in_draft: bool = False,
) -> View:
    """`regrouped` says that these are not quite the records that the person opened."""
    planned = preview_plan(request.tx, wanted, plan)
    kind = kinds.named(request.tx, planned.group.source.name)
    seen_at = request.query.parse(ReviewQuery).seen_at
    return View(
        "duplicates/review.html",
        group=group,
        next=next_review_url(request.tx, group.kind, group.cursor) if group else None,
        plan=plan,
        is_in_draft=is_in_draft,
        regrouped=regrouped,
        kind=kind,
        wanted=wanted,
        records=sorted(planned.preview.participants, key=lambda record: columns.index(record["id"])),
        preview=planned.preview,
        blockers=[_with_numbers(blocker, columns) for blocker in planned.preview.blockers],
        fingerprint=planned.fingerprint,
        table=comparison.table(kind, planned.preview, columns),
        changes=_changes_since(request.tx, planned.group.stored_ids, seen_at) if seen_at else None,
    )


def _with_numbers(blocker: Blocker, columns: list[str]) -> str:
    """Duplicates often have the same name, so a message also says which column each of its records is in."""
    numbers = {id: number for number, id in enumerate(columns, 1)}
    if blocker.record_id in numbers:
        return f"Record {numbers[blocker.record_id]}: {blocker.message}"
    return re.sub(ID, lambda id: f"{id[0]} (record {numbers[id[0]]})" if id[0] in numbers else id[0], blocker.message)


def _changes_since(tx: Tx, ids: list[str], time: datetime) -> list[audit.AuditEntry]:
    entries = audit.entries_about(tx, ids, PageQuery(limit=CHANGES_SHOWN)).data
    return [entry for entry in entries if entry.created_at > time]
