"""Applies a sync's rows to the records that they matched: `replacing` for the values, and the same for the links."""

import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from onefold.errors import Refusal
from onefold.imports.models import Layout
from onefold.imports.rows import checksums, gone_ids, origins
from onefold.imports.rows.batch_cache import BatchCache
from onefold.imports.rows.linking import Linked, Linker
from onefold.imports.rows.matching import Match
from onefold.imports.rows.origins import Origins
from onefold.imports.rows.preparing import KeyedRow
from onefold.imports.rows.replacing import LINK, Coverage, Replacement, lacks_cells
from onefold.imports.values.parsed_rows import Link, ParsedRow
from onefold.records import links
from onefold.records.models import Record

NAMES_SHOWN = 8


class Synced(NamedTuple):
    linked: Linked
    checksums: set[int]  # What to remember of the row.
    cleared: int
    gone_keys: list[str]  # The rows of gone ids whose values this one has dealt with.


class Syncer:
    def __init__(self, cache: BatchCache, linker: Linker, layout: Layout, source: str) -> None:
        self._cache, self._linker, self.source = cache, linker, source
        self._layout, self._coverage_of = layout, functools.cache(functools.partial(Coverage, layout))
        self._link_checksums: dict[str, set[int]] = {}
        self._last_lines: dict[str, int | None] = {}

    def look_up(self, rows: Sequence[KeyedRow]) -> None:
        """Call this once the cache has loaded its records."""
        self._last_lines = gone_ids.last_lines(self._cache.carryover, {row.key for row in rows})
        origins.look_up(self._cache)
        ids = {id for record in self._cache.loaded() for id in links.linked_ids(record)}
        self._link_checksums = link_checksums(self._cache, ids)

    def require_its_own_id(self, row: KeyedRow) -> None:
        if not row.parsed.id:
            raise Refusal("The row has no id, which a sync needs.")
        if (line := self._last_lines.get(row.key)) and line != row.parsed.row.line:
            raise Refusal(f"Line {line} has the id {row.parsed.id!r} too, and a sync takes only the last.")

    def is_as_before(self, row: KeyedRow, record: Record) -> bool:
        """The usual case, which needs no look at the values."""
        past = self._cache.past_row(row.key)
        if not past or self._cache.record_of_row(row.key) is not record or gone_ids.is_tagged(record, self.source):
            return False
        linked = {checksums.of_linked(id) for id in map(self._linker.find, row.parsed.links) if id}
        mark = checksums.gone_from(self.source)
        return row.checksums | linked == set(past.checksums) and not any(
            mark in each.checksums for each in self._cache.rows_of(record).values()
        )

    def sync(self, row: KeyedRow, match: Match, earlier: set[int], repeated: set[int]) -> Synced:
        parsed, record, kind = row.parsed, match.record, self._cache.kind
        record = gone_ids.with_id_back(record, {"source": self.source, "id": parsed.id}, self._cache.past_row(row.key))
        given = origins.of(self._cache, record, row.key, self.source)
        replacement = Replacement(record, parsed, repeated, given, self._coverage(parsed), match.absorbed)
        replacement.work_out()
        if changes := replacement.changes:
            record = record | kind.validate({name: record[name] for name in kind.fields} | changes)
        record = gone_ids.without_tag(record, self.source)

        # A row that names its company as before may no longer find it, because it has been renamed in Onefold.
        is_found = set(map(self._linker.find, parsed.links)).issubset(links.linked_ids(record))
        is_clear = is_found or bool(checksums.links_in(earlier) - set(map(checksums.of_link, parsed.links)))
        dropped = self._dropped_links(record, parsed, given, is_clear)
        record = record | links.redirected(record, dict.fromkeys(dropped))
        new_links = [link for link in parsed.links if checksums.of_link(link) not in repeated or given.gone]
        keeps_parent = "parent_id" in record and bool(given.own)  # The source's own parent has been dropped by now.
        linked = self._linker.link(record, parsed, new_links, only_blanks=match.absorbed or keeps_parent)
        if keeps_parent and record["parent_id"] and not given.gone:
            wanted = {self._linker.find(link) for link in new_links} - {record["parent_id"]}
            replacement.overruled += ["parent_id"] if wanted else []

        remembered = row.checksums | replacement.still_given | self._coverage(parsed).left_out(earlier)
        remembered |= self._links_still_given(linked.record, parsed, given, is_clear)
        if any(given.own.isdisjoint(self._checksums_of(id)) for id in dropped):
            replacement.left_with_gone_ids.append("parent_id" if "parent_id" in record else "organizations")
        _warn(parsed, replacement)
        gained = len(links.linked_ids(linked.record)) - len(links.linked_ids(record))
        cleared = len(replacement.cleared) + max(0, len(dropped) - gained)
        return Synced(linked, remembered, cleared, given.gone_keys)

    def _coverage(self, parsed: ParsedRow) -> Coverage:
        cells = parsed.row.cells
        return self._coverage_of(len(cells if lacks_cells(self._layout, cells) else self._layout.columns))

    def _dropped_links(self, record: Record, parsed: ParsedRow, given: Origins, is_clear: bool) -> list[str]:
        """Unless it `is_clear` which organizations the row means, it drops none of its own links."""
        if not self._coverage(parsed).has(LINK):
            return []
        wanted = set(map(self._linker.find, parsed.links))
        return [
            id
            for id in links.linked_ids(record)
            if id not in wanted
            and any(map(given.gave, sums := self._checksums_of(id)))
            and (is_clear or given.own.isdisjoint(sums))
            and not any(map(given.is_held_elsewhere, sums))
        ]

    def _links_still_given(self, record: Record, parsed: ParsedRow, given: Origins, is_clear: bool) -> set[int]:
        ids = set(filter(None, map(self._linker.find, parsed.links)))
        for id in links.linked_ids(record):
            sums = self._checksums_of(id)
            if self._coverage(parsed).has(LINK):
                stays = not is_clear and not given.own.isdisjoint(sums)
            else:
                stays = any(map(given.gave, sums))
            ids |= {id} if stays else set()
        return set(map(checksums.of_linked, ids))

    def _checksums_of(self, organization_id: str) -> set[int]:
        return self._link_checksums.get(organization_id) or {checksums.of_linked(organization_id)}


def link_checksums(cache: BatchCache, organization_ids: Collection[str]) -> dict[str, set[int]]:
    """For each organization, every checksum by which a row may have remembered its link to it."""
    if not organization_ids:
        return {}
    organizations = cache.tx.rows(
        """SELECT id, name, external_ids, ARRAY(SELECT id FROM onefold.aliases WHERE record_id = o.id) AS aliases
           FROM onefold.organizations o WHERE id = ANY(%(ids)s)""",
        ids=list(organization_ids),
    )
    found = {}
    for each in organizations:
        # Release 0.1 remembered only how the row spelled the link.
        source_ids = [None, *(id["id"] for id in each["external_ids"])]
        spelled = {checksums.of_link(Link(name, id)) for name in (each["name"], None) for id in source_ids}
        found[each["id"]] = spelled.union(map(checksums.of_linked, (each["id"], *each["aliases"])))
    return found


def _warn(parsed: ParsedRow, replacement: Replacement) -> None:
    if names := replacement.overruled:
        parsed.warnings.append(
            f"The source has a new {_listed(names)}. The record keeps its own, which was edited in Onefold or came "
            "from another source."
        )
    if names := replacement.left_with_gone_ids:
        parsed.warnings.append(
            f"An id that was merged into this record is gone from the source. What only it had is cleared: "
            f"{_listed(names)}."
        )


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(name[:80] for name in names[:NAMES_SHOWN]) + (" and more" if len(names) > NAMES_SHOWN else "")
