"""The locks on records. Every writer takes them in one order, so that none can deadlock with another.

That order is the hierarchy lock, a merge's advisory locks, organizations, then contacts. Several of one sort are taken
by id. The hierarchy lock is one for each workspace, and its stored name is "structure".
"""

from collections.abc import Collection
from datetime import timedelta
from functools import partial
from typing import Literal

from onefold.db.conditions import in_workspace, without_index
from onefold.records import aliases, reads
from onefold.records.kinds import RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

LOCK_WAIT = timedelta(seconds=5)  # How long a merge waits for its participants.
MERGING_KEY = "hashtextextended('onefold/' || id, 0)"

Strength = Literal["UPDATE", "NO KEY UPDATE", "KEY SHARE"]
"""UPDATE to remove a record, which keeps out new references; NO KEY UPDATE to edit it; KEY SHARE to point at it."""


def lock_hierarchy_shared(tx: Tx) -> None:
    """No organization of the workspace is merged, deleted or given another parent until the transaction ends."""
    tx.lock("structure", shared=True)


def lock_hierarchy(tx: Tx) -> None:
    """For merging, deleting or moving an organization. Two such changes at once could together make a loop."""
    tx.lock("structure")


def for_merging(kind: RecordKind) -> str:
    """SQL that takes an advisory lock for each of the sorted `ids`, and only then locks and reads the records.

    So a merge that must wait for another holds no row meanwhile. Postgres tests the first condition once, before it
    reads the table, which saves a statement in every merge.
    """
    return f"""{reads.SELECT[kind.name]}
               WHERE (SELECT count(pg_advisory_xact_lock({MERGING_KEY})) FROM unnest(%(ids)s::text[]) AS id) > 0
                 AND r.id = ANY(%(ids)s) AND {without_index(in_workspace("r"))}
               ORDER BY r.id FOR UPDATE"""


def lock_ids(tx: Tx, kind: RecordKind, ids: Collection[str], strength: Strength) -> list[str]:
    """Locks the records with exactly these ids, and returns the ids of those that exist."""
    return reads.live_ids(tx, kind, ids, lock=f"FOR {strength}")


def lock(tx: Tx, kind: RecordKind, ids: Collection[str], strength: Strength = "NO KEY UPDATE") -> dict[str, Record]:
    """Locks and reads the record that each id leads to. An id that leads nowhere is left out."""
    if not ids:
        return {}
    with tx.savepoint() as unlock:
        # If a record was absorbed, all the locks are released, so that its survivor's is taken in the right order.
        leads_to = aliases.follow(tx, ids, partial(lock_ids, tx, kind, strength=strength), before_retry=unlock)
    # This is a statement of its own, because one that waited for a lock would see memberships from before the wait.
    records = reads.load(tx, kind, leads_to.values())
    return {id: records[target] for id, target in leads_to.items()}
