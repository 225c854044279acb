"""Inserts many rows by COPY, which spares Postgres the parsing of JSON and lets it fill a page at a time."""

from collections.abc import Sequence

from psycopg.types.json import Json

from onefold.db.connect import Connection, Row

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
