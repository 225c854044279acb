"""Passes a row's opt-out on to every contact who has its email, since mail to any of them reaches the same inbox.

Each contact is opted out once for each email, so importing the file again does not undo a later edit. A row of
Onefold's own export says what each contact's choice is, so it affects no other.
"""

from collections.abc import Sequence

from onefold.imports.rows.batch_cache import BatchCache
from onefold.imports.rows.preparing import KeyedRow
from onefold.records import indexing

EVERY_HOLDER = 2**31 - 1
_CONSENT_FIELDS = ("email_opt_out", "email_opt_in", "email_status")


class OptOuts:
    def __init__(self, contacts: BatchCache) -> None:
        self._cache = contacts
        self._in_file = any(column.field in _CONSENT_FIELDS for column in contacts.this_pass.layout.columns)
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
        if not self._in_file or row.parsed.from_own_export:
            return []
        return list(map(indexing.email_term, row.parsed.fields.get("emails", ())))

    def apply(self, row: KeyedRow, record_id: str | None, emails_before: Sequence[str] = ()) -> bool:
        """Call this once the row has gone to its record, if it has one. Returns whether any contact has changed."""
        changed = False
        for email in self.emails(row):
            if email in self._new or email in self._earlier:
                # An earlier row has reached those who held the email then, but this row's contact may be new to it.
                if record_id and email not in map(indexing.email_term, emails_before):
                    changed |= self._opt_out(record_id, email)
            elif opts_out(row):
                self._new.add(email)
                for id in self._cache.holder_ids(email, EVERY_HOLDER):
                    changed |= id != record_id and self._opt_out(id, email)
        return changed

    def save(self) -> None:
        self._cache.carryover.write("opt-outs ", dict.fromkeys(self._new, True))

    def _opt_out(self, id: str, email: str) -> bool:
        contact = self._cache.record(id)
        if not contact or self._cache.was_imported(_key(email, id)):
            return False
        self._cache.remember(_key(email, id), contact["id"])
        self._cache.put(contact | {"email_opt_out": True})
        return not contact["email_opt_out"]


def opts_out(row: KeyedRow) -> bool:
    return "email_opt_out" in row.parsed.fields


def _key(email: str, contact_id: str) -> str:
    return f"opt-out:{email} {contact_id}"
