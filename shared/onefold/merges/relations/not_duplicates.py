"""Decisions that two of the participants are not duplicates. A new one makes every earlier plan stale."""

from onefold.db import Row
from onefold.merges.group import Group
from onefold.merges.relations.base import Application, Survey
from onefold.records import not_duplicates
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx


class NotDuplicates(Application):
    name = '"not a duplicate" decisions'

    def query(self, kind: RecordKind) -> str:
        return f"""SELECT {not_duplicates.COLUMNS} FROM onefold.not_duplicates
                   WHERE record_id = ANY({not_duplicates.WITH_ALIASES})
                     AND onefold.resolve(other_record_id) = ANY(%(ids)s)"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        """Two records that were merged all the same are no longer a pair."""
        standing = sorted((row for row in rows if row["one"] != row["other"]), key=lambda row: row["id"])
        return Survey([row["id"] for row in standing], not_duplicates=list(map(not_duplicates.from_row, standing)))
