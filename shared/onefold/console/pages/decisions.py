"""How a review ends: its records are merged, or some of them are marked as not duplicates.

Each form names the records that its page showed, so it does not depend on a group that a scan may have replaced. The
form to merge also quotes the fingerprint of what was shown, and only then is a plan stored and executed.
"""

from onefold import sources
from onefold.console.display import kinds, review_form
from onefold.console.replies import Redirect
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url, with_query
from onefold.duplicates import groups
from onefold.errors import Conflict, NotFound
from onefold.merges.execution import attempts
from onefold.merges.models import Plan, PlanRequest
from onefold.merges.planning import plans
from onefold.merges.planning.previews import attempt_of, failed_plan_of, preview_plan
from onefold.runtime import Tx
from onefold.sources.base import Source
from onefold.workspaces.keys import EDITORS

routes = CONSOLE.section("duplicates")


@routes.post("/merges", EDITORS)
def merge_records(request: Request) -> Redirect:
    tx, form = request.tx, request.form
    wanted = review_form.plan_request(form["kind"] or None, form.all("id"), form)
    source = sources.of_record(tx, wanted.survivor_id, wanted.kind)
    earlier = plans.get_plan(tx, form["plan"]) if form["plan"] else None
    if not (merge_id := attempt_of(tx, source, wanted, form["fingerprint"])):
        try:
            planned = preview_plan(tx, wanted, earlier)
        except NotFound:
            return _after_losing_a_record(tx, source, form)
        if planned.fingerprint != form["fingerprint"] or planned.preview.blockers:
            return Redirect(_back_to_review(form))
        plan = _store_plan(tx, wanted, earlier or failed_plan_of(tx, wanted), bool(planned.preview.not_duplicates))
        merge_id = attempts.submit(tx, plan.id, form["fingerprint"]).id
    if form["group"]:
        return Redirect(next_review_url(tx, source.name, form["after"], merged=merge_id))
    return Redirect(url("show_merge", merge_id))


@routes.post("/duplicates/<id>/dismiss", EDITORS)
def dismiss_group(request: Request, id: str) -> Redirect:
    """Marks the whole group, or one member of it, as "not a duplicate"."""
    tx, form = request.tx, request.form
    if not (seen := review_form.records_seen(form)):
        raise NotFound("duplicate group", id)
    source, outsider = sources.of_record(tx, seen[0], form["kind"]), form["record_id"]
    names = source.names(tx, seen)
    if len(live := [each for each in seen if each in names]) < 2:
        return Redirect(next_review_url(tx, source.name, form["after"]), "Those records had been merged or deleted.")
    groups.dismiss_as_seen(tx, source, id, live, [outsider] if outsider else [])
    if outsider and len(rest := [each for each in live if each != outsider]) > 1:
        address = with_query(url("review_group", id), review_form.as_query(form, rest))
        return Redirect(address, "That record was taken out, and later scans will keep it apart from the rest.")
    return Redirect(
        next_review_url(tx, source.name, form["after"]), "Marked as not duplicates. Later scans will remember."
    )


def next_review_url(tx: Tx, kind: str, cursor: str, merged: str | None = None) -> str:
    """The address of the next group's review. After the last comes the merge that was just made, or the list."""
    following = groups.list_groups(tx, groups.GroupQuery.model_construct(kind=kind, limit=1, cursor=cursor))
    if following.data:
        return url("review_group", following.data[0].id, merged=merged)
    return url("show_merge", merged) if merged else url("list_groups", kind=kind)


def _after_losing_a_record(tx: Tx, source: Source, form: Fields) -> Redirect:
    ids = review_form.records_seen(form)
    survivors = source.survivors(tx, ids)
    today = {survivors.get(id, id) for id in ids}
    live = source.names(tx, list(today))
    if len(today) == len(live) == 1 and (link := kinds.named(tx, source.name).link(*live)):
        return Redirect(link, "Another merge had already made those records one. This is its result.")
    if len(live.keys() & ids) < 2:
        raise Conflict("Nothing is left to merge: the other records have been deleted, or merged elsewhere.")
    return Redirect(_back_to_review(form))


def _back_to_review(form: Fields) -> str:
    if form["group"] or form["plan"]:
        page = url("review_group", form["group"]) if form["group"] else url("review_plan", form["plan"])
    else:
        page = url("review_records")
    return with_query(page, review_form.as_query(form, review_form.records_seen(form)) | form.filled(["seen_at"]))


def _store_plan(tx: Tx, wanted: PlanRequest, earlier: Plan | None, overrules_decision: bool) -> Plan:
    """Refreshes the earlier plan if it is open and has the same records. Otherwise a new plan replaces it.

    A new plan is also needed to merge despite "not a duplicate", because refreshing cannot overrule that decision.
    """
    if earlier and earlier.status in plans.OPEN:
        if [earlier.survivor_id, *earlier.absorbed_ids] == wanted.ids and not overrules_decision:
            return plans.refresh_plan(tx, earlier.id, wanted.choices)
        plans.discard_plan(tx, earlier.id)
    return plans.create_plan(tx, wanted)
