"""Reads an adopted table's mapped columns, or those of its view, as the fields of a contact or an organization."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from onefold.db import Row
from onefold.db.identifiers import escaped, quoted
from onefold.errors import Conflict
from onefold.records import values
from onefold.records.kinds import display_name
from onefold.records.models import Record
from onefold.records.names import split_name
from onefold.records.table_locks import refusing_locked_tables
from onefold.runtime import Tx
from onefold.sources.tables.rows import Rows

_BETWEEN_ADDRESSES = re.compile(r"[\s,;]+")


def pages(tx: Tx, rows: Rows, size: int, ruled: Sequence[str], after: str | None) -> Iterator[list[Record]]:
    """Each page is read in a transaction of its own, so that a long scan never holds up the user's migrations."""
    _require_columns(rows, ruled)
    _require_view_unlocked(tx, rows)
    while True:
        with tx.runtime.transaction(tx.workspace_id) as reading:
            page = _read(reading, rows, following(rows, after), ruled, after=after, limit=size)
        if not page:
            return
        yield [_record(row) for row in page]
        after = page[-1]["id"]


def load(tx: Tx, rows: Rows, ids: list[str], ruled: Sequence[str]) -> list[Record]:
    _require_columns(rows, ruled)
    _require_view_unlocked(tx, rows)
    with tx.runtime.transaction(tx.workspace_id) as reading:
        return list(map(_record, _read(reading, rows, rows.with_ids, ruled, ids=rows.keys_among(ids))))


def names(tx: Tx, rows: Rows, ids: list[str]) -> dict[str, str]:
    """A row whose key was absorbed until just now is left out. The caller's ids are older, and meant the old row."""
    keys = rows.keys_among(ids)
    if rows.table.lost_column:
        return {id: id for id in rows.live_ids(tx, keys)}
    _require_view_unlocked(tx, rows)
    return {
        row["id"]: display_name(_record(row))
        for row in _read(tx, rows, rows.with_ids, ids=keys)
        if not row["is_reused"]
    }


def name_of(tx: Tx, rows: Rows, record: Record) -> str:
    """From the record's own values. A copy lacks those of a view, so then it is the name that the row has now."""
    table, id = rows.table, str(record["id"])
    if table.match_view:
        return names(tx, rows, [id]).get(id, id)
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for column in table.visible_columns:
        if column.name in table.mapped:
            fields[table.mapped[column.name]] += _texts(record.get(column.field))
    return display_name(_record({"id": id, "tenant": None, "fields": fields}))


def following(rows: Rows, after: str | None) -> str:
    """SQL for the next `limit` rows, in the order of their keys."""
    table = rows.table
    later = "true" if after is None else f"{table.key} > %(after)s::text::{table.target.key_type}"
    return f"FROM {table.table} t WHERE {later} AND {table.is_live} ORDER BY {table.key} LIMIT %(limit)s"


def _require_columns(rows: Rows, ruled: Sequence[str]) -> None:
    table = rows.table
    if problem := table.problem or table.lost_column:
        raise Conflict(problem, code="blocked")
    for name in ruled:
        if name not in table.columns:
            detail = f"The matching rules name the column {name}, which {table.name} no longer has. Change the rules."
            raise Conflict(detail, code="blocked")


def _require_view_unlocked(tx: Tx, rows: Rows) -> None:
    """A view counts as locked if any table under it is."""
    if view := rows.table.match_view:
        with refusing_locked_tables():
            tx.run("SELECT onefold.require_unlocked(to_regclass(%(view)s))", view=view)


def _read(tx: Tx, rows: Rows, from_rows: str, ruled: Sequence[str] = (), **parameters: Any) -> list[Row]:
    """Gives each row its `fields`: for each, the texts that its columns hold."""
    table = rows.table
    mapped = f"to_json(ARRAY[{', '.join(f'to_json(t.{quoted(column)})' for column in table.mapped)}]) AS mapped"
    tenant = table.columns[table.within_column].as_text if table.within_column else "NULL"
    columns = [rows.id_columns, f"{tenant} AS tenant", *([] if table.match_view else [mapped])]
    if ruled:
        columns.append(f"to_json(ARRAY[{', '.join(f'to_json(t.{quoted(name)})' for name in ruled)}]) AS ruled")
    select = f"SELECT {', '.join(columns)} {from_rows}"
    page: dict[str, Row] = {
        row["id"]: row | {"fields": defaultdict(list)} for row in tx.rows(select, kind=table.kind, **parameters)
    }
    rows.release_reused(tx, list(page.values()))

    found = list(page.values())
    if table.match_view:  # It may have several rows for one key, such as one for each email.
        view = f"{escaped(table.match_view)} t WHERE {table.target.has_key_in('ids')}"
        found = tx.rows(f"SELECT {table.key}::text AS id, {mapped} FROM {view}", ids=list(page))
    for row in found:
        fields = page[row["id"]]["fields"]
        for field, value in zip(table.mapped.values(), row["mapped"], strict=True):
            fields[field] += _texts(value)
    return list(page.values())


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [text for item in items if item is not None and (text := str(item).strip())]


def _record(row: Row) -> Record:
    fields = row["fields"]
    first = {field: texts[0] for field, texts in fields.items() if texts}
    first_name, last_name = split_name(*(first.get(field, "") for field in ("full_name", "first_name", "last_name")))
    return {
        "id": row["id"],
        "tenant": row["tenant"],
        "ruled": row.get("ruled", ()),
        "first_name": first_name or None,
        "last_name": last_name or None,
        "name": first.get("name"),
        "job_title": first.get("job_title"),
        "birth_date": first.get("birth_date", "").partition("T")[0] or None,
        "address": {part: first.get(part) for part in ("street", "city", "postal_code")},
        "emails": values.unique(each.lower() for each in _addresses(fields["emails"]) if "@" in each),
        "phones": values.unique(fields["phones"]),
        "domains": values.unique(_domains(fields["domains"])),
    }


def _addresses(texts: list[str]) -> Iterator[str]:
    return (each for text in texts for each in _BETWEEN_ADDRESSES.split(text))


def _domains(texts: list[str]) -> Iterator[str]:
    for each in _addresses(texts):
        with suppress(ValueError):
            yield values.clean_domain(each)
