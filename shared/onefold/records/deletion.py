"""Deleting a record, with everything of ours that belongs to it."""

from onefold.audit import AuditEntry, reading
from onefold.errors import Conflict, found
from onefold.records import attachments, locks, references, store, writes
from onefold.records.kinds import CONTACT, ORGANIZATION, RecordKind
from onefold.runtime import Tx

ERASED = "Erased"
"""What an erasure leaves in place of a text that may have named the person."""


def delete(tx: Tx, kind: RecordKind, id: str, **facts: bool) -> None:
    if kind is ORGANIZATION:
        locks.lock_hierarchy(tx)
    record = found(locks.lock(tx, kind, [id], "UPDATE").get(id), kind.name, id)
    if record["id"] != id:
        raise merged_away(id, record["id"])
    attachments.refuse_if_held(tx, attachments.Owner(id, kind.column, id))
    tx.run(references.block_new_foreign_keys(kind))
    if obstacle := references.obstacle_to_removal(tx, references.find(tx, references.target_of(kind)), [id]):
        raise Conflict(f"{id} cannot be deleted. {obstacle}", code="referenced")

    if kind is ORGANIZATION:
        _unlink(tx, id)
    for attachment in attachments.NOTE, attachments.TASK:
        tx.run(f"DELETE FROM onefold.{attachment.plural} WHERE {kind.column} = %(id)s", id=id)
    store.save(tx, kind, [store.deletion(record, **facts)])


def entry_of(tx: Tx, kind: RecordKind, id: str) -> AuditEntry | None:
    """The audit entry of the record's deletion, if it was deleted or absorbed."""
    return reading.latest(tx, id, f"{kind.name}.deleted")


def merged_away(id: str, survivor_id: str) -> Conflict:
    """A two-way sync that echoes the deletion of an absorbed record must not destroy the survivor."""
    return Conflict(f"{id} was merged into {survivor_id}.", code="merged", merged_into=survivor_id)


def _unlink(tx: Tx, id: str) -> None:
    """An organization's children and members outlive it."""
    children = tx.column("SELECT id FROM onefold.organizations WHERE parent_id = %(id)s", id=id)
    writes.relink(tx, ORGANIZATION, children, {id: None})
    members = tx.column("SELECT contact_id FROM onefold.memberships WHERE organization_id = %(id)s", id=id)
    writes.relink(tx, CONTACT, members, {id: None})
