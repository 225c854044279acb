"""Creating and editing records. Each function takes a batch, and a single write is a batch of one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from onefold.errors import Conflict, found
from onefold.records import links, locks, reads, store
from onefold.records.kinds import ORGANIZATION, RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

RELINKED_AT_ONCE = 2000


class Edit(NamedTuple):
    id: str
    fields: Record
    """Validated values, for only the fields to replace."""
    version: int | None = None


def create(tx: Tx, kind: RecordKind, batch: Sequence[Record]) -> list[Record]:
    """Takes what `RecordKind.validate` gives."""
    if any(map(links.linked_ids, batch)):
        locks.lock_hierarchy_shared(tx)
    changes = [store.creation(tx, kind, fields) for fields in links.resolved(tx, batch)]
    store.save(tx, kind, changes)
    return [change.after for change in changes if change.after]


def edit(tx: Tx, kind: RecordKind, edits: Sequence[Edit]) -> list[Record]:
    """Returns each record as it is afterwards. No two of the edits may lead to one record."""
    if any("parent_id" in each.fields for each in edits):
        locks.lock_hierarchy(tx)
    elif kind is ORGANIZATION or any("organizations" in each.fields for each in edits):
        locks.lock_hierarchy_shared(tx)
    batch = links.resolved(tx, [each.fields for each in edits])
    current = locks.lock(tx, kind, [each.id for each in edits])

    changes, records = [], []
    for each, fields in zip(edits, batch, strict=True):
        record = found(current.get(each.id), kind.name, each.id)
        _check_version(each, record)
        if change := store.update(tx, record, fields):
            changes.append(change)
        records.append(change.after if change and change.after else record)
    store.save(tx, kind, changes)
    _refuse_loops(tx, changes)
    return records


def relink(tx: Tx, kind: RecordKind, ids: Iterable[str], leads_to: Mapping[str, str | None], **facts: Any) -> int:
    """Points these records away from some organizations, at others or at none. The caller holds the hierarchy lock.

    Returns how many of the records still existed.
    """
    ids, existing = sorted(ids), 0
    for start in range(0, len(ids), RELINKED_AT_ONCE):
        locked = locks.lock_ids(tx, kind, ids[start : start + RELINKED_AT_ONCE], "NO KEY UPDATE")
        records = reads.load(tx, kind, locked).values()
        changes = (store.update(tx, record, links.redirected(record, leads_to), **facts) for record in records)
        store.save(tx, kind, [change for change in changes if change])
        existing += len(locked)
    return existing


def _check_version(edit: Edit, record: Record) -> None:
    if edit.id != record["id"] and edit.version != record["version"]:
        raise Conflict(
            f"{edit.id} was merged into {record['id']}. To edit that record, quote its version, {record['version']}.",
            code="merged",
            merged_into=record["id"],
        )
    if edit.version not in (None, record["version"]):
        raise Conflict(f"{edit.id} is at version {record['version']}, not {edit.version}.", code="version_conflict")


def _refuse_loops(tx: Tx, changes: list[store.Change]) -> None:
    """Checked on the written rows, so that a loop made by several edits of one batch is seen too."""
    for change in changes:
        parent_id = (
            change.after["parent_id"] if change.after and "parent_id" in change.facts["changed_fields"] else None
        )
        if parent_id and links.is_below(tx, parent_id, [change.id]):
            raise Conflict(f"With that parent, {change.id} would be above itself.", code="hierarchy_loop")
