"""The merges that a person should act on."""

from onefold.db.conditions import in_workspace
from onefold.paging import Page, PageQuery, page
from onefold.runtime import Tx
from onefold.workspaces.attention_items import Item, item_of


def failed_merges(tx: Tx, query: PageQuery) -> Page[Item]:
    """Those whose plan has been neither refreshed, executed again nor discarded since."""
    rows = tx.rows(
        f"""SELECT m.id, p.id AS plan_id, m.failure ->> 'reason' AS reason, m.finished_at AS since
           FROM onefold.merge_plans p JOIN onefold.merges m ON m.id = p.merge_id
           WHERE {in_workspace("p")} AND p.status IN ('draft', 'approved') AND p.merge_id IS NOT NULL
             AND m.status = 'failed' AND p.id < %(before)s
           ORDER BY p.id DESC LIMIT %(limit)s""",
        **query.newest_first,
    )
    return page(rows, query, item_of("failed_merge", "The merge failed: {reason}"), key=lambda row: row["plan_id"])
