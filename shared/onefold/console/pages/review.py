"""Reviewing a merge side by side, and approving it.

Looking and choosing store nothing: the choices are in the page's address. The form quotes the fingerprint of what
was shown, and only then is a plan stored and executed.
"""

from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import AwareDatetime

from onefold import audit, sources
from onefold.console.display import comparison, kinds
from onefold.console.pages.duplicates import next_review_url
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url, with_query
from onefold.duplicates import groups
from onefold.errors import Conflict, Invalid, NotFound
from onefold.merges.execution import attempts
from onefold.merges.models import Plan, PlanRequest
from onefold.merges.planning import plans
from onefold.merges.planning.previews import failed_plan_of, preview_plan
from onefold.models import Input, parse
from onefold.paging import PageQuery
from onefold.records.values import unique
from onefold.runtime import Tx
from onefold.workspaces.keys import EDITORS, READERS

CHOICE_PREFIX = "keep."
CHANGES_SHOWN = 10

routes = CONSOLE.section("duplicates")


class ReviewQuery(Input):
    seen_at: AwareDatetime | None = None


@routes.get("/duplicates/<id>", READERS)
def review_group(request: Request, id: str) -> View:
    group = groups.get_group(request.tx, id)
    return _review(request, group.kind, group.record_ids, group=group)


@routes.get("/compare", READERS)
def review_records(request: Request) -> View:
    """Records are ticked in a list, which gives `id`. Rows' keys are typed, one on each line of `keys`."""
    ids, typed = request.query.all("id"), [line for line in request.query["keys"].split("\n") if line]
    source = sources.of_records(request.tx, ids, request.query["kind"])
    own_ids = source.own_ids(request.tx, ids)
    survivors = source.survivors(request.tx, typed) if typed else {}
    ids = unique([*(own_ids.get(id, id) for id in ids), *(survivors.get(key, key) for key in typed)])
    if len(ids) < 2:
        raise Invalid("records", "choose two or more to compare" + (", that are not yet merged" if survivors else ""))
    return _review(request, source.name, ids)


@routes.get("/merge-plans/<id>", READERS)
def review_plan(request: Request, id: str) -> Reply:
    """Replans from today's records, starting from the plan's own choices."""
    plan = plans.get_plan(request.tx, id)
    if plan.merge_id and plan.status not in plans.OPEN:
        return Redirect(url("show_merge", plan.merge_id))
    kind, ids = kinds.named(request.tx, plan.kind), [plan.survivor_id, *plan.absorbed_ids]
    if not (source := kind.source):
        return View("merges/plan.html", plan=plan, kind=kind, table=comparison.table(kind, plan, ids))
    survivors = source.survivors(request.tx, ids)
    today = unique(survivors.get(id, id) for id in ids)
    live = source.load(request.tx, today)
    if len(live) < 2:
        raise Conflict("There is nothing left to merge: the plan's other records have been merged or deleted.")
    fields = {field for record in live.values() for field in kind.flatten(record)}  # Hidden ones can be chosen too.
    plan.choices = {field: id for field, id in plan.choices.items() if field in fields}
    return _review(request, plan.kind, [id for id in today if id in live], plan=plan)


@routes.post("/merges", EDITORS)
def merge_records(request: Request) -> Redirect:
    tx, form = request.tx, request.form
    wanted, group = _plan_request(form["kind"] or None, form.all("id"), form), None
    with suppress(NotFound):  # A scan, or someone else's merge, may have removed the group during the review.
        group = groups.get_group(tx, form["group"])
    earlier = plans.get_plan(tx, form["plan"]) if form["plan"] else None
    try:
        planned = preview_plan(tx, wanted, earlier)
    except NotFound as error:
        raise Conflict("Nothing was merged: one of these records has just been merged or deleted.") from error
    if planned.fingerprint != form["fingerprint"]:
        return Redirect(_back_to_review(form, group, earlier))
    plans.require_unblocked(planned.preview.blockers)
    plan = _store_plan(tx, wanted, earlier or failed_plan_of(tx, wanted), bool(planned.preview.not_duplicates))
    merge = attempts.submit(tx, plan.id, form["fingerprint"])
    return Redirect(next_review_url(tx, group, merged=merge.id) if group else url("show_merge", merge.id))


def _review(
    request: Request, kind_name: str, ids: list[str], plan: Plan | None = None, group: groups.Group | None = None
) -> View:
    kind = kinds.named(request.tx, kind_name)
    wanted = _plan_request(kind_name, ids, request.query, plan.choices if plan else {})
    planned = preview_plan(request.tx, wanted, plan)
    seen_at = request.query.parse(ReviewQuery).seen_at
    return View(
        "duplicates/review.html",
        group=group,
        next=next_review_url(request.tx, group) if group else None,
        plan=plan,
        kind=kind,
        wanted=wanted,
        records=sorted(planned.preview.participants, key=lambda record: ids.index(record["id"])),
        preview=planned.preview,
        fingerprint=planned.fingerprint,
        table=comparison.table(kind, planned.preview, ids),
        changes=_changes_since(request.tx, planned.group.stored_ids, seen_at) if seen_at else None,
    )


def _plan_request(
    kind: str | None, ids: list[str], fields: Fields, earlier_choices: dict[str, str] | None = None
) -> PlanRequest:
    """A choice is ignored if its record has since left the group."""
    ids = unique(ids)
    survivor = fields["survivor"] if fields["survivor"] in ids else next(iter(ids), "")
    choices = {field: id for field, id in ((earlier_choices or {}) | fields.under(CHOICE_PREFIX)).items() if id in ids}
    absorbed = [id for id in ids if id != survivor]
    return parse(PlanRequest, {"kind": kind, "survivor_id": survivor, "absorbed_ids": absorbed, "choices": choices})


def _store_plan(tx: Tx, wanted: PlanRequest, earlier: Plan | None, overrules_decision: bool) -> Plan:
    """Refreshes the earlier plan if it is open and has the same records. Otherwise a new plan replaces it.

    A new plan is also needed to merge despite "not a duplicate", because refreshing cannot overrule that decision.
    """
    if earlier and earlier.status in plans.OPEN:
        if [earlier.survivor_id, *earlier.absorbed_ids] == wanted.ids and not overrules_decision:
            return plans.refresh_plan(tx, earlier.id, wanted.choices)
        plans.discard_plan(tx, earlier.id)
    return plans.create_plan(tx, wanted)


def _back_to_review(form: Fields, group: groups.Group | None, plan: Plan | None) -> str:
    query: dict[str, Any] = {name: form[name] for name in form if name.startswith(CHOICE_PREFIX)}
    query |= form.filled(["survivor", "seen_at"])
    if group or plan:
        return with_query(url("review_group", group.id) if group else url("review_plan", form["plan"]), query)
    return with_query(url("review_records"), query | {"kind": form["kind"], "id": form.all("id")})


def _changes_since(tx: Tx, ids: list[str], time: datetime) -> list[audit.AuditEntry]:
    entries = audit.entries_about(tx, ids, PageQuery(limit=CHANGES_SHOWN)).data
    return [entry for entry in entries if entry.created_at > time]
