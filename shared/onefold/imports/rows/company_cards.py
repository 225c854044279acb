"""An address book has companies' cards among its people's. They are imported as organizations, in the same pass."""

from datetime import date
from typing import NamedTuple, Protocol

from onefold.imports.columns.mapping import fields_of, map_columns
from onefold.imports.formats.tables import Row
from onefold.imports.models import Layout
from onefold.imports.options import Options
from onefold.imports.rows.preparing import Prepared
from onefold.jsontext import from_json


class RowsOfKind(NamedTuple):
    layout: Layout
    options: Options
    rows: Prepared


class Preparing(Protocol):
    def __init__(self, layout: Layout, source: str | None, today: date) -> None: ...

    def prepare(self, stored_rows: list[bytes]) -> Prepared: ...


class PreparerByKind:
    def __init__(self, layout: Layout, options: Options, today: date, preparer: type[Preparing]) -> None:
        self._kinds = [_for_organizations(layout, options)] if layout.company_cards else []
        self._kinds.append((layout, options))
        self._preparers = [preparer(each, options.source, today) for each, _ in self._kinds]

    def prepare(self, stored_rows: list[bytes]) -> list[RowsOfKind]:
        """The organizations come first, so that the people can be linked to them."""
        groups = [stored_rows]
        if len(self._kinds) > 1:
            groups = [[], []]
            for stored in stored_rows:
                groups[0 if Row(*from_json(stored)).is_organization else 1].append(stored)
        return [
            RowsOfKind(*kind, preparer.prepare(group))
            for kind, preparer, group in zip(self._kinds, self._preparers, groups, strict=True)
            if group
        ]


def in_file_order(kinds: list[RowsOfKind]) -> Prepared:
    if len(kinds) == 1:
        return kinds[0].rows
    return Prepared(
        sorted((parsed for each in kinds for parsed in each.rows.parsed_rows), key=lambda parsed: parsed.row.line),
        sorted((keyed for each in kinds for keyed in each.rows.keyed_rows), key=lambda keyed: keyed.parsed.row.line),
    )


def _for_organizations(layout: Layout, options: Options) -> tuple[Layout, Options]:
    """A sync of an address book is one of its contacts: the book need not hold all of the source's organizations."""
    mapping = {name: field for name, field in options.mapping.items() if field in fields_of("organization")}
    options = options.model_copy(update={"mapping": mapping, "sync": False})
    columns = map_columns([column.name for column in layout.columns], "organization", options)
    return layout.model_copy(update={"kind": "organization", "columns": columns}), options
