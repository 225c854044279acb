"""Keeps an import from bringing back someone who was erased.

An erasure leaves keyed hashes of what the person could be recognised by: their ids, their emails, and the identities
of the rows that they were imported from. A row with one of these is rejected, unless it is a living contact's.
"""

import re
from collections.abc import Iterable, Sequence

from psycopg.types.json import Json

from onefold.db.conditions import in_workspace
from onefold.imports.rows import matching
from onefold.imports.rows.batch_cache import BatchCache, Wanted
from onefold.imports.rows.matching import Clues
from onefold.imports.rows.preparing import Prepared
from onefold.imports.values.cells import as_text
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


class ErasedPeople:
    """What one batch knows of them. In a workspace that has erased nobody, that costs one statement."""

    def __init__(self, contacts: BatchCache, source: str) -> None:
        self._cache = contacts
        self._source = source
        self._erasures: dict[str, str] = {}  # For each of the batch's terms that an erased person had, the erasure.

    def find(self, rows: Prepared) -> None:
        """Call this before the cache loads its records, which will then include whoever holds such a term today."""
        tx = self._cache.tx
        if not tx.value(f"SELECT true FROM onefold.erased_identifiers WHERE {in_workspace()} LIMIT 1"):
            return
        terms = {term for parsed in rows.parsed_rows for term in self._terms_of(parsed)}
        identities = {each for row in rows.readable for each in (row.clues.identity, row.clues.fuller_identity) if each}
        by_hash = {
            tx.runtime.vault.keyed_hash(indexing.lookup_key(tx.workspace_id, CONTACT, term)): term
            for term in terms | identities
        }
        found = tx.rows(
            f"""SELECT wanted.hash, known.erasure_id FROM json_array_elements_text(%(hashes)s) AS wanted (hash)
               JOIN onefold.erased_identifiers known ON {in_workspace("known")} AND known.hash = wanted.hash::uuid""",
            hashes=Json(list(by_hash)),
        )
        self._erasures = {by_hash[row["hash"]]: row["erasure_id"] for row in found}
        self._cache.find(Wanted(set(), terms & self._erasures.keys(), set()))

    def are_named_in(self, parsed: ParsedRow) -> bool:
        return bool(self._erasures) and any(term in self._erasures for term in self._terms_of(parsed))

    def would_return(self, parsed: ParsedRow, clues: Clues, giving: set[int], matched: Record | None) -> bool:
        """Whether importing the row, into the record that it `matched` or a new one, could bring one of them back."""
        if not (clues.identity in self._erasures or self.are_named_in(parsed)):
            return False
        return not (self._was_created_again(parsed) or (matched and self._is_about(matched, parsed, clues, giving)))

    def _was_created_again(self, parsed: ParsedRow) -> bool:
        """No import creates a contact with an erased id or email, so one made since then was made on purpose."""
        return any(
            _time_of(holder["id"]) > _time_of(self._erasures[term])
            and not matching.names_conflict(parsed.fields, holder)
            and not matching.differ(CONTACT, _name_and_birth(matching.as_record(parsed)), holder)
            for term in self._terms_of(parsed)
            if term in self._erasures
            for holder in self._cache.holders(term)
        )

    def _is_about(self, living: Record, parsed: ParsedRow, clues: Clues, giving: set[int]) -> bool:
        """Whether more than the email, which the two may have shared, ties the row to this living contact."""
        if clues.by_id:
            return True
        memory = self._cache.memory(clues.identity)
        if name := matching.whole_name(parsed.fields):
            return memory is not None or (name == matching.whole_name(living) and clues.identity not in self._erasures)
        says_nothing_new = memory is not None and giving.issubset(memory.given)
        # An opt-out is about the address, whoever reads it, and must never be lost.
        only_an_address = parsed.fields.keys() <= {"emails", "email_opt_out"} and not parsed.links
        return says_nothing_new or (only_an_address and ("email_opt_out" in parsed.fields or not parsed.custom))

    def _terms_of(self, parsed: ParsedRow) -> list[str]:
        emails = _emails_in(parsed.row.cells) if parsed.row.fault else parsed.fields.get("emails", ())
        terms = [*map(indexing.email_term, emails)]
        terms += (indexing.external_id_term(**each) for each in parsed.fields.get("external_ids", ()))
        if parsed.id:
            terms.append(
                matching.own_identity(parsed.id) if parsed.own else indexing.external_id_term(self._source, parsed.id)
            )
        return terms


def _emails_in(cells: Sequence[object]) -> list[str]:
    """In a row that could not be split into its columns, an email may be anywhere."""
    return [word for cell in cells for word in _BETWEEN_WORDS.split(as_text(cell)) if "@" in word]


def _name_and_birth(row: Record) -> Record:
    """What tells a parent from a child of the same name."""
    return {name: row[name] for name in (*matching.NAMES, "birth_date", "custom") if name in row}


def _time_of(id: str) -> str:
    """The part of an id after its prefix sorts by the time at which the id was made."""
    return id.rpartition("_")[2]
