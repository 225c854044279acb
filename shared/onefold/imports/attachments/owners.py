"""Finds the contact or organization that a row's note or task belongs to."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onefold.errors import Refusal
from onefold.imports import cells
from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows import erased_people
from onefold.imports.rows.batch_cache import BatchCache, Pass
from onefold.imports.rows.preparing import onefold_id_key
from onefold.imports.values.parsed_rows import OWN_ID, ParsedRow
from onefold.records import indexing
from onefold.records.attachments import Owner
from onefold.records.kinds import CONTACT, ORGANIZATION, RecordKind, kind_of
from onefold.runtime import Tx

BOTH = (ORGANIZATION, CONTACT)  # In the order in which they are locked.

_BETWEEN_IDS = re.compile(";")


class Mention(NamedTuple):
    """One way in which a row names its record."""

    text: str
    kinds: Sequence[RecordKind]
    terms: list[str]  # An id of Onefold's has its row's key here, which leads on from another workspace's export.


class Owners:
    def __init__(self, tx: Tx, this_pass: Pass, source: str | None) -> None:
        self._tx, self._source = tx, source or DEFAULT_SOURCE
        self._caches = {kind.name: BatchCache(tx, this_pass, kind) for kind in BOTH}
        self._erased: set[str] = set()

    def look_up(self, rows: Sequence[ParsedRow]) -> None:
        """In a run, this locks the records, so that none is absorbed before its notes are written."""
        mentions = [mention for parsed in rows for mention in self._mentions(parsed)]
        for cache in self._caches.values():
            of_kind = [mention for mention in mentions if cache.kind in mention.kinds]
            ids = {mention.text for mention in of_kind if OWN_ID.fullmatch(mention.text)}
            terms = {term for mention in of_kind if mention.text not in ids for term in mention.terms}
            cache.look_up(keys={*map(onefold_id_key, ids), *filter(_is_an_id, terms)}, terms=terms, ids=ids)
            cache.load(to_edit=True)
        if erased_people.anyone_is_erased(self._tx):
            self._erased = {*erased_people.erasures_of(self._tx, {term for each in mentions for term in each.terms})}

    def find(self, parsed: ParsedRow) -> Owner:
        mentions = list(self._mentions(parsed))
        for mention in mentions:
            owners = self._named_by(mention)
            if len(owners) > 1:
                raise Refusal(f"Several records have {mention.text[:80]!r}. Put Onefold's id of one in its place.")
            if owners:
                if ";" in (parsed.fields.get("contact_id") or parsed.fields.get("organization_id") or ""):
                    parsed.warnings.append(f"The row names several records, and goes only to {mention.text[:80]!r}.")
                return owners[0]
            if not self._erased.isdisjoint(mention.terms):
                raise Refusal(erased_people.REASON)
        if not mentions:
            raise Refusal("The row does not say which contact or organization it belongs to.")
        raise Refusal(f"No record has {mentions[0].text[:80]!r}. Import the records first, and with the same --source.")

    def _named_by(self, mention: Mention) -> list[Owner]:
        found: dict[str, Owner] = {}
        for kind in mention.kinds:
            cache = self._caches[kind.name]
            for term in mention.terms:
                known = cache.record(mention.text) or cache.record_of_row(term)
                records = cache.holders(term) or ([known] if known else [])
                found |= {each["id"]: Owner(each["id"], kind.column, each["id"]) for each in records}
        return list(found.values())

    def _mentions(self, parsed: ParsedRow) -> Iterator[Mention]:
        """The surest first. A contact's note does not go to their company because the contact is missing."""
        fields = parsed.fields
        record_id = fields.get("record_id", "")
        kinds = (kind_of(record_id),) if OWN_ID.fullmatch(record_id) else BOTH
        yield from self._ids(record_id, kinds, self._source)
        yield from self._ids(fields.get("source_id", ""), kinds, fields.get("source", self._source))
        for id in _BETWEEN_IDS.split(fields.get("contact_id", "")):
            yield from self._ids(id.strip(), (CONTACT,), self._source)
        if email := fields.get("email"):
            yield Mention(email, (CONTACT,), [indexing.email_term(email)])
        if not (email or "contact_id" in fields):
            for id in _BETWEEN_IDS.split(fields.get("organization_id", "")):
                yield from self._ids(id.strip(), (ORGANIZATION,), self._source)

    def _ids(self, text: str, kinds: Sequence[RecordKind], source: str) -> Iterator[Mention]:
        if OWN_ID.fullmatch(text):
            yield Mention(text, (kind_of(text),), [onefold_id_key(text)])
        elif not cells.is_no_id(text):
            named, colon, id = text.partition(":")
            terms = [indexing.external_id_term(source, cells.whole_number(text))]
            yield Mention(text, kinds, [*terms, indexing.external_id_term(named, id)] if colon else terms)


def _is_an_id(term: str) -> bool:
    """An id that is gone from its source still has its row, which leads to the record."""
    return term.startswith("id:")
