"""Decisions that two of the participants are not duplicates. A new one makes every earlier plan stale."""

from onefold.db import Row
from onefold.merges.group import Group
from onefold.merges.relations.base import Relation, Survey
from onefold.records import aliases, not_duplicates
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx


class NotDuplicates(Relation):
    name = '"not a duplicate" decisions'

    def query(self, kind: RecordKind) -> str:
        return f"""SELECT {not_duplicates.COLUMNS} FROM onefold.not_duplicates
                   WHERE record_id = ANY({aliases.WITH_ALIASES})
                     AND onefold.resolve(other_record_id) = ANY(%(ids)s)"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        """A decision about two records that have been merged in spite of it no longer counts."""
        in_force = sorted((row for row in rows if row["one"] != row["other"]), key=lambda row: row["id"])
        return Survey([row["id"] for row in in_force], not_duplicates=list(map(not_duplicates.from_row, in_force)))
