"""The rows of an adopted table that were written since a scan."""

from onefold.runtime import Tx
from onefold.sources.base import Checkpoint, written_since
from onefold.sources.tables.rows import Rows


def changed_since(tx: Tx, rows: Rows, checkpoint: Checkpoint, limit: int) -> list[str] | None:
    """None if the table was adopted anew. It has no index or log of ours, so Postgres looks at each row's header."""
    table = rows.table
    if table.problem or table.lost_column:
        return None
    with tx.runtime.transaction(autocommit=True) as reading:
        adoption = f"SELECT {written_since('a')} FROM onefold.adopted_tables a WHERE kind = %(kind)s"
        if reading.value(adoption, kind=table.kind, horizon=checkpoint.horizon):
            return None
        return reading.column(
            f"""SELECT {table.key}::text FROM {table.table} t
                WHERE {written_since("t")} AND {table.key} IS NOT NULL LIMIT %(limit)s""",
            horizon=checkpoint.horizon,
            limit=limit,
        )
