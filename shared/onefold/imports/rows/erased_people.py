"""Keeps an import from bringing back someone who was erased.

An erasure leaves keyed hashes of what the person could be recognised by: their ids, their emails, and the keys of the
rows that they were imported from. A row with one of these is rejected, unless it is a living contact's.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from psycopg.types.json import Json

from onefold.db.conditions import in_workspace
from onefold.imports.cells import as_text
from onefold.imports.models import Column
from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows import differences, erased_rows
from onefold.imports.rows.batch_cache import BatchCache
from onefold.imports.rows.differences import NAME_FIELDS, whole_name
from onefold.imports.rows.preparing import KeyedRow, Prepared, cells_key, onefold_id_key
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records import indexing
from onefold.records.kinds import CONTACT
from onefold.records.models import Record
from onefold.runtime import Tx

REASON = (
    "The row has the id, the email or the exact values of a contact who was erased, so it was neither imported nor "
    "kept. To add this person on purpose, create the contact by hand."
)

_BETWEEN_WORDS = re.compile(r"""[\s,;:|<>"()\[\]]+""")
_ANY_NAME = "*"


def terms_of(contact: Record) -> Iterator[str]:
    """What to remember of a contact who is being erased."""
    yield from indexing.terms_of(contact)
    yield from _invalid_email_terms(contact, contact["custom"])
    # Many files number their rows from 1. With the name, a stranger's row that has the same number can be told apart.
    for id in contact["external_ids"]:
        if id["source"].lower() == DEFAULT_SOURCE:
            yield from _id_and_name_terms(indexing.external_id_term(**id), contact)


def remember(tx: Tx, erasure_id: str, lookup_keys: Iterable[str]) -> None:
    if hashes := set(map(tx.runtime.vault.keyed_hash, lookup_keys)):
        tx.run(
            """INSERT INTO onefold.erased_identifiers AS known (workspace_id, hash, erasure_id)
               SELECT %(workspace)s, hash::uuid, %(erasure_id)s FROM json_array_elements_text(%(hashes)s) AS hash
               ON CONFLICT (workspace_id, hash) DO UPDATE SET erasure_id = excluded.erasure_id
               WHERE known.erasure_id <> excluded.erasure_id""",
            erasure_id=erasure_id,
            hashes=Json(sorted(hashes)),
        )


def anyone_is_erased(tx: Tx) -> bool:
    return bool(tx.value(f"SELECT true FROM onefold.erased_identifiers WHERE {in_workspace()} LIMIT 1"))


def erasures_of(tx: Tx, terms: Iterable[str]) -> dict[str, str]:
    """For each of the terms that an erased person had, the id of the erasure."""
    keyed_hash = tx.runtime.vault.keyed_hash
    by_hash = {keyed_hash(key): term for key, term in indexing.terms_by_key(tx.workspace_id, CONTACT, terms).items()}
    found = tx.rows(
        f"""SELECT replace(hash::text, '-', '') AS hash, erasure_id FROM onefold.erased_identifiers
            WHERE {in_workspace()} AND hash = ANY(%(hashes)s::uuid[])""",
        hashes=list(by_hash),
    )
    return {by_hash[row["hash"]]: row["erasure_id"] for row in found}


class ErasedPeople:
    """What one batch knows of them. In a workspace that has erased nobody, that costs one statement."""

    def __init__(self, contacts: BatchCache, source: str | None, columns: Sequence[Column]) -> None:
        self._cache = contacts
        self._source = source
        self._columns = columns
        self._erasures: dict[str, str] = {}  # For each of the batch's terms that an erased person had, the erasure.

    def look_up(self, rows: Prepared) -> None:
        """Call this before the cache loads its records, which will then include whoever holds such a term today."""
        if not anyone_is_erased(self._cache.tx):
            return
        terms = {term for parsed in rows.parsed_rows for term in self._terms_of(parsed)}
        workspace_id = self._cache.tx.workspace_id
        old_keys = [(key, row) for row in rows.parsed_rows for key in erased_rows.keys_of(workspace_id, row.fields)]
        row_keys = {key for row in rows.keyed_rows for key in _keys_of(row) if key}
        self._find(terms | row_keys | {erased_rows.key_term(key) for key, _ in old_keys})
        self._cache.look_up(terms=terms & self._erasures.keys())
        with_erased_id = (parsed for parsed in rows.parsed_rows if self._id_term(parsed) in self._erasures)
        self._find({term for each in with_erased_id for term in _id_and_name_terms(self._id_term(each), each.fields)})
        alike = [(key, parsed) for key, parsed in old_keys if erased_rows.key_term(key) in self._erasures]
        self._find({term for key, parsed in alike for term in erased_rows.terms_to_look_up(key, parsed)})

    def _find(self, terms: set[str]) -> None:
        if terms:
            self._erasures |= erasures_of(self._cache.tx, terms)

    def are_named_in(self, parsed: ParsedRow) -> bool:
        return bool(self._erasures) and any(term in self._erasures for term in self._terms_of(parsed))

    def would_return(self, row: KeyedRow, matched: Record | None) -> bool:
        """Whether importing the row, into the record that it `matched` or a new one, could bring one of them back."""
        if not self._erasures:
            return False
        has_their_cells = not matched and (
            (not row.has_id and cells_key(row) in self._erasures) or self._is_their_first_release_row(row.parsed)
        )
        if not (row.key in self._erasures or has_their_cells or self.are_named_in(row.parsed)):
            return False
        return not (self._was_created_again(row.parsed) or (matched and self._is_about(matched, row)))

    def is_stranger(self, parsed: ParsedRow) -> bool:
        """Whether the row has an erased person's id by chance: from no named source, with another name and email."""
        id_term = self._id_term(parsed)
        any_name, this_name = _id_and_name_terms(id_term, parsed.fields)
        if self._source or any_name not in self._erasures:  # Their name was no longer known when they were erased.
            return False
        others = [this_name, *(term for term in self._terms_of(parsed) if term != id_term)]
        return bool(whole_name(parsed.fields) or "emails" in parsed.fields) and self._erasures.keys().isdisjoint(others)

    def _is_their_first_release_row(self, parsed: ParsedRow) -> bool:
        return any(
            erased_rows.key_term(key) in self._erasures
            and erased_rows.is_theirs(key, parsed, self._columns, self._erasures)
            for key in erased_rows.keys_of(self._cache.tx.workspace_id, parsed.fields)
        )

    def _was_created_again(self, parsed: ParsedRow) -> bool:
        """No import creates a contact with an erased id or email, so one made since then was made on purpose."""
        # The birth date, and a suffix in `custom`, tell a parent from a child of the same name.
        person = {name: parsed.fields.get(name) for name in (*NAME_FIELDS, "birth_date")} | {"custom": parsed.custom}
        return any(
            _time_of(holder["id"]) > _time_of(self._erasures[term])
            and not differences.names_conflict(person, holder)
            and not differences.find(CONTACT, person, holder, same_file=True)
            for term in self._terms_of(parsed)
            if term in self._erasures
            for holder in self._cache.holders(term)
        )

    def _is_about(self, living: Record, row: KeyedRow) -> bool:
        """Whether more than the email, which the two may have shared, ties the row to this living contact."""
        if row.has_id:
            return True
        parsed, past = row.parsed, self._cache.past_row(row.key)
        if name := whole_name(parsed.fields):
            return past is not None or (name == whole_name(living) and row.key not in self._erasures)
        says_nothing_new = past is not None and row.checksums.issubset(past.checksums)
        # An opt-out is about the email address, whoever reads it, and must never be lost.
        only_an_email = parsed.fields.keys() <= {"emails", "email_opt_out"} and not parsed.links
        return says_nothing_new or (only_an_email and ("email_opt_out" in parsed.fields or not parsed.custom))

    def _terms_of(self, parsed: ParsedRow) -> list[str]:
        emails = parsed.fields.get("emails", ())
        if parsed.row.fault:  # The row could not be split into its columns, so an email may be anywhere.
            emails = [word for cell in parsed.row.cells for word in _BETWEEN_WORDS.split(as_text(cell)) if "@" in word]
        terms = [*map(indexing.email_term, emails), *_invalid_email_terms(parsed.fields, parsed.custom)]
        terms += (indexing.external_id_term(**each) for each in parsed.fields.get("external_ids", ()))
        return [*terms, self._id_term(parsed)] if parsed.id else terms

    def _id_term(self, parsed: ParsedRow) -> str:
        if parsed.from_own_export:
            return onefold_id_key(parsed.id)
        return indexing.external_id_term(self._source or DEFAULT_SOURCE, parsed.id or "")


def _keys_of(row: KeyedRow) -> tuple[str, ...]:
    return row.key, row.namesake_key, "" if row.has_id else cells_key(row)


def _id_and_name_terms(id_term: str, fields: Record) -> tuple[str, str]:
    """One term which says that the id's name is remembered, and one which says that it was this name."""
    return f"named {id_term} {_ANY_NAME}", f"named {id_term} {whole_name(fields)}"


def _invalid_email_terms(fields: Record, custom: Record) -> Iterator[str]:
    """Text without an @ may be a word such as "refused" that many rows have, so it counts only with the name."""
    for text in filter(None, as_text(custom.get("emails_as_typed") or "").split("; ")):
        yield indexing.email_term(text if "@" in text else f"{text} {whole_name(fields)}")


def _time_of(id: str) -> str:
    """The part of an id after its prefix sorts by the time at which the id was made."""
    return id.rpartition("_")[2]
