"""Reads the cells of a note or a task, and gives its row the key by which the next import recognises it."""

import re
from datetime import date, timedelta
from itertools import starmap

from onefold.ids import ID_SUFFIX
from onefold.imports import cells
from onefold.imports.attachments.columns import MAIN_FIELD, OWNERS
from onefold.imports.formats.tables import JSON_LINES, Row
from onefold.imports.models import Layout
from onefold.imports.rows import checksums
from onefold.imports.rows.preparing import VALUES_KEY, KeyedRow, Prepared, digest, onefold_id_key
from onefold.imports.values import consent, dates, source_dates
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.jsontext import from_json
from onefold.records.attachments import MAX_LINE_LENGTH, MAX_NOTE_LENGTH

YEARS_AHEAD = 20  # Unlike a birth date, a due date with two digits for its year may be in the future.

_DONE = {"completed", "complete", "done", "closed", "finished"}
_OPEN = re.compile(r"not[ _-]?(?:started|done)|in[ _-]?progress|waiting.*|deferred|open|to[ _-]?do|pending")


class AttachmentPreparer:
    def __init__(self, layout: Layout, source: str | None, today: date) -> None:
        self._layout, self._source = layout, source
        self._latest = today + timedelta(days=365 * YEARS_AHEAD)
        self._columns = {column.field: column for column in reversed(layout.columns) if column.field != "ignore"}
        self._own_id = re.compile(f"{layout.kind}_{ID_SUFFIX}")

    def prepare(self, stored_rows: list[bytes]) -> Prepared:
        rows = list(map(self._parsed, starmap(Row, from_json(b"[%b]" % b",".join(stored_rows)))))
        return Prepared(rows, [self._keyed(parsed) for parsed in rows if not parsed.rejection])

    def _parsed(self, row: Row) -> ParsedRow:
        parsed, kind = ParsedRow(row, rejection=row.fault), self._layout.kind
        given = {
            field: cells.as_text(row.cells[column.position])
            for field, column in self._columns.items()
            if column.position < len(row.cells) and row.cells[column.position] is not None
        }
        texts = {field: tidied for field, text in given.items() if (tidied := cells.tidy(text))}
        if not cells.is_no_id(id := texts.pop("id", "")):
            parsed.id, parsed.from_own_export = cells.whole_number(id), bool(self._own_id.fullmatch(id))
        main = MAIN_FIELD[kind]
        if parsed.from_own_export and main in texts:
            texts[main] = given[main] if self._layout.format == JSON_LINES else cells.unguard(given[main])
        for field, text in texts.items():
            self._read(parsed, field, text)
        parsed.rejection = row.fault or self._rejection(parsed)
        return parsed

    def _read(self, parsed: ParsedRow, field: str, text: str) -> None:
        value: object = text
        if field == "done":
            value = _is_done(text)
        elif field == "due_on":
            value = self._date(text)
        elif field == "created_at":
            moment = source_dates.read(text, self._layout.date_order, self._latest)
            value = moment and moment.isoformat()
        if value is None:
            what = "a yes, a no or a status" if field == "done" else "a date"
            parsed.warnings.append(f"{self._columns[field].name}: {text[:80]!r} is not {what}, and is left out.")
        else:
            parsed.fields[field] = value

    def _date(self, text: str) -> str | None:
        day = dates.read_date(text, self._layout.date_order, self._latest) or dates.read_serial(text, self._latest)
        return day if day and not day.startswith("--") else None

    def _rejection(self, parsed: ParsedRow) -> str | None:
        kind, fields = self._layout.kind, parsed.fields
        main, limit = MAIN_FIELD[kind], MAX_NOTE_LENGTH if kind == "note" else MAX_LINE_LENGTH
        ids = filter(None, (parsed.id, *map(fields.get, OWNERS)))
        if damaged := next(filter(cells.is_damaged_number, ids), None):
            return f"The id {damaged} was damaged by a spreadsheet. Export again, and keep the column as text."
        if main not in fields:
            return f"The {kind} has no {main}."
        if len(fields[main]) > limit:
            return f"The {kind}'s {main} is over the limit of {limit:,} characters."
        return None

    def _keyed(self, parsed: ParsedRow) -> KeyedRow:
        fields = parsed.fields
        owner = [fields.get(name) for name in OWNERS]
        if parsed.from_own_export:
            key = onefold_id_key(parsed.id)
        elif parsed.id:  # Many files number their rows from 1, so with no source an id holds only within its record.
            key = f"id:{digest([(self._source or '').casefold() or owner, parsed.id])}"
        else:
            key = VALUES_KEY + digest([owner, fields[MAIN_FIELD[self._layout.kind]], fields.get("created_at")])
        return KeyedRow(parsed, key, [], checksums.of_row(parsed), bool(parsed.id), [])


def _is_done(text: str) -> bool | None:
    word = text[: cells.MAX_KEYWORD_LENGTH].lower()
    return True if word in _DONE else False if _OPEN.fullmatch(word) else consent.yes_or_no(word)
