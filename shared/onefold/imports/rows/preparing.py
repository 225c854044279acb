"""Works out what each row can be recognised by. That needs no database, so it runs while the last batch is written.

A row's key recognises the row itself from one import to the next. It is the first of these that the row has: an id; an
email or domain, together with the name; a hash of all its values. Keys are stored, so their spelling must not change.
"""

import hashlib
import re
import time
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from onefold.imports.cells import as_text
from onefold.imports.columns.known_names import normalized_name
from onefold.imports.models import Layout
from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows import checksums
from onefold.imports.rows.differences import whole_name
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.imports.values.row_parser import RowParser
from onefold.jsontext import in_shortest_form, to_json
from onefold.records import indexing
from onefold.records.models import Record

NAME_KEY = "named:"
VALUES_KEY = "row:"

_ROWS_BETWEEN_PAUSES = 12
_NOT_A_DIGIT = re.compile(r"\D")


@dataclass(slots=True)
class KeyedRow:
    parsed: ParsedRow
    key: str
    terms: list[str]  # The values to look its record up by, as `records.indexing` spells them.
    checksums: set[int]
    has_id: bool
    consent_emails: list[str]  # The terms of its emails, if this file's opt-outs could concern them.
    # Where other rows may have the same name and email or domain, `matching` picks one of these two as the key.
    shared_key: str = ""
    namesake_key: str = ""
    is_mended: bool = False  # It was imported before under another key.


class Prepared(NamedTuple):
    parsed_rows: list[ParsedRow]
    keyed_rows: list[KeyedRow]  # Those that the parser did not reject.


class Preparer:
    def __init__(self, layout: Layout, source: str | None, today: date) -> None:
        self._parser = RowParser(layout, today)
        self._source = source or DEFAULT_SOURCE
        # Files without ids name no source, so the systems that they come from are told apart by their columns.
        self._columns = digest(
            sorted({normalized_name(column.name) for column in layout.columns if column.field != "custom"})
        )

    def prepare(self, stored_rows: list[bytes]) -> Prepared:
        prepared = Prepared([], [])
        for start in range(0, len(stored_rows), _ROWS_BETWEEN_PAUSES):
            parsed_rows = self._parser.parse_all(stored_rows[start : start + _ROWS_BETWEEN_PAUSES])
            prepared.parsed_rows.extend(parsed_rows)
            prepared.keyed_rows.extend(self._keyed(parsed) for parsed in parsed_rows if not parsed.rejection)
            time.sleep(0)  # Gives way to the thread that writes, so that Postgres does not sit idle.
        return prepared

    def _keyed(self, parsed: ParsedRow) -> KeyedRow:
        fields = parsed.fields
        if parsed.from_own_export:
            return KeyedRow(parsed, onefold_id_key(parsed.id), [], checksums.of_row(parsed), True, [])
        if parsed.id:
            fields["external_ids"] = [{"source": self._source, "id": parsed.id}, *fields.get("external_ids", ())]
        source, terms = "", []
        if has_id := "external_ids" in fields:
            terms.append(key := indexing.external_id_term(**fields["external_ids"][0]))
        elif terms := email_and_domain_terms(fields):
            source, key = self._columns, f"{NAME_KEY}{terms[0]} {whole_name(fields)}"
        else:
            key = _values_key(parsed)
        if fields.get("name"):
            terms.append(indexing.name_term(fields["name"]))
        emails = list(map(indexing.email_term, fields.get("emails", ()))) if parsed.has_consent_column else []
        return KeyedRow(parsed, key, terms, checksums.of_row(parsed, source), has_id, emails)


def _values_key(parsed: ParsedRow) -> str:
    phones = list(map(last_digits, parsed.fields.get("phones", ())))
    values = parsed.fields | {"address": sorted(parsed.fields.get("address", {}).items()), "phones": phones}
    custom = sorted(f"{normalized_name(key)}={in_shortest_form(value)}" for key, value in parsed.custom.items())
    return VALUES_KEY + digest([sorted(values.items()), custom, parsed.links])


def last_digits(phone: str) -> str:
    """They are the same whether or not the phone's country was known."""
    return _NOT_A_DIGIT.sub("", phone)[-7:]


def cells_key(row: KeyedRow) -> str:
    """The same for a row however its columns are mapped. Like the key of its values, it ends in the row's number."""
    texts = (as_text(cell).strip() for cell in row.parsed.row.cells if cell is not None)
    return (
        f"cells:{digest([*filter(None, texts)])} {row.key.rpartition(' ')[2] if row.key.startswith(VALUES_KEY) else 1}"
    )


def onefold_id_key(id: str | None) -> str:
    """The key of a row from Onefold's own export."""
    return f"own:{id}"


def placeholder_key(name: str) -> str:
    """The key of an organization that was created with only a name, because a row mentioned it."""
    return f"placeholder:{indexing.name_term(name)}"


def email_and_domain_terms(fields: Record) -> list[str]:
    return [*map(indexing.email_term, fields.get("emails", ())), *map(indexing.domain_term, fields.get("domains", ()))]


def digest(value: object, size: int = 12) -> str:
    return hashlib.blake2b(to_json(value), digest_size=size).hexdigest()
