"""What every application is asked."""

from dataclasses import dataclass, field
from typing import Any

from onefold.db import Row
from onefold.merges.group import Group
from onefold.merges.models import Blocker, DroppedValue
from onefold.records.kinds import RecordKind
from onefold.records.not_duplicates import NotDuplicate
from onefold.runtime import Tx


@dataclass
class Survey:
    """An application's rows that point at the participants, and what merging would do to them."""

    identity: Any = None
    """Differs whenever a row is added, removed or pointed at another participant. It goes into the fingerprint."""
    moved: int = 0
    dropped: dict[Any, Row] = field(default_factory=dict)
    """The contents of each row that will go, by whatever the application finds it again with."""
    blockers: list[Blocker] = field(default_factory=list)
    dropped_values: list[DroppedValue] = field(default_factory=list)
    """What is lost with those rows, where the participants' own fields do not show it."""
    not_duplicates: list[NotDuplicate] = field(default_factory=list)


class Application:
    """Owns data that points at records. It lists what it would move, accepts or refuses, and does its part."""

    name: str

    def query(self, kind: RecordKind) -> str | None:
        """SQL, with the group's parameters, for the rows that `survey` gets. All queries go in one round trip."""
        return None

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        return Survey()

    def shown(self, dropped_row: Row) -> Row:
        """The part of a dropped row that plans and the audit log may hold."""
        return dropped_row

    def refusal(self, tx: Tx, group: Group) -> str | None:
        return None

    def apply(self, tx: Tx, group: Group, survey: Survey, merge_id: str) -> None:
        """Runs in the merge's transaction, while the absorbed records still exist."""

    def update(self, survey: Survey) -> str | None:
        """SQL, with the group's parameters, that moves its rows once every `apply` has run."""
        return None
