"""The pairs of records that a batch marks as not duplicates when it is approved."""

from psycopg.types.json import Json

from onefold import sources
from onefold.duplicates import exclusions
from onefold.runtime import Tx

TOTALS = """SELECT count(*) AS dismissals, count(*) FILTER (WHERE NOT done) AS dismissals_left
            FROM onefold.batch_dismissals WHERE batch_id = b.id"""
"""A subquery for the totals of the batch `b`."""


def add(tx: Tx, batch_id: str, pairs: list[exclusions.Pair]) -> None:
    """The caller has locked the batch, which is a draft."""
    tx.run(
        """INSERT INTO onefold.batch_dismissals (batch_id, one, other)
           SELECT %(id)s, pair ->> 0, pair ->> 1 FROM json_array_elements(%(pairs)s) AS pair ON CONFLICT DO NOTHING""",
        id=batch_id,
        pairs=Json(list(map(sorted, pairs))),
    )


def carry_out(tx: Tx, kind: str, batch_id: str) -> None:
    """A pair is passed over if one of its records has since been deleted, or the two have been merged."""
    rows = tx.rows(
        "UPDATE onefold.batch_dismissals SET done = true WHERE batch_id = %(id)s AND NOT done RETURNING one, other",
        id=batch_id,
    )
    if rows:
        source = sources.find(tx, kind)
        leads_to = source.lock_ids(tx, {id for row in rows for id in row.values()})
        today = ((leads_to.get(row["one"]), leads_to.get(row["other"])) for row in rows)
        if pairs := [(one, other) for one, other in today if one and other and one != other]:
            exclusions.remember(tx, source, pairs)
