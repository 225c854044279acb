"""The records of one merge."""

from dataclasses import dataclass
from functools import cached_property

from onefold.records import references
from onefold.records.models import Record
from onefold.sources.base import Source


@dataclass(frozen=True)
class Group:
    source: Source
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

    @cached_property
    def stored_ids(self) -> list[str]:
        return self.source.stored_ids(self.ids)

    @property
    def survivor_id(self) -> str:
        return self.ids[0]

    @property
    def absorbed_ids(self) -> list[str]:
        return self.ids[1:]

    @cached_property
    def parameters(self) -> dict[str, object]:
        return parameters_with_stored_ids(self.source, self.ids)


def parameters_with_stored_ids(source: Source, ids: list[str]) -> dict[str, object]:
    """For a relation's SQL, which may also use %(stored_ids)s."""
    return references.parameters_of(ids) | {"stored_ids": source.stored_ids(ids)}
