"""A parsed row holds the values that a row gives a record, with its warnings or the reason why it is rejected."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from onefold.ids import ID_SUFFIX
from onefold.imports.columns.known_names import ADDRESS_FIELDS
from onefold.imports.formats.tables import Row
from onefold.imports.models import Column
from onefold.records.kinds import KINDS, KindName, RecordKind
from onefold.records.models import MAX_RECORD_BYTES, Record
from onefold.records.values import WITHOUT_REPEATS

OWN_ID = re.compile(f"(?:contact|org)_{ID_SUFFIX}")


class Link(NamedTuple):
    """A row's mention of an organization: a contact's company, or an organization's parent."""

    name: str | None = None
    id: str | None = None
    role: str | None = None


@dataclass(slots=True)
class ParsedRow:
    row: Row
    fields: Record = field(default_factory=dict)  # Only those that are not blank.
    custom: Record = field(default_factory=dict)
    id: str | None = None
    from_own_export: bool = False  # Its id is one of ours, so its values are taken as they are.
    needs_validation: bool = True  # False if parsing has already applied the records' rules, which saves much time.
    has_consent_column: bool = False
    opt_out_cells: tuple[tuple[str, Any], ...] = ()  # The entries of `custom` that opt out of email, such as a date.
    links: list[Link] = field(default_factory=list)
    source_dates: dict[str, datetime] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    rejection: str | None = None

    def sample(self) -> Record:
        names = [link.name or link.id for link in self.links]
        extras = {"organization": names and names[0], "custom": self.custom}
        return {"line": self.row.line} | {k: v for k, v in ({"id": self.id} | self.fields | extras).items() if v}

    def validated(self, kind: RecordKind) -> Record:
        """Every field of a new record, as `RecordKind.validate` gives them."""
        if self.needs_validation or len(self.id or "") > 100:
            return kind.validate(self.fields | {"custom": self.custom})
        record: Record = _blank(kind.name) | self.fields | {"custom": self.custom}
        if record["address"]:
            record["address"] = dict.fromkeys(ADDRESS_FIELDS) | record["address"]
        for name, without_repeats in WITHOUT_REPEATS.items():
            if name in record and len(record[name]) > 1:
                record[name] = without_repeats(record[name])
        return record

    def keep_as_typed(self, column: Column, text: str, what: str) -> None:
        """Keeps an invalid value in `custom`, with a warning that says `what` it should have been."""
        key = f"{'birth_date' if column.field == 'birth_day' else column.field}_as_typed"
        self.needs_validation = True
        if len(self.custom.get(key, "")) > MAX_RECORD_BYTES:
            return  # The row will be rejected for its size.
        self.custom[key] = f"{self.custom[key]}; {text}" if key in self.custom else text
        self.warnings.append(f"{column.name}: {text[:80]!r} is not {what}. It is kept in custom.{key}.")


@cache
def _blank(kind: KindName) -> Record:
    """Its empty lists are shared, which is safe because a record is never changed in place."""
    return KINDS[kind].validate({})
