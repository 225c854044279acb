"""Records that must never be grouped: those marked as not duplicates, and an organization and its parent."""

from collections.abc import Iterable
from itertools import combinations

from psycopg.types.json import Json
from pydantic import Field

from onefold import audit, sources
from onefold.db.conditions import in_workspace, without_index
from onefold.db.queries import rows_of
from onefold.errors import Conflict, Invalid, found
from onefold.ids import new_id
from onefold.models import AnyKindName, Input, RecordId
from onefold.paging import Page, PageQuery, newest_first
from onefold.records import aliases
from onefold.records.kinds import public_id
from onefold.records.not_duplicates import COLUMNS, TODAY, NotDuplicate, from_row
from onefold.runtime import Tx
from onefold.sources.base import Source

MAX_DISTINCT_RECORDS = 50

Pair = tuple[str, str]


class DistinctRecords(Input):
    kind: AnyKindName | None = Field(None, description="Needed for an adopted table")
    record_ids: list[RecordId] = Field(
        min_length=2, max_length=MAX_DISTINCT_RECORDS, description="No two of these are duplicates"
    )


class NotDuplicateQuery(PageQuery):
    kind: AnyKindName | None = Field(None, description="With `record_id`, for an adopted table")
    record_id: RecordId | None = None


def mark_distinct(tx: Tx, ids: list[str], kind: str | None = None) -> list[NotDuplicate]:
    source = sources.of_records(tx, ids, kind)
    survivors = source.survivors(tx, ids) | source.own_ids(tx, ids)
    ids = [survivors.get(id, id) for id in ids]
    live = source.load(tx, ids)
    for index, id in enumerate(ids):
        if id not in live:
            raise Invalid(f"record_ids.{index}", source.explain_unknown(id))
        if id in ids[:index]:
            raise Invalid(f"record_ids.{index}", f"is the same {source.name} as record_ids.{ids.index(id)}")
    return remember(tx, source, combinations(ids, 2))


def remember(tx: Tx, source: Source, pairs: Iterable[Pair]) -> list[NotDuplicate]:
    """Stores the pairs, keeping any that exist. They are inserted in order, so that two callers cannot deadlock."""
    shared = {"workspace_id": tx.workspace_id, "kind": source.name, "created_by": tx.actor, "created_at": tx.now}
    rows = [
        {"id": new_id("notdup"), "record_id": one, "other_record_id": other, **shared}
        for one, other in sorted(_locked(tx, source, list(pairs)))
    ]
    columns = ", ".join(rows[0])
    stored = tx.rows(
        f"""INSERT INTO onefold.not_duplicates ({columns}) SELECT {columns} FROM {rows_of("not_duplicates")}
            ON CONFLICT (record_id, other_record_id) DO UPDATE SET kind = excluded.kind
            RETURNING {COLUMNS}""",
        rows=Json(rows),
    )
    fresh = {row["id"] for row in rows}
    decisions = list(map(from_row, stored))
    created = [each for each in decisions if each.id in fresh]
    audit.record_all(tx, [("not_duplicate.created", each.id, {"record_ids": each.record_ids}) for each in created])
    return decisions


def forget(tx: Tx, id: str) -> None:
    row = tx.row(
        f"DELETE FROM onefold.not_duplicates WHERE {in_workspace()} AND id = %(id)s RETURNING {COLUMNS}", id=id
    )
    audit.record(tx, "not_duplicate.deleted", id, record_ids=from_row(found(row, "such pair", id)).record_ids)


def list_pairs(tx: Tx, query: NotDuplicateQuery) -> Page[NotDuplicate]:
    """Newest first. A pair whose two records have since been merged into one is left out."""
    scope, ids = in_workspace(), []
    if query.record_id:
        source = sources.of_record(tx, query.record_id, query.kind)
        id = source.survivors(tx, [query.record_id]).get(query.record_id, query.record_id)
        ids = source.stored_ids([id, *source.aliases_of(tx, id)])
        scope = f"(record_id = ANY(%(ids)s) OR other_record_id = ANY(%(ids)s)) AND {without_index(in_workspace())}"
    select = f"""SELECT {COLUMNS} FROM onefold.not_duplicates
                 WHERE {scope} AND onefold.resolve(record_id) <> onefold.resolve(other_record_id)"""
    return newest_first(tx, select, query, from_row, ids=ids)


def all_pairs(tx: Tx, source: Source) -> set[Pair]:
    return _pairs(tx, source, f"{in_workspace()} AND kind = %(kind)s", None)


def pairs_among(tx: Tx, source: Source, ids: list[str]) -> set[Pair]:
    """The excluded pairs among these live records of the workspace, each in both orders."""
    pairs = _pairs(tx, source, f"record_id = ANY({aliases.WITH_ALIASES})", ids)
    return pairs | {(other, one) for one, other in pairs}


def _pairs(tx: Tx, source: Source, decisions: str, ids: list[str] | None) -> set[Pair]:
    select = f"SELECT {TODAY} FROM onefold.not_duplicates WHERE {decisions}"
    rows = tx.rows(select, kind=source.name, stored_ids=source.stored_ids(ids or ()))
    decided = ((public_id(source.name, row["one"]), public_id(source.name, row["other"])) for row in rows)
    return {(one, other) for one, other in (*decided, *source.parents_and_children(tx, ids)) if one != other}


def _locked(tx: Tx, source: Source, pairs: list[Pair]) -> set[Pair]:
    """Locks the records, and returns the pairs by their current stored ids, each with the lower id first.

    A merge that begins later waits for these locks, and so finds the decision.
    """
    leads_to = source.lock_ids(tx, {id for pair in pairs for id in pair})
    today = set()
    for pair in pairs:
        one, other = sorted(found(leads_to.get(id), source.name, id) for id in pair)
        if one == other:
            raise Conflict(f"{pair[0]} and {pair[1]} have just been merged.", code="merged", merged_into=one)
        today.add((source.stored_id(one), source.stored_id(other)))
    return today
