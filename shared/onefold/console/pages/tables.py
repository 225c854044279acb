"""Adopted tables, and the page of one row.

A row's kind and key go in the query or the form. A path could not hold a key such as ".." or "a/b".
"""

from contextlib import suppress

from onefold import adoption, audit, erasure, sources
from onefold.console.pages.records import ITEMS_SHOWN
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url
from onefold.errors import Conflict, NotFound
from onefold.paging import MAX_PAGE_ROWS, PageQuery
from onefold.records import attachments
from onefold.records.attachments import HOLD, HoldFields
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.base import Source
from onefold.sources.tables import gaps
from onefold.workspaces.keys import ADMINS, EDITORS, OPERATORS, READERS

routes = CONSOLE.section("tables")


@routes.get("/tables", READERS)
def list_tables(request: Request) -> View:
    return View("tables/list.html", page=adoption.list_tables(request.tx, request.page_query))


@routes.get("/row", READERS)
def show_row(request: Request) -> Reply:
    """It opens for a row that the application has deleted too, which may still have holds and values to erase."""
    tx, key = request.tx, request.query["key"]
    source = sources.find_table(tx, request.query["kind"])
    try:
        holder = source.holder(tx, key)
    except NotFound:
        return View("tables/no_row.html", table=adoption.describe(tx, source.name), key=key)
    if holder.record_id != key:
        return Redirect(url("show_row", kind=source.name, key=holder.record_id), "That row was merged into this one.")
    absorbed = source.aliases_of(tx, key)
    return View(
        "tables/row.html",
        table=adoption.describe(tx, source.name),
        key=key,
        row=_row(tx, source, key),
        holds=attachments.list_for(tx, holder, HOLD, PageQuery(limit=MAX_PAGE_ROWS), newest=True).data,
        absorbed=absorbed,
        history=audit.entries_about(
            tx, source.stored_ids([key, *absorbed]), request.page(PageQuery, limit=ITEMS_SHOWN)
        ),
    )


@routes.post("/row/holds", EDITORS)
def add_row_hold(request: Request) -> Redirect:
    tx, form = request.tx, request.form
    owner = sources.find_table(tx, form["kind"]).owner(tx, form["key"], lock=True)
    attachments.add(tx, owner, HOLD, form.parse(HoldFields))
    return _back_to_row(form, "The hold was added.")


@routes.post("/row/holds/<hold_id>/remove", EDITORS)
def remove_row_hold(request: Request, hold_id: str) -> Redirect:
    tx, form = request.tx, request.form
    holder = sources.find_table(tx, form["kind"]).holder(tx, form["key"])
    try:
        attachments.remove(tx, holder, HOLD, hold_id)
    except NotFound:
        return _back_to_row(form, "That hold was already gone.")
    return _back_to_row(form, "The hold was removed.")


@routes.post("/row/erase", ADMINS)
def erase_row(request: Request) -> Redirect:
    tx, form = request.tx, request.form
    row = _row(tx, sources.find_table(tx, form["kind"]), form["key"])
    if row and (row["id"], row["version"]) != (form["key"], form.whole_number("version")):
        raise Conflict("The row has changed since you opened this page. Reload it to see how.")
    erasure.erase_row(tx, form["kind"], form["key"])
    return _back_to_row(form, "Onefold's copies were erased." + (" The row is still in your table." if row else ""))


@routes.post("/table-gaps/<id>/dismiss", OPERATORS)
def dismiss_gap(request: Request, id: str) -> Redirect:
    gaps.dismiss(request.tx, id)
    return Redirect(url("show_overview"), "Dismissed.")


def _row(tx: Tx, source: Source, key: str) -> Record | None:
    with suppress(NotFound):
        return source.get(tx, key)
    return None


def _back_to_row(form: Fields, message: str) -> Redirect:
    return Redirect(url("show_row", kind=form["kind"], key=form["key"]), message)
