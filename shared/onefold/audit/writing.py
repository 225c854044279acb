"""Adds entries to the audit log, any number at once."""

from collections.abc import Iterable
from typing import Any

from onefold.audit.models import MAX_FIELD_LENGTH, NewEntry, ValueChange
from onefold.db import Row
from onefold.ids import new_id
from onefold.runtime import Tx


def record(tx: Tx, action: str, subject_id: str, changes: list[ValueChange] | None = None, /, **details: Any) -> str:
    """Returns the entry's id."""
    return record_all(tx, [NewEntry(action, subject_id, details, changes)])[0]


def record_all(tx: Tx, entries: Iterable[NewEntry | tuple[str, str, dict[str, Any]]]) -> list[str]:
    """Takes at least (action, subject id, details) for each entry."""
    shared = {"workspace_id": tx.workspace_id, "actor": tx.actor, "created_at": tx.now}
    rows: list[Row] = [_row(*entry) | shared for entry in entries]
    tx.insert("audit", rows)
    edits = (row for row in rows if row["changes"] or "changed_fields" in row["details"])
    tx.insert("audit_fields", (each for row in edits for each in field_rows(row)))
    return [row["id"] for row in rows]


def changes_between(before: Row, after: Row, fields: Iterable[str]) -> list[ValueChange]:
    return [ValueChange(field=field, before=before[field], after=after[field]) for field in fields]


def field_rows(entry: Row) -> list[Row]:
    """The entry's rows in `audit_fields`. A change of `custom.tier` is found by that and by `custom`."""
    fields = {*entry["details"].get("changed_fields", ())}
    fields.update(each["field"][:MAX_FIELD_LENGTH] for each in entry["changes"] or ())
    return [{"workspace_id": entry["workspace_id"], "field": field, "id": entry["id"]} for field in fields]


def _row(
    action: str,
    subject_id: str,
    details: dict[str, Any],
    changes: list[ValueChange] | None = None,
    kept_name: str | None = None,
    kept_words: str | None = None,
) -> Row:
    return {
        "id": new_id("audit"),
        "action": action,
        "subject_id": subject_id,
        "details": details,
        "changes": changes,
        "kept_name": kept_name,
        "kept_words": kept_words,
    }
