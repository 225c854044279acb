"""SQL functions that the database's owner has registered, each of which may refuse a merge."""

from dataclasses import dataclass

import psycopg

from onefold.merges.applications.base import Application
from onefold.merges.group import Group
from onefold.records.references import escaped
from onefold.runtime import Tx

REGISTERED_CHECKS = "SELECT function_name FROM onefold.merge_checks ORDER BY 1"


@dataclass
class Check(Application):
    name: str

    def refusal(self, tx: Tx, group: Group) -> str | None:
        """A function that fails, or is gone, has not accepted."""
        call = f"SELECT {escaped(self.name)}(%(kind)s::text, %(survivor)s::text, %(absorbed)s::text[])"
        try:
            with tx.savepoint():
                reason: str | None = tx.value(call, kind=group.kind.name, **group.parameters)
        except psycopg.DatabaseError as error:
            if isinstance(error, psycopg.OperationalError) or tx.connection.closed:
                raise
            reason = error.diag.message_primary or "it failed"
        return None if reason is None else f"{self.name} refuses: {reason}"
