"""The groups that the latest scan found, as they stand today.

A stored group is never edited. Reading it leaves out the members that have since been merged, deleted or marked as
not duplicates, so a group that is down to one record is gone the moment that becomes true.
"""

from collections.abc import Iterable
from itertools import combinations

from pydantic import Field

from onefold import sources
from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.duplicates import exclusions, survivors
from onefold.errors import Conflict, Invalid, found
from onefold.ids import new_id
from onefold.models import AnyKindName, Input, Model, RecordId
from onefold.paging import Page, PageQuery, page
from onefold.records.not_duplicates import NotDuplicate
from onefold.runtime import Tx
from onefold.sources.base import Source

#: The most groups that one statement reads.
BATCH_GROUPS = 2000

_COLUMNS = "id, kind, scan_id, record_ids, score, reasons"


class Group(Model):
    id: str
    kind: str
    scan_id: str
    record_ids: list[str] = Field(description="The suggested survivor first")
    names: list[str] = Field(description="Of the records, in the same order")
    survivor_id: str = Field(description="By the rules, or else the one whose values the rest confirm most")
    score: float = Field(description="From 0 to 1: how likely the weakest member is to belong")
    reasons: list[str]


class Match(Model):
    """A likely duplicate of one record that was checked."""

    record_id: str
    name: str
    score: float = Field(description="From 0 to 1: how likely the two are to be duplicates")
    reasons: list[str]


class GroupQuery(PageQuery):
    kind: AnyKindName = "contact"
    min_score: float = Field(0, ge=0, le=1)


class Dismissal(Input):
    record_ids: list[RecordId] | None = Field(
        None, min_length=1, description="The members that do not belong with the rest. By default, no two belong"
    )


def replace(tx: Tx, source: Source, scan_id: str, proposals: Iterable[tuple[list[str], float, list[str]]]) -> None:
    """Takes (record ids, score, reasons) for each group, the likeliest first."""
    tx.run(f"DELETE FROM onefold.duplicate_groups WHERE {in_workspace()} AND kind = %(kind)s", kind=source.name)
    shared = {"workspace_id": tx.workspace_id, "kind": source.name, "scan_id": scan_id}
    rows = [
        {"id": new_id("dup"), "record_ids": record_ids, "score": score, "reasons": reasons, **shared}
        for record_ids, score, reasons in proposals
    ]
    tx.insert("duplicate_groups", rows)


def list_groups(tx: Tx, query: GroupQuery) -> Page[Group]:
    """The likeliest first."""
    source = sources.find(tx, query.kind)
    current: list[Row] = []
    scan_id, _, after = (query.cursor or "").partition(".")
    limit = query.limit + 1
    while len(current) <= query.limit:
        rows = tx.rows(
            f"""SELECT {_COLUMNS} FROM onefold.duplicate_groups
               WHERE {in_workspace()} AND kind = %(kind)s AND id > %(after)s ORDER BY id LIMIT %(limit)s""",
            kind=query.kind,
            after=after,
            limit=limit,
        )
        wanted = [row for row in rows if row["score"] >= query.min_score]
        current += _current_groups(tx, source, wanted)
        if len(wanted) < limit:
            break
        after, limit = rows[-1]["id"], min(2 * limit, BATCH_GROUPS)
    scans = {row["scan_id"] for row in current}
    if len(scans | {scan_id} if scan_id else scans) > 1:
        raise Conflict("A later scan has replaced these groups. List them from the start.", code="scan_replaced")
    return page(current, query, Group.model_validate, key=lambda row: f"{row['scan_id']}.{row['id']}")


def record_ids(tx: Tx, query: GroupQuery) -> list[str]:
    """The members of all the groups that the query lists, as the scan found them."""
    select = f"""SELECT unnest(record_ids) FROM onefold.duplicate_groups
                 WHERE {in_workspace()} AND kind = %(kind)s AND score >= %(min_score)s"""
    return tx.column(select, kind=query.kind, min_score=query.min_score)


def get_group(tx: Tx, id: str) -> Group:
    row = tx.find("duplicate_groups", _COLUMNS, "duplicate group", id)
    current = _current_groups(tx, sources.find(tx, row["kind"]), [row])
    return Group.model_validate(found(current[0] if current else None, "duplicate group", id))


def dismiss(tx: Tx, id: str, dismissal: Dismissal) -> list[NotDuplicate]:
    group = get_group(tx, id)
    source = sources.find(tx, group.kind)
    own_ids = source.own_ids(tx, dismissal.record_ids or ())
    outsiders = [own_ids.get(id, id) for id in dismissal.record_ids or group.record_ids]
    for index, record_id in enumerate(outsiders):
        if record_id not in group.record_ids:
            raise Invalid(f"record_ids.{index}", "is not in this group")
    pairs = list(combinations(group.record_ids, 2))
    across = [(one, other) for one, other in pairs if (one in outsiders) != (other in outsiders)]
    return exclusions.remember(tx, source, across or pairs)


def _current_groups(tx: Tx, source: Source, rows: list[Row]) -> list[Row]:
    """The groups that still have two members. The others are deleted, so that later lists need not skip them."""
    names = source.names(tx, [id for row in rows for id in row["record_ids"]])
    excluded = exclusions.pairs_among(tx, source, list(names))
    current, obsolete = [], []
    for row in rows:
        ids = _without_outsiders([id for id in row["record_ids"] if id in names], excluded)
        if len(ids) > 1:
            current.append(row | {"record_ids": ids, "names": [names[id] for id in ids], "survivor_id": ids[0]})
        else:
            obsolete.append(row["id"])
    if obsolete:
        tx.delete_unlocked("duplicate_groups", "id", "id = ANY(%(ids)s)", ids=obsolete)
    return survivors.put_first(tx, source, current)


def _without_outsiders(ids: list[str], excluded: set[exclusions.Pair]) -> list[str]:
    """Repeatedly drops the member with the most exclusions in the group, until no excluded pair is left."""
    while excluded and ids:
        conflicts = {id: sum((id, other) in excluded for other in ids) for id in reversed(ids)}
        outsider = max(conflicts, key=conflicts.__getitem__)
        if not conflicts[outsider]:
            break
        ids.remove(outsider)
    return ids
