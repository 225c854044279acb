"""Everything that talks to Postgres directly. SQL always names the schema, so the user's search path stays theirs.

`connect` opens a connection, and `connections` keeps it in a pool. `queries` runs statements on it, with help from
`conditions` for shared SQL, `identifiers` for the user's names and `bulk` for COPY.
`migrate` applies the scripts in `migrations/`.
"""

from onefold.db.connect import Connection, Row
from onefold.db.connections import Database
from onefold.db.queries import Queries

__all__ = ["Connection", "Database", "Queries", "Row"]
