"""Makes or edits the record that has a source's id: what a row of an import does, for a program that sends changes.

The values are remembered as that row's, so that a later sync of the source can replace or clear them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

from onefold.errors import Conflict, Invalid
from onefold.ids import new_id
from onefold.imports.formats.tables import Row
from onefold.imports.rows import checksums, erased_people, gone_ids, origins
from onefold.imports.rows.batch_cache import BatchCache, Pass
from onefold.imports.rows.origins import Origins
from onefold.imports.rows.replacing import LISTS
from onefold.imports.rows.syncing import link_checksums
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records import indexing, links, locks, store, values
from onefold.records.kinds import CONTACT, RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

#: Ids share this many locks. One for each id would let a few large batches fill Postgres's table of locks.
LOCKS = 32


class Upsert(NamedTuple):
    source: str
    id: str
    fields: Record  # Validated values, for only the fields that were given.

    @property
    def key(self) -> str:
        return indexing.external_id_term(self.source, self.id)


class Upserted(NamedTuple):
    record: Record
    created: bool


def upsert(tx: Tx, kind: RecordKind, batch: Sequence[Upsert]) -> list[Upserted]:
    """All or nothing, in order. Each record is given as it is after the whole batch."""
    _lock(tx, batch)
    given = links.resolved(tx, [each.fields for each in batch])
    cache = BatchCache(tx, Pass(new_id("pass")), kind)
    keys = {each.key for each in batch}
    cache.look_up(keys=keys, terms=keys)
    cache.load(to_edit=True)
    origins.look_up(cache)
    linked = link_checksums(cache, {id for record in cache.loaded() for id in links.linked_ids(record)})
    erased = erased_people.erasures_of(tx, keys) if kind is CONTACT and erased_people.anyone_is_erased(tx) else {}

    results = []
    for position, (each, fields) in enumerate(zip(batch, given, strict=True)):
        before = next(iter(cache.holders(each.key)), None) or cache.record_of_row(each.key)
        if not before and each.key in erased:
            raise Conflict(
                f"The contact with the id {each.id!r} was erased. To add them on purpose, use POST /v1/contacts.",
                code="erased",
            )
        try:
            results.append((_apply(cache, each._replace(fields=fields), before, linked), not before))
        except Invalid as error:
            raise Invalid(f"data.{position}" if len(batch) > 1 else kind.name, error.detail, code=error.code) from None
    saved = cache.save()
    return [Upserted(saved.get(id) or cache.stored(id), created) for id, created in results]


def _lock(tx: Tx, batch: Sequence[Upsert]) -> None:
    """Or two requests, or a request and an import, could each find the record missing, and both create it."""
    tx.lock("import", shared=True)
    for number in sorted({crc32(each.key.encode()) % LOCKS for each in batch}):
        tx.lock(f"upsert {number}")
    moves = any("parent_id" in each.fields for each in batch)
    (locks.lock_hierarchy if moves else locks.lock_hierarchy_shared)(tx)


def _apply(cache: BatchCache, given: Upsert, before: Record | None, linked: dict[str, set[int]]) -> str:
    kind, past = cache.kind, cache.past_row(given.key)
    ids = [{"source": given.source, "id": given.id}, *given.fields.get("external_ids", ())]
    fields = given.fields | {"external_ids": ids}
    absorbed = bool(before and past and (past.absorbed or past.record_id != before["id"]))
    if before:
        before = gone_ids.with_id_back(before, ids[0], past)
        sources = origins.of(cache, before, given.key, given.source)
        changes = _changes(before, fields, sources, linked)
        if absorbed or not sources.leads:  # A blank says that this id has no value, not that the survivor has none.
            for name in [name for name, value in changes.items() if value is None and before[name]]:
                if not all(map(sources.gave_alone, checksums.values_in(_checksums({name: before[name]})))):
                    del changes[name]
        record = before | kind.validate({name: before[name] for name in kind.fields} | changes)
        record = gone_ids.without_tag(record, given.source)
    else:
        record = cache.new(kind.validate(fields))
    if problem := store.size_problem(record):
        raise Invalid(kind.name, problem, code="record_too_large")
    if before and cache.is_below(given.fields.get("parent_id"), record["id"]):
        raise Conflict(f"With that parent, {record['id']} would be above itself.", code="hierarchy_loop")
    cache.put(record, [indexing.external_id_term(**each) for each in ids])

    earlier = set(past.checksums if past else ()) - checksums.gone_marks(given.source)
    remembered = _checksums(fields) | _not_replaced(earlier, before or record, fields)
    cache.remember(given.key, record["id"], remembered, absorbed=absorbed)
    return str(record["id"])


def _changes(record: Record, fields: Record, sources: Origins, linked: dict[str, set[int]]) -> Record:
    """A single value is replaced. So are the items that this id gave to a list or to `custom`, and no others."""
    is_sole_source = not sources.own and len(record["external_ids"]) == 1

    def stays(*sums: int) -> bool:
        is_own = is_sole_source or not sources.own.isdisjoint(sums)
        return not is_own or any(map(sources.is_held_elsewhere, sums))

    changes: dict[str, Any] = dict(fields)
    for name in filter(fields.__contains__, LISTS):
        kept = [item for item in record[name] if item in fields[name] or stays(checksums.of_value(name, item))]
        # Among others' items, those that are already there keep their places, so that a repeat changes nothing.
        changes[name] = kept if set(kept) > set(fields[name]) else fields[name] + kept
    if "custom" in fields:
        custom = {key: value for key, value in record["custom"].items() if stays(checksums.of_custom(key, value))}
        changes["custom"] = custom | fields["custom"]
    if "organizations" in fields:
        others = [link for link in record["organizations"] if stays(*linked.get(link["id"], _linked(link["id"])))]
        changes["organizations"] = links.united([*fields["organizations"], *others])
    if record.get("email_opt_out"):
        changes.pop("email_opt_out", None)
    return changes | {"external_ids": record["external_ids"] + fields["external_ids"]}


def _linked(organization_id: str) -> set[int]:
    return {checksums.of_linked(organization_id)}


def _checksums(fields: Record) -> set[int]:
    plain = {name: value for name, value in fields.items() if name not in ("custom", "organizations", "parent_id")}
    if address := plain.get("address"):
        plain["address"] = {part: text for part, text in address.items() if text}
    custom = {key: value for key, value in fields.get("custom", {}).items() if not values.is_blank(value)}
    row = ParsedRow(Row(0, []), {name: value for name, value in plain.items() if value}, custom)
    return checksums.of_row(row).union(map(checksums.of_linked, links.linked_ids(fields)))


def _not_replaced(earlier: set[int], record: Record, fields: Record) -> set[int]:
    """The checksums of what the id gave before, in the fields that this request leaves out."""
    names = [*fields, *(f".{key}" for key in (record["custom"] | fields["custom"] if "custom" in fields else ()))]
    names += ["link"] if "organizations" in fields or "parent_id" in fields else []
    replaced = _checksums({name: record[name] for name in fields})
    return checksums.outside(earlier, checksums.columns_of(names)) | (checksums.of_items(earlier) - replaced)
