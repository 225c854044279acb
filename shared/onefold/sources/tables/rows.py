"""Reads an adopted table's rows. A visible value is read as JSON, and a hidden one only as a digest."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from psycopg import errors

from onefold.db import Row
from onefold.errors import Conflict
from onefold.records.kinds import stored_id
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.tables.definition import Column, Definition

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EPOCH = datetime.fromtimestamp(0, UTC)
_BLANK_DIGESTS = {"text": ("0 ",), "json": ("2 {}", "2 []", '2 ""', "4 null")}

LAST_VERSION = """greatest(
    (SELECT max(onefold.version_in(body)) FROM onefold.events WHERE record_id = {id} AND NOT own),
    (SELECT version FROM onefold.expired_versions WHERE id = {id}), 1)"""
"""SQL for a row's version."""

NEW_VERSION = "nextval('onefold.row_versions')"


@dataclass(frozen=True, repr=False)
class Hidden:
    """Stands for a hidden value. It can be compared and measured, and writing it as JSON fails."""

    digest: str

    def __len__(self) -> int:
        return int(self.digest.partition(" ")[0])


class TableRow(dict[str, object]):
    """A record with every column, and with what a merge needs to know about the row besides."""

    digests: dict[str, str | None]
    """By column: the length of its text, and the text itself or, if that is long, its hash."""
    texts: dict[str, str | None]
    """By column, hidden ones too. Only a row that is locked for a merge has them."""
    parents: list[str | None]
    """The key that it points at, for each of the table's `parent_references`."""
    changed_at: datetime
    location: str


class Rows:
    def __init__(self, table: Definition) -> None:
        self.table = table

    def require_readable(self) -> None:
        if self.table.problem:
            raise Conflict(self.table.problem, code="blocked")

    def keys_among(self, ids: Iterable[str]) -> list[str]:
        """The ids that are written as the key's type writes its values. Casting any other could fail."""
        self.require_readable()
        match self.table.columns[self.table.key_column].family:
            case "integer":
                return [id for id in ids if _INTEGER.fullmatch(id) and -(2**63) <= int(id) < 2**63]
            case "uuid":
                return list(filter(_UUID.fullmatch, ids))
        return [id for id in ids if "\0" not in id]

    def load(self, tx: Tx, ids: Iterable[str]) -> list[TableRow]:
        keys = self.keys_among(ids)
        return self._table_rows(tx, self._read(tx, f"SELECT {self._columns} {self.with_ids}", keys))

    def lock(self, tx: Tx, ids: Iterable[str], *, wait: bool) -> Callable[[], list[TableRow]]:
        """Returns a function that gives them as `load` would, and with their `texts`."""
        keys, skip = self.keys_among(ids), "" if wait else "SKIP LOCKED"
        select = f"SELECT {self._columns}, {self.texts} AS texts {self.with_ids} FOR UPDATE OF t {skip}"
        rows = tx.rows_later(select, ids=keys, kind=self.table.kind)
        return lambda: self._table_rows(tx, rows())

    def live_ids(self, tx: Tx, ids: Iterable[str], lock: str = "") -> list[str]:
        if not self.table.name:
            return []
        keys = self.keys_among(ids)
        rows = self._read(tx, f"SELECT {self.id_columns} {self.with_ids} {lock}", keys)
        self.release_reused(tx, rows)
        return [row["id"] for row in rows]

    def as_events(self, tx: Tx, ids: Iterable[str], version: str = "") -> list[Record]:
        """The rows as events show them. `version` is SQL, and by default gives the version that each has."""
        keys = self.keys_among(ids)
        version = version or LAST_VERSION.format(id=self._stored_id)
        select = f"SELECT {self.table.key}::text AS id, {version} AS version, {self._visible} {self.with_ids}"
        rows = self._read(tx, select, keys)
        return [{"id": row["id"], "version": row["version"]} | self._visible_values(row) for row in rows]

    def release_reused(self, tx: Tx, rows: list[Row]) -> None:
        """Takes rows with the `id_columns`. A key that was absorbed, and that a new row has, now means that row."""
        if reused := [stored_id(self.table.kind, row["id"]) for row in rows if row["is_reused"]]:
            tx.run("SELECT onefold.release_keys(%(ids)s)", ids=reused)

    @cached_property
    def id_columns(self) -> str:
        """SQL that needs the parameter `kind`."""
        is_reused = f"(SELECT true FROM onefold.aliases WHERE id = {self._stored_id})"
        return f"{self.table.key}::text AS id, {is_reused} AS is_reused"

    @cached_property
    def with_ids(self) -> str:
        table = self.table
        return f"FROM {table.table} t WHERE {table.target.has_key_in('ids')} AND {table.is_live} ORDER BY {table.key}"

    @cached_property
    def texts(self) -> str:
        """SQL for an array of every column's text."""
        texts = ", ".join(f'{column.as_text} COLLATE "C"' for column in self.table.columns.values())
        return f"ARRAY[{texts}]"

    def _read(self, tx: Tx, select: str, keys: list[str]) -> list[Row]:
        """The statement may have waited for a migration, which committed after the catalog was read."""
        try:
            return tx.rows(select, ids=keys, kind=self.table.kind)
        except (errors.UndefinedTable, errors.UndefinedColumn, errors.UndefinedFunction) as error:
            raise Conflict(f"The table {self.table.name} has just been altered. Try again.", code="blocked") from error

    @property
    def _stored_id(self) -> str:
        return f"""(%(kind)s::text || ':' || {self.table.key}::text COLLATE "C")"""

    @cached_property
    def _visible(self) -> str:
        values = ", ".join(map(_as_json, self.table.visible_columns))
        return f"to_json(ARRAY[{values}]::json[]) AS visible"

    @cached_property
    def _columns(self) -> str:
        table = self.table
        parents = ", ".join(f'{each.key_pointed_at()} COLLATE "C"' for each in table.parent_references)
        time = f"extract(epoch FROM {table.time_column.sql})" if table.time_column else "0"
        return f"""{self.id_columns}, {self._visible}, t.tableoid || ' ' || t.ctid AS location,
                          to_json(ARRAY(SELECT length(v) || ' ' || CASE WHEN length(v) > 32 THEN md5(v) ELSE v END
                                        FROM unnest({self.texts}) v)) AS digests,
                          to_json(ARRAY[{parents}]::text[]) AS parents,
                          least(greatest({time}, 0), 1e11)::float8 AS changed_at"""

    def _visible_values(self, row: Row) -> Record:
        return {column.field: value for column, value in zip(self.table.visible_columns, row["visible"], strict=True)}

    def _table_rows(self, tx: Tx, rows: list[Row]) -> list[TableRow]:
        self.release_reused(tx, rows)
        return list(map(self._table_row, rows))

    def _table_row(self, row: Row) -> TableRow:
        record = TableRow({"id": row["id"]} | self._visible_values(row))
        record.digests = dict(zip(self.table.columns, row["digests"], strict=True))
        record.texts = dict(zip(self.table.columns, row.get("texts", ()), strict=False))
        record.parents, record.location = row["parents"], row["location"]
        record.changed_at = _EPOCH + timedelta(seconds=row["changed_at"])
        for field, column in self.table.merged_columns.items():
            if field not in record:
                record[field] = _hidden(column, record.digests[column.name])
        return record


def _as_json(column: Column) -> str:
    """A `json` column may hold the character zero, which no plan could be stored with. It is shown as U+FFFD."""
    if column.family != "json":
        return f"to_json({column.sql})"
    return rf"regexp_replace(to_json({column.sql})::text, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::json"


def _hidden(column: Column, digest: str | None) -> Hidden | None:
    """None for a value that would count as blank if it were visible."""
    blanks = ("2 {}",) if column.is_array else _BLANK_DIGESTS.get(column.family, ())
    return None if digest is None or digest in blanks else Hidden(digest)
