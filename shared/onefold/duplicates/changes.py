"""A scan of the changes: it groups the records written since the last scan, and leaves the other groups as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

from onefold.duplicates import exclusions, indexing, key_index, neighbours, saved_groups, saved_model
from onefold.duplicates.checkpoints import Progress
from onefold.duplicates.engine.scan import regroup
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.matching.model import CONTESTED, Proposal
from onefold.duplicates.subjects import Reader
from onefold.runtime import Tx

#: So few changes are always checked by themselves.
FEW = 200
#: Past this share of the records a full scan is quicker.
MOST_AT_ONCE = 1 / 50
#: A scan of the changes is a single step, which has time for this many changes, and for a view of this many rows.
MAX_CHANGES, MAX_VIEW_ROWS = 16_000, 5_000_000
#: Past this share, over all the scans since the full one, what that one learned is out of date.
MOST_IN_ALL = 1 / 4


class Regrouped(NamedTuple):
    #: The stored groups that the new ones replace.
    old_ids: list[str]
    groups: list[Proposal]


def changed_ids(tx: Tx, reader: Reader, progress: Progress) -> list[str] | None:
    """The records written since the last scan, or None if it is time for a full one."""
    model, _ = saved_model.load(tx, reader.source, reader.profile, ())
    left = max(FEW, model.records * MOST_IN_ALL) - progress.changes
    most = int(min(max(FEW, model.records * MOST_AT_ONCE), left, MAX_CHANGES))
    ids = reader.source.changed_since(tx, progress.checkpoint, most + 1)
    if ids is not None and reader.source.is_read_through_view:
        ids = list(islice(_changed_in_view(tx, reader), most + 1)) if model.records <= MAX_VIEW_ROWS else None
    return None if ids is None or len(ids) > most else ids


def _changed_in_view(tx: Tx, reader: Reader) -> Iterator[str]:
    """A write to any table may change what a view gives, so all of it is read and held against the last scan's."""
    for page in reader.pages(tx):
        yield from key_index.with_other_fingerprints(tx, reader.source, indexing.fingerprints(page))


def regroup_around(tx: Tx, reader: Reader, scan_id: str, changed: list[str]) -> Regrouped:
    """A record that joins a group, or leaves one, bears on all its members, so the whole group is formed again.

    A record that comes into a group may fit another as well, so its own neighbours are looked up in their turn.
    """
    area, affected, found = _Neighbourhood(tx, reader), set(changed), []
    if changed:
        tx.clean_gin_indexes("duplicate_groups")
    area.load(affected)
    area.index(scan_id, changed)  # First, so that the changed records find one another too.
    unseen = set(changed)
    while unseen:
        area.look_up(unseen)
        found = area.regroup()
        affected = _connected(affected, [*area.stored.values(), *(group.record_ids for group in found)])
        unseen = affected - area.looked_up - area.settled
    return Regrouped(
        [id for id, members in area.stored.items() if not affected.isdisjoint(members)],
        [group for group in found if not affected.isdisjoint(group.record_ids)],
    )


@dataclass
class _Neighbourhood:
    """The records that have been read, the pairs among them that are worth comparing, and their stored groups."""

    tx: Tx
    reader: Reader
    subjects: dict[str, Subject] = field(default_factory=dict)
    pairs: set[tuple[str, str]] = field(default_factory=set)
    stored: dict[str, list[str]] = field(default_factory=dict)
    looked_up: set[str] = field(default_factory=set)
    #: The members of stored groups for which the last scan found no rival.
    settled: set[str] = field(default_factory=set)

    def load(self, ids: set[str]) -> None:
        """Reads these records, and the others of their groups."""
        ids = ids - self.subjects.keys()
        for group in saved_groups.holding(self.tx, self.reader.source, list(ids)):
            self.stored[group["id"]] = members = group["record_ids"]
            self.pairs.update(combinations(members, 2))
            self.settled.update(() if CONTESTED in group["reasons"] else members)
            ids.update(members)
        self.subjects |= {each.id: each for each in self.reader.load(self.tx, list(ids - self.subjects.keys()))}

    def index(self, scan_id: str, ids: list[str]) -> None:
        tx, source, profile = self.tx, self.reader.source, self.reader.profile
        if ids and (fields := indexing.indexed_fields(source, profile)):
            live = [self.subjects[id] for id in ids if id in self.subjects]
            table = Table(profile, live, fields=fields)
            table.count(saved_model.load(tx, source, profile, table.counted())[1])
            fingerprints = indexing.fingerprints(live) if source.is_read_through_view else {}
            key_index.delete(tx, tx.workspace_id, source.name, ids)
            key_index.add(tx, source, scan_id, indexing.entries(tx.workspace_id, source, table, fingerprints))

    def look_up(self, ids: set[str]) -> None:
        reader = self.reader
        live = [self.subjects[id] for id in sorted(ids) if id in self.subjects]
        near = neighbours.find(self.tx, reader.source, reader.profile, live)
        self.looked_up |= ids
        self.pairs |= {(id, other) for id, others in near.items() for other in others}
        self.load(set().union(*near.values()))

    def regroup(self) -> list[Proposal]:
        source, profile = self.reader.source, self.reader.profile
        # Oldest first where ids tell, as a full scan reads them, so that a tie gives the same survivor.
        subjects = [self.subjects[id] for id in sorted(self.subjects, key=lambda id: (len(id), id))]
        excluded = exclusions.pairs_among(self.tx, source, list(self.subjects))
        return regroup(profile, subjects, self.pairs, excluded, partial(saved_model.load, self.tx, source, profile))


def _connected(ids: set[str], groups_of_ids: list[list[str]]) -> set[str]:
    """These ids, and all that a chain of the groups leads to."""
    reached = set(ids)
    while more := {id for group in groups_of_ids if not reached.isdisjoint(group) for id in group} - reached:
        reached |= more
    return reached
