"""Links a record to the organization that its row mentions, which is created if it does not exist yet."""

from collections.abc import Iterable
from typing import NamedTuple

from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows.batch_cache import BatchCache
from onefold.imports.rows.preparing import onefold_id_key, placeholder_key
from onefold.imports.values.parsed_rows import OWN_ID, Link, ParsedRow
from onefold.records import indexing, links
from onefold.records.kinds import ORGANIZATION
from onefold.records.models import Record


class Linked(NamedTuple):
    record: Record
    made: list[tuple[Link, Record]]  # The organizations to add if the row is accepted.
    missing: list[Link]  # Those whose id no organization has yet.
    ids: list[str]  # Of the organizations that the links led to.


class Linker:
    def __init__(self, organizations: BatchCache, source: str | None) -> None:
        self._cache = organizations
        self._source = source

    def look_up(self, mentioned: Iterable[Link]) -> None:
        distinct = set(mentioned)
        ids = {link.id for link in distinct if link.id}
        own_ids = set(filter(OWN_ID.fullmatch, ids))
        terms = {indexing.name_term(link.name) for link in distinct if link.name}
        terms.update(map(self._id_term, ids - own_ids))
        self._cache.look_up(keys=set(map(onefold_id_key, own_ids)), terms=terms, ids=own_ids)

    def link(self, record: Record, parsed: ParsedRow, mentioned: list[Link], *, only_blanks: bool = False) -> Linked:
        made, missing, ids = [], [], []
        for link in mentioned:
            if only_blanks and record.get("parent_id"):
                continue
            if "parent_id" in record and _names_itself(link, parsed):
                parsed.warnings.append("An organization cannot be its own parent, so it has none.")
            elif id := self.find(link):
                if "parent_id" in record and self._cache.is_below(id, record["id"]):
                    parsed.warnings.append(f"The parent {link.name or link.id!r} is left out: it would make a loop.")
                else:
                    record = _with_link(record, id, link.role, only_blanks)
                    ids.append(id)
            elif link.name or OWN_ID.fullmatch(link.id or ""):
                made.append((link, organization := self._cache.new(ORGANIZATION.validate({"name": link.name}))))
                record = _with_link(record, organization["id"], link.role, only_blanks)
                ids.append(organization["id"])
            else:
                parsed.warnings.append(
                    f"No organization has the id {link.id!r}. Import it and then this file, with one --source."
                )
                missing.append(link)
        return Linked(record, made, missing, ids)

    def find(self, link: Link) -> str | None:
        """The organization's id. Of several with the name, the oldest."""
        cache = self._cache
        if link.id and OWN_ID.fullmatch(link.id):
            record = cache.record(link.id) or cache.record_of_row(onefold_id_key(link.id))
            return record["id"] if record else None
        term = indexing.name_term(link.name or "")
        named = cache.holder_ids(term) or [survivor["id"] for survivor in cache.survivors(term)]
        for id in cache.holder_ids(self._id_term(link.id)) if link.id else ():
            # Unless the user named the source, a number may be another file's id, so the name must confirm it.
            if self._source or (id in named if link.name else not (link.id or "").isdigit()):
                return id
        return named[0] if named else None

    def add(self, link: Link, organization: Record) -> None:
        self._cache.put(organization, [indexing.name_term(link.name)] if link.name else [])
        key = onefold_id_key(link.id) if OWN_ID.fullmatch(link.id or "") else placeholder_key(link.name or "")
        self._cache.remember(key, organization["id"])

    def _id_term(self, id: str) -> str:
        return indexing.external_id_term(self._source or DEFAULT_SOURCE, id)


def _with_link(record: Record, id: str, role: str | None, only_blanks: bool) -> Record:
    if "parent_id" in record:
        return record | {"parent_id": id}
    both = [*record["organizations"], {"id": id, "role": role}]
    return record | {"organizations": both if len(both) == 1 else links.united(both if only_blanks else both[::-1])}


def _names_itself(link: Link, parsed: ParsedRow) -> bool:
    return link.id == parsed.id if link.id else link.name == parsed.fields.get("name")
