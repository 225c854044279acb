"""SQL functions that the database's owner has registered, each of which may refuse a merge."""

from dataclasses import dataclass

import psycopg

from onefold.merges.group import Group
from onefold.merges.relations.base import Relation
from onefold.records.references import escaped
from onefold.runtime import Tx

REGISTERED_CHECKS = "SELECT function_name FROM onefold.merge_checks ORDER BY 1"


@dataclass
class Check(Relation):
    name: str

    def refusal(self, tx: Tx, group: Group) -> str | None:
        """A function that fails, or no longer exists, refuses too."""
        call = f"SELECT {escaped(self.name)}(%(kind)s::text, %(survivor)s::text, %(absorbed)s::text[])::text"
        try:
            with tx.savepoint():
                reason: str | None = tx.value(call, kind=group.kind.name, **group.parameters)
        except psycopg.DatabaseError as error:
            if isinstance(error, psycopg.OperationalError) or tx.connection.closed:
                raise
            reason = _without_values(error)
        return None if reason is None else f"{self.name} refuses: {reason}"


def _without_values(error: psycopg.DatabaseError) -> str:
    """Postgres's own message may quote a value of the user's row, unless it is about a name or a right."""
    if error.diag.source_function == "exec_stmt_raise" or (error.sqlstate or "").startswith("42"):
        return error.diag.message_primary or "it failed"
    return f"it failed with {type(error).__name__} ({error.sqlstate})"
