"""Inserts many rows by COPY, which spares Postgres the parsing of JSON and lets it fill a page at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from psycopg.types.json import Json

from onefold.db.sessions import Connection, Row
from onefold.jsontext import to_json

_json_columns_by_table: dict[str, set[str]] = {}


def copy_rows(connection: Connection, table: str, rows: Sequence[Row]) -> None:
    """Copies rows with the same keys into `onefold.<table>`. The connection must not be in pipeline mode."""
    columns = list(rows[0])
    json_columns = _json_columns(connection, table)
    with connection.cursor() as cursor, cursor.copy(f"COPY onefold.{table} ({', '.join(columns)}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(
                [Json(row[name]) if name in json_columns and row[name] is not None else row[name] for name in columns]
            )


def _json_columns(connection: Connection, table: str) -> set[str]:
    """Only the column's type says whether a list is to be sent as an array or as JSON."""
    if table not in _json_columns_by_table:
        columns = connection.execute(
            """SELECT attname FROM pg_attribute
               WHERE attrelid = %s::regclass AND atttypid IN ('json'::regtype, 'jsonb'::regtype)""",
            [f"onefold.{table}"],
        )
        _json_columns_by_table[table] = {column["attname"] for column in columns}
    return _json_columns_by_table[table]


COLUMN_TYPES = """SELECT attname AS name, format_type(atttypid, NULL) AS type FROM pg_attribute
                  WHERE attrelid = %(table)s::regclass"""

_NULL = r"\N"
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}


def copy_text(rows: Sequence[Row], types: Mapping[str, str]) -> bytes:
    """The rows as COPY reads them, with the columns in the order of the first row."""
    columns = (_cells([row[name] for row in rows], _speller(types[name])) for name in rows[0])
    return "\n".join([*map("\t".join, zip(*columns, strict=True)), ""]).encode()


def _cells(values: list[Any], spell: Callable[[Any], str]) -> list[str]:
    texts = [spell(value) for value in values if value is not None]
    together = "".join(texts)
    for character, escape in _ESCAPES.items():
        if character in together:
            texts = [text.replace(character, escape) for text in texts]
    if len(texts) == len(values):
        return texts
    remaining = iter(texts)
    return [_NULL if value is None else next(remaining) for value in values]


def _speller(type: str) -> Callable[[Any], str]:
    """Only its column says whether a list is an array or JSON."""
    if type.startswith("timestamp"):
        return cache(str)  # Slow to spell, and as a rule the same in every row.
    return _array if type.endswith("[]") else _json if type in ("json", "jsonb") else str


def _json(value: Any) -> str:
    return to_json(value).decode()


def _array(items: Sequence[str] | Sequence[int]) -> str:
    """Where nothing needs an escape, an array is JSON in other brackets, and that is much quicker to write."""
    text = to_json(items).decode()[1:-1] if items else ""
    if "\\" in text:
        text = ",".join('"' + str(item).replace("\\", r"\\").replace('"', r"\"") + '"' for item in items)
    return f"{{{text}}}"
