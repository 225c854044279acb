"""Reviewing duplicates in a spreadsheet: writing the sheet, reading it back, and planning its decisions."""

from onefold.api.routing import API
from onefold.paging import TextPage
from onefold.review_sheets import planning, writing
from onefold.review_sheets.models import Decisions, PlannedSheet, Sheet, SheetOptions
from onefold.runtime import Tx
from onefold.workspaces.keys import EDITORS, READERS

routes = API.section("Review sheets")


@routes.get("/review-sheet", READERS)
def get_review_sheet(tx: Tx, query: writing.SheetQuery) -> TextPage:
    """The latest scan's groups as CSV, with a row for each record."""
    return writing.write(tx, query)


@routes.post("/review-sheet/check", READERS)
def check_review_sheet(tx: Tx, query: SheetOptions, body: bytes) -> Sheet:
    """Reads the decisions in a saved sheet, or names the line of each mistake. The file may be in gzip."""
    from onefold.review_sheets.reading import read_upload  # Other requests need not wait for the readers to load.

    return read_upload(body, query)


@routes.post("/review-sheet/plan", EDITORS)
def plan_review_sheet(tx: Tx, body: Decisions) -> PlannedSheet:
    """Adds these groups' merges and dismissals to a draft merge batch. Executing the batch carries out both."""
    return planning.plan(tx, body)
