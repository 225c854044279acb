"""Stores the groups that a scan found, with their parts. `groups` reads them.

Someone may be reviewing a group while a scan replaces it. So a group that has gained no member keeps its id, as does
a part that is unchanged. One that has gained a member gets a new id, since whoever dismisses the old one has not seen
that member. It notes the old id, by which a review can find it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from onefold.db import Row
from onefold.db.conditions import in_workspace, without_index
from onefold.duplicates.matching.model import Proposal
from onefold.ids import new_id
from onefold.runtime import Tx
from onefold.sources.base import Source

MAX_FORMER_IDS = 20

_OF_KIND = f"{in_workspace()} AND kind = %(kind)s"


def replace(
    tx: Tx, source: Source, scan_id: str, proposals: Iterable[Proposal], old_ids: list[str] | None = None
) -> None:
    """Stores the proposals in place of these groups, or of all of the kind."""
    old = delete(tx, source, old_ids)
    part_ids = {
        frozenset(group["record_ids"][at] for at in positions): id
        for group in old
        for id, positions in (group["parts"] or {}).items()
    }
    shared = {"workspace_id": tx.workspace_id, "kind": source.name}
    new = list(_with_ids(list(proposals), old))
    rows = (
        {"id": id, "scan_id": scan_id, "record_ids": ids, "score": score, "reasons": reasons, **shared}
        | {"former_ids": former_ids or None}
        for id, former_ids, (ids, score, reasons, _) in new
    )
    tx.insert("duplicate_groups", rows)
    parts = (
        {"id": part_ids.pop(frozenset(group.record_ids[at] for at in part.positions), None) or new_id("dup")}
        | {"group_id": id, "group_size": len(group.record_ids), **part._asdict(), **shared}
        for id, _, group in new
        for part in group.parts
    )
    tx.insert("duplicate_parts", parts)


def delete(tx: Tx, source: Source, ids: list[str] | None = None) -> list[Row]:
    """Deletes these groups, or all of the kind, and returns them."""
    chosen = _OF_KIND if ids is None else f"id = ANY(%(ids)s) AND {without_index(_OF_KIND)}"
    return tx.rows(
        f"""DELETE FROM onefold.duplicate_groups g WHERE {chosen}
            RETURNING id, record_ids, taken_out, former_ids, CASE WHEN cardinality(record_ids) > 2 THEN (
                SELECT json_object_agg(p.id, positions) FROM onefold.duplicate_parts p
                WHERE group_id = g.id AND group_size = cardinality(g.record_ids)
            ) END AS parts""",
        kind=source.name,
        ids=ids,
    )


def successor_of(tx: Tx, id: str) -> str | None:
    """The id of the group that a later scan put in this one's place."""
    successor: str | None = tx.value(
        f"""SELECT id FROM onefold.duplicate_groups
            WHERE former_ids @> ARRAY[%(id)s::text COLLATE "C"] AND {without_index(in_workspace())}""",
        id=id,
    )
    return successor


def note_taken_out(tx: Tx, id: str, record_ids: list[str]) -> None:
    tx.run(
        f"""UPDATE onefold.duplicate_groups
            SET taken_out = ARRAY(SELECT member FROM unnest(record_ids) member WHERE member = ANY(taken_out || %(ids)s))
            WHERE id = %(id)s AND {without_index(in_workspace())}""",
        id=id,
        ids=record_ids,
    )


def holding(tx: Tx, source: Source, record_ids: list[str]) -> list[Row]:
    """The id, stored members and reasons of each group that has one of these records."""
    return tx.rows(
        f"""SELECT DISTINCT id, record_ids, reasons FROM unnest(%(ids)s::text[]) member, LATERAL (
                SELECT id, record_ids, reasons FROM onefold.duplicate_groups
                WHERE record_ids @> ARRAY[member COLLATE "C"] AND {without_index(_OF_KIND)} OFFSET 0
            ) holding""",
        kind=source.name,
        ids=record_ids,
    )


def _with_ids(proposals: list[Proposal], old: list[Row]) -> Iterator[tuple[str, list[str], Proposal]]:
    """Each proposal with its id and its former ids. An old group is succeeded by the one that has most of it."""
    position_of = {id: position for position, each in enumerate(proposals) for id in each.record_ids} if old else {}
    kept: dict[int, str] = {}
    former: dict[int, list[str]] = {}
    for group in old:
        members = [id for id in group["record_ids"] if id not in (group["taken_out"] or ())]
        for position, shared in Counter(position_of[id] for id in members if id in position_of).most_common(1):
            ids = [group["id"], *(group["former_ids"] or ())]
            if shared == len(proposals[position].record_ids) and position not in kept:
                kept[position] = ids.pop(0)
            former[position] = [*former.get(position, ()), *ids][:MAX_FORMER_IDS]
    for position, proposal in enumerate(proposals):
        yield kept.get(position) or new_id("dup"), former.get(position, []), proposal
