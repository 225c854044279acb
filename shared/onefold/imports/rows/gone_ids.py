"""Removes from the records the ids that a sync's file no longer has, before any of its rows is imported.

A record left with none of the source's ids is tagged, and keeps its values. The row of a gone id stays stored, with a
mark: the id finds its record again if it comes back, and the record's other rows can tell which values it gave.
"""

from collections.abc import Collection
from typing import NamedTuple

from onefold.db.conditions import in_workspace
from onefold.imports.rows import checksums
from onefold.imports.rows.batch_cache import BatchCache, Carryover, PastRow
from onefold.imports.rows.origins import ids_in
from onefold.imports.rows.replacing import SINGLE_VALUES
from onefold.records import indexing
from onefold.records.models import Record
from onefold.records.values import GONE_FROM

RECORDS_AT_ONCE = 3000
MAX_TAG_LENGTH = 200

_TOPIC = "ids "


class Removed(NamedTuple):
    ids: int
    tagged: int
    up_to: str | None  # The last record that was checked, or None if there are no more.


def keep(carryover: Carryover, source: str, lines: dict[str, int | None]) -> None:
    """Notes that the file has these ids, each with the last line that has it, if that is sure."""
    carryover.write(_TOPIC, {indexing.external_id_term(source, id): line for id, line in lines.items()})


def last_lines(carryover: Carryover, terms: Collection[str]) -> dict[str, int | None]:
    return carryover.read(_TOPIC, terms)


def remove(cache: BatchCache, source: str, after: str) -> Removed:
    """Checks the next records after this one. The caller holds the import lock, and then saves the cache."""
    page = cache.tx.rows(
        f"""SELECT id, external_ids FROM unnest(ARRAY['', %(source)s]) AS wanted (source), LATERAL (
                SELECT id, external_ids FROM onefold.{cache.kind.plural}
                WHERE {in_workspace()} AND onefold.only_source(external_ids) = wanted.source AND id > %(after)s
                ORDER BY id LIMIT %(limit)s
            ) records ORDER BY id LIMIT %(limit)s""",
        source=source.casefold(),
        after=after,
        limit=RECORDS_AT_ONCE,
    )
    holders = [(indexing.external_id_term(**id), row["id"]) for row in page for id in ids_in(row, source)]
    in_file = last_lines(cache.carryover, {term for term, _ in holders})
    gone = [(term, id) for term, id in holders if term not in in_file]
    terms = {term for term, _ in gone}
    cache.look_up(keys=terms, ids={id for _, id in gone})
    cache.load(to_edit=True)

    removed = tagged = 0
    for record_id in dict.fromkeys(id for _, id in gone):
        if not (record := cache.record(record_id)):
            continue
        ids = {term: id for id in record["external_ids"] if (term := indexing.external_id_term(**id)) in terms}
        for term, id in ids.items():
            _mark(cache, term, id, record, source)
        record = record | {"external_ids": [id for id in record["external_ids"] if id not in ids.values()]}
        if ids and not ids_in(record, source):
            record = without_tag(record, source, always=True)
            record["tags"] = [*record["tags"], tag(source)]
            tagged += 1
        removed += len(ids)
        cache.put(record)
    return Removed(removed, tagged, page[-1]["id"] if len(page) == RECORDS_AT_ONCE else None)


def _mark(cache: BatchCache, key: str, id: Record, record: Record, source: str) -> None:
    past = cache.past_row(key)
    given = set(past.checksums if past else ()) - {checksums.of_value("external_ids", id)}
    cache.remember(key, record["id"], given | {checksums.gone_from(source)}, absorbed=_is_absorbed(past, record))


def settle(cache: BatchCache, key: str, before: Record, source: str) -> None:
    """Another row has dealt with what a gone id gave to the record, which was as `before` until then.

    The id may come back, as it does after a filtered export. It must then give again what the record had, and not what
    had lost in a merge. So only the latter is still remembered.
    """
    past = cache.past_row(key)
    sums = set(past.checksums if past else ())
    held = {checksums.of_value(name, before[name]) for name in SINGLE_VALUES if name in before}
    held |= {checksums.of_custom(*each) for each in before["custom"].items()}
    held |= {checksums.of_address(before), checksums.OPTED_OUT, *checksums.links_in(sums)}
    lost = checksums.without(sums - checksums.of_items(sums), held)
    cache.remember(key, before["id"], lost | {checksums.SETTLED}, absorbed=_is_absorbed(past, before))


def with_id_back(record: Record, id: Record, past: PastRow | None) -> Record:
    """A survivor's own id that was gone goes back before those that it absorbed, so that it is the one to keep."""
    if not past or _is_absorbed(past, record) or checksums.gone_marks(id["source"]).isdisjoint(past.checksums):
        return record
    term = indexing.external_id_term(**id)
    others = [each for each in record["external_ids"] if indexing.external_id_term(**each) != term]
    place = next(map(others.index, ids_in({"external_ids": others}, id["source"])), len(others))
    return record | {"external_ids": [*others[:place], id, *others[place:]]}


def _is_absorbed(past: PastRow | None, record: Record) -> bool:
    return bool(past and (past.absorbed or past.record_id != record["id"]))


def tag(source: str) -> str:
    return f"{GONE_FROM}{source}"[:MAX_TAG_LENGTH].strip()


def is_tagged(record: Record, source: str) -> bool:
    return bool(record["tags"]) and tag(source).casefold() in map(str.casefold, record["tags"])


def without_tag(record: Record, source: str, *, always: bool = False) -> Record:
    """A record that has one of the source's ids again, by an import or by a merge, is no longer gone from it."""
    if not (always or (is_tagged(record, source) and ids_in(record, source))):
        return record
    return record | {"tags": [each for each in record["tags"] if each.casefold() != tag(source).casefold()]}
