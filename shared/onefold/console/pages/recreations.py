"""Recreating an absorbed record after a wrong merge: its plan, and approving it."""

from onefold.console.display import kinds
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.recreation import planning, trail, writing
from onefold.recreation.models import RecreationApproval, RecreationRequest
from onefold.workspaces.keys import EDITORS

routes = CONSOLE.section("records")


@routes.get("/recreations/<id>", EDITORS)
def show_recreation(request: Request, id: str) -> Reply:
    kind, id = planning.find_absorbed(request.tx, RecreationRequest(absorbed_id=id))
    if new_id := trail.recreated(request.tx, [id]).get(id):
        return Redirect(url("show_record", new_id), "That record has already been recreated, as this one.")
    plan = planning.plan(request.tx, kind, id).shown
    return View("records/recreate.html", plan=plan, kind=kinds.named(request.tx, plan.kind))


@routes.post("/recreations/<id>", EDITORS)
def recreate_record(request: Request, id: str) -> Redirect:
    made = writing.recreate(request.tx, RecreationApproval(absorbed_id=id, fingerprint=request.form["fingerprint"]))
    return Redirect(url("show_record", made.id), f"The {made.kind} was recreated, and is kept apart from the survivor.")
