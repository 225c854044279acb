"""Recognises a row that was imported before under another key, because it has since been mended.

Either its cells are the same and a column is now mapped, or it is the same but for a cell that was invalid. The table
`mendable_rows` leads from what stays the same (the cells, or the name) to the row's former key.
"""

from collections.abc import Collection, Iterator, Sequence

from psycopg.types.json import Json
from rapidfuzz.fuzz import ratio

from onefold.db.conditions import in_workspace
from onefold.db.queries import rows_of
from onefold.imports.cells import as_text, tidy
from onefold.imports.models import Column
from onefold.imports.rows import checksums, first_release
from onefold.imports.rows.batch_cache import MAX_HOLDERS, UNKNOWN_KEY, BatchCache
from onefold.imports.rows.differences import NAME_FIELDS, folded, whole_name
from onefold.imports.rows.preparing import NAME_KEY, VALUES_KEY, KeyedRow, cells_key, email_and_domain_terms
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records import indexing
from onefold.records.models import Record

AS_TYPED = "_as_typed"
ALIKE = 80  # Out of 100: how much a mended cell must resemble the invalid one, where little else agrees.


class Mending:
    def __init__(self, cache: BatchCache, columns: Sequence[Column]) -> None:
        self._cache, self._columns = cache, columns
        # Only where the user has chosen the id's column can the same rows have been imported without it.
        self._chosen_id = next((column.name for column in columns if column.field == "id" and not column.rank), None)
        self._row_keys: dict[str, list[str]] = {}  # For each term, the keys of the past rows that have it.
        self._unsaved: list[tuple[str, str, str]] = []

    def look_up(self, rows: Sequence[KeyedRow]) -> None:
        """Call this after the matcher's `look_up`, and before the cache loads its records."""
        cache, tx = self._cache, self._cache.tx
        rows = [row for row in rows if (self._chosen_id or not row.has_id) and not cache.was_imported(row.key)]
        if not (rows and cache.had_records):
            return
        if self._chosen_id:
            cache.look_up(keys=set(filter(None, map(_key_without_id, rows))))
        if not tx.value(f"SELECT true FROM onefold.mendable_rows WHERE {in_workspace()} LIMIT 1"):
            return
        terms = (term for row in rows for term in (cells_key(row), *_terms_to_look_up(row.parsed)))
        by_hash = {self._hash(term): term for term in terms}
        found = tx.rows(
            f"""SELECT wanted.hash, replace(row_key::text, '-', '') AS row_key
                FROM json_array_elements_text(%(hashes)s) AS wanted (hash), LATERAL (
                    SELECT row_key FROM onefold.mendable_rows
                    WHERE {in_workspace()} AND key = wanted.hash::uuid LIMIT {MAX_HOLDERS}
                ) found""",
            hashes=Json(sorted(by_hash)),
        )
        for each in found:
            self._row_keys.setdefault(by_hash[each["hash"]], []).append(UNKNOWN_KEY + each["row_key"])
        cache.look_up(keys={key for keys in self._row_keys.values() for key in keys})

    def recognise(self, row: KeyedRow) -> None:
        """If the row is one from before, it takes over that row's past, and is then matched like any known row."""
        if not (self._row_keys or self._chosen_id) or self._cache.past_row(row.key):
            return
        if row.has_id and (not self._chosen_id or self._cache.holder_ids(row.key)):
            return
        parsed = row.parsed
        if (
            key := self._with_the_same_cells(row)
            or self._of_first_release(parsed)
            or self._with_an_invalid_cell(parsed)
        ):
            self._cache.take_over(row.key, key)
            row.is_mended = True

    def _with_the_same_cells(self, row: KeyedRow) -> str | None:
        if self._chosen_id and row.parsed.id and (past := self._cache.past_row(key := _key_without_id(row))):
            had_it_in_custom = checksums.of_custom(self._chosen_id, row.parsed.id) in checksums.values_in(
                past.checksums
            )
            if had_it_in_custom and not self._is_taken(key):
                return key
        return next(self._unclaimed([cells_key(row)]), None) if self._row_keys else None

    def _of_first_release(self, parsed: ParsedRow) -> str | None:
        for key in self._unclaimed(first_release.terms(parsed.fields)):
            record = self._cache.record_of_row(key) or {}
            if first_release.is_same_row(parsed, self._columns, record, self._cache.checksums_of(key)):
                return key
        return None

    def _with_an_invalid_cell(self, parsed: ParsedRow) -> str | None:
        """Of several namesakes, the one whose invalid cell is most like the mended one."""
        scores = {key: self._fit(parsed, key) for key in self._unclaimed(_terms_to_look_up(parsed))}
        best = [key for key, score in scores.items() if score and score == max(scores.values())]
        return best[0] if len(best) == 1 else None

    def _unclaimed(self, terms: Collection[str]) -> Iterator[str]:
        return (key for term in terms for key in self._row_keys.get(term, ()) if not self._is_taken(key))

    def _is_taken(self, key: str) -> bool:
        record = self._cache.record_of_row(key)
        return not record or self._cache.has_row_in_this_file(record)

    def _fit(self, parsed: ParsedRow, key: str) -> float:
        """Zero unless the row has every valid value that the past row had, and mends one that was invalid."""
        record, before = self._cache.record_of_row(key) or {}, checksums.values_in(self._cache.checksums_of(key))
        now, texts = checksums.values_in(checksums.of_row(parsed)), _texts(parsed)
        dropped = _dropped(record, parsed, before)
        invalid = {name: value for name, value in dropped.items() if name.endswith(AS_TYPED)}
        moved = {name: value for name, value in dropped.items() if as_text(value) in texts}
        explained = {checksums.of_custom(*item) for item in (invalid | moved).items()}
        explained |= {
            checksums.of_custom(name, record["custom"].get(name)) for name in parsed.custom if AS_TYPED in name
        }
        if not invalid or before - now - explained:
            return 0
        likeness = max(ratio(folded(as_text(value)), folded(text)) for value in invalid.values() for text in texts)
        if likeness >= ALIKE:
            return likeness
        # The cell was typed anew, or emptied. Then more than the name must agree, and nothing else may be new.
        mended = {name: value for name, value in parsed.fields.items() if name + AS_TYPED in invalid}
        name = {part: parsed.fields[part] for part in NAME_FIELDS if part in parsed.fields}
        others = now - checksums.of_fields(mended | name)
        return 1 + likeness if others and others <= before else 0

    def note(self, row: KeyedRow, record_id: str) -> None:
        """Call this for a row that made or changed a record, so that it can be recognised once it is mended."""
        if row.key.startswith(VALUES_KEY):
            has_invalid_cell = any(name.endswith(AS_TYPED) for name in row.parsed.custom)
            terms = [cells_key(row), *(_loose_terms(row.parsed) if has_invalid_cell else ())]
            self._unsaved += ((term, row.key, record_id) for term in terms)

    def save(self) -> None:
        if self._unsaved and not self._cache.this_pass.is_preview:
            rows = {(self._hash(term), self._hash(key)): id for term, key, id in self._unsaved}
            self._cache.tx.run(
                f"""INSERT INTO onefold.mendable_rows (workspace_id, key, row_key, record_id)
                    SELECT %(workspace)s, key, row_key, record_id FROM {rows_of("mendable_rows")}
                    ON CONFLICT (workspace_id, key, row_key) DO UPDATE SET record_id = excluded.record_id""",
                rows=Json([{"key": key, "row_key": of, "record_id": id} for (key, of), id in sorted(rows.items())]),
            )

    def without_leftovers(self, record: Record, row: KeyedRow, earlier: Collection[int]) -> Record:
        """Takes out of `custom` what was kept there only because it was invalid or unmapped, and now has its field."""
        parsed = row.parsed
        if not (dropped := _dropped(record, parsed, checksums.values_in(earlier))):
            return record
        fields = {column.name: column.field for column in self._columns}
        texts, before = _texts(parsed), checksums.values_in(earlier)

        def is_left_over(name: str, value: object) -> bool:
            if not name.endswith(AS_TYPED):
                field = fields.get(name, "" if row.is_mended else "custom")
                return field not in ("custom", "ignore") and as_text(value) in texts
            valid = {field: given for field, given in parsed.fields.items() if field + AS_TYPED == name}
            return row.is_mended or not checksums.of_fields(valid) <= before

        custom = {
            name: value
            for name, value in record["custom"].items()
            if name in parsed.custom or not (name in dropped and is_left_over(name, value))
        }
        return record | {"custom": custom}

    def _hash(self, term: str) -> str:
        if term.startswith(first_release.TERM):
            return first_release.hash_of(self._cache.tx.workspace_id, term)
        return indexing.lookup_key(self._cache.tx.workspace_id, self._cache.kind, term)


def _dropped(record: Record, parsed: ParsedRow, before: Collection[int]) -> Record:
    """The custom values that the row gave before and no longer gives."""
    return {
        name: value
        for name, value in record["custom"].items()
        if parsed.custom.get(name) != value and checksums.of_custom(name, value) in before
    }


def _texts(parsed: ParsedRow) -> set[str]:
    return {tidy(as_text(cell)) for cell in parsed.row.cells if cell is not None}


def _loose_terms(parsed: ParsedRow) -> list[str]:
    """The name, and the letters and digits of the email, which a slip in its punctuation leaves as they are."""
    email = next(iter(parsed.fields.get("emails", ())), None) or as_text(parsed.custom.get("emails_as_typed", ""))
    return [f"mendable:{text}" for text in (whole_name(parsed.fields), email and folded(email)) if text]


def _terms_to_look_up(parsed: ParsedRow) -> list[str]:
    return _loose_terms(parsed) + first_release.terms(parsed.fields)


def _key_without_id(row: KeyedRow) -> str:
    terms = email_and_domain_terms(row.parsed.fields)
    return f"{NAME_KEY}{terms[0]} {whole_name(row.parsed.fields)}" if terms else ""
