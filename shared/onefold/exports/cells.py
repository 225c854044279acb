"""Spells values in a form that imports back with nothing lost."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from onefold.imports.cells import OWN_SEPARATOR, as_list, csv_line
from onefold.jsontext import to_json
from onefold.records.models import Record


def header(format: str, columns: Sequence[str]) -> str:
    return csv_line(columns) if format == "csv" else ""


def line(format: str, values: Record, columns: Sequence[str]) -> str:
    if format == "csv":
        return csv_line(of(values, columns))
    return as_json({name: values[name] for name in columns}) + "\n"


def of(values: Record, columns: Sequence[str]) -> list[str]:
    return [value if isinstance(value, str) else cell(value) for value in map(values.get, columns)]


def cell(value: Any) -> str:
    if not value:
        return "false" if value is False else ""
    if isinstance(value, date):
        return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value.isoformat()
    # A plain list is easier on the eye than JSON, where it reads back the same.
    if isinstance(value, list) and isinstance(value[0], str):
        plain = "; ".join(value)
        if as_list(plain, OWN_SEPARATOR) == value:
            return plain
    return as_json(value)


def as_json(value: Any) -> str:
    return to_json(value).decode()
