"""The files that Onefold writes for people to edit and import again: flat exports, and files of rejects.

Such a file says how to read it in the name of one extra column, so that this survives sorting, deleting rows and
saving from a spreadsheet, and holds in any workspace.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import Field

from onefold.errors import Invalid
from onefold.imports import cells
from onefold.imports.columns.known_names import ADDRESS_FIELDS
from onefold.imports.formats.rejects import LEGEND
from onefold.imports.formats.tables import Row, Table
from onefold.imports.options import Options, Unreadable
from onefold.models import Input, parse
from onefold.records.kinds import KindName

_LAST_COLUMNS = ("tags", "external_ids", "custom", "created_at", "updated_at")
EXPORT_COLUMNS = {
    "contact": (
        *("id", "first_name", "last_name", "emails", "phones", "job_title", "birth_date", *ADDRESS_FIELDS),
        *("organization", "organizations", "email_opt_out", *_LAST_COLUMNS),
    ),
    "organization": ("id", "name", "domains", "phones", *ADDRESS_FIELDS, "parent", "parent_id", *_LAST_COLUMNS),
}
FLATTENED = ("external_ids", "custom")


class Flat(Input):
    """The columns of a flat export, by name. Any other that is not an export's usual column is a custom field."""

    kind: KindName
    own_id: str = "id"
    ids: dict[str, str] = Field(default={}, description="To the source. It holds the first of that source's ids")
    merged_ids: dict[str, str] = Field(default={}, description="To the source. It lists the rest")
    renamed: dict[str, str] = Field(default={}, description="To the custom field, whose key could not be its name")
    typed: list[str] = Field(default=[], description="Where a cell such as `5` or `true` is JSON, not text")


class Legend(Input):
    options: Options | None = None
    flat: Flat | None = None

    def as_name(self) -> str:
        """In ASCII with single spaces, which is what comes through the reading of a header unchanged."""
        return LEGEND[:-1] + json.dumps(self.model_dump(exclude_defaults=True)).replace("  ", "\\u0020\\u0020")


def apply_legend(table: Table, options: Options) -> Options:
    """Turns such a file into an ordinary one, and returns the options to read it with. The user's own come first."""
    position = _legend_position(table.header)
    if position is None:
        return options
    legend = _legend(table.header[position])
    if legend.flat:
        usual = [name for name in EXPORT_COLUMNS[legend.flat.kind] if name not in FLATTENED]
        names = [{legend.flat.own_id: "id"}.get(name, name) for name in table.header]
        kept = [n for n, name in enumerate(names) if name in usual and table.header[n] not in _added(legend.flat)]
        table.rows = _folded(table.rows, table.header, kept, position, legend.flat)
        table.header = [*(names[n] for n in kept), *FLATTENED]
        return options.model_copy(update={"kind": options.kind or legend.flat.kind})
    table.rows = (_without_cell(row, position) for row in table.rows)
    table.header = table.header[:position] + table.header[position + 1 :]
    carried = legend.options or Options()
    mapping = {name: field for name, field in carried.mapping.items() if name in table.header} | options.mapping
    return carried.model_copy(
        update=options.model_dump(exclude_defaults=True) | {"mapping": mapping, "sync": options.sync}
    )


def _without_cell(row: Row, position: int) -> Row:
    """A row that is still too long has a value of its own there."""
    return row if row.fault else row._replace(cells=row.cells[:position] + row.cells[position + 1 :])


def _legend_position(header: list[str]) -> int | None:
    return next((position for position, name in enumerate(header) if name.lower().startswith(LEGEND.lower())), None)


def _legend(name: str) -> Legend:
    try:
        return parse(Legend, cells.parse_json(name[len(LEGEND) - 1 :]))
    except (ValueError, Invalid):
        raise Unreadable(
            f"The name of the column that begins {LEGEND[:-2]!r} has been changed. It says how to read the file, "
            "so put it back as it was written."
        ) from None


def _added(flat: Flat) -> set[str]:
    """Where Onefold's id has another name, `id` is a source's column."""
    return {"id"} if flat.own_id != "id" else set()


def _folded(rows: Iterator[Row], header: list[str], kept: list[int], legend_position: int, flat: Flat) -> Iterator[Row]:
    """Gathers each row's ids and custom fields into the two cells that a usual export has for them."""
    others = [(n, name or f"Column {n + 1}") for n, name in enumerate(header) if n not in (*kept, legend_position)]
    typed = set(flat.typed)
    for row in rows:
        given = row.cells + [""] * (len(header) - len(row.cells))
        ids: list[Any] = []
        merged: list[Any] = []
        custom = {}
        for position, name in others:
            if not (text := cells.unguard(given[position])):
                continue
            if name in flat.ids:
                ids.append({"source": flat.ids[name], "id": read_id(text)})
            elif name in flat.merged_ids:
                merged += (
                    {"source": flat.merged_ids[name], "id": read_id(id)}
                    for id in cells.as_list(text, cells.OWN_SEPARATOR)
                )
            else:
                custom[flat.renamed.get(name, name)] = typed_value(text) if name in typed else text
        fault = row.fault or _damage([*ids, *merged])
        if isinstance(rest := cells.as_json(given[legend_position]), dict):  # What had no column when it was written.
            merged += rest["external_ids"] if isinstance(rest.get("external_ids"), list) else []
            custom |= rest["custom"] if isinstance(rest.get("custom"), dict) else {}
        folded = [*(given[n] for n in kept), ids + merged or None, custom or None]
        yield row if row.fault else row._replace(cells=folded, fault=fault)


def _damage(ids: list[dict[str, str]]) -> str | None:
    damaged = next((each["id"] for each in ids if cells.is_damaged_number(each["id"])), None)
    return damaged and f"The id {damaged} was damaged by a spreadsheet. Export again, and keep the column as text."


def read_id(text: str) -> str:
    """A spreadsheet may save `1200` as `1200.0` or `1,200`."""
    return cells.whole_number(text) if text[:1].isdigit() else text


def typed_value(text: str) -> Any:
    """A spreadsheet saves `true` as `TRUE`."""
    with suppress(ValueError, Invalid):
        return cells.parse_json(text.lower() if text in ("TRUE", "FALSE") else text)
    return text
