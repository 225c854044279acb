"""A plan's life before it is executed: made, refreshed, approved or discarded."""

from collections.abc import Sequence

from psycopg.types.json import Json

from onefold import audit, sources
from onefold.audit import actors
from onefold.db import Row
from onefold.db.conditions import in_workspace, without_index
from onefold.db.queries import assignments
from onefold.duplicates import survivors
from onefold.errors import Conflict, Invalid
from onefold.ids import new_id
from onefold.merges.group import Group
from onefold.merges.models import Plan, PlanRequest, PlanStatus, PlanSummary, Preview
from onefold.merges.planning import hidden_columns, mentions, sizes
from onefold.merges.planning.planner import Planned, Planner
from onefold.models import Id
from onefold.paging import MAX_PAGE_BYTES, Page, PageQuery, page
from onefold.records.field_times import CUSTOM
from onefold.records.kinds import stored_id
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.base import Blocker, Source

OPEN = ("draft", "approved")

_NO_LONGER_OPEN = {
    "executing": "The plan is being merged.",
    "executed": "The plan has already been merged.",
    "discarded": "The plan has been discarded.",
}

_ALL_BUT_THE_PREVIEW = """id, kind, status, fingerprint, survivor_id, absorbed_ids, choices, approved_by, merge_id,
                          batch_id, created_at"""
_COLUMNS = f"{_ALL_BUT_THE_PREVIEW}, preview"
_FOR_READERS = f"{actors.name_of('approved_by')} AS approved_by_name, {hidden_columns.VISIBLE_FIELDS}"


class PlanQuery(PageQuery):
    status: PlanStatus | None = None
    batch_id: Id | None = None
    blocked: bool | None = None


def create_plan(tx: Tx, request: PlanRequest) -> Plan:
    begin_planning(tx)
    source = sources.of_records(tx, request.ids, request.kind)
    return _plan(create_plans(tx, source, with_own_ids(tx, source, [request]))[0])


def with_own_ids(tx: Tx, source: Source, requests: list[PlanRequest]) -> list[PlanRequest]:
    """The same requests, with each `SOURCE:ID` replaced by the id of the record that has it."""
    own_ids = source.own_ids(tx, (id for each in requests for id in (*each.ids, *each.choices.values())))
    if not own_ids:
        return requests
    for request in requests:
        named: dict[str, str] = {}
        for id in request.ids:
            if (other := named.setdefault(own_ids.get(id, id), id)) != id:
                raise Invalid("absorbed_ids", f"{other} and {id} are already one {source.name}")
    return [request.with_ids(own_ids) for request in requests]


def create_plans(
    tx: Tx,
    source: Source,
    requests: Sequence[PlanRequest],
    batch_id: str | None = None,
    records: dict[str, Record] | None = None,
) -> list[Row]:
    """The caller has called `begin_planning`. If it has loaded and checked the `records`, it passes them."""
    planner = Planner(tx, source)
    records = records or source.load(tx, (id for request in requests for id in request.ids))
    shared = {"workspace_id": tx.workspace_id, "kind": source.name, "batch_id": batch_id, "created_at": tx.now}
    rows, mentioned = [], {}
    for request in requests:
        group = _group(tx, source, request, records)
        _check_choices(group, request.choices)
        id, planned = new_id("plan"), planner.preview(group, request.choices, overruled=() if batch_id else None)
        rows.append(
            {"id": id, **shared, **request.model_dump(exclude={"kind"}), **_draft(planned, request.choices, batch_id)}
        )
        mentioned[id] = mentions.found_in(planned)
    tx.insert("merge_plans", rows)
    mentions.save(tx, mentioned)
    participants = (
        (id, row["id"]) for request, row in zip(requests, rows, strict=True) for id in source.stored_ids(request.ids)
    )
    tx.insert("merge_participants", [{"record_id": id, "plan_id": of, "batch_id": batch_id} for id, of in participants])
    return rows


def begin_planning(tx: Tx) -> None:
    """Waits for any erasure. Planning locks no record, so it could otherwise save a copy of one that is erased."""
    tx.lock("planning", shared=True)


def stop_planning(tx: Tx) -> None:
    """For an erasure: waits for the plans that are being made, and keeps out new ones until the transaction ends."""
    tx.lock("planning")


def get_plan(tx: Tx, id: str) -> Plan:
    return _plan(tx.find("merge_plans p", f"{_COLUMNS}, {_FOR_READERS}", "merge plan", id))


def get_summaries(tx: Tx, ids: list[str]) -> dict[str, PlanSummary]:
    rows = tx.rows(
        f"""SELECT id, kind, absorbed_ids, preview -> 'result' AS result FROM onefold.merge_plans p
            WHERE id = ANY(%(ids)s) AND {without_index(in_workspace("p"))}""",
        ids=ids,
    )
    return {row["id"]: PlanSummary.model_validate(row) for row in rows}


def list_plans(tx: Tx, query: PlanQuery) -> Page[Plan]:
    """Newest first. A plan may take megabytes, so only the previews that can fit in the page are fetched."""
    conditions = [
        f"batch_id = %(batch_id)s AND {without_index(in_workspace('p'))}" if query.batch_id else in_workspace()
    ]
    if query.status:
        conditions.append(f"status = '{query.status}'")  # A literal, which a partial index can match.
    if query.blocked is not None:
        conditions.append("blocker_count > 0" if query.blocked else "blocker_count = 0")
    rows = tx.rows(
        f"""SELECT {_ALL_BUT_THE_PREVIEW}, {_FOR_READERS},
                   CASE WHEN coalesce(sum(octet_length(preview::text)) OVER earlier, 0) < {MAX_PAGE_BYTES}
                        THEN preview END AS preview
            FROM onefold.merge_plans p WHERE {" AND ".join(conditions)} AND id < %(before)s
            WINDOW earlier AS (ORDER BY id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
            ORDER BY id DESC LIMIT %(limit)s""",
        batch_id=query.batch_id,
        **query.newest_first,
    )
    fetched = sum(row["preview"] is not None for row in rows)
    return page(rows, query.model_copy(update={"limit": min(query.limit, fetched)}), _plan)


def approve_plan(tx: Tx, id: str, fingerprint: str) -> Plan:
    plan = lock_plan(tx, id, fingerprint)
    require_executable(plan)
    if plan["status"] == "draft":
        tx.run("UPDATE onefold.merge_plans SET status = 'approved', approved_by = %(actor)s WHERE id = %(id)s", id=id)
        audit.record(tx, "merge_plan.approved", id, fingerprint=fingerprint)
    return get_plan(tx, id)


def refresh_plan(tx: Tx, id: str, choices: dict[str, str] | None = None, survivor_id: str | None = None) -> Plan:
    """Plans again from today's records, with new choices or another survivor if given. Any approval is void."""
    begin_planning(tx)
    plan = lock_plan(tx, id)
    _require_open(plan)
    source, ids = sources.find(tx, plan["kind"]), [plan["survivor_id"], *plan["absorbed_ids"]]
    if survivor_id:
        survivor_id = source.own_ids(tx, [survivor_id]).get(survivor_id, survivor_id)
        if survivor_id not in ids:
            raise Invalid("survivor_id", f"{survivor_id} is not in this merge")
        plan |= {"survivor_id": survivor_id, "absorbed_ids": [each for each in ids if each != survivor_id]}
    replan(Planner(tx, source), plan, choices)
    return get_plan(tx, id)


def what_is_left(tx: Tx, source: Source, request: PlanRequest) -> PlanRequest | None:
    """The request without the records that have been deleted or absorbed, or None if fewer than two remain.

    A survivor that is gone gives way to the participant that absorbed it, or else to the one that the rules suggest.
    """
    live = source.load(tx, request.ids)
    if len(ids := [id for id in request.ids if id in live]) < 2:
        return None
    leads_to = source.survivors(tx, set(request.ids) - live.keys())
    if (survivor_id := leads_to.get(request.survivor_id, request.survivor_id)) not in live:
        survivor_id = survivors.put_first(tx, source, [{"record_ids": ids, "names": ids}])[0]["survivor_id"]
    fields = _single_values(Group(source, list(live.values())))
    choices = {field: id for field, id in request.choices.items() if id in live and field in fields}
    return PlanRequest(survivor_id=survivor_id, absorbed_ids=[id for id in ids if id != survivor_id], choices=choices)


def replan(planner: Planner, plan: Row, choices: dict[str, str] | None = None) -> None:
    """The caller has locked the plan."""
    tx, source = planner.tx, planner.source
    request = PlanRequest(survivor_id=plan["survivor_id"], absorbed_ids=plan["absorbed_ids"])
    group = _group(tx, source, request, source.load(tx, request.ids))
    if choices:
        own_ids = source.own_ids(tx, choices.values())
        choices = {field: own_ids.get(id, id) for field, id in choices.items()}
        _check_choices(group, choices)
    choices = plan["choices"] if choices is None else choices
    planned = planner.preview(group, choices, overruled=() if plan["batch_id"] else _plan(plan).overruled)
    draft = _draft(planned, choices, plan["batch_id"]) | request.model_dump(include={"survivor_id", "absorbed_ids"})
    mentions.save(tx, {plan["id"]: mentions.found_in(planned)})
    tx.run(
        f"""UPDATE onefold.merge_plans
            SET approved_by = NULL, merge_id = NULL, awaits_batch = false, {assignments(draft)} WHERE id = %(id)s""",
        id=plan["id"],
        **draft | {"preview": Json(draft["preview"])},
    )


def discard_plan(tx: Tx, id: str) -> Plan:
    plan = lock_plan(tx, id)
    if plan["status"] != "discarded":
        _require_open(plan)
        tx.run("UPDATE onefold.merge_plans SET status = 'discarded', awaits_batch = false WHERE id = %(id)s", id=id)
        tx.run(  # Its records may now join another group of the batch.
            "UPDATE onefold.merge_participants SET batch_id = NULL WHERE record_id = ANY(%(ids)s) AND plan_id = %(id)s",
            id=id,
            ids=[stored_id(plan["kind"], each) for each in (plan["survivor_id"], *plan["absorbed_ids"])],
        )
        audit.record(tx, "merge_plan.discarded", id)
    return get_plan(tx, id)


def lock_plan(tx: Tx, id: str, fingerprint: str | None = None) -> Row:
    plan = tx.find("merge_plans", _COLUMNS, "merge plan", id, "FOR NO KEY UPDATE")
    if fingerprint not in (None, plan["fingerprint"]):
        raise Conflict("That is not the plan's fingerprint. Read the plan again.", code="fingerprint_mismatch")
    return plan


def require_executable(plan: Row) -> None:
    _require_open(plan)
    require_unblocked(_plan(plan).blockers)


def require_unblocked(blockers: list[Blocker]) -> None:
    if blockers:
        detail = f"The plan is blocked. {blockers[0].message} Refresh the plan once that is resolved."
        raise Conflict(detail, code="blocked", blockers=[blocker.model_dump() for blocker in blockers])


def _require_open(plan: Row) -> None:
    if plan["status"] not in OPEN:
        raise Conflict(_NO_LONGER_OPEN[plan["status"]], code=f"plan_{plan['status']}")


def _group(tx: Tx, source: Source, request: PlanRequest, records: dict[str, Record]) -> Group:
    if request.kind not in (None, source.name):
        raise Invalid("kind", f"a batch holds one kind, and this one's is {source.name}")
    for position, id in enumerate(request.ids):
        field = "absorbed_ids" if position else "survivor_id"
        if id in request.ids[:position]:
            raise Invalid(field, f"{id} is {'the survivor' if id == request.survivor_id else 'given twice'}")
        if id not in records:
            survivor = source.survivors(tx, [id]).get(id)
            raise Invalid(field, f"{id} was merged into {survivor}" if survivor else source.explain_unknown(id))
    return Group(source, [records[id] for id in request.ids])


def _single_values(group: Group) -> set[str]:
    source = group.source
    custom = {CUSTOM + key for record in group.records for key in record.get(source.custom_field or "", ())}
    return custom | set(filter(source.holds_one_value, source.fields))


def _check_choices(group: Group, choices: dict[str, str]) -> None:
    source, fields = group.source, _single_values(group)
    for field, id in choices.items():
        if not source.holds_one_value(field):
            raise Invalid(f"choices.{field}", "is not a field that holds one value; lists keep all their values")
        if field not in fields:
            raise Invalid(f"choices.{field}", "is not a custom field of any of the records")
        if id not in group.ids:
            raise Invalid(f"choices.{field}", f"{id} is not in this merge")


def _draft(planned: Planned, choices: dict[str, str], batch_id: str | None) -> Row:
    preview = planned.preview
    if batch_id:  # One group that is too large must not keep the rest from being planned.
        preview = sizes.cut_to_fit(planned.group.source.name, preview, choices)
    else:
        sizes.refuse_if_too_large(preview, choices)
    return {
        "status": "draft",
        "choices": choices,
        "fingerprint": planned.fingerprint,
        "basis": planned.basis,
        "preview": preview,
        "conflict_count": len(preview.conflicts),
        "blocker_count": len(preview.blockers),
        "moved_count": sum(move.moved for move in preview.moves),
    }


def _plan(row: Row) -> Plan:
    """Release 0.1 stored plans of any size, so one may have to be cut to fit a reply."""
    preview = sizes.cut_to_fit(row["kind"], Preview.model_validate(row["preview"]), row["choices"])
    if visible := row.get("visible_fields"):
        preview = hidden_columns.leave_out(preview, visible)
    blockers = [] if row["status"] == "executed" else preview.blockers
    return Plan.model_validate(row | dict(preview) | {"blockers": blockers})
