"""The audit log."""

from datetime import UTC, date, datetime, time

from onefold import history
from onefold.console.display.formats import words
from onefold.console.replies import View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE
from onefold.errors import Invalid
from onefold.paging import Page
from onefold.records.kinds import KINDS
from onefold.workspaces.keys import READERS

routes = CONSOLE.section("audit")

FIELD_LABELS = {words(field) for kind in KINDS.values() for field in kind.fields}


@routes.get("/audit", READERS)
def list_entries(request: Request) -> View:
    """A search that is refused stays on the page, to be corrected."""
    try:
        days = {"since": _moment(request, "since", time.min), "until": _moment(request, "until", time.max)}
        page, errors = history.list_entries(request.tx, request.page(history.AuditQuery, **days)), []
    except Invalid as refusal:
        page, errors = Page(data=[]), refusal.errors
    return View("audit/list.html", page=page, errors=errors, fields=FIELD_LABELS)


@routes.get("/audit/<id>", READERS)
def show_entry(request: Request, id: str) -> View:
    return View("audit/show.html", entry=history.get_entry(request.tx, id))


def _moment(request: Request, name: str, time_of_day: time) -> datetime | None:
    try:
        return (
            datetime.combine(date.fromisoformat(request.query[name]), time_of_day, UTC) if request.query[name] else None
        )
    except ValueError:
        raise Invalid(name, "is not a date") from None
