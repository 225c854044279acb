"""Changes to an adopted table for which its triggers could make no events, so that integrations have missed them."""

from onefold import audit
from onefold.db.conditions import in_workspace
from onefold.errors import found
from onefold.paging import Page, PageQuery, oldest_first
from onefold.runtime import Tx
from onefold.workspaces.attention_items import Item

_MESSAGES = {
    "truncated": "The table of {} was truncated, and a TRUNCATE makes no events. Integrations still have its old rows: "
    "have them drop their copies, and send them a snapshot.",
    "unreadable": "Writes to the table of {} made no events, because its key or its mark was renamed or dropped. "
    "Adopt it again, and send integrations a snapshot.",
    "restored": "Onefold was restored apart from the table of {}, and has no events of the writes since its backup. "
    "If there were any, send integrations a snapshot.",
}


def list_gaps(tx: Tx, query: PageQuery) -> Page[Item]:
    return oldest_first(
        tx,
        f"SELECT id, kind, cause, created_at FROM onefold.table_gaps WHERE {in_workspace()}",
        query,
        lambda row: Item(
            kind="table_gap", id=row["id"], message=_MESSAGES[row["cause"]].format(row["kind"]), since=row["created_at"]
        ),
    )


def dismiss(tx: Tx, id: str) -> None:
    gap = tx.row(f"DELETE FROM onefold.table_gaps WHERE {in_workspace()} AND id = %(id)s RETURNING kind, cause", id=id)
    audit.record(tx, "table_gap.dismissed", id, **found(gap, "table gap", id))
