"""Writes the file that was asked for, a page at a time, with the oldest records first."""

from onefold.db.conditions import in_workspace
from onefold.exports import records
from onefold.exports.query import ExportQuery
from onefold.paging import TextPage
from onefold.records.kinds import KINDS
from onefold.runtime import Tx

__all__ = ["ExportQuery", "export"]


def export(tx: Tx, query: ExportQuery) -> TextPage:
    from onefold.exports import attachments, flat, id_map  # They load the importer, which other requests do not need.

    if query.id_map:
        return id_map.page(tx, query)
    page = (attachments.page if query.kind not in KINDS else flat.page if query.flat else records.page)(tx, query)
    if query.total and not query.cursor:
        page.total = tx.value(f"SELECT count(*) FROM onefold.{query.kind}s WHERE {in_workspace()}")
    return page
