"""Passes a row's opt-out on to every contact who has its email, since mail to any of them reaches the same inbox.

Importing the same opt-out again does not undo a later edit, unless it is renewed: withdrawn and given again, or given a
new date. A row of Onefold's own export says what each contact's choice is, so it affects no other.
"""

from collections.abc import Sequence

from onefold.imports.rows import checksums
from onefold.imports.rows.batch_cache import BatchCache
from onefold.imports.rows.preparing import KeyedRow
from onefold.records import indexing
from onefold.records.models import Record

EVERY_HOLDER = 2**31 - 1


class OptOuts:
    def __init__(self, contacts: BatchCache) -> None:
        self._cache = contacts
        self._reached: dict[str, bool] = {}  # The emails that this file has opted out, and whether it renewed that.
        self._unsaved: set[str] = set()
        self._renewing_lines: set[int] = set()

    def look_up(self, rows: Sequence[KeyedRow]) -> None:
        cache = self._cache
        self._reached = cache.carryover.read("opt-outs ", {email for row in rows for email in row.consent_emails})
        rows = list(filter(opts_out, rows))
        cache.look_up(keys={key for row in rows for key in _date_keys(row)})
        self._renewing_lines = {row.parsed.row.line for row in rows if self._renews(row)}
        emails = {email for row in rows for email in row.consent_emails if self._is_due(row, email)}
        cache.look_up_holders(emails, at_most=EVERY_HOLDER)
        cache.look_up(keys={_key(email, id) for email in emails for id in cache.holder_ids(email, EVERY_HOLDER)})

    def _renews(self, row: KeyedRow) -> bool:
        if before := self._cache.checksums_of(row.namesake_key) or self._cache.checksums_of(row.key):
            dates = (checksums.of_custom(*cell) for cell in row.parsed.opt_out_cells)
            return not {checksums.OPTED_OUT, *dates} <= checksums.repeated(row.checksums, before)
        return list(map(self._cache.was_imported, _date_keys(row))) == [True, False]

    def _is_due(self, row: KeyedRow, email: str) -> bool:
        """An email may have very many holders, so a file goes through them once, and once more for a renewal."""
        return email not in self._reached or (row.parsed.row.line in self._renewing_lines and not self._reached[email])

    def apply(self, row: KeyedRow, record_id: str | None, before: Record | None = None) -> bool:
        """Call this once the row has gone to its record, if it has one. Returns whether any contact has changed."""
        changed = False
        for email in row.consent_emails:
            if opts_out(row) and self._is_due(row, email):
                # If the row has just opted its own contact out, that too is new, and applies after an earlier opt-out.
                after = self._cache.record(before["id"]) if before and not before["email_opt_out"] else None
                renewed = row.parsed.row.line in self._renewing_lines or bool(after and after["email_opt_out"])
                self._reached[email] = renewed
                self._unsaved.add(email)
                for id in self._cache.holder_ids(email, EVERY_HOLDER):
                    changed |= id != record_id and self._opt_out(id, email, again=renewed)
            # An earlier row has reached those who held the email then, but this row's contact may be new to it.
            elif email in self._reached and record_id and not (before and email in indexing.terms_of(before)):
                changed |= self._opt_out(record_id, email)
        for key in () if record_id else _date_keys(row):
            self._cache.remember(key, self._cache.holders(row.terms[0])[0]["id"])
        return changed

    def save(self) -> None:
        self._cache.carryover.write("opt-outs ", {email: self._reached[email] for email in self._unsaved})

    def _opt_out(self, id: str, email: str, *, again: bool = False) -> bool:
        contact = self._cache.record(id)
        if not contact or (self._cache.was_imported(_key(email, id)) and not again):
            return False
        self._cache.remember(_key(email, id), contact["id"])
        self._cache.put(contact | {"email_opt_out": True})
        return not contact["email_opt_out"]


def opts_out(row: KeyedRow) -> bool:
    return "email_opt_out" in row.parsed.fields


def _date_keys(row: KeyedRow) -> list[str]:
    """A row that fits several contacts has no checksums stored. These say that it has had a date, and this date."""
    dates = sorted(checksums.of_custom(*cell) for cell in row.parsed.opt_out_cells)
    key = f"opt-out date:{row.shared_key or row.key}"
    return [key, f"{key} {dates}"] if dates and not row.has_id else []


def _key(email: str, contact_id: str) -> str:
    return f"opt-out:{email} {contact_id}"
