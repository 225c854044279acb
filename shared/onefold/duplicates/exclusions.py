"""Records that must never be grouped: those marked as not duplicates, and an organization and its parent."""

from collections.abc import Iterable
from itertools import combinations

from psycopg.types.json import Json
from pydantic import Field

from onefold import audit
from onefold.db.conditions import in_workspace, without_index
from onefold.db.queries import rows_of
from onefold.errors import Conflict, Invalid, found
from onefold.ids import new_id
from onefold.models import Id, Input
from onefold.paging import Page, PageQuery, newest_first
from onefold.records import aliases, locks, reads
from onefold.records.kinds import ORGANIZATION, RecordKind, kind_of
from onefold.records.not_duplicates import COLUMNS, TODAY, NotDuplicate, from_row
from onefold.runtime import Tx

MAX_DISTINCT_RECORDS = 50

Pair = tuple[str, str]


class DistinctRecords(Input):
    record_ids: list[Id] = Field(
        min_length=2, max_length=MAX_DISTINCT_RECORDS, description="No two of these are duplicates"
    )


class NotDuplicateQuery(PageQuery):
    record_id: Id | None = None


def mark_distinct(tx: Tx, ids: list[str]) -> list[NotDuplicate]:
    kind = kind_of(ids[0])
    survivors = aliases.survivors(tx, ids)
    ids = [survivors.get(id, id) for id in ids]
    live = reads.load(tx, kind, ids)
    for index, id in enumerate(ids):
        if id not in live:
            raise Invalid(f"record_ids.{index}", f"there is no {kind.name} {id}")
        if id in ids[:index]:
            raise Invalid(f"record_ids.{index}", f"is the same {kind.name} as record_ids.{ids.index(id)}")
    return remember(tx, kind, combinations(ids, 2))


def remember(tx: Tx, kind: RecordKind, pairs: Iterable[Pair]) -> list[NotDuplicate]:
    """Stores the pairs, keeping any that exist. They are inserted in order, so that two callers cannot deadlock."""
    shared = {"workspace_id": tx.workspace_id, "kind": kind.name, "created_by": tx.actor, "created_at": tx.now}
    rows = [
        {"id": new_id("notdup"), "record_id": one, "other_record_id": other, **shared}
        for one, other in sorted(_locked(tx, kind, list(pairs)))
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
        id = aliases.survivors(tx, [query.record_id]).get(query.record_id, query.record_id)
        ids = [id, *aliases.aliases_of(tx, id)]
        scope = f"(record_id = ANY(%(ids)s) OR other_record_id = ANY(%(ids)s)) AND {without_index(in_workspace())}"
    select = f"""SELECT {COLUMNS} FROM onefold.not_duplicates
                 WHERE {scope} AND onefold.resolve(record_id) <> onefold.resolve(other_record_id)"""
    return newest_first(tx, select, query, from_row, ids=ids)


def all_pairs(tx: Tx, kind: RecordKind) -> set[Pair]:
    return _pairs(tx, kind, f"{in_workspace()} AND kind = %(kind)s", in_workspace(), [])


def pairs_among(tx: Tx, kind: RecordKind, ids: list[str]) -> set[Pair]:
    """The excluded pairs among these live records of the workspace, each in both orders."""
    pairs = _pairs(tx, kind, f"record_id = ANY({aliases.WITH_ALIASES})", "id = ANY(%(ids)s)", ids)
    return pairs | {(other, one) for one, other in pairs}


def _pairs(tx: Tx, kind: RecordKind, decisions: str, children: str, ids: list[str]) -> set[Pair]:
    statement = f"SELECT {TODAY} FROM onefold.not_duplicates WHERE {decisions}"
    if kind is ORGANIZATION:
        statement += f" UNION ALL SELECT id, parent_id FROM onefold.organizations WHERE {children} AND parent_id <> id"
    rows = tx.rows(statement, kind=kind.name, ids=ids)
    return {(row["one"], row["other"]) for row in rows if row["one"] != row["other"]}


def _locked(tx: Tx, kind: RecordKind, pairs: list[Pair]) -> set[Pair]:
    """Locks the records, and returns the pairs by their current ids, each with the lower id first.

    A merge that begins later waits for these locks, and so finds the decision.
    """
    records = locks.lock(tx, kind, {id for pair in pairs for id in pair}, "KEY SHARE")
    today = set()
    for pair in pairs:
        one, other = sorted(found(records.get(id), kind.name, id)["id"] for id in pair)
        if one == other:
            raise Conflict(f"{pair[0]} and {pair[1]} have just been merged.", code="merged", merged_into=one)
        today.add((one, other))
    return today
