"""Records that a merge succeeded, as its last step: audit entries, events, aliases and the outcome."""

from collections.abc import Iterator
from typing import Any

from psycopg.types.json import Json

from onefold import audit
from onefold.db import Row
from onefold.events import outbox
from onefold.merges.models import Outcome
from onefold.merges.planning import sizes
from onefold.merges.planning.planner import Planned
from onefold.records import aliases
from onefold.records.models import Record
from onefold.records.store import Change
from onefold.runtime import Tx

DROPPED_ROWS_PER_AUDIT_ENTRY = 1000


def record_success(tx: Tx, merge_id: str, plan: Row, planned: Planned, changes: list[Change]) -> None:
    group, kind = planned.group, planned.group.source.name
    survivor, *absorbed = group.stored_ids
    entries = [(action, survivor, {"merge_id": merge_id} | more) for action, more in _audit_entries(plan, planned)]
    audit_id, *_ = audit.record_all(tx, [*entries, *(change.audit_entry(kind) for change in changes)])

    # The merge comes first, so that a receiver can move its own rows before it hears of the deletions.
    *deleted, updated = (change.event(kind) for change in changes)
    merged = updated._replace(type=f"{kind}.merged", data=updated.data | {"absorbed_ids": group.absorbed_ids})
    outbox.publish(tx, [merged, *deleted, updated])

    outcome = Outcome(
        survivor_id=group.survivor_id,
        absorbed_ids=group.absorbed_ids,
        version=updated.data["version"],
        moved={move.table: move.moved for move in planned.preview.moves},
        audit_id=audit_id,
    )
    tx.run(_SUCCEED, merge_id=merge_id, plan_id=plan["id"], outcome=Json(outcome), survivor=survivor, absorbed=absorbed)


_SUCCEED = f"""
    WITH {aliases.SAVE}, plan AS (
        UPDATE onefold.merge_plans SET status = 'executed' WHERE id = %(plan_id)s
    )
    UPDATE onefold.merges SET status = 'succeeded', outcome = %(outcome)s, finished_at = %(now)s WHERE id = %(merge_id)s
"""


def _audit_entries(plan: Row, planned: Planned) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each action with its details. Dropped rows are spread over entries, so that each still fits in a reply."""
    records = planned.preview.participants
    rows = (
        {"table": relation.name, "row": relation.visible_part(row)}
        for relation, survey in planned.surveys
        for row in survey.dropped.values()
    )
    first, *rest = sizes.in_chunks(rows, DROPPED_ROWS_PER_AUDIT_ENTRY)
    approval = {name: plan[name] for name in ("approved_by", "executed_by", "absorbed_ids", "choices", "fingerprint")}
    if decisions := planned.preview.not_duplicates:
        approval["not_duplicates"] = decisions
    if dates := planned.result.source_dates:
        approval["source_dates"] = dates
    yield "merge.succeeded", {"plan_id": plan["id"], **approval, "participants": records, "dropped_rows": first}
    for chunk in rest:
        yield "merge.snapshot_continued", {"dropped_rows": chunk}
    links = (link for _, survey in planned.surveys for link in survey.moved_links)
    for chunk in filter(None, sizes.in_chunks(links, DROPPED_ROWS_PER_AUDIT_ENTRY)):
        yield "merge.links_moved", {"moved_links": chunk}
    if _overrides_an_opt_out(planned):
        yield "merge.opt_out_overridden", {"approved_by": plan["approved_by"]}


def _overrides_an_opt_out(planned: Planned) -> bool:
    def opts_out(record: Record, name: str) -> bool:
        return record.get(name) is not None and planned.group.source.opt_outs[name](record[name])

    return any(
        opts_out(record, name) and not opts_out(planned.result.fields, name)
        for name in planned.group.source.opt_outs
        for record in planned.group.records
    )
