"""The notes or the tasks of all contacts and organizations, each with what its record can be found by."""

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.exports import cells
from onefold.exports.id_map import require_source
from onefold.exports.query import ExportQuery
from onefold.imports.rows.origins import ids_in
from onefold.paging import TextPage, text_page
from onefold.records import reads
from onefold.records.attachments import NOTE, TASK
from onefold.records.kinds import KINDS, display_name
from onefold.runtime import Tx

_OF_THE_RECORD = ("record_id", "record_name", "source", "source_id")


def page(tx: Tx, query: ExportQuery) -> TextPage:
    if query.source and not query.cursor:
        require_source(tx, query.source, *KINDS)
    attachment = NOTE if query.kind == NOTE.name else TASK
    own = (*attachment.input.model_fields, "created_by", "created_at")
    rows = tx.rows(
        f"""SELECT id, coalesce(contact_id, organization_id) AS record_id, {", ".join(own)}
            FROM onefold.{attachment.plural} WHERE {in_workspace()} AND id > %(after)s ORDER BY id LIMIT %(limit)s""",
        **query.oldest_first,
    )
    ids = {row["record_id"] for row in rows}
    records = {id: record for kind in KINDS.values() for id, record in reads.load(tx, kind, ids).items()}
    columns = ("id", *_OF_THE_RECORD, *own)

    def line(row: Row) -> str:
        # A record that was merged since the first statement is missing. Its id still leads to the survivor.
        record = records.get(row["record_id"]) or {"id": row["record_id"], "external_ids": []}
        first = next(iter(ids_in(record, query.source) if query.source else record["external_ids"]), {})
        about = {"record_name": display_name(record), "source": first.get("source"), "source_id": first.get("id")}
        return cells.line(query.format, row | about, columns)

    return text_page("" if query.cursor else cells.header(query.format, columns), rows, query.limit, line, "id")
