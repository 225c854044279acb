"""The interface of a relation, with its methods in the order that a merge calls them."""

from dataclasses import dataclass, field
from typing import Any

from onefold.db import Row
from onefold.merges.group import Group
from onefold.merges.models import DroppedValue
from onefold.records.not_duplicates import NotDuplicate
from onefold.runtime import Tx
from onefold.sources.base import Blocker, Source


@dataclass
class Survey:
    """A relation's rows that point at the participants, and what merging would do to them."""

    identity: Any = None
    """Differs whenever a row is added, removed or pointed at another participant. It goes into the fingerprint."""
    moved: int = 0
    dropped: dict[Any, Row] = field(default_factory=dict)
    """The contents of each row that will be dropped, under a key by which the relation can find it again."""
    blockers: list[Blocker] = field(default_factory=list)
    dropped_values: list[DroppedValue] = field(default_factory=list)
    """The values that are lost with those rows, if the participants' own fields do not show them."""
    moved_links: list[Row] = field(default_factory=list)
    """The `id` of each record that links to an absorbed one, and which that is (`from`), for the snapshot."""
    not_duplicates: list[NotDuplicate] = field(default_factory=list)


class Relation:
    """One sort of data that points at records. It says what a merge would move, may block it, and then moves it."""

    name: str

    def query(self, source: Source) -> str | None:
        """SQL, with the group's parameters, for the rows that `survey` gets. All queries go in one round trip."""
        return None

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        return Survey()

    def visible_part(self, dropped_row: Row) -> Row:
        """The part of a dropped row that plans and the audit log may hold."""
        return dropped_row

    def apply(self, tx: Tx, group: Group, survey: Survey, merge_id: str) -> None:
        """Runs in the merge's transaction, while the absorbed records still exist."""

    def update(self, survey: Survey) -> str | None:
        """SQL, with the group's parameters, that moves its rows once every `apply` has run."""
        return None

    def confirm(self, tx: Tx, survey: Survey) -> None:
        """Runs just before the merge commits, and may still refuse."""
