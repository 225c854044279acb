"""What the console needs while a person is still choosing: a plan that is not stored, and any earlier attempt."""

from onefold import sources
from onefold.db.conditions import in_workspace
from onefold.errors import found
from onefold.merges.group import Group
from onefold.merges.models import Plan, PlanRequest
from onefold.merges.planning import sizes
from onefold.merges.planning.planner import Planned, Planner
from onefold.merges.planning.plans import get_plan
from onefold.runtime import Tx
from onefold.sources.base import Source


def preview_plan(tx: Tx, request: PlanRequest, redoing: Plan | None = None) -> Planned:
    """Plans without storing anything. The fingerprint is the one that a stored plan of the same request would have.

    The caller has checked that each choice names a participant. If the preview is `redoing` a stored plan, it has the
    blockers that refreshing that plan would give.
    """
    source = sources.of_record(tx, request.survivor_id, request.kind)
    records = source.load(tx, request.ids)
    group = Group(source, [found(records.get(id), source.name, id) for id in request.ids])
    planned = Planner(tx, source).preview(group, request.choices, redoing.overruled if redoing else None)
    sizes.refuse_if_too_large(planned.preview, request.choices)
    return planned


def attempt_of(tx: Tx, source: Source, request: PlanRequest, fingerprint: str) -> str | None:
    """The id of the live or successful merge that had this fingerprint, so that approving it twice merges once.

    Whoever asks about the same fingerprint next waits until this transaction has ended, and so finds its merge.
    """
    tx.lock(f"approval/{fingerprint}")
    id: str | None = tx.value(
        f"""SELECT p.merge_id FROM onefold.merge_participants JOIN onefold.merge_plans p ON p.id = plan_id
            WHERE record_id = %(survivor)s AND {in_workspace("p")}
              AND p.status IN ('executing', 'executed') AND p.fingerprint = %(fingerprint)s""",
        survivor=source.stored_id(request.survivor_id),
        fingerprint=fingerprint,
    )
    return id


def failed_plan_of(tx: Tx, request: PlanRequest) -> Plan | None:
    """The open plan of exactly these records, if its latest attempt failed."""
    id = tx.value(
        f"""SELECT p.id FROM onefold.merge_participants JOIN onefold.merge_plans p ON p.id = plan_id
            WHERE record_id = %(first)s AND {in_workspace("p")}
              AND p.status IN ('draft', 'approved') AND p.merge_id IS NOT NULL
              AND p.absorbed_ids || p.survivor_id <@ %(ids)s::text[]
              AND p.absorbed_ids || p.survivor_id @> %(ids)s::text[]
            LIMIT 1""",
        first=sources.of_record(tx, request.survivor_id, request.kind).stored_id(request.survivor_id),
        ids=request.ids,
    )
    return get_plan(tx, id) if id else None
