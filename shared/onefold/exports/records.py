"""Whole records as CSV or JSON Lines."""

from collections.abc import Sequence

from onefold.db.conditions import in_workspace
from onefold.exports import cells
from onefold.exports.query import ExportQuery
from onefold.imports.cells import csv_line
from onefold.imports.own_files import EXPORT_COLUMNS
from onefold.paging import TextPage, text_page
from onefold.records import flat, reads
from onefold.records.models import Record
from onefold.runtime import Tx


def page(tx: Tx, query: ExportQuery) -> TextPage:
    records = read(tx, query)
    if query.format == "jsonl":
        return text_page("", records, query.limit, lambda record: cells.as_json(record) + "\n", "id")
    columns = EXPORT_COLUMNS[query.kind]
    header = "" if query.cursor else csv_line(columns)
    return text_page(header, records, query.limit, lambda record: csv_line(cells_of(record, columns)), "id")


def read(tx: Tx, query: ExportQuery) -> list[Record]:
    records = tx.rows(
        f"{reads.SELECT[query.kind]} WHERE {in_workspace('r')} AND r.id > %(after)s ORDER BY r.id LIMIT %(limit)s",
        **query.oldest_first,
    )
    _add_organization_names(tx, records)
    return records


def _add_organization_names(tx: Tx, records: list[Record]) -> None:
    """In another workspace an id leads nowhere, so each link carries its organization's name."""
    names = flat.organization_names(tx, records)
    for record in records:
        if "parent_id" in record:
            record["parent"] = names.get(record["parent_id"])
        for link in record.get("organizations", ()):
            link["name"] = names.get(link["id"])


def cells_of(record: Record, columns: Sequence[str]) -> list[str]:
    values = record | (record["address"] or {})
    if record.get("organizations"):
        values["organization"] = record["organizations"][0]["name"]
    return cells.of(values, columns)
