"""The audit log."""

from onefold import audit
from onefold.console.replies import View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE
from onefold.workspaces.keys import READERS

routes = CONSOLE.section("audit")


@routes.get("/audit", READERS)
def list_entries(request: Request) -> View:
    return View("audit/list.html", page=audit.list_entries(request.tx, request.page(audit.AuditQuery)))


@routes.get("/audit/<id>", READERS)
def show_entry(request: Request, id: str) -> View:
    return View("audit/show.html", entry=audit.get_entry(request.tx, id))
