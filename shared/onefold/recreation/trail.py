"""What the audit log tells of an absorbed record: its merge, the records that it had absorbed, and where it went."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from onefold.db import Row
from onefold.errors import Conflict
from onefold.records.models import Record
from onefold.runtime import Tx

LATEST = "~"  # It sorts after every id.


class Snapshot(NamedTuple):
    record: Record
    audit_id: str


@dataclass
class PastMerge:
    """A `merge.succeeded` entry."""

    audit_id: str
    survivor_id: str
    details: Row
    created_at: datetime

    @property
    def id(self) -> str:
        return str(self.details["merge_id"])

    @property
    def snapshots(self) -> dict[str, Snapshot]:
        """The survivor's first."""
        if "participants" not in self.details:
            raise Conflict(f"The snapshot of {self.id} has been erased, so nothing can be recreated.", code="erased")
        return {record["id"]: Snapshot(record, self.audit_id) for record in self.details["participants"]}

    def listed(self, tx: Tx, name: str) -> list[Any]:
        """One of the snapshot's lists, with its parts that are in other entries."""
        rest = tx.column(
            """SELECT details -> %(name)s FROM onefold.audit
               WHERE subject_id = %(id)s AND action IN ('merge.snapshot_continued', 'merge.links_moved')
                 AND details ->> 'merge_id' = %(merge)s""",
            name=name,
            id=self.survivor_id,
            merge=self.id,
        )
        return [each for part in (self.details.get(name), *rest) for each in part or ()]


@dataclass
class Trail:
    id: str
    merges: list[PastMerge]
    """The merge that absorbed it, and each later one of a record that had its data."""
    survivor_ids: list[str]
    """Each record that has had its data since, in order."""
    others: list[Snapshot] = field(default_factory=list)
    """The snapshots of all the other records whose data the last survivor has. That of the first survivor is first."""

    @property
    def merge(self) -> PastMerge:
        return self.merges[0]

    @property
    def snapshot(self) -> Snapshot:
        return self.merge.snapshots[self.id]

    @property
    def survivor_id(self) -> str:
        return self.survivor_ids[-1]


def follow(tx: Tx, id: str, until: str | None = None, before: str = LATEST) -> Trail:
    """The caller knows that the id was absorbed in this workspace. The trail ends at a live record, or `until` one.

    `before` is the id of an audit entry, from which on merges do not count.
    """
    trail, carrier, since = Trail(id, [], []), id, ""
    while carrier != until and (merge := _merge_that_absorbed(tx, carrier)):
        if carrier != id and (new_id := recreated(tx, [carrier]).get(carrier)):
            carrier, since = new_id, ""  # A survivor that was absorbed in turn, and has been recreated with the data.
        else:
            _add(tx, trail, merge, carrier)
            carrier, since = merge.survivor_id, merge.audit_id
        trail.survivor_ids.append(carrier)
        for later in merges_into(tx, [carrier], since, before):
            _add(tx, trail, later, carrier)
    return trail


def family_of(tx: Tx, id: str, before: str = LATEST) -> tuple[list[str], list[str]]:
    """The record and all that it absorbed or was made from; and apart from them, those recreated since."""
    family: list[str] = []
    left: list[str] = []
    generation = [id]
    while generation:
        family += generation
        absorbed = [
            each for merge in merges_into(tx, generation, before=before) for each in merge.details["absorbed_ids"]
        ]
        new_ids = recreated(tx, absorbed)
        left += new_ids
        origins = tx.column("SELECT id FROM onefold.recreations WHERE new_id = ANY(%(ids)s)", ids=generation)
        generation = [each for each in absorbed if each not in new_ids] + origins
    return family, left


def recreated(tx: Tx, ids: list[str]) -> dict[str, str]:
    """For each of these absorbed records that has been recreated, the new record's id."""
    rows = tx.rows("SELECT id, new_id FROM onefold.recreations WHERE id = ANY(%(ids)s)", ids=ids)
    return {row["id"]: row["new_id"] for row in rows}


def merges_into(tx: Tx, ids: list[str], since: str = "", before: str = LATEST) -> list[PastMerge]:
    rows = tx.rows(
        """SELECT entry.* FROM unnest(%(ids)s::text[]) AS survivor, LATERAL (
               SELECT id AS audit_id, subject_id AS survivor_id, details, created_at FROM onefold.audit
               WHERE subject_id = survivor AND action = 'merge.succeeded' AND id > %(since)s AND id < %(before)s
               OFFSET 0
           ) entry ORDER BY audit_id""",
        ids=ids,
        since=since,
        before=before,
    )
    return [PastMerge(**row) for row in rows]


def _merge_that_absorbed(tx: Tx, id: str) -> PastMerge | None:
    row = tx.row(
        """SELECT entry.id AS audit_id, entry.subject_id AS survivor_id, entry.details, entry.created_at
           FROM onefold.aliases a JOIN onefold.merges m ON m.id = a.merge_id
           JOIN onefold.audit entry ON (entry.workspace_id, entry.id) = (m.workspace_id, m.outcome ->> 'audit_id')
           WHERE a.id = %(id)s""",
        id=id,
    )
    return PastMerge(**row) if row else None


def _add(tx: Tx, trail: Trail, merge: PastMerge, carrier: str) -> None:
    """The `carrier` is the participant that had the record's data already."""
    left_out = {carrier, *recreated(tx, merge.details["absorbed_ids"])}
    trail.merges.append(merge)
    trail.others += (each for id, each in merge.snapshots.items() if id not in left_out)
