"""The groups of likely duplicates, scanning for them, and the pairs that were marked "not a duplicate"."""

from onefold import audit
from onefold.console.display import comparison, kinds
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.duplicates import exclusions, groups, scans, thresholds
from onefold.errors import Conflict, NotFound, found
from onefold.paging import PageQuery
from onefold.records.kinds import CONTACT
from onefold.workspaces.keys import EDITORS, READERS

routes = CONSOLE.section("duplicates")


@routes.get("/duplicates", READERS)
def list_groups(request: Request) -> Reply:
    tx, (every, kind) = request.tx, kinds_of_page(request)
    try:
        page = groups.list_groups(tx, request.page(groups.GroupQuery, kind=kind.name)) if kind.source else None
    except Conflict as error:
        if error.code != "scan_replaced":
            raise
        return Redirect(request.here(), "A new scan has changed that list.")
    return View("duplicates/list.html", kinds=every, kind=kind, page=page, scan=scans.latest_scan(tx, kind.name))


@routes.get("/duplicate-thresholds", READERS)
def list_thresholds(request: Request) -> Reply:
    every, kind = kinds_of_page(request)
    if not kind.source:
        return Redirect(url("list_groups", kind=kind.name))
    counted = thresholds.list_thresholds(request.tx, kind.name)
    return View("duplicates/thresholds.html", kinds=every, kind=kind, thresholds=counted)


@routes.post("/duplicate-scans", EDITORS)
def start_scan(request: Request) -> Redirect:
    scan = scans.request_scan(
        request.tx, request.form["kind"] or CONTACT.name, changes_only=bool(request.form["changes"])
    )
    return Redirect(url("list_groups", kind=scan.kind))


@routes.get("/not-duplicates", READERS)
def list_pairs(request: Request) -> View:
    tx, every = request.tx, kinds.every(request.tx)
    page = exclusions.list_pairs(tx, request.page(exclusions.NotDuplicateQuery))
    records = {}
    for kind in every:
        if (ids := [id for pair in page.data if pair.kind == kind.name for id in pair.record_ids]) and kind.source:
            records[kind.name] = {id: kind.source.visible(each) for id, each in kind.source.load(tx, ids).items()}
    return View("duplicates/pairs.html", kinds=every, page=page, records=records, telling=comparison.telling_fields)


@routes.post("/not-duplicates/<id>/forget", EDITORS)
def forget_pair(request: Request, id: str) -> Redirect:
    try:
        exclusions.forget(request.tx, id)
    except NotFound:
        if not audit.entries_about(request.tx, [id], PageQuery(limit=1)).data:  # Otherwise another tab has done it.
            raise
    return Redirect(url("list_pairs"), "Forgotten. The two can be merged, and a full scan may group them again.")


def kinds_of_page(request: Request) -> tuple[list[kinds.Kind], kinds.Kind]:
    """Every kind, and the page's own. A workspace that has only an adopted table should not open on its contacts."""
    tx, every = request.tx, {kind.name: kind for kind in kinds.every(request.tx)}
    name = request.query["kind"] or next((name for name, kind in every.items() if kind.is_in_use(tx)), CONTACT.name)
    return list(every.values()), found(every.get(name), "kind of record called", name)
