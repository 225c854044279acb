"""What erasing a record does to its entries in the audit log: they lose its values and its names."""

from datetime import datetime

from onefold.audit.models import MAX_FIELD_LENGTH
from onefold.db.conditions import in_workspace, without_index
from onefold.runtime import Tx


def erase(tx: Tx, subject_ids: list[str], since: datetime | None = None) -> None:
    """The names of changed fields stay. A custom key can be as personal as its value, so it goes."""
    theirs = f"""subject_id = ANY(%(ids)s) AND {without_index(in_workspace())}
                 AND (changes IS NOT NULL OR kept_name IS NOT NULL) AND created_at >= coalesce(%(since)s, created_at)"""
    tx.run(
        f"""WITH custom_keys AS (
                DELETE FROM onefold.audit_fields WHERE ctid = ANY(ARRAY(
                    SELECT (SELECT ctid FROM onefold.audit_fields f
                            WHERE {in_workspace("f")} AND f.field = changed AND f.id = a.id)
                    FROM onefold.audit a, json_array_elements(changes) change,
                         left(change ->> 'field', {MAX_FIELD_LENGTH}) changed
                    WHERE {theirs} AND changed LIKE 'custom.%%'
                ))
            )
            UPDATE onefold.audit SET changes = NULL, kept_name = NULL, kept_words = NULL WHERE {theirs}""",
        ids=subject_ids,
        since=since,
    )
