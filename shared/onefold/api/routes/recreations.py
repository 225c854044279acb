"""Making a new record from an absorbed one's snapshot, after a wrong merge."""

from onefold.api.routing import API
from onefold.recreation import planning, writing
from onefold.recreation.models import Recreation, RecreationApproval, RecreationPlan, RecreationRequest
from onefold.runtime import Tx
from onefold.workspaces.keys import EDITORS

routes = API.section("Merges")


@routes.post("/recreations/plan", EDITORS)
def plan_recreation(tx: Tx, body: RecreationRequest) -> RecreationPlan:
    """Shows the new record, what the survivor gives back, and what cannot come back. It changes and stores nothing."""
    return planning.plan(tx, *planning.find_absorbed(tx, body)).shown


@routes.post("/recreations", EDITORS, status=201)
def recreate_record(tx: Tx, body: RecreationApproval) -> Recreation:
    """Does exactly what the plan with this fingerprint showed. The merge stays, and the old id stays an alias."""
    return writing.recreate(tx, body)
