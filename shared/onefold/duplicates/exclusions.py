"""Records that must never be grouped: those marked as not duplicates, and an organization and its parent."""

from collections.abc import Iterable
from itertools import combinations, product

from psycopg.types.json import Json
from pydantic import Field

from onefold import audit, sources
from onefold.audit import actors
from onefold.db import Row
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

#: Merges can make several stored pairs lead to the same two records. This selects those like the pair `n`, itself too.
_ALIKE = """SELECT alike.id FROM (
                 SELECT onefold.resolve(n.record_id), onefold.resolve(n.other_record_id)
                 UNION ALL SELECT onefold.resolve(n.other_record_id), onefold.resolve(n.record_id)
             ) ends (one, other), LATERAL (
                 SELECT id, other_record_id FROM onefold.not_duplicates
                 WHERE record_id = ANY(one || ARRAY(SELECT id FROM onefold.aliases WHERE record_id = one)) OFFSET 0
             ) alike WHERE onefold.resolve(alike.other_record_id) = other"""


class DistinctRecords(Input):
    kind: AnyKindName | None = Field(None, description="Needed for an adopted table")
    record_ids: list[RecordId] = Field(
        min_length=2, max_length=MAX_DISTINCT_RECORDS, description="No two of these are duplicates"
    )


class NotDuplicateQuery(PageQuery):
    kind: AnyKindName | None = Field(None, description="With `record_id`, for an adopted table")
    record_id: RecordId | None = None


class ListedPair(NotDuplicate):
    created_by_name: str | None = Field(None, description="The name of that key")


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


def remember(tx: Tx, source: Source, pairs: Iterable[Pair], taken_out_of: str | None = None) -> list[NotDuplicate]:
    """Stores the pairs, keeping any that exist. They are inserted in order, so that two callers cannot deadlock."""
    shared = {"workspace_id": tx.workspace_id, "kind": source.name, "created_by": tx.actor, "created_at": tx.now}
    rows = [
        {"id": new_id("notdup"), "record_id": one, "other_record_id": other, "taken_out_of": taken_out_of, **shared}
        for one, other in sorted(_locked(tx, source, list(pairs)))
    ]
    columns = ", ".join(rows[0])
    stored = tx.rows(
        f"""INSERT INTO onefold.not_duplicates AS n ({columns}) SELECT {columns} FROM {rows_of("not_duplicates")}
            ON CONFLICT (record_id, other_record_id) DO UPDATE
            SET taken_out_of = CASE WHEN excluded.taken_out_of IS NOT NULL THEN n.taken_out_of END
            RETURNING {COLUMNS}""",
        rows=Json(rows),
    )
    fresh = {row["id"] for row in rows}
    decisions = list(map(from_row, stored))
    created = [each for each in decisions if each.id in fresh]
    audit.record_all(tx, [("not_duplicate.created", each.id, {"record_ids": each.record_ids}) for each in created])
    return decisions


def take_out(tx: Tx, source: Source, group_id: str, leaving: list[str], rest: list[str]) -> list[NotDuplicate]:
    """Keeps the records that leave a group apart from the rest of it, which says nothing of one another.

    A record that left earlier was kept apart from these only as members of the rest, so those pairs are withdrawn.
    """
    decisions = remember(tx, source, product(leaving, rest), taken_out_of=group_id)
    withdrawn = tx.rows(
        f"""DELETE FROM onefold.not_duplicates
            WHERE (record_id = ANY({aliases.WITH_ALIASES}) OR other_record_id = ANY({aliases.WITH_ALIASES}))
              AND taken_out_of = %(group_id)s AND id <> ALL(%(new)s) RETURNING {COLUMNS}""",
        stored_ids=source.stored_ids(leaving),
        group_id=group_id,
        new=[each.id for each in decisions],
    )
    _audit_deletions(tx, withdrawn)
    return decisions


def forget(tx: Tx, id: str) -> None:
    """Forgets every decision about the pair's two records."""
    rows = tx.rows(
        f"""DELETE FROM onefold.not_duplicates WHERE id = ANY(ARRAY(
                SELECT alike.id FROM onefold.not_duplicates n, LATERAL ({_ALIKE}) alike
                WHERE n.id = %(id)s AND {without_index(in_workspace("n"))}
            )) RETURNING {COLUMNS}""",
        id=id,
    )
    _audit_deletions(tx, found(rows or None, "such pair", id))


def list_pairs(tx: Tx, query: NotDuplicateQuery) -> Page[ListedPair]:
    """Newest first, and each two records once. A pair that has since been merged into one record is left out."""
    scope, ids = in_workspace(), []
    if query.record_id:
        source = sources.of_record(tx, query.record_id, query.kind)
        id = source.survivors(tx, [query.record_id]).get(query.record_id, query.record_id)
        ids = source.stored_ids([id, *source.aliases_of(tx, id)])
        scope = f"(record_id = ANY(%(ids)s) OR other_record_id = ANY(%(ids)s)) AND {without_index(in_workspace())}"
    select = f"""SELECT {COLUMNS}, {actors.name_of("created_by")} AS created_by_name FROM onefold.not_duplicates n
                 WHERE {scope} AND onefold.resolve(record_id) <> onefold.resolve(other_record_id)
                   AND n.id <= ALL({_ALIKE})"""
    return newest_first(tx, select, query, lambda row: ListedPair.model_validate(row | vars(from_row(row))), ids=ids)


def all_pairs(tx: Tx, source: Source) -> set[Pair]:
    return _pairs(tx, source, f"{in_workspace()} AND kind = %(kind)s", None)


def pairs_among(tx: Tx, source: Source, ids: list[str]) -> set[Pair]:
    """The excluded pairs among these live records of the workspace, each in both orders."""
    pairs = _pairs(tx, source, f"record_id = ANY({aliases.WITH_ALIASES})", ids)
    return pairs | {(other, one) for one, other in pairs}


def _audit_deletions(tx: Tx, rows: list[Row]) -> None:
    pairs = map(from_row, rows)
    audit.record_all(tx, [("not_duplicate.deleted", each.id, {"record_ids": each.record_ids}) for each in pairs])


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
