"""Which of a source's ids were merged into which, so that the same merges can be made there.

A merge lists the survivor's ids first, so of a record's ids from one source the first is the one to keep.
"""

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.errors import Invalid
from onefold.exports import cells
from onefold.exports.query import ExportQuery
from onefold.imports.rows.origins import ids_in
from onefold.paging import TextPage, text_page
from onefold.runtime import Tx

COLUMNS = ("old_id", "kept_id")
SOURCES_NAMED = 10


def page(tx: Tx, query: ExportQuery) -> TextPage:
    source = query.source or ""
    if not query.cursor:
        require_source(tx, source, query.kind)
    records = tx.rows(
        f"""SELECT id, external_ids FROM onefold.{query.kind}s
            WHERE {in_workspace()} AND id > %(after)s AND json_array_length(external_ids) > 1
            ORDER BY id LIMIT %(limit)s""",
        **query.oldest_first,
    )

    def lines(record: Row) -> str:
        ids = [each["id"] for each in ids_in(record, source)]
        return "".join(cells.line(query.format, {"old_id": id, "kept_id": ids[0]}, COLUMNS) for id in ids[1:])

    return text_page("" if query.cursor else cells.header(query.format, COLUMNS), records, query.limit, lines, "id")


def require_source(tx: Tx, source: str, *kinds: str) -> None:
    """With a misspelt name, the file would say that nothing was merged."""
    of_all = " UNION ALL ".join(
        f"""SELECT id_of ->> 'source' AS source FROM onefold.{kind}s, json_array_elements(external_ids) id_of
            WHERE {in_workspace()}"""
        for kind in kinds
    )
    if tx.value(f"SELECT true FROM ({of_all}) ids WHERE lower(source) = lower(%(source)s) LIMIT 1", source=source):
        return
    known = tx.column(f"SELECT DISTINCT source FROM ({of_all}) ids ORDER BY 1")
    if source.casefold() not in map(str.casefold, known):
        others = f"The sources are {', '.join(known[:SOURCES_NAMED])}" if known else "None has a source's id"
        raise Invalid("source", f"no {' or '.join(kinds)} has an id from {source!r}. {others}.")
