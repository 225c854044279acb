"""Writes records as CSV or JSON Lines, a page at a time, in a form that imports back with nothing lost."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from onefold.db.conditions import in_workspace
from onefold.imports.cells import OWN_SEPARATOR, as_list, csv_line
from onefold.imports.columns.known_names import ADDRESS_FIELDS
from onefold.jsontext import to_json
from onefold.paging import MAX_PAGE_ROWS, PageQuery, TextPage, text_page
from onefold.records import links, reads
from onefold.records.kinds import KINDS, KindName
from onefold.records.models import Record
from onefold.runtime import Tx

_LAST_COLUMNS = ("tags", "external_ids", "custom", "created_at", "updated_at")
COLUMNS = {
    "contact": (
        *("id", "first_name", "last_name", "emails", "phones", "job_title", "birth_date", *ADDRESS_FIELDS),
        *("organization", "organizations", "email_opt_out", *_LAST_COLUMNS),
    ),
    "organization": ("id", "name", "domains", "phones", *ADDRESS_FIELDS, "parent", "parent_id", *_LAST_COLUMNS),
}


class ExportQuery(PageQuery):
    kind: KindName = "contact"
    format: Literal["csv", "jsonl"] = "csv"
    limit: int = Field(MAX_PAGE_ROWS, ge=1, le=MAX_PAGE_ROWS)
    total: bool = Field(False, description="Count all the records for the first page, which takes longer")


def export(tx: Tx, query: ExportQuery) -> TextPage:
    """One page of the file, with the oldest records first."""
    page = _page(tx, query)
    if query.total and not query.cursor:
        table = KINDS[query.kind].plural
        page.total = tx.value(f"SELECT count(*) FROM onefold.{table} WHERE {in_workspace()}")
    return page


def _page(tx: Tx, query: ExportQuery) -> TextPage:
    records = tx.rows(
        f"""{reads.SELECT[KINDS[query.kind].name]} WHERE {in_workspace("r")} AND r.id > %(after)s
            ORDER BY r.id LIMIT %(limit)s""",
        **query.oldest_first,
    )
    _add_organization_names(tx, records)
    if query.format == "jsonl":
        return text_page("", records, query.limit, lambda record: _json(record) + "\n", "id")
    columns = COLUMNS[query.kind]
    header = "" if query.cursor else csv_line(columns)
    return text_page(header, records, query.limit, lambda record: csv_line(_cells(record, columns)), "id")


def _add_organization_names(tx: Tx, records: list[Record]) -> None:
    """In another workspace an id leads nowhere, so each link carries its organization's name."""
    ids = list({id for record in records for id in links.linked_ids(record)})
    rows = tx.rows("SELECT id, name FROM onefold.organizations WHERE id = ANY(%(ids)s)", ids=ids) if ids else []
    names = {row["id"]: row["name"] for row in rows}
    for record in records:
        if "parent_id" in record:
            record["parent"] = names.get(record["parent_id"])
        for link in record.get("organizations", ()):
            link["name"] = names.get(link["id"])


def _cells(record: Record, columns: Sequence[str]) -> list[str]:
    values = record | (record["address"] or {})
    if record.get("organizations"):
        values["organization"] = record["organizations"][0]["name"]
    return [value if isinstance(value, str) else _cell(value) for value in map(values.get, columns)]


def _cell(value: Any) -> str:
    if not value:
        return "false" if value is False else ""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    # A plain list is easier on the eye than JSON, where it reads back the same.
    if isinstance(value, list) and isinstance(value[0], str):
        plain = "; ".join(value)
        if as_list(plain, OWN_SEPARATOR) == value:
            return plain
    return _json(value)


def _json(value: Any) -> str:
    return to_json(value).decode()
