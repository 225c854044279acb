"""Aliases: the id of each absorbed record, with the id of the survivor that it leads to.

No alias leads to another, because a merge also repoints the aliases of the records that it absorbs. So one lookup in
`onefold.aliases` is always enough. Inside a statement, `onefold.resolve(id)` makes that same lookup.
All ids here are stored ids.
"""

from collections.abc import Callable, Collection, Iterable

from onefold.db.conditions import in_workspace
from onefold.runtime import Tx

_ALIASES = "SELECT id FROM onefold.aliases WHERE record_id = ANY(%(stored_ids)s)"

WITH_ALIASES = f"%(stored_ids)s::text[] || ARRAY({_ALIASES})"
"""SQL for an array of the live records' `stored_ids` and of every id that leads to one of them."""

SAVE = """new_aliases AS (
              INSERT INTO onefold.aliases (id, workspace_id, record_id, merge_id, created_at)
              SELECT unnest(%(absorbed)s::text[]), %(workspace)s, %(survivor)s, %(merge_id)s, %(now)s
          ), earlier_aliases AS (
              UPDATE onefold.aliases SET record_id = %(survivor)s WHERE record_id = ANY(%(absorbed)s)
          )"""
"""SQL for a merge's WITH clause, after which the `absorbed` ids and all their aliases lead to the `survivor`."""


def survivors(tx: Tx, ids: Iterable[str]) -> dict[str, str]:
    """For each of the ids that was absorbed, the id that it leads to. That record may have been deleted since."""
    rows = tx.rows(
        f"SELECT id, record_id FROM onefold.aliases WHERE id = ANY(%(ids)s) AND {in_workspace()}", ids=[*ids]
    )
    return {row["id"]: row["record_id"] for row in rows}


def aliases_of(tx: Tx, id: str) -> list[str]:
    return tx.column(f"{_ALIASES} AND {in_workspace()} ORDER BY id", stored_ids=[id])


def follow(
    tx: Tx,
    ids: Iterable[str],
    find_live: Callable[[Collection[str]], Iterable[str]],
    before_retry: Callable[[], None] = lambda: None,
    find_survivors: Callable[[Tx, Iterable[str]], dict[str, str]] = survivors,
) -> dict[str, str]:
    """For each id, the id of the live record that it leads to. An id that leads nowhere is left out.

    `find_live` says which of some ids are those of live records, and may lock them. It is asked again whenever one of
    them turns out to be absorbed, since a survivor can itself be absorbed while its lock is waited for.
    """
    leads_to = {id: id for id in ids}
    while True:
        live = set(find_live(leads_to.values()))
        missing = set(leads_to.values()) - live
        if not (missing and (absorbed := find_survivors(tx, missing))):
            return {id: target for id, target in leads_to.items() if target in live}
        leads_to = {id: absorbed.get(target, target) for id, target in leads_to.items()}
        before_retry()
