"""What erasing a contact does to merge plans and to the snapshots that merges keep."""

from onefold.merges import mentions, plans
from onefold.records.deletion import ERASED, blanked
from onefold.records.models import Record
from onefold.runtime import Tx


def erase(tx: Tx, ids: list[str]) -> list[Record]:
    """Returns the copies of these contacts that it blanked."""
    copies = _blank_plans(tx, ids)
    _blank_snapshots(tx, ids)
    for plan_id in mentions.forget(tx, ids):
        _remove_mentions(tx, plan_id, set(ids))
    return copies


def _blank_plans(tx: Tx, ids: list[str]) -> list[Record]:
    """Returns the copies that it blanked. A plan that is still open could never be executed, and is discarded."""
    copies: list[Record] = []
    for plan in tx.rows(
        """SELECT id, preview FROM onefold.merge_plans WHERE id = ANY(ARRAY(
               SELECT plan_id FROM onefold.merge_participants WHERE record_id = ANY(%(ids)s)
           )) ORDER BY id FOR NO KEY UPDATE""",
        ids=ids,
    ):
        old = plan["preview"]
        copies += (record for record in old["participants"] if record["id"] in ids)
        preview = {
            "participants": [blanked(record) for record in old["participants"]],
            "result": blanked(old["result"]),
            "moves": [move | {"collapsed_examples": []} for move in old["moves"]],
            **{name: [] for name in ("conflicts", "dropped", "blockers")},
        }
        tx.run(
            f"""WITH attempts AS (
                    UPDATE onefold.merges SET failure = (failure::jsonb || %(reason)s::jsonb)::json
                    WHERE plan_id = %(id)s AND status = 'failed'
                )
                UPDATE onefold.merge_plans SET preview = %(preview)s, basis = '{{}}', awaits_batch = false,
                    status = CASE WHEN status IN {plans.OPEN} THEN 'discarded' ELSE status END
                WHERE id = %(id)s""",
            id=plan["id"],
            preview=preview,
            reason={"reason": ERASED},
        )
    return copies


def _blank_snapshots(tx: Tx, ids: list[str]) -> None:
    tx.run(
        """UPDATE onefold.audit
           SET details = (details::jsonb - 'participants' - 'dropped_rows' || '{"erased": true}')::json
           WHERE subject_id = ANY(%(ids)s) AND action || '' IN ('merge.succeeded', 'merge.snapshot_continued')""",
        ids=ids,
    )


def _remove_mentions(tx: Tx, plan_id: str, ids: set[str]) -> None:
    """The plan is about other records, so it and its snapshot lose only the rows that name these contacts."""
    plan = plans.lock_plan(tx, plan_id)
    preview = plan["preview"]
    for move in preview["moves"]:
        move["collapsed_examples"] = [
            row for row in move["collapsed_examples"] if ids.isdisjoint(mentions.contacts_in(row))
        ]
    tx.run("UPDATE onefold.merge_plans SET preview = %(preview)s WHERE id = %(id)s", id=plan_id, preview=preview)

    for entry in tx.rows(
        """SELECT id, details FROM onefold.audit
           WHERE subject_id = %(survivor_id)s AND action || '' IN ('merge.succeeded', 'merge.snapshot_continued')
             AND details ->> 'merge_id' = %(merge_id)s""",
        survivor_id=plan["survivor_id"],
        merge_id=plan["merge_id"],
    ):
        rows = entry["details"].get("dropped_rows", [])
        kept = [each for each in rows if ids.isdisjoint(mentions.contacts_in(each["row"]))]
        if len(kept) < len(rows):
            tx.run(
                "UPDATE onefold.audit SET details = %(details)s WHERE workspace_id = %(workspace)s AND id = %(id)s",
                id=entry["id"],
                details=entry["details"] | {"dropped_rows": kept},
            )
