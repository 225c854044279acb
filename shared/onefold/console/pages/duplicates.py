"""The groups of likely duplicates, scanning for them, and the pairs that were marked "not a duplicate"."""

from onefold import rule_lines
from onefold.console.display import kinds
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.duplicates import exclusions, groups, rules, scans, schedules, thresholds
from onefold.errors import Conflict, found
from onefold.merges.planning import rules as survivorship
from onefold.models import parse
from onefold.records.kinds import CONTACT
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, EDITORS, READERS

routes = CONSOLE.section("duplicates")


@routes.get("/duplicates", READERS)
def list_groups(request: Request) -> Reply:
    tx, (every, kind) = request.tx, _kinds(request)
    try:
        page = groups.list_groups(tx, request.page(groups.GroupQuery, kind=kind.name)) if kind.source else None
    except Conflict as error:
        if error.code != "scan_replaced":
            raise
        return Redirect(request.here(), "A new scan has changed that list.")
    return View("duplicates/list.html", kinds=every, kind=kind, page=page, scan=scans.latest_scan(tx, kind.name))


@routes.get("/duplicate-thresholds", READERS)
def list_thresholds(request: Request) -> View:
    _, kind = _kinds(request)
    return View("duplicates/thresholds.html", kind=kind, thresholds=thresholds.list_thresholds(request.tx, kind.name))


@routes.get("/duplicate-settings", READERS)
def show_scan_settings(request: Request) -> View:
    tx, (_, kind) = request.tx, _kinds(request)
    minutes = schedules.minutes_of(tx, kind.name)
    saved = survivorship.get_rules(tx).model_dump()
    named, ranked = rule_lines.write(saved.get(kind.name, {}))
    lines = {"survivor": saved.get("survivor", {}).get(kind.name, []), "rank": ranked, "rule": named}
    matching = rules.of_kind(tx, kind.name)
    return View("duplicates/settings.html", kind=kind, rules=matching, survivorship=lines, minutes=minutes)


@routes.post("/matching-rules", ADMINS)
def set_matching_rules(request: Request) -> Redirect:
    """Each rule's fields are typed one on a line."""
    form, kind = request.form, request.form["kind"] or CONTACT.name
    fields = {rule: form.lines(rule) for rule in rules.KindRules.model_fields}
    rules.set_rules(request.tx, parse(rules.MatchingRules, {kind: fields}))
    return Redirect(url("list_groups", kind=kind), "The matching rules were saved.")


@routes.post("/survivorship-rules", ADMINS)
def set_survivorship_rules(request: Request) -> Redirect:
    form, kind = request.form, request.form["kind"] or CONTACT.name
    wanted = {kind: rule_lines.read(form.lines("rule"), form.lines("rank")), "survivor": {kind: form.lines("survivor")}}
    survivorship.set_rules(request.tx, parse(survivorship.Rules, wanted))
    return Redirect(url("show_scan_settings", kind=kind), "The survivorship rules were saved.")


@routes.post("/duplicate-schedule", EDITORS)
def set_scan_schedule(request: Request) -> Redirect:
    form, kind = request.form, request.form["kind"] or CONTACT.name
    minutes = form.whole_number("minutes") if form["minutes"].strip() else None
    schedules.set_schedule(request.tx, parse(schedules.Schedule, {kind: minutes}))
    return Redirect(url("show_scan_settings", kind=kind), "The schedule was saved.")


@routes.post("/duplicate-scans", EDITORS)
def start_scan(request: Request) -> Redirect:
    scan = scans.request_scan(
        request.tx, request.form["kind"] or CONTACT.name, changes_only=bool(request.form["changes"])
    )
    return Redirect(url("list_groups", kind=scan.kind))


@routes.post("/duplicates/<id>/dismiss", EDITORS)
def dismiss_group(request: Request, id: str) -> Redirect:
    """Marks the whole group, or one member of it, as "not a duplicate"."""
    group, member_id = groups.get_group(request.tx, id), request.form["record_id"]
    groups.dismiss(request.tx, id, parse(groups.Dismissal, {"record_ids": [member_id] if member_id else None}))
    if member_id and len(group.record_ids) > 2:
        return Redirect(url("review_group", id), "That record was taken out of the group, for good.")
    return Redirect(next_review_url(request.tx, group), "Marked as not duplicates. Later scans will remember.")


@routes.get("/not-duplicates", READERS)
def list_pairs(request: Request) -> View:
    page = exclusions.list_pairs(request.tx, request.page(exclusions.NotDuplicateQuery))
    return View("duplicates/pairs.html", kinds=kinds.every(request.tx), page=page)


@routes.post("/not-duplicates/<id>/forget", EDITORS)
def forget_pair(request: Request, id: str) -> Redirect:
    exclusions.forget(request.tx, id)
    return Redirect(url("list_pairs"), "The next full scan may group the two again.")


def next_review_url(tx: Tx, group: groups.Group, merged: str | None = None) -> str:
    """The address of the next group's review. After the last comes the merge that was just made, or the list."""
    following = groups.list_groups(tx, groups.GroupQuery(kind=group.kind, limit=1, cursor=group.cursor))
    if following.data:
        return url("review_group", following.data[0].id, merged=merged)
    return url("show_merge", merged) if merged else url("list_groups", kind=group.kind)


def _kinds(request: Request) -> tuple[list[kinds.Kind], kinds.Kind]:
    """Every kind, and the page's own. A workspace that has only an adopted table should not open on its contacts."""
    tx, every = request.tx, {kind.name: kind for kind in kinds.every(request.tx)}
    name = request.query["kind"] or next((name for name, kind in every.items() if kind.is_in_use(tx)), CONTACT.name)
    return list(every.values()), found(every.get(name), "kind of record called", name)
