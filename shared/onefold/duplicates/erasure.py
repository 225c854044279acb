"""What erasing a record does to duplicate groups, to the key index, to "not a duplicate" decisions and to scans.

An erasure does not wait for a scan, which may have read the record and have yet to store what it made of it. It leaves
a note instead, and the scan removes that itself.
"""

from onefold.db.conditions import in_workspace, without_index
from onefold.duplicates import key_index
from onefold.runtime import Tx
from onefold.sources.base import Source


def erase(tx: Tx, source: Source, ids: list[str]) -> None:
    tx.run(
        f"""WITH pairs AS (
               DELETE FROM onefold.not_duplicates
               WHERE record_id = ANY(%(stored)s) OR other_record_id = ANY(%(stored)s)
           )
           INSERT INTO onefold.scan_erasures (scan_id, record_id)
           SELECT id, unnest(%(ids)s::text[]) FROM onefold.duplicate_scans
           WHERE {in_workspace()} AND kind = %(kind)s AND finished_at IS NULL ON CONFLICT DO NOTHING""",
        ids=ids,
        stored=source.stored_ids(ids),
        kind=source.name,
    )
    _delete_findings(tx, tx.workspace_id, source.name, ids)


def erase_after_scans(tx: Tx, scan_id: str | None = None) -> None:
    """Removes what this finished scan, or any, stored of the records that were erased meanwhile."""
    for row in tx.rows(
        """WITH noted AS (
               DELETE FROM onefold.scan_erasures USING onefold.duplicate_scans
               WHERE id = scan_id AND finished_at IS NOT NULL AND id = coalesce(%(id)s, id)
               RETURNING workspace_id, kind, record_id
           )
           SELECT workspace_id, kind, array_agg(record_id) AS ids FROM noted GROUP BY 1, 2""",
        id=scan_id,
    ):
        _delete_findings(tx, **row)


def take_for_scratch(tx: Tx, scan_id: str, limit: int) -> list[str]:
    """Some of the erased records that the scan has yet to remove from its scratch."""
    return tx.column(
        """UPDATE onefold.scan_erasures SET in_scratch = false WHERE scan_id = %(id)s AND record_id IN (
               SELECT record_id FROM onefold.scan_erasures WHERE scan_id = %(id)s AND in_scratch LIMIT %(limit)s
           ) RETURNING record_id""",
        id=scan_id,
        limit=limit,
    )


def _delete_findings(tx: Tx, workspace_id: str, kind: str, ids: list[str]) -> None:
    key_index.delete(tx, workspace_id, kind, ids)
    of_kind = "workspace_id = %(workspace_id)s AND kind = %(kind)s"
    tx.run(
        f"DELETE FROM onefold.duplicate_groups WHERE {without_index(of_kind)} AND record_ids && %(ids)s::text[]",
        workspace_id=workspace_id,
        kind=kind,
        ids=ids,
    )
