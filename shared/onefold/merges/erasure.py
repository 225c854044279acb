"""What erasing a record does to merge plans and to the snapshots that merges keep."""

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.merges.planning import mentions, plans
from onefold.merges.relations.links import Members, role_field
from onefold.records.deletion import ERASED
from onefold.records.kinds import blanked
from onefold.records.models import Record
from onefold.runtime import Tx


def erase(tx: Tx, ids: list[str]) -> list[Record]:
    """Takes stored ids. Returns the copies of any contacts among them that it blanked."""
    copies = _blank_plans(tx, ids) + _copies_in_snapshots(tx, ids)
    _blank_snapshots(tx, ids)
    for plan_id in mentions.forget(tx, ids):
        # This plan merges other records, so it loses only what it says about these contacts.
        _remove_from_plan(tx, plan_id, set(ids))
        _remove_from_snapshot(tx, plan_id, set(ids))
    return copies


def _blank_plans(tx: Tx, ids: list[str]) -> list[Record]:
    """Returns the copies that it blanked. A plan that is still open could never be executed, and is discarded.

    The choices go too, because the name of a custom field can be as personal as its value.
    """
    copies: list[Record] = []
    for plan in tx.rows(
        """SELECT id, kind, preview FROM onefold.merge_plans WHERE id IN (
               SELECT plan_id FROM onefold.merge_participants WHERE record_id = ANY(%(ids)s)
           ) ORDER BY id FOR NO KEY UPDATE""",
        ids=ids,
    ):
        old = plan["preview"]
        copies += (record for record in old["participants"] if record["id"] in ids)
        preview = {
            "participants": [blanked(plan["kind"], record) for record in old["participants"]],
            "result": blanked(plan["kind"], old["result"]),
            "moves": [move | {"collapsed_examples": []} for move in old["moves"]],
            **{name: [] for name in ("conflicts", "dropped", "blockers")},
        }
        tx.run(
            f"""WITH attempts AS (
                    UPDATE onefold.merges SET failure = (failure::jsonb || %(reason)s::jsonb)::json
                    WHERE plan_id = %(id)s AND status = 'failed'
                )
                UPDATE onefold.merge_plans SET preview = %(preview)s, basis = '{{}}', choices = '{{}}',
                    awaits_batch = false, status = CASE WHEN status IN {plans.OPEN} THEN 'discarded' ELSE status END
                WHERE id = %(id)s""",
            id=plan["id"],
            preview=preview,
            reason={"reason": ERASED},
        )
    return copies


def _copies_in_snapshots(tx: Tx, ids: list[str]) -> list[Record]:
    """These outlive the plans."""
    snapshots = tx.column(
        """SELECT details -> 'participants' FROM onefold.audit
           WHERE subject_id = ANY(%(ids)s) AND action = 'merge.succeeded'""",
        ids=ids,
    )
    return [record for participants in snapshots for record in participants or () if record["id"] in ids]


def _blank_snapshots(tx: Tx, ids: list[str]) -> None:
    tx.run(
        """WITH whole_rows AS (DELETE FROM onefold.dropped_rows WHERE subject_id = ANY(%(ids)s))
           UPDATE onefold.audit
           SET details = (details::jsonb - 'participants' - 'choices' - 'dropped_rows' || '{"erased": true}')::json
           WHERE subject_id = ANY(%(ids)s) AND action IN ('merge.succeeded', 'merge.snapshot_continued')""",
        ids=ids,
    )


def _remove_from_plan(tx: Tx, plan_id: str, ids: set[str]) -> None:
    """Examples from the user's tables show only a key, which does not say whose row it is. So they all go."""
    preview = tx.value("SELECT preview FROM onefold.merge_plans WHERE id = %(id)s FOR NO KEY UPDATE", id=plan_id)
    if preview is None:  # It has expired.
        return
    roles = set(map(role_field, ids))
    preview["dropped"] = [each for each in preview["dropped"] if each["field"] not in roles]
    for move in preview["moves"]:
        examples = move["collapsed_examples"] if move["table"] == Members.name else []
        move["collapsed_examples"] = [link for link in examples if link["contact_id"] not in ids]
    tx.run("UPDATE onefold.merge_plans SET preview = %(preview)s WHERE id = %(id)s", id=plan_id, preview=preview)


def _remove_from_snapshot(tx: Tx, plan_id: str, ids: set[str]) -> None:
    merge = tx.row(
        """SELECT m.id AS merge_id, entry.subject_id AS survivor_id FROM onefold.merges m
           JOIN onefold.audit entry ON (entry.workspace_id, entry.id) = (m.workspace_id, m.outcome ->> 'audit_id')
           WHERE m.plan_id = %(plan_id)s""",
        plan_id=plan_id,
    )
    if merge is None:  # The plan was never executed.
        return
    whole_rows = tx.rows(
        """DELETE FROM onefold.dropped_rows WHERE subject_id = %(survivor_id)s AND merge_id = %(merge_id)s
             AND EXISTS (SELECT FROM json_each_text(contents) WHERE value = ANY(%(ids)s))
           RETURNING table_name, contents""",
        ids=list(ids),
        **merge,
    )

    def is_theirs(table: str, row: Row) -> bool:
        is_their_key = (table == each["table_name"] and row.items() <= each["contents"].items() for each in whole_rows)
        return not ids.isdisjoint(mentions.contacts_in(row)) or any(is_their_key)

    for entry in tx.rows(
        """SELECT id, details FROM onefold.audit
           WHERE subject_id = %(survivor_id)s AND action IN ('merge.succeeded', 'merge.snapshot_continued')
             AND details ->> 'merge_id' = %(merge_id)s""",
        **merge,
    ):
        rows = entry["details"].get("dropped_rows", [])
        kept = [each for each in rows if not is_theirs(**each)]
        if len(kept) < len(rows):
            tx.run(
                f"UPDATE onefold.audit SET details = %(details)s WHERE {in_workspace()} AND id = %(id)s",
                id=entry["id"],
                details=entry["details"] | {"dropped_rows": kept},
            )
