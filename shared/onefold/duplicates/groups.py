"""The groups that the scans found, as they stand today.

A stored group keeps its members. Reading it leaves out those that have since been merged, deleted or marked as
not duplicates, so a group that is down to one record is gone the moment that becomes true.

A group is stored with its parts: members that belong together more surely than all do. A part is read, reviewed and
dismissed as a group is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations
from operator import itemgetter

from psycopg.types.json import Json
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from onefold import sources
from onefold.db import Row
from onefold.db.conditions import any_of, in_workspace, without_index
from onefold.duplicates import checkpoints, exclusions, saved_groups, survivors
from onefold.duplicates.matching.model import MIN_SCORE, OVERFLOWS
from onefold.errors import Conflict, Invalid, found
from onefold.models import AnyKindName, Input, Model, RecordId
from onefold.paging import ID_CURSOR, Page, PageQuery, page
from onefold.records.not_duplicates import NotDuplicate
from onefold.runtime import Tx
from onefold.sources.base import Source

#: The most groups that one statement reads.
BATCH_GROUPS = 2000

_CURSOR = rf"(?:{ID_CURSOR})?\.[01]\.[0-9]{{1,20}}\.{ID_CURSOR}"
_GROUPS = """SELECT g.id, g.id AS group_id, g.kind, scan_id, record_ids, score, score AS listed_at, 0 AS joins_at,
                    reasons, taken_out
             FROM onefold.duplicate_groups g WHERE true"""
_PARTS = """SELECT p.id, group_id, p.kind, scan_id,
                   ARRAY(SELECT record_ids[at + 1] FROM unnest(positions) at) AS record_ids,
                   p.score, p.score AS listed_at, joins_at, p.reasons, taken_out
            FROM onefold.duplicate_parts p,
                 LATERAL (SELECT workspace_id, scan_id, record_ids, taken_out FROM onefold.duplicate_groups
                          WHERE id = group_id OFFSET 0) g
            WHERE cardinality(record_ids) = group_size"""
_NEXT = """{0}.workspace_id = %(workspace)s AND {0}.kind = %(kind)s AND -{0}.score <= -%(min_score)s::float8
           AND (-{0}.score, {0}.id) > (-%(score)s::float8, %(id)s) ORDER BY -{0}.score, {0}.id LIMIT %(limit)s"""
#: The next groups when they are cut at `min_score`. No group scores under MIN_SCORE, so none is cut at that or less.
_CUT = f"""SELECT id, group_id, kind, scan_id, record_ids, score, listed_at, joins_at, reasons, taken_out FROM (
               ({_GROUPS} AND {_NEXT.format("g")}) UNION ALL
               ({_PARTS} AND %(min_score)s > {MIN_SCORE} AND joins_at < %(min_score)s AND {_NEXT.format("p")})
           ) cut ORDER BY score DESC, id LIMIT %(limit)s"""


class Group(Model):
    id: str
    kind: str
    scan_id: str
    record_ids: list[str] = Field(description="The suggested survivor first")
    names: list[str] = Field(description="Of the records, in the same order")
    survivor_id: str = Field(description="By the rules, or else the one whose values the rest confirm most")
    score: float = Field(description="From 0 to 1: how likely the weakest member is to belong")
    reasons: list[str]
    has_more: bool = Field(description="More copies exist than one merge takes. Merge, then scan the changes")
    cursor: SkipJsonSchema[str] = Field("", exclude=True)
    """For the groups that follow it. That of a group which was read by itself outlasts later scans."""


class Match(Model):
    """A likely duplicate of one record that was checked."""

    record_id: str
    name: str
    score: float = Field(description="From 0 to 1: how likely the two are to be duplicates")
    reasons: list[str]


class GroupQuery(PageQuery):
    kind: AnyKindName = "contact"
    min_score: float = Field(
        0, ge=0, le=1, description="A group that scores less is cut into its parts that reach this"
    )


class Dismissal(Input):
    record_ids: list[RecordId] | None = Field(
        None, min_length=1, description="The members that do not belong with the rest. By default, no two belong"
    )


def list_groups(tx: Tx, query: GroupQuery) -> Page[Group]:
    """The likeliest first. A group that scores under `min_score` gives those of its parts that reach it."""
    source = sources.find(tx, query.kind)
    listing_id = checkpoints.listing_id(tx, source)
    cursor = (query.checked_cursor(_CURSOR) or ".2.").split(".")
    began_in, score, id = cursor[0], float(".".join(cursor[1:-1])), cursor[-1]
    current: list[Row] = []
    limit = query.limit + 1
    while len(current) <= query.limit:
        rows = tx.rows(_CUT, kind=source.name, min_score=query.min_score, score=score, id=id, limit=limit)
        current += _current_groups(tx, source, rows, listing_id)
        if len(rows) < limit:
            break
        score, id, limit = rows[-1]["listed_at"], rows[-1]["id"], min(2 * limit, BATCH_GROUPS)
    if {began_in or listing_id, checkpoints.listing_id(tx, source)} != {listing_id}:
        raise Conflict("A later scan has changed these groups. List them from the start.", code="scan_replaced")
    return page(current, query, Group.model_validate, key=itemgetter("cursor"))


def record_ids(tx: Tx, query: GroupQuery) -> list[str]:
    """The members of the groups that reach the score, in whole or in part. Some may have left since."""
    members = f"SELECT unnest(record_ids) FROM ({_CUT}) cut"
    return tx.column(members, kind=query.kind, min_score=query.min_score, score=2.0, id="", limit=None)


def get_group(tx: Tx, id: str) -> Group:
    return found(_current(tx, id), "duplicate group", id)


def follow(tx: Tx, id: str) -> Group | None:
    """The group, or the one that a later scan has put in its place, which may have other members."""
    if group := _current(tx, id):
        return group
    successor = saved_groups.successor_of(tx, id)
    return _current(tx, successor) if successor else None


def sizes(tx: Tx, source: Source) -> Iterator[tuple[int, float, float]]:
    """For each group and each part: how many members it has today, its score, and the score of the next larger."""
    excluded = exclusions.all_pairs(tx, source)
    excluded |= {(other, one) for one, other in excluded}
    in_a_pair = {one for one, _ in excluded}
    score, id = 2.0, ""
    while rows := tx.rows(_CUT, kind=source.name, min_score=0, score=score, id=id, limit=BATCH_GROUPS):
        score, id = rows[-1]["listed_at"], rows[-1]["id"]
        rows += _parts_of(tx, rows)
        live = source.live_among(tx, _all_members(rows))
        for row in rows:
            if ids := _members_of(row, live, set() if in_a_pair.isdisjoint(row["record_ids"]) else excluded):
                yield len(ids), row["score"], row["joins_at"]


def dismiss(tx: Tx, id: str, dismissal: Dismissal) -> list[NotDuplicate]:
    group = get_group(tx, id)
    source = sources.find(tx, group.kind)
    own_ids = source.own_ids(tx, dismissal.record_ids or ())
    outsiders = [own_ids.get(id, id) for id in dismissal.record_ids or ()]
    for index, record_id in enumerate(outsiders):
        if record_id not in group.record_ids:
            raise Invalid(f"record_ids.{index}", "is not in this group")
    return dismiss_as_seen(tx, source, id, group.record_ids, outsiders)


def dismiss_as_seen(tx: Tx, source: Source, id: str, seen: list[str], outsiders: list[str]) -> list[NotDuplicate]:
    """Acts on the live members that a person saw, whatever a scan has made of the group since.

    The outsiders do not belong with the rest. With none, or with no rest, no two belong together.
    """
    if not outsiders or set(seen) <= set(outsiders):
        return exclusions.remember(tx, source, combinations(seen, 2))
    row = _stored(tx, id) or {"group_id": id, "taken_out": None}
    members = _without_outsiders(seen, exclusions.pairs_among(tx, source, seen), row["taken_out"] or ())
    leaving, rest = [each for each in members if each in outsiders], [each for each in members if each not in outsiders]
    if not (leaving and rest):  # They have been taken out already.
        return []
    decisions = exclusions.take_out(tx, source, row["group_id"], leaving, rest)
    saved_groups.note_taken_out(tx, row["group_id"], leaving)
    return decisions


def _current(tx: Tx, id: str) -> Group | None:
    row = _stored(tx, id)
    current = _current_groups(tx, sources.find(tx, row["kind"]), [row]) if row else []
    return Group.model_validate(current[0]) if current else None


def _stored(tx: Tx, id: str) -> Row | None:
    ours = without_index(in_workspace("g"))
    return tx.row(f"{_GROUPS} AND g.id = %(id)s AND {ours} UNION ALL {_PARTS} AND p.id = %(id)s AND {ours}", id=id)


def _parts_of(tx: Tx, rows: list[Row]) -> list[Row]:
    ids = [row["group_id"] for row in rows]
    return tx.rows(f"{_PARTS} AND p.group_id = {any_of('ids')}", ids=Json(ids)) if ids else []


def _current_groups(tx: Tx, source: Source, rows: list[Row], listing_id: str = "") -> list[Row]:
    """The groups that still have two members. The others are deleted, so that later lists need not skip them."""
    names, members = _members_today(tx, source, rows)
    today = list(zip(rows, members, strict=True))
    if obsolete := [row["id"] for row, ids in today if not ids and row["id"] == row["group_id"]]:
        tx.delete_unlocked("duplicate_groups", "id", "id = ANY(%(ids)s)", ids=obsolete)

    parts: dict[str, list[Row]] = defaultdict(list)
    for part in _parts_of(tx, [row for row, ids in today if 0 < len(ids) < len(row["record_ids"])]):
        parts[part["group_id"]].append(part)
    current = []
    for row, ids in today:
        if ids:
            # Once its doubtful members have left, a group is as sure as the part that holds the rest.
            holding_all = [part for part in parts[row["group_id"]] if set(ids) <= set(part["record_ids"])]
            surest = max([row, *holding_all], key=itemgetter("score"))
            shown = {"record_ids": ids, "names": [names[id] for id in ids], "survivor_id": ids[0]}
            judged = {"score": surest["score"], "reasons": surest["reasons"], "has_more": OVERFLOWS in row["reasons"]}
            current.append(row | shown | judged | {"cursor": f"{listing_id}.{float(row['listed_at'])}.{row['id']}"})
    return survivors.put_first(tx, source, current)


def _members_today(tx: Tx, source: Source, rows: list[Row]) -> tuple[dict[str, str], list[list[str]]]:
    """The names of the live records, and each group's members."""
    names = source.names(tx, _all_members(rows))
    excluded = exclusions.pairs_among(tx, source, list(names))
    return names, [_members_of(row, names, excluded) for row in rows]


def _all_members(rows: list[Row]) -> list[str]:
    return list({id for row in rows for id in row["record_ids"]})


def _members_of(row: Row, live: Collection[str], excluded: set[exclusions.Pair]) -> list[str]:
    """A group that is down to one has none."""
    ids = _without_outsiders([id for id in row["record_ids"] if id in live], excluded, row["taken_out"] or ())
    return ids if len(ids) > 1 else []


def _without_outsiders(ids: list[str], excluded: set[exclusions.Pair], taken_out: Collection[str]) -> list[str]:
    """Drops those that were taken out, and then the member with the most exclusions, until no excluded pair is left.

    One that was taken out comes back once all its pairs with the rest have been forgotten.
    """
    rest = [id for id in ids if id not in taken_out]
    ids = [id for id in ids if id not in taken_out or not any((id, other) in excluded for other in rest)]
    while excluded and ids:
        conflicts = {id: sum((id, other) in excluded for other in ids) for id in reversed(ids)}
        outsider = max(conflicts, key=conflicts.__getitem__)
        if not conflicts[outsider]:
            break
        ids.remove(outsider)
    return ids
