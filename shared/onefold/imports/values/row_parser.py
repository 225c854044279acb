"""Parses each row of a file, by calling for each column the parser of the field that it is mapped to."""

from collections import defaultdict
from collections.abc import Callable
from datetime import date
from functools import partial
from itertools import starmap
from string import digits
from typing import Any

from onefold.imports import cells
from onefold.imports.cells import as_text
from onefold.imports.columns.known_names import ADDRESS_FIELDS, BIRTH_PARTS, PHONE_PARTS
from onefold.imports.columns.mapping import IDENTIFYING, in_order
from onefold.imports.columns.split_values import phones_of
from onefold.imports.formats.tables import JSON_LINES, VCARD, Row
from onefold.imports.models import Column, Layout
from onefold.imports.values import dates, field_parsers, lists, source_dates, split_values
from onefold.imports.values.parsed_rows import OWN_ID, ParsedRow
from onefold.jsontext import from_json
from onefold.records.countries import country_code
from onefold.records.kinds import KINDS

CONSENT_FIELDS = ("email_opt_out", "email_opt_in", "email_status")

Reader = Callable[[ParsedRow, Column, Any], None]


class RowParser:
    def __init__(self, layout: Layout, today: date) -> None:
        self._layout = layout
        self._today = today
        self._unguard = str if layout.format == JSON_LINES else cells.unguard
        self._all_text = layout.format not in (JSON_LINES, VCARD) and not any(
            column.field in ("custom_fields", "external_ids") for column in layout.columns
        )
        self._identifying = {name + end for name in IDENTIFYING[layout.record_kind] for end in ("", "_as_typed")}
        self._id = next((column for column in layout.columns if column.field == "id"), None)
        self._has_consent_column = any(column.field in CONSENT_FIELDS for column in layout.columns)
        self._addresses: dict[str, list[Column]] = defaultdict(list)
        for column in in_order(layout.columns):
            if column.field in ADDRESS_FIELDS:
                self._addresses[column.address].append(column)
        # The name of the country column of each address that has a label, such as "home".
        self._countries = {
            column.address: column.name
            for column in layout.columns
            if column.field == "country" and column.address.isalpha()
        }
        self._birth_parts = {column.field: column.position for column in layout.columns if column.field in BIRTH_PARTS}
        self._phone_parts: dict[int, list[Column]] = defaultdict(list)  # By the position of the number's column.
        for part in layout.columns:
            for phone in phones_of(part, layout.columns) if part.field in PHONE_PARTS else ():
                self._phone_parts[phone.position].append(part)
        # In the order in which they are read: a later one may look at what an earlier one found.
        by_field: dict[str, Reader] = {
            **dict.fromkeys(("first_name", "last_name", "name"), field_parsers.read_text),
            "job_title": field_parsers.read_job_title,
            "birth_date": self._read_birth_date,
            "birth_day": self._read_birth_day,
            **dict.fromkeys(("birth_month", "birth_year"), field_parsers.keep_unused_birth_part),
            "emails": partial(field_parsers.read_list, lists.emails),
            "domains": partial(field_parsers.read_list, lists.domains),
            "tags": partial(field_parsers.read_list, lists.tags),
            "phones": self._read_phones,
            **dict.fromkeys(PHONE_PARTS, field_parsers.keep_unused_phone_part),
            "organizations": field_parsers.read_links,
            **dict.fromkeys(("organization", "parent"), field_parsers.read_link_name),
            **dict.fromkeys(("organization_id", "parent_id"), field_parsers.read_link_id),
            "full_name": field_parsers.read_full_name,
            **dict.fromkeys(CONSENT_FIELDS, field_parsers.read_consent),
            "external_ids": field_parsers.read_external_ids,
            "custom_fields": field_parsers.read_custom_fields,
            "custom": field_parsers.keep_in_custom,
        }
        self._readers = [
            (column, reader)
            for name, reader in by_field.items()
            for column in in_order(column for column in layout.columns if column.field == name)
        ]
        for which, column in source_dates.columns_of(layout.columns).items():
            self._readers.append((column, partial(self._read_source_date, which)))

    def parse_all(self, stored_rows: list[bytes]) -> list[ParsedRow]:
        rows = [
            ParsedRow(row, rejection=row.fault, warnings=[*row.warnings], has_consent_column=self._has_consent_column)
            for row in starmap(Row, from_json(b"[%b]" % b",".join(stored_rows)))
        ]
        readable = [(parsed, self._begin(parsed)) for parsed in rows if not parsed.row.fault]
        # A column at a time is faster than a row at a time, because the same code runs many times in succession.
        for column, reader in self._readers:
            position = column.position
            for parsed, values in readable:
                if values[position] is not None:
                    reader(parsed, column, values[position])
        for parsed in rows:
            if not (parsed.rejection or self._is_identifiable(parsed)):
                wanted = "name, email or phone" if self._layout.kind == "contact" else "name or domain"
                parsed.rejection = f"The row has no {wanted}."
        return rows

    def _begin(self, parsed: ParsedRow) -> list[Any]:
        """Reads the id and the address, on which other cells depend. Returns each column's tidied cell, or None."""
        values = parsed.row.cells + [None] * (len(self._layout.columns) - len(parsed.row.cells))
        if self._id and values[self._id.position] is not None:
            self._read_id(parsed, cells.tidy(as_text(values[self._id.position])))
        parsed.needs_validation = parsed.from_own_export or not self._all_text
        clean: Callable[[str], str] = self._unguard if parsed.from_own_export else cells.tidy
        values = [(clean(value) or None) if isinstance(value, str) else value for value in values]
        self._read_address(parsed, values)
        return values

    def _is_identifiable(self, parsed: ParsedRow) -> bool:
        if not self._identifying.isdisjoint(parsed.fields) or not self._identifying.isdisjoint(parsed.custom):
            return True
        # A row with an id needs only one other value. An "id" with spaces in it is more likely a footer.
        has_id = "external_ids" in parsed.fields or (parsed.id is not None and " " not in parsed.id)
        return parsed.from_own_export or (has_id and bool(parsed.fields or parsed.custom or parsed.links))

    def _read_id(self, parsed: ParsedRow, text: str) -> None:
        if OWN_ID.fullmatch(text):
            parsed.id, parsed.from_own_export = text, True
            if not text.startswith(KINDS[self._layout.kind].id_prefix):
                parsed.rejection = f"{text} is not the id of a record of this kind. Check --kind."
        elif cells.is_damaged_number(text):
            parsed.rejection = (
                f"The id {text} was damaged by a spreadsheet, which rounds long numbers. "
                "Export the file again, and keep the column as text."
            )
        elif not cells.is_no_id(text):
            parsed.id = cells.whole_number(text)

    def _read_address(self, parsed: ParsedRow, values: list[Any]) -> None:
        """The first address that has anything is taken whole, so a home street never joins an office's city."""
        for columns in self._addresses.values():
            address: dict[str, str] = {}
            for column in columns:
                if (value := values[column.position]) is None:
                    continue
                text = as_text(value).strip()
                if "address" in parsed.fields:
                    field_parsers.keep_in_custom(parsed, column, value)
                elif column.field not in address:
                    is_code = column.field == "postal_code" and not parsed.from_own_export
                    address[column.field] = (cells.whole_number(text) or text) if is_code else text
                elif column.field == "street" and (column.name[-1].isdigit() or not column.rank):
                    address["street"] += f", {text}"
                else:
                    field_parsers.keep_in_custom(parsed, column, value)
            if any(address.values()):
                parsed.fields["address"] = address

    def _read_birth_date(self, parsed: ParsedRow, column: Column, value: Any) -> None:
        text = as_text(value)
        if dates.is_unset(text) or cells.is_placeholder(text):
            return
        if self._layout.format == VCARD and not self._layout.date_order and dates.is_ambiguous(text):
            parsed.keep_as_typed(column, text, "a clear date without --date-order")
            return
        birth_date = dates.read_date(text, self._layout.date_order, self._today)
        if not birth_date and self._layout.serial_dates:
            birth_date = dates.read_serial(text, self._today)
        if not birth_date:
            parsed.keep_as_typed(column, text, "a date")
            return
        if birth_date.startswith("--") and (year := self._part(parsed, "birth_year")):
            with_year = dates.full_year(year, self._today) + birth_date[1:]
            birth_date = dates.read_date(with_year, None, self._today) or birth_date
        parsed.fields["birth_date"] = birth_date

    def _read_birth_day(self, parsed: ParsedRow, column: Column, value: Any) -> None:
        if text := split_values.birth_date_text(*(self._part(parsed, field) for field in BIRTH_PARTS)):
            self._read_birth_date(parsed, column, text)
        field_parsers.keep_unused_birth_part(parsed, column, value)

    def _part(self, parsed: ParsedRow, field: str) -> str:
        position = self._birth_parts.get(field)
        return "" if position is None else split_values.cell_text(parsed.row.cells, position)

    def _read_source_date(self, which: str, parsed: ParsedRow, column: Column, value: Any) -> None:
        text, order = as_text(value), self._layout.source_date_order
        if not order and source_dates.is_ambiguous(text):
            parsed.warnings.append(
                f"In column {column.name!r}, {text} could be day first or month first, so it does not count as the "
                "record's age. Say which with --date-order."
            )
        elif moment := source_dates.read(text, order, self._today):
            parsed.source_dates[which] = moment

    def _read_phones(self, parsed: ParsedRow, column: Column, value: Any) -> None:
        # A home phone is in the home address's country. That is in `custom` if the record took another address.
        kept = parsed.custom.get(self._countries.get(column.address.rstrip(digits), ""))
        named = as_text(kept) if kept else parsed.fields.get("address", {}).get("country")
        country = country_code(named) if named else self._layout.country
        if (columns := self._phone_parts.get(column.position)) and isinstance(value, str | int):
            texts = ((part.field, split_values.cell_text(parsed.row.cells, part.position)) for part in columns)
            value = split_values.phone_text(as_text(value), {field: text for field, text in texts if text}) or value
        field_parsers.read_list(partial(lists.phones, country=country), parsed, column, value)
