"""JSON Lines, and any other stream of objects, as a table whose columns are their keys."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from onefold.errors import Invalid
from onefold.imports.columns.mapping import known_columns
from onefold.imports.formats.tables import Row, Table, check_header
from onefold.imports.formats.text import Text, is_aside
from onefold.imports.options import MAX_COLUMNS, Options
from onefold.imports.values.cells import MAX_KEYWORD_LENGTH, parse_json

JSON_LINES = "JSON Lines"
VCARD = "vCard"


class Keys:
    """Gives each key a column of the table, the first time that it appears."""

    def __init__(self, table: Table) -> None:
        self._header = table.header
        self._positions: dict[str, int] = {}

    def row(self, line: int, values: dict[str, Any]) -> Row:
        if not values.keys() <= self._positions.keys():
            for key in values:
                if key not in self._positions:
                    self._positions[key] = len(self._header)
                    self._header.append(key)
            check_header(self._header)
        return Row(line, [values.get(key) for key in self._header])


def read_json_lines(text: Text, options: Options) -> Table:
    table = Table(JSON_LINES, text.encoding)
    table.rows = _rows(text, table, options)
    return table


def _rows(text: Text, table: Table, options: Options) -> Iterator[Row]:
    keys = Keys(table)
    has_fields = lru_cache(partial(known_columns, options=options))
    for number, line in enumerate(text.lines(), start=1):
        if not line.strip() or is_aside(line):
            table.skip([Row(number, [line])])
            continue
        try:
            values = parse_json(line.rstrip().removesuffix(","))
        except (ValueError, Invalid) as error:
            cause = str(error).removeprefix("JSON is malformed: ")
            yield Row(number, [line.strip()], f"The line is not JSON: {cause}.")
            continue
        if not isinstance(values, dict):
            yield Row(number, [line.strip()], "The line is not a JSON object.")
            continue
        yield keys.row(number, _spread(values, has_fields))


def _spread(values: dict[str, Any], has_fields: Callable[[tuple[str, ...]], int]) -> dict[str, Any]:
    """An object with fields in it, such as `address` or `properties`, becomes columns. Any other stays whole."""
    for key in [key for key, value in values.items() if isinstance(value, dict) and key != "custom"]:
        if len(key) > MAX_KEYWORD_LENGTH or len(values[key]) > MAX_COLUMNS:
            continue  # The key would be repeated in the name of each column.
        names = [f"{key}.{inner}" for inner in values[key]]
        if has_fields(tuple(name[:MAX_KEYWORD_LENGTH] for name in names)):
            values |= zip(names, values.pop(key).values(), strict=True)
    return values
