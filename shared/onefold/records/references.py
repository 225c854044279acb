"""Finds the user's tables that point at a kind of record, and writes the SQL that finds and moves their rows.

That SQL is about a row `t`. Ids come as text, and are cast to the column's type so that its index can be used.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from onefold.db import Row
from onefold.db.identifiers import escaped, quoted
from onefold.records import table_locks
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx


class Target(NamedTuple):
    """The table that holds a kind's records."""

    kind: str
    oid: int
    table: str
    """Ready to go into SQL, as is the `key_type`."""
    key: str = "id"
    key_type: str = "text"

    def has_key_in(self, parameter: str, row: str = "t") -> str:
        return f"{row}.{quoted(self.key)} = ANY(%({parameter})s::text[]::{self.key_type}[])"

    def has_key(self, parameter: str, row: str = "t") -> str:
        return f"{row}.{quoted(self.key)} = %({parameter})s::text::{self.key_type}"

    def select(self, columns: Sequence[str], where: str) -> str:
        """A subquery, in which the record is `r`."""
        return f"(SELECT {', '.join(f'r.{quoted(each)}' for each in columns)} FROM {self.table} r WHERE {where})"


@dataclass(frozen=True)
class Reference:
    """A foreign key or a registered column. Its `columns` hold the values of a record's `targets`."""

    target: Target
    columns: list[str]
    targets: list[str]
    only_where: str | None = None
    is_array: bool = False
    own_type: str | None = None
    """The type of a registered column's values, if it may differ from the key's."""
    is_registered: bool = False
    lost_column: str | None = None
    """A column that the registration needs, and that has since been renamed or dropped, or changed its type."""
    points_at_records: bool = True
    """False for a foreign key to memberships."""
    acts_on_update: bool = False
    """Whether the foreign key has an ON UPDATE other than NO ACTION."""

    @cached_property
    def key_column(self) -> str | None:
        """The column that holds the record's key. A foreign key to another unique key has none."""
        return dict(zip(self.targets, self.columns, strict=True)).get(self.target.key)

    def target_of(self, column: str) -> str:
        return self.targets[self.columns.index(column)]

    def points_at(self, parameter: str) -> str:
        """SQL that is true if the row points at any of the ids in the parameter."""
        wanted = self.target.has_key_in(parameter, "r")
        tests = [f"({escaped(self.only_where)})"] if self.only_where else []
        for column, target in zip(self.columns, self.targets, strict=True):
            value = f"t.{quoted(column)}"
            if column == self.key_column:
                tests.append(f"{value} {'&&' if self.is_array else '= ANY'} (%({parameter})s::text[]::{self._type}[])")
            else:
                # Beside the key, this only lets Postgres use an index that begins with, say, the tenant.
                or_null = f" OR {value} IS NULL" if self.key_column else ""
                tests.append(f"({value} = ANY(ARRAY{self.target.select([target], wanted)}){or_null})")
        if not self.key_column and len(self.columns) > 1:
            tests.append(f"({self._row}) IN {self.target.select(self.targets, wanted)}")
        return f"({' AND '.join(tests)})"

    def survivors_value(self, column: str) -> str:
        """SQL for what the column holds once the row points at the survivor."""
        if column != self.key_column:
            # A survivor with no such value yet will take another participant's, and rows that share one may collide.
            target = self.target_of(column)
            candidates = f"{self.target.has_key_in('ids', 'r')} AND r.{quoted(target)} IS NOT NULL"
            return self.target.select(
                [target], f"{candidates} ORDER BY {self.target.has_key('survivor', 'r')} DESC LIMIT 1"
            )
        survivor = f"%(survivor)s::text::{self._type}"
        if not self.is_array:
            return survivor
        # The survivor takes the place of the first participant, and the other participants go.
        return f"""ARRAY(
            SELECT CASE WHEN takes_part THEN {survivor} ELSE id END FROM (
                SELECT *, min(n) FILTER (WHERE takes_part) OVER () AS first
                FROM unnest(t.{quoted(column)}) WITH ORDINALITY AS element (id, n),
                     LATERAL (SELECT id::text = ANY(%(ids)s::text[])) AS test (takes_part)
            ) elements WHERE takes_part IS NOT TRUE OR n = first ORDER BY n
        )"""

    def participants(self) -> str:
        """SQL for a value that says which of the `ids` the row points at, and nothing about any other record."""
        if self.is_array:
            return f"ARRAY(SELECT id FROM unnest({self._row}::text[]) id WHERE id = ANY(%(ids)s::text[]))"
        if self.key_column and not self.only_where:
            return f"array_position(%(ids)s::text[], t.{quoted(self.key_column)}::text)"
        return f"CASE WHEN {self.points_at('ids')} THEN ROW({self._row})::text END"

    def key_pointed_at(self) -> str:
        """SQL for the key, as text, of the one record that the row points at."""
        if self.is_registered:
            return f"CASE WHEN ({escaped(self.only_where or 'true')}) THEN {self._row}::text END"
        targets = ", ".join(f"r.{quoted(each)}" for each in self.targets)
        return f"{self.target.select([self.target.key], f'({targets}) = ({self._row})')}::text"

    @property
    def _row(self) -> str:
        return ", ".join(f"t.{quoted(each)}" for each in self.columns)

    @property
    def _type(self) -> str:
        return escaped(self.own_type) if self.own_type else self.target.key_type


@dataclass(frozen=True)
class ReferencingTable:
    """A table, with its references to one kind of record."""

    oid: int
    name: str
    """Quoted where it needs to be, and with its schema."""
    references: list[Reference]
    problem: str | None = None
    """If we cannot know which of its rows point at a record, the reason."""
    has_triggers: bool = False

    @property
    def table(self) -> str:
        return escaped(self.name)

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for each in self.references for column in each.columns))

    @property
    def holds_the_records(self) -> bool:
        """Whether this is an adopted table that points at itself."""
        return self.oid == self.references[0].target.oid

    def points_at(self, parameter: str) -> str:
        """SQL that is true if the row points at any of the ids in the parameter, and is not itself one of the `ids`."""
        test = f"({' OR '.join(each.points_at(parameter) for each in self.references)})"
        if self.holds_the_records:
            return f"({test} AND ({self.references[0].target.has_key_in('ids')}) IS NOT TRUE)"
        return test

    def merged_value(self, column: str) -> str:
        """SQL for what any column of the row holds after the merge."""
        cases = " ".join(
            f"WHEN {each.points_at('absorbed')} THEN {each.survivors_value(column)}"
            for each in self.references
            if column in each.columns
        )
        return f"CASE {cases} ELSE t.{quoted(column)} END" if cases else f"t.{quoted(column)}"

    def assignments(self) -> str:
        return ", ".join(f"{quoted(column)} = {self.merged_value(column)}" for column in self.columns)


def target_of(kind: RecordKind) -> Target:
    return Target(kind.name, -1, f"onefold.{kind.plural}")


def parameters_of(ids: list[str]) -> dict[str, Any]:
    """For SQL about a merge that uses %(ids)s, %(survivor)s and %(absorbed)s. The survivor's id is the first."""
    return {"ids": ids, "survivor": ids[0], "absorbed": ids[1:]}


def block_new_foreign_keys(kind: RecordKind) -> str:
    """SQL after which no table gains a foreign key to this kind, until the transaction ends."""
    return f"LOCK onefold.{kind.plural} IN ROW EXCLUSIVE MODE"


def find(tx: Tx, target: Target) -> list[ReferencingTable]:
    rows = tx.rows(
        """SELECT table_id::oid::bigint AS oid, onefold.table_name(table_id) AS name,
                  onefold.is_readable(table_id) AS readable, onefold.has_triggers(table_id) AS has_triggers,
                  json_agg(reference ORDER BY quote_ident(reference -> 'columns' ->> 0) COLLATE "C", reference) AS found
           FROM onefold.references_to(%(kind)s) GROUP BY table_id ORDER BY onefold.table_name(table_id) COLLATE "C" """,
        kind=target.kind,
    )
    return [_referencing_table(target, **row) for row in rows]


def obstacle_to_removal(tx: Tx, tables: list[ReferencingTable], ids: list[str]) -> str | None:
    """Why these records cannot be removed without losing or orphaning one of the user's rows, if they cannot."""
    if problem := next((each.problem for each in tables if each.problem), None):
        return problem
    table_locks.lock(tx, [each.oid for each in tables], for_writing=True)  # A removal may cascade.
    name = tx.value(f"SELECT {first_pointing_at_absorbed(tables)}", absorbed=ids, ids=ids) if tables else None
    return name and f"Rows of {name} point at the record."


def first_pointing_at_absorbed(tables: list[ReferencingTable]) -> str:
    """SQL for the name of the first of the tables in which a row points at one of the `absorbed` ids, or null."""
    cases = " ".join(
        f"WHEN EXISTS (SELECT FROM {each.table} t WHERE {each.points_at('absorbed')}) "
        f"THEN onefold.table_name({each.oid})"
        for each in tables
    )
    return f"CASE {cases} END"


def _referencing_table(
    target: Target, oid: int, name: str, readable: bool, has_triggers: bool, found: list[Row]
) -> ReferencingTable:
    references, problem = [Reference(target, **each) for each in found], None
    is_ours = target.oid < 0
    if not readable:
        problem = f"Onefold cannot read every row of {name}, because of its grants or its row security."
    elif lost_column := next((each.lost_column for each in references if each.lost_column), None):
        problem = (
            f"The registered column {lost_column} of {name} was renamed or dropped, or can no longer hold an id. "
            "Unregister it, and register any column that has taken its place."
        )
    elif is_ours and not all(each.points_at_records and each.key_column for each in references):
        problem = f"{name} has a foreign key to something other than a record's id."
    return ReferencingTable(oid, name, references, problem, has_triggers)
