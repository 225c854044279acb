"""Many rows go in by COPY, which spares Postgres the parsing of JSON and lets it fill a page at a time."""

from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from operator import itemgetter
from typing import Any

from psycopg import Cursor
from psycopg.copy import Copy, FileWriter
from pydantic_core import to_json

from onefold.db.connections import Row

COLUMN_TYPES = """SELECT attname AS name, format_type(atttypid, NULL) AS type FROM pg_attribute
                  WHERE attrelid = %(table)s::regclass"""


def copy_text(cursor: Cursor[Row], rows: Sequence[Row], types: Mapping[str, str]) -> bytes:
    """The rows as COPY reads them, with the columns in the order of the first row. Nothing is sent yet."""
    columns = [map(itemgetter(name), rows) for name in rows[0]]
    for position, name in enumerate(rows[0]):
        if spell := _speller(types[name]):
            columns[position] = map(spell, columns[position])
    text = BytesIO()
    with Copy(cursor, binary=False, writer=FileWriter(text)) as copy:
        for values in zip(*columns, strict=True):
            copy.write_row(values)
    return text.getvalue()


def _speller(type: str) -> Callable[[Any], Any] | None:
    """Only its column says whether a list is an array or JSON."""
    return _array if type.endswith("[]") else _json if type in ("json", "jsonb") else None


def _json(value: Any) -> str | None:
    return None if value is None else to_json(value).decode()


def _array(items: Sequence[Any] | None) -> Any:
    """Where nothing needs an escape, an array is JSON in other brackets, and that is much quicker to write."""
    if items is None:
        return None
    text = to_json(items).decode()
    return list(items) if "\\" in text else f"{{{text[1:-1]}}}"
