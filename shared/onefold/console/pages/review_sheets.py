"""Downloading the groups as a spreadsheet, and planning the decisions that come back in it."""

from onefold.console.display import refusals
from onefold.console.display.formats import as_json
from onefold.console.display.names import Names
from onefold.console.pages.duplicates import kinds_of_page
from onefold.console.replies import File, Redirect, Reply, View, download_part
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.duplicates import groups
from onefold.errors import Invalid
from onefold.jsontext import from_users_json
from onefold.merges.batches.batches import MAX_RECORDS_PER_REQUEST
from onefold.models import parse
from onefold.review_sheets import planning, writing
from onefold.review_sheets.models import MAX_GROUP_ROWS, Decisions, SheetOptions
from onefold.workspaces.keys import EDITORS, READERS

routes = CONSOLE.section("duplicates")


@routes.get("/spreadsheet", READERS)
def show_sheet(request: Request) -> Reply:
    every, kind = kinds_of_page(request)
    if not kind.source:
        return Redirect(url("list_groups", kind=kind.name))
    has_groups = bool(groups.list_groups(request.tx, groups.GroupQuery(kind=kind.name, limit=1)).data)
    return View("duplicates/sheet.html", kinds=every, kind=kind, has_groups=has_groups)


@routes.get("/review-sheet", READERS)
def download_sheet(request: Request) -> File:
    page = writing.write(request.tx, request.query.parse(writing.SheetQuery))
    return download_part(page.content, page.next_cursor)


@routes.post("/review-sheet/check", EDITORS)
def check_sheet(request: Request) -> File:
    """Tells the page's script the decisions, and where to send them, a few at a time so that no request runs long."""
    from onefold.review_sheets.reading import read_upload

    sheet = read_upload(request.body, request.query.parse(SheetOptions))
    if not sheet.groups:
        raise Invalid("file", "No row says merge or apart, so there is nothing to do.")
    steps = {"then": url("plan_sheet"), "atOnce": MAX_RECORDS_PER_REQUEST // MAX_GROUP_ROWS}
    return File(as_json(sheet.model_dump() | steps), "application/json")


@routes.post("/review-sheet/plan", EDITORS)
def plan_sheet(request: Request) -> File:
    try:
        decisions = from_users_json(request.body)
    except (ValueError, RecursionError):
        raise Invalid("body", "is not valid JSON") from None
    planned, names = planning.plan(request.tx, parse(Decisions, decisions)), Names(request.tx, request.caller)
    for each in planned.left_out:
        each.reason = refusals.plainly(each.reason, names.of)
    page = planned.batch_id and url("show_batch", planned.batch_id)
    return File(as_json(planned.model_dump() | {"page": page}), "application/json")
