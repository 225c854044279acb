"""The records of one merge."""

from dataclasses import dataclass
from functools import cached_property

from onefold.records.kinds import RecordKind
from onefold.records.models import Record


@dataclass(frozen=True)
class Group:
    kind: RecordKind
    records: list[Record]
    """The survivor first."""
    locked: bool = False
    """True inside the merge's transaction, and false in a preview."""

    @property
    def survivor(self) -> Record:
        return self.records[0]

    @property
    def absorbed(self) -> list[Record]:
        return self.records[1:]

    @cached_property
    def ids(self) -> list[str]:
        return [record["id"] for record in self.records]

    @property
    def survivor_id(self) -> str:
        return self.ids[0]

    @property
    def absorbed_ids(self) -> list[str]:
        return self.ids[1:]

    @cached_property
    def parameters(self) -> dict[str, object]:
        """For SQL that uses %(ids)s, %(survivor)s and %(absorbed)s."""
        return {"ids": self.ids, "survivor": self.survivor_id, "absorbed": self.absorbed_ids}
