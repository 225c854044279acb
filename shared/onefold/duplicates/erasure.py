"""What erasing a contact does to duplicate groups and to "not a duplicate" decisions."""

from onefold.db.conditions import in_workspace, without_index
from onefold.runtime import Tx


def erase(tx: Tx, ids: list[str]) -> None:
    tx.run(
        f"""WITH pairs AS (
               DELETE FROM onefold.not_duplicates WHERE record_id = ANY(%(ids)s) OR other_record_id = ANY(%(ids)s)
           )
           DELETE FROM onefold.duplicate_groups
           WHERE {without_index(in_workspace())} AND record_ids && %(ids)s::text[]""",
        ids=ids,
    )
