"""Inserts many rows by COPY, which spares Postgres the parsing of JSON and lets it fill a page at a time."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from onefold.db.connect import Connection, Row
from onefold.jsontext import to_json

_dumpers_by_table: dict[str, dict[str, Callable[[Any], Any]]] = {}


def copy_rows(connection: Connection, table: str, columns: list[str], rows: Iterable[Row]) -> None:
    """Copies rows into `onefold.<table>`. The connection must not be in pipeline mode."""
    dumpers = _dumpers(connection, table)
    to_dump = [(position, dumpers[name]) for position, name in enumerate(columns) if name in dumpers]
    with connection.cursor() as cursor, cursor.copy(f"COPY onefold.{table} ({', '.join(columns)}) FROM STDIN") as copy:
        for row in rows:
            cells = [row[name] for name in columns]
            for position, dump in to_dump:
                if cells[position] is not None:
                    cells[position] = dump(cells[position])
            copy.write_row(cells)


def _dumpers(connection: Connection, table: str) -> dict[str, Callable[[Any], Any]]:
    """By column. Only its type says whether a list is to be sent as an array or as JSON."""
    if table not in _dumpers_by_table:
        columns = connection.execute(
            """SELECT attname, typcategory = 'A' AS is_array FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
               WHERE attrelid = %s::regclass AND (typcategory = 'A' OR typname IN ('json', 'jsonb'))""",
            [f"onefold.{table}"],
        )
        _dumpers_by_table[table] = {each["attname"]: _array if each["is_array"] else _json for each in columns}
    return _dumpers_by_table[table]


def _json(value: Any) -> str:
    return to_json(value).decode()


def _array(items: Sequence[Any]) -> str | list[Any]:
    """psycopg spells an array slowly, in Python. Where nothing needs an escape, it is JSON in other brackets."""
    text = to_json(items).decode()
    return list(items) if "\\" in text else f"{{{text[1:-1]}}}"
