"""Finds the record that a row is about. `Matcher.match` has the steps in order.

Namesakes need care: a father and son, or a chain's branches, have one name and one email or domain, and so their rows
have one key. The first of them keeps that key. Each of the others gets a namesake key, which adds the values that
distinguish it, so that every row finds its own record again.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from onefold.imports.columns.known_names import normalized_name
from onefold.imports.models import Column
from onefold.imports.rows import checksums, differences
from onefold.imports.rows.batch_cache import MAX_HOLDERS, BatchCache
from onefold.imports.rows.differences import NAME_FIELDS, names_conflict, whole_name
from onefold.imports.rows.linking import Linker
from onefold.imports.rows.preparing import (
    NAME_KEY,
    VALUES_KEY,
    KeyedRow,
    digest,
    email_and_domain_terms,
    placeholder_key,
)
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records.kinds import CONTACT
from onefold.records.models import Record


class Match(NamedTuple):
    record: Record
    absorbed: bool = False  # The row belonged to a record that this one has absorbed in a merge.
    supersedes: bool = False  # Although absorbed, the row has taken the place of the survivor's own.


class Matcher:
    def __init__(self, cache: BatchCache, linker: Linker, columns: Sequence[Column]) -> None:
        self._cache = cache
        self._linker = linker
        self._has_suffix_column = any(normalized_name(column.name) in ("suffix", "namesuffix") for column in columns)

    def look_up(self, rows: Sequence[KeyedRow]) -> None:
        """Asks the cache for everything that matching these rows may need."""
        # Rows with no id, email or domain are separate records even when they are identical.
        self._cache.carryover.number_repeats([row for row in rows if row.key.startswith(VALUES_KEY)])
        placeholders = {placeholder_key(row.parsed.fields["name"]) for row in rows if "name" in row.parsed.fields}
        self._cache.look_up(
            keys={row.key for row in rows} | placeholders,
            terms={term for row in rows for term in row.terms},
            ids={row.parsed.id for row in rows if row.parsed.from_own_export and row.parsed.id},
        )
        self._add_namesake_keys(rows)
        self._cache.look_up(keys={row.namesake_key for row in rows if row.namesake_key})

    def _add_namesake_keys(self, rows: Sequence[KeyedRow]) -> None:
        """Only to the rows that may need one. In a first import, hardly any does."""
        cache = self._cache
        rows = [row for row in rows if row.key.startswith(NAME_KEY)]
        rows_with_key = Counter(row.key for row in rows)
        for row in rows:
            if rows_with_key[row.key] > 1 or cache.was_imported(row.key) or cache.holder_ids(row.terms[0]):
                companies = [{"id": differences.folded(link.name or link.id or "")} for link in row.parsed.links]
                values = differences.distinguishing_values(cache.kind, as_record(row.parsed, companies))
                row.shared_key, row.namesake_key = row.key, f"{row.key} {digest(values)}"

    def match(self, row: KeyedRow) -> Match | None:
        """A row that turns out to be a namesake's is given its namesake key."""
        cache = self._cache
        if row.parsed.from_own_export and row.parsed.id and (record := cache.record(row.parsed.id)):
            return Match(record, absorbed=record["id"] != row.parsed.id)
        if row.namesake_key and (cache.past_row(row.namesake_key) or self._key_may_be_a_namesakes(row)):
            row.key = row.namesake_key
        if match := self._same_as_last_time(row):
            return match
        return self._by_id(row) if row.has_id else self._by_email_domain_or_name(row)

    def _same_as_last_time(self, row: KeyedRow) -> Match | None:
        past, record = self._cache.past_row(row.key), self._cache.record_of_row(row.key)
        holders = self._cache.holders(row.key) if row.has_id else []
        if not (past and record) or (holders and record not in holders):  # The id may have moved to another record.
            return None
        # A company that moves gets a second record. If the two are then merged, and the files no longer have the row
        # with the old address, the row with the new one may update the survivor.
        first = self._cache.past_row(row.shared_key)
        supersedes = first and first.record_id == record["id"] and not first.absorbed and first.pass_id < past.pass_id
        return Match(record, absorbed=past.absorbed or record["id"] != past.record_id, supersedes=bool(supersedes))

    def _by_id(self, row: KeyedRow) -> Match | None:
        cache = self._cache
        if holders := cache.holders(row.key):
            return Match(holders[0], absorbed=holders[0] in cache.survivors(row.key))
        # An organization that a company column created, and that still has only its name, is waiting for its own row.
        name = row.parsed.fields.get("name")
        record = cache.record_of_row(placeholder_key(name)) if name and not row.parsed.from_own_export else None
        if record and not any(record[field] for field in cache.kind.fields if field != "name"):
            return Match(record)
        return None

    def _by_email_domain_or_name(self, row: KeyedRow) -> Match | None:
        """The record that holds one of them and does not differ from the row, if there is exactly one."""
        fitting: dict[str, Match] = {}
        for term in row.terms:
            holders = self._cache.holders(term)
            if len(holders) > MAX_HOLDERS or (term.startswith("name:") and fitting):
                continue
            for record in holders:
                if not self.difference(row, record, term):
                    fitting.setdefault(record["id"], Match(record, absorbed=record in self._cache.survivors(term)))
        return next(iter(fitting.values())) if len(fitting) == 1 else None

    def difference(self, row: KeyedRow, record: Record, shared_term: str) -> str | None:
        """What says that the row is not about this record."""
        fields = row.parsed.fields
        if shared_term.startswith("name:"):
            if differences.addresses_conflict(fields, record):
                return "Different addresses"
            if fields.get("domains") and record["domains"] and not _share_email_or_domain(fields, record):
                return "Different domains"
        elif names_conflict(fields, record):
            return "Different names"
        return self._compare(row, record, same_file=self._cache.has_row_in_this_file(record))

    def why_new(self, row: KeyedRow) -> str | None:
        """The warning for a row that matched nothing, if a record shares its email, domain or name."""
        for term in () if row.has_id else row.terms:
            holders = self._cache.holders(term)
            namesake = next((record for record in holders if not names_conflict(row.parsed.fields, record)), None)
            # Colleagues who share an address such as info@ would each be warned about.
            if other := namesake or (holders[0] if 0 < len(holders) <= MAX_HOLDERS else None):
                reason = self.difference(row, other, term) or "Other records share it too"
                shared = term.partition(":")[0]
                return f"The row is a new record, although {other['id']} has the same {shared}. {reason.rstrip('.')}."
        return None

    def _key_may_be_a_namesakes(self, row: KeyedRow) -> bool:
        """Whether the row's key leads to a record that the row may not be about."""
        cache = self._cache
        past, record = cache.past_row(row.key), cache.record_of_row(row.key)
        if not (past and record):
            return False
        repeated = checksums.repeated(row.checksums, past.checksums)
        says_more = len(repeated) < len(row.checksums)
        if not says_more and past.pass_id != cache.this_pass.id:
            return False  # The very same row is imported again.
        same_file = cache.has_row_in_this_file(record)
        if self._compare(row, self._as_imported(record, row.parsed, repeated), same_file=same_file):
            return True
        # A row with no address fits every branch, and nothing says that it is about the first.
        return says_more and any(
            whole_name(other) == whole_name(row.parsed.fields)
            and differences.find(cache.kind, other, record, same_file=True)
            and not self._compare(row, other, same_file=True)
            for other in cache.holders(row.terms[0])
            if other["id"] != record["id"]
        )

    def _as_imported(self, record: Record, parsed: ParsedRow, repeated: set[int]) -> Record:
        """The record with the values that the row repeats put back, so that an edit or a merge is no difference."""
        restored = {name: parsed.fields.get(name) for name in NAME_FIELDS if whole_name(parsed.fields)}
        for name, value in parsed.fields.items():
            if isinstance(value, list):
                restored[name] = [item for item in value if checksums.of_value(name, item) in repeated] + record[name]
            elif checksums.of_value(name, value) in repeated:
                restored[name] = value
        if any(checksums.of_link(link) in repeated for link in parsed.links):
            restored["organizations"] = self._companies(parsed)
        custom = {key: value for key, value in parsed.custom.items() if checksums.of_custom(key, value) in repeated}
        return record | restored | {"custom": record["custom"] | custom}

    def _compare(self, row: KeyedRow, record: Record, *, same_file: bool) -> str | None:
        first = self._cache.past_row(row.shared_key)
        if same_file and first and first.record_id == record["id"]:
            # The record also keeps the phones that its row used to have, and those may be this row's.
            current = [phone for phone in record["phones"] if checksums.of_value("phones", phone) in first.checksums]
            record = record | {"phones": current or record["phones"]}
        values = as_record(row.parsed, self._companies(row.parsed))
        kind = self._cache.kind
        return differences.find(kind, values, record, same_file=same_file, suffix_known=self._has_suffix_column)

    def _companies(self, parsed: ParsedRow) -> list[Record]:
        """A company that has no record yet goes by its name, which differs from every id."""
        links = parsed.links if self._cache.kind is CONTACT else ()
        return [{"id": id} for link in links if (id := self._linker.find(link) or link.name)]


def as_record(parsed: ParsedRow, companies: Sequence[Record] = ()) -> Record:
    return parsed.fields | {"custom": parsed.custom, "organizations": companies}


def is_stranger(parsed: ParsedRow, record: Record, repeated: set[int]) -> bool:
    """Whether the two share neither a name nor an email or domain."""
    parts = [checksums.of_value(part, parsed.fields[part]) for part in NAME_FIELDS if part in parsed.fields]
    if (len(parts) > 1 or "name" in parsed.fields) and repeated.issuperset(parts):
        return False  # The row has the name that it always had, which a merge or an edit took from the record.
    name = whole_name(parsed.fields)
    return not (name and name == whole_name(record)) and not _share_email_or_domain(parsed.fields, record)


def _share_email_or_domain(one: Record, other: Record) -> bool:
    return not set(email_and_domain_terms(one)).isdisjoint(email_and_domain_terms(other))
