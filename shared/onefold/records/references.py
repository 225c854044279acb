"""Finds the user's own tables that point at records, in Postgres's catalog."""

from dataclasses import dataclass

from onefold.db import Row
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx

OUR_TABLES = ("holds", "memberships", "notes", "organizations", "tasks")
"""The tables of ours with a foreign key to a record. Deleting and merging deal with each of them by name."""


@dataclass(frozen=True)
class Reference:
    """A table, with its columns that point at one kind of record."""

    oid: int
    name: str
    """Quoted and with its schema, as are the columns, so both can go into SQL once `escaped`."""
    columns: tuple[str, ...]
    problem: str | None = None
    """If we cannot know which of its rows point at a record, the reason."""

    @property
    def table(self) -> str:
        return escaped(self.name)

    def points_at(self, parameter: str) -> str:
        """SQL that is true for a row `t` that points at any of the ids in the parameter."""
        return "(" + " OR ".join(f"t.{escaped(each)} = ANY(%({parameter})s::text[])" for each in self.columns) + ")"


def escaped(sql: str) -> str:
    """Text from the catalog may hold a percent sign, which would be read as a parameter."""
    return sql.replace("%", "%%")


def is_readable(table: str) -> str:
    """SQL that says whether we see every row of the table in this alias of pg_class."""
    return f"""(has_schema_privilege({table}.relnamespace, 'USAGE') AND has_table_privilege({table}.oid, 'SELECT')
                AND NOT row_security_active({table}.oid))"""


def block_new_foreign_keys(kind: RecordKind) -> str:
    """SQL after which no table gains a foreign key to this kind, until the transaction ends."""
    return f"LOCK onefold.{kind.plural} IN ROW EXCLUSIVE MODE"


FIND = f"""
    SELECT coalesce(json_agg(found ORDER BY name), '[]') FROM (
        SELECT c.oid::bigint, c.relnamespace::regnamespace || '.' || quote_ident(c.relname) AS name,
               {is_readable("c")} AS readable, array_agg(DISTINCT quote_ident(r.column_name)) AS columns,
               quote_ident(onefold.lost_column(c.oid, %(kind)s)) AS lost_column
        FROM onefold.record_references r JOIN pg_class c ON c.oid = r.table_id
        WHERE r.kind = %(kind)s AND r.table_id NOT IN ({", ".join(f"'onefold.{t}'::regclass" for t in OUR_TABLES)})
        GROUP BY c.oid, 2, 3
    ) found
"""


def find(tx: Tx, kind: RecordKind) -> list[Reference]:
    return from_rows(tx.value(FIND, kind=kind.name))


def from_rows(found: list[Row]) -> list[Reference]:
    return [_reference(**row) for row in found]


def obstacle_to_removal(tx: Tx, references: list[Reference], ids: list[str]) -> str | None:
    """Why these records cannot be removed without losing or orphaning one of the user's rows, if they cannot."""
    if problem := next((each.problem for each in references if each.problem), None):
        return problem
    cases = " ".join(
        f"WHEN EXISTS (SELECT FROM {each.table} t WHERE {each.points_at('ids')}) THEN {number}"
        for number, each in enumerate(references)
    )
    first = tx.value(f"SELECT CASE {cases} END", ids=ids) if references else None
    return None if first is None else f"Rows of {references[first].name} point at the record."


def _reference(oid: int, name: str, readable: bool, columns: list[str | None], lost_column: str | None) -> Reference:
    problem = None
    if not readable:
        problem = f"Onefold cannot read every row of {name}, because of its grants or its row security."
    elif lost_column:
        problem = (
            f"The registered column {lost_column} of {name} was renamed or dropped, or no longer holds text. "
            "Unregister it, and register any column that has taken its place."
        )
    elif None in columns:
        problem = f"{name} has a foreign key to something other than a record's id."
    return Reference(oid, name, tuple(filter(None, columns)), problem)
