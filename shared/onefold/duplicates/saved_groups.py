"""Stores the groups that a scan found, with their parts. `groups` reads them."""

from collections.abc import Iterable

from onefold.db import Row
from onefold.db.conditions import in_workspace, without_index
from onefold.duplicates.matching.model import Proposal
from onefold.ids import new_id
from onefold.runtime import Tx
from onefold.sources.base import Source

_OF_KIND = f"{in_workspace()} AND kind = %(kind)s"


def add(tx: Tx, source: Source, scan_id: str, proposals: Iterable[Proposal]) -> None:
    shared = {"workspace_id": tx.workspace_id, "kind": source.name}
    by_id = {new_id("dup"): proposal for proposal in proposals}
    rows = (
        {"id": id, "scan_id": scan_id, "record_ids": ids, "score": score, "reasons": reasons, **shared}
        for id, (ids, score, reasons, _) in by_id.items()
    )
    tx.insert("duplicate_groups", rows)
    parts = (
        {"id": new_id("dup"), "group_id": id, "group_size": len(group.record_ids), **part._asdict(), **shared}
        for id, group in by_id.items()
        for part in group.parts
    )
    tx.insert("duplicate_parts", parts)


def delete(tx: Tx, source: Source, ids: list[str] | None = None) -> None:
    """These groups, or all of the kind."""
    chosen = _OF_KIND if ids is None else f"id = ANY(%(ids)s) AND {without_index(_OF_KIND)}"
    tx.run(f"DELETE FROM onefold.duplicate_groups WHERE {chosen}", kind=source.name, ids=ids)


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
