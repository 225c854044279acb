"""A merge's snapshots, without the values of records that have been recreated since."""

from collections.abc import Iterator

from onefold.records.models import Record
from onefold.recreation import splitting, trail
from onefold.recreation.trail import Snapshot
from onefold.runtime import Tx
from onefold.sources.base import Source


class Snapshots:
    """After two wrong merges, the second's snapshot of the survivor still has what the first one brought."""

    def __init__(self, tx: Tx, source: Source) -> None:
        self._tx, self._source = tx, source
        self._known: dict[tuple[str, str], Record] = {}

    def own_part(self, snapshot: Snapshot) -> Record:
        record, audit_id = snapshot
        id = record["id"]
        if (id, audit_id) not in self._known:
            for recreated in trail.family_of(self._tx, id, before=audit_id)[1]:
                earlier = trail.follow(self._tx, recreated, until=id, before=audit_id)
                others = list(map(self.own_part, earlier.others))
                for values in earlier.snapshot.record, *self._merged_into(recreated):
                    record = record | splitting.without(self._source, record, values, others)
            self._known[id, audit_id] = record
        return self._known[id, audit_id]

    def _merged_into(self, id: str) -> Iterator[Record]:
        """A value that the record's own merges dropped can have reached its survivor, through another recreation."""
        family, recreated = trail.family_of(self._tx, id)
        for merge in trail.merges_into(self._tx, family):
            yield from (each.record for each in merge.snapshots.values())
        for each in recreated:
            yield from self._merged_into(each)
