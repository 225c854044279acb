"""Every writer takes locks in one order: the hierarchy lock, a merge's advisory locks, organizations, then contacts.

Several of one sort are taken by id.
"""

from collections.abc import Collection
from typing import Literal

from onefold.db.conditions import in_workspace, without_index
from onefold.db.senders import Reply
from onefold.records import reads
from onefold.records.kinds import RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

MERGING_KEY = "hashtextextended('onefold/' || id, 0)"

Strength = Literal["UPDATE", "NO KEY UPDATE", "KEY SHARE"]
"""UPDATE to remove a record, which keeps out new references; NO KEY UPDATE to edit it; KEY SHARE to point at it."""


def lock_hierarchy_shared(tx: Tx) -> None:
    """No organization of the workspace is merged, deleted or given another parent until the transaction ends."""
    tx.lock("structure", shared=True)


def lock_hierarchy(tx: Tx) -> None:
    """Such changes run one at a time, since two that are each sound could together make a loop."""
    tx.lock("structure")


def lock_for_merging(tx: Tx, kind: RecordKind, ids: Collection[str]) -> Reply:
    """Takes an advisory lock for each record, then locks the rows, and asks for the records.

    So a merge that must wait for another holds no row meanwhile. Postgres tests the first condition once, before it
    reads the table, which saves a statement in every merge.
    """
    return tx.ask(
        f"""{reads.SELECT[kind.name]}
            WHERE (SELECT count(pg_advisory_xact_lock({MERGING_KEY})) FROM unnest(%(ids)s::text[]) AS id) > 0
              AND r.id = ANY(%(ids)s) AND {without_index(in_workspace("r"))}
            ORDER BY r.id FOR UPDATE""",
        ids=sorted(ids),
    )


def lock_ids(tx: Tx, kind: RecordKind, ids: Collection[str], strength: Strength) -> list[str]:
    """Locks the records with exactly these ids, and returns the ids of those that exist."""
    return tx.column(
        f"""SELECT id FROM onefold.{kind.plural} r WHERE id = ANY(%(ids)s) AND {without_index(in_workspace("r"))}
            ORDER BY id FOR {strength}""",
        ids=list(ids),
    )


class _AbsorbedMeanwhile(Exception):
    pass


def lock(tx: Tx, kind: RecordKind, ids: Collection[str], strength: Strength = "NO KEY UPDATE") -> dict[str, Record]:
    """Locks and reads the record that each id leads to. An id that leads nowhere is left out."""
    leads_to = {id: id for id in ids}
    while leads_to:
        try:
            with tx.savepoint():
                locked = lock_ids(tx, kind, leads_to.values(), strength)
                missing = set(leads_to.values()).difference(locked)
                if missing and (survivors := reads.survivors(tx, missing)):
                    leads_to = {id: survivors.get(target, target) for id, target in leads_to.items()}
                    raise _AbsorbedMeanwhile  # Let go of everything, to take the new set in order.
        except _AbsorbedMeanwhile:
            continue
        # Read in a statement of its own: one that waited for a lock would see memberships from before the wait.
        records = reads.load(tx, kind, locked)
        return {id: records[target] for id, target in leads_to.items() if target in records}
    return {}
