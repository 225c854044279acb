"""Holds never move: one on any participant blocks the merge."""

from onefold.db import Row
from onefold.merges.group import Group
from onefold.merges.models import Blocker
from onefold.merges.relations.base import Relation, Survey
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx


class Holds(Relation):
    name = "holds"

    def query(self, kind: RecordKind) -> str:
        return f"SELECT {kind.column} AS id, reason FROM onefold.holds WHERE {kind.column} = ANY(%(ids)s) ORDER BY 1, 2"

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        messages = ((row["id"], f"{row['id']} is on hold: {row['reason']}") for row in rows)
        return Survey(blockers=[Blocker(code="hold", message=message, record_id=id) for id, message in messages])
