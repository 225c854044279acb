"""Recreating an absorbed record after a wrong merge: its plan, and approving it."""

from onefold.console.display import kinds
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.errors import Conflict
from onefold.recreation import planning, trail, writing
from onefold.recreation.models import RecreationApproval, RecreationRequest
from onefold.workspaces.keys import EDITORS

ALREADY_RECREATED = "That record has already been recreated, as this one."

routes = CONSOLE.section("records")


@routes.get("/recreations/<id>", EDITORS)
def show_recreation(request: Request, id: str) -> Reply:
    kind, id = planning.find_absorbed(request.tx, RecreationRequest(absorbed_id=id))
    if new_id := trail.recreated(request.tx, [id]).get(id):
        return Redirect(url("show_record", new_id), ALREADY_RECREATED)
    planned = planning.plan(request.tx, kind, id)
    return View(
        "records/recreate.html", plan=planned.shown, survivor=planned.survivor, kind=kinds.named(request.tx, kind.name)
    )


@routes.post("/recreations/<id>", EDITORS)
def recreate_record(request: Request, id: str) -> Redirect:
    approval = RecreationApproval(absorbed_id=id, fingerprint=request.form["fingerprint"])
    try:
        with request.tx.savepoint():
            made = writing.recreate(request.tx, approval)
    except Conflict as error:
        if error.code == "recreated":
            return Redirect(url("show_record", error.extra["recreated_as"]), ALREADY_RECREATED)
        if error.code != "stale":
            raise
        return Redirect(url("show_recreation", id), "Nothing was recreated: the survivor had changed. Check it again.")
    return Redirect(url("show_record", made.id), f"The {made.kind} was recreated, and is kept apart from the survivor.")
