"""Connections, statements and migrations. SQL always names the schema, so the user's search path stays theirs."""

from onefold.db.connections import Database
from onefold.db.queries import Queries
from onefold.db.sessions import Connection, Row

__all__ = ["Connection", "Database", "Queries", "Row"]
