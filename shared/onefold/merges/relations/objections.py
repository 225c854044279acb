"""What moves nothing, and can only speak against a merge."""

from dataclasses import dataclass

import psycopg

from onefold.db import Row
from onefold.db.identifiers import escaped
from onefold.merges.group import Group
from onefold.merges.relations.base import Relation, Survey
from onefold.records import aliases, not_duplicates
from onefold.records.kinds import public_id
from onefold.runtime import Tx
from onefold.sources.base import Blocker, Source

REGISTERED_CHECKS = "SELECT function_name FROM onefold.merge_checks ORDER BY 1"


class Holds(Relation):
    """A hold on any participant blocks the merge."""

    name = "holds"

    def query(self, source: Source) -> str:
        return f"""SELECT {source.column} AS id, reason FROM onefold.holds WHERE {source.column} = ANY(%(stored_ids)s)
                   ORDER BY 1, 2"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        holds = ((public_id(group.source.name, row["id"]), row["reason"]) for row in rows)
        return Survey(
            blockers=[Blocker(code="hold", message=f"{id} is on hold: {why}", record_id=id) for id, why in holds]
        )


class NotDuplicates(Relation):
    """Decisions that two of the participants are not duplicates. A new one makes every earlier plan stale."""

    name = '"not a duplicate" decisions'

    def query(self, source: Source) -> str:
        return f"""SELECT {not_duplicates.COLUMNS} FROM onefold.not_duplicates
                   WHERE record_id = ANY({aliases.WITH_ALIASES})
                     AND onefold.resolve(other_record_id) = ANY(%(stored_ids)s)"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        """A decision about two records that have been merged in spite of it no longer counts."""
        in_force = sorted((row for row in rows if row["one"] != row["other"]), key=lambda row: row["id"])
        return Survey([row["id"] for row in in_force], not_duplicates=list(map(not_duplicates.from_row, in_force)))


@dataclass
class Check:
    """An SQL function that the database's owner has registered, which may refuse a merge."""

    name: str

    def refusal(self, tx: Tx, group: Group) -> str | None:
        """A function that fails, or no longer exists, refuses too."""
        call = f"SELECT {escaped(self.name)}(%(kind)s::text, %(survivor)s::text, %(absorbed)s::text[])::text"
        try:
            with tx.savepoint():
                reason: str | None = tx.value(call, kind=group.source.name, **group.parameters)
        except psycopg.DatabaseError as error:
            if isinstance(error, psycopg.OperationalError) or tx.connection.closed:
                raise
            reason = _without_values(error, group.source)
        return None if reason is None else f"{self.name} refuses: {reason}"


def _without_values(error: psycopg.DatabaseError, source: Source) -> str:
    """Postgres's own message may quote a value of the user's row, unless it is about a name or a right.

    The message of a RAISE may quote a hidden one, and so may any error inside a function that builds SQL from values.
    """
    is_raised = error.diag.source_function == "exec_stmt_raise"
    may_quote_hidden = source.hidden and (is_raised or error.diag.context)
    if not may_quote_hidden and (is_raised or (error.sqlstate or "").startswith("42")):
        return error.diag.message_primary or "it failed"
    return f"it failed with {type(error).__name__} ({error.sqlstate})"
