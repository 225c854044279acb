"""Passes a row's opt-out on to every contact who has its email, since mail to any of them reaches the same inbox.

Importing the same opt-out again does not undo a later edit. A row of Onefold's own export says what each contact's
choice is, so it affects no other.
"""

from collections.abc import Sequence

from onefold.imports.rows.batch_cache import BatchCache
from onefold.imports.rows.preparing import KeyedRow
from onefold.records import indexing
from onefold.records.models import Record

EVERY_HOLDER = 2**31 - 1


class OptOuts:
    def __init__(self, contacts: BatchCache) -> None:
        self._cache = contacts
        self._earlier: set[str] = set()  # The emails that earlier batches opted out.
        self._new: set[str] = set()

    def look_up(self, rows: Sequence[KeyedRow]) -> None:
        cache = self._cache
        self._earlier.update(cache.carryover.read("opt-outs ", {email for row in rows for email in self.emails(row)}))
        emails = {email for row in rows if opts_out(row) for email in self.emails(row)} - self._earlier
        cache.look_up_holders(emails, at_most=EVERY_HOLDER)
        cache.look_up(keys={_key(email, id) for email in emails for id in cache.holder_ids(email, EVERY_HOLDER)})

    def emails(self, row: KeyedRow) -> list[str]:
        """The terms of the row's emails, if this file's opt-outs could concern them."""
        if not row.parsed.has_consent_column or row.parsed.from_own_export:
            return []
        return list(map(indexing.email_term, row.parsed.fields.get("emails", ())))

    def apply(self, row: KeyedRow, record_id: str | None, before: Record | None = None) -> bool:
        """Call this once the row has gone to its record, if it has one. Returns whether any contact has changed."""
        changed = False
        emails_before = before.get("emails", ()) if before else ()
        # If the row has just opted its own contact out, this is a new opt-out, and applies even after an earlier one.
        after = before and self._cache.record(before["id"])
        is_new = bool(before and after and after.get("email_opt_out") and not before["email_opt_out"])
        for email in self.emails(row):
            if email in self._new or email in self._earlier:
                # An earlier row has reached those who held the email then, but this row's contact may be new to it.
                if record_id and email not in map(indexing.email_term, emails_before):
                    changed |= self._opt_out(record_id, email)
            elif opts_out(row):
                self._new.add(email)
                for id in self._cache.holder_ids(email, EVERY_HOLDER):
                    changed |= id != record_id and self._opt_out(id, email, again=is_new)
        return changed

    def save(self) -> None:
        self._cache.carryover.write("opt-outs ", dict.fromkeys(self._new, True))

    def _opt_out(self, id: str, email: str, *, again: bool = False) -> bool:
        contact = self._cache.record(id)
        if not contact or (self._cache.was_imported(_key(email, id)) and not again):
            return False
        self._cache.remember(_key(email, id), contact["id"])
        self._cache.put(contact | {"email_opt_out": True})
        return not contact["email_opt_out"]


def opts_out(row: KeyedRow) -> bool:
    return "email_opt_out" in row.parsed.fields


def _key(email: str, contact_id: str) -> str:
    return f"opt-out:{email} {contact_id}"
