"""Reads JSON Lines, as a table with a column for each key of its objects."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from onefold.errors import Invalid
from onefold.imports.cells import MAX_KEYWORD_LENGTH, parse_json
from onefold.imports.columns.mapping import known_columns
from onefold.imports.formats.tables import Row, Table
from onefold.imports.formats.text import Text, is_comment
from onefold.imports.options import MAX_COLUMNS, Options


def json_rows(text: Text, table: Table, options: Options) -> Iterator[Row]:
    count_known = lru_cache(partial(known_columns, options=options))
    for number, line in enumerate(text.lines(), start=1):
        if not line.strip() or is_comment(line):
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
        yield table.row_of(number, _flattened(values, count_known))


def _flattened(values: dict[str, Any], count_known: Callable[[tuple[str, ...]], int]) -> dict[str, Any]:
    """Gives columns of their own to the keys of a nested object, such as `address`, if any of them is known."""
    for key in [key for key, value in values.items() if isinstance(value, dict) and key != "custom"]:
        if len(key) > MAX_KEYWORD_LENGTH or len(values[key]) > MAX_COLUMNS:
            continue  # Too large to flatten, since the key is repeated in the name of each new column.
        names = [f"{key}.{inner}" for inner in values[key]]
        if count_known(tuple(name[:MAX_KEYWORD_LENGTH] for name in names)):
            values |= zip(names, values.pop(key).values(), strict=True)
    return values
