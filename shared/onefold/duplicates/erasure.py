"""What erasing a record does to duplicate groups, to scanned identifiers and to "not a duplicate" decisions."""

from onefold.db.conditions import in_workspace, without_index
from onefold.duplicates import identifiers
from onefold.runtime import Tx
from onefold.sources.base import Source


def erase(tx: Tx, source: Source, ids: list[str]) -> None:
    identifiers.delete(tx, source, ids)
    tx.run(
        f"""WITH pairs AS (
               DELETE FROM onefold.not_duplicates
               WHERE record_id = ANY(%(stored)s) OR other_record_id = ANY(%(stored)s)
           )
           DELETE FROM onefold.duplicate_groups
           WHERE {without_index(in_workspace())} AND kind = %(kind)s AND record_ids && %(ids)s::text[]""",
        ids=ids,
        stored=source.stored_ids(ids),
        kind=source.name,
    )
