"""The groups of likely duplicates, scanning for them, and the pairs that were marked "not a duplicate"."""

from onefold.console.display import kinds
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.duplicates import exclusions, groups, scans
from onefold.errors import Conflict, found
from onefold.models import parse
from onefold.paging import PageQuery
from onefold.records.kinds import CONTACT
from onefold.runtime import Tx
from onefold.workspaces.keys import EDITORS, READERS

routes = CONSOLE.section("duplicates")


@routes.get("/duplicates", READERS)
def list_groups(request: Request) -> Reply:
    tx, every = request.tx, {kind.name: kind for kind in kinds.every(request.tx)}
    # A workspace that has only an adopted table should not open on its contacts.
    name = request.query["kind"] or next((name for name, kind in every.items() if kind.is_in_use(tx)), CONTACT.name)
    kind = found(every.get(name), "kind of record called", name)
    recent = [each for each in scans.list_scans(tx, PageQuery()).data if each.kind == name]
    try:
        page = groups.list_groups(tx, request.page(groups.GroupQuery, kind=name)) if kind.source else None
    except Conflict as error:
        if error.code != "scan_replaced":
            raise
        return Redirect(request.here(), "A new scan has replaced that list.")
    return View("duplicates/list.html", kinds=every.values(), kind=kind, page=page, scan=next(iter(recent), None))


@routes.post("/duplicate-scans", EDITORS)
def start_scan(request: Request) -> Redirect:
    scan = scans.request_scan(request.tx, request.form["kind"] or CONTACT.name)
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
    return Redirect(url("list_pairs"), "The next scan may group the two again.")


def next_review_url(tx: Tx, group: groups.Group, merged: str | None = None) -> str:
    """The address of the next group's review. After the last comes the merge that was just made, or the list."""
    following = groups.list_groups(
        tx, groups.GroupQuery(kind=group.kind, limit=1, cursor=f"{group.scan_id}.{group.id}")
    )
    if following.data:
        return url("review_group", following.data[0].id, merged=merged)
    return url("show_merge", merged) if merged else url("list_groups", kind=group.kind)
