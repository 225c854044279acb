"""A table whose rows move by having a column rewritten: our notes and tasks, and each of the user's own."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.identifiers import quoted
from onefold.merges.group import Group
from onefold.merges.relations.base import Relation, Survey
from onefold.merges.relations.collisions import COLLISIONS, Collisions, collisions_from
from onefold.records.attachments import NOTE, TASK
from onefold.records.kinds import RecordKind
from onefold.records.references import Reference, ReferencingTable, target_of
from onefold.runtime import Tx
from onefold.sources.base import Blocker, Source


@dataclass
class Table(Relation):
    name: str
    referencing: ReferencingTable
    primary_key: list[str]
    shown: list[str]
    """The columns by which a dropped row is named. The rest may be a password's hash."""
    writable: bool = True
    collisions: Collisions | None = None
    fingerprint_secret: str = ""

    def query(self, source: Source) -> str | None:
        """The rows' identities are summed as hashes, so a plan is the same size for ten rows or a million."""
        if self.referencing.problem:
            return None
        return f"""SELECT sum(hashtextextended(ROW({self._identity()})::text, 0))::text AS identity,
                          count(*) FILTER (WHERE {self.referencing.points_at("absorbed")}) AS moved
                   FROM {self.referencing.table} t WHERE {self.referencing.points_at("ids")}"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        if self.referencing.problem:
            return Survey(blockers=[self._inaccessible(self.referencing.problem)])
        survey = Survey(**rows[0])
        if survey.moved and not self.writable:
            survey.blockers.append(self._inaccessible(f"Onefold has no grant to change the rows of {self.name}."))
        elif survey.moved and self.collisions:
            self.collisions.resolve(tx, group, survey)
        if survey.dropped or (survey.identity and not self.primary_key):
            # The fingerprint covers hidden values, so without a secret it would confirm a guess at them.
            survey.identity = [self.fingerprint_secret, survey.identity]
        return survey

    def visible_part(self, dropped_row: Row) -> Row:
        return {name: dropped_row[name] for name in self.shown}

    def apply(self, tx: Tx, group: Group, survey: Survey, merge_id: str) -> None:
        if self.collisions and survey.dropped:
            self.collisions.drop(tx, survey)
            tx.run(
                """INSERT INTO onefold.dropped_rows (merge_id, subject_id, table_name, contents, created_at)
                   SELECT %(merge_id)s, %(survivor)s, %(table)s, json_array_elements(%(rows)s), %(now)s""",
                merge_id=merge_id,
                survivor=group.stored_ids[0],
                table=self.name,
                rows=Json(list(survey.dropped.values())),
            )

    def update(self, survey: Survey) -> str | None:
        return self._update if survey.moved else None

    def confirm(self, tx: Tx, survey: Survey) -> None:
        if survey.dropped:  # A write that is waiting for a dropped row would be lost.
            tx.run("SELECT onefold.yield_to_writers(%(locations)s, false)", locations=list(survey.dropped))

    @cached_property
    def _update(self) -> str:
        table = self.referencing
        return f"UPDATE {table.table} t SET {table.assignments()} WHERE {table.points_at('absorbed')}"

    def _identity(self) -> str:
        """SQL for a row's key and the participants that it points at.

        Its links to other records are left out, so that merging those does not make this plan stale.
        """
        if not self.primary_key:
            return "t.*"
        ends = dict.fromkeys(each.participants() for each in self.referencing.references)
        return ", ".join((*(f"t.{quoted(each)}" for each in self.primary_key), *ends))

    def _inaccessible(self, message: str) -> Blocker:
        return Blocker(code="table_inaccessible", message=message, table=self.name)


def attachment_tables(kind: RecordKind) -> list[Table]:
    references = [Reference(target_of(kind), [kind.column], ["id"])]
    return [
        Table(each.plural, ReferencingTable(0, f"onefold.{each.plural}", references), ["id"], [])
        for each in (NOTE, TASK)
    ]


def user_tables(tx: Tx, tables: list[ReferencingTable], hidden: Collection[str]) -> list[Table]:
    """Reads their keys, grants and policies in one statement."""
    if not tables:
        return []
    rows = tx.rows(
        f"""SELECT ARRAY(
                       SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid
                       WHERE conrelid = own.id AND contype = 'p' AND attnum = ANY(conkey) ORDER BY attnum
                   ) AS primary_key,
                   ARRAY(
                       SELECT unnest(onefold.column_names(conrelid, conkey)) FROM pg_constraint
                       WHERE conrelid = own.id AND contype = 'f'
                       INTERSECT SELECT name FROM onefold.table_columns WHERE table_id = own.id AND family <> 'text'
                   ) AS foreign_ids,
                   coalesce((
                       SELECT bool_and(has_column_privilege(attrelid, attnum, 'UPDATE')) FROM pg_attribute
                       WHERE attrelid = own.id AND attname::text = ANY(own.columns)
                   ), false) AS writable,
                   ({COLLISIONS}) AS collisions, onefold.fingerprint_secret() AS secret
            FROM json_to_recordset(%(tables)s) AS own (number int, id oid, columns text[]) ORDER BY number""",
        tables=Json([{"number": n, "id": each.oid, "columns": each.columns} for n, each in enumerate(tables)]),
    )
    return [
        Table(
            each.name,
            each,
            row["primary_key"],
            _shown(each, row, hidden),
            row["writable"],
            collisions_from(each, row["collisions"]),
            row["secret"],
        )
        for each, row in zip(tables, rows, strict=True)
    ]


def _shown(table: ReferencingTable, found: Row, hidden: Collection[str]) -> list[str]:
    """Its primary key or, without one, the columns that point at records.

    A column that copies any other of a record's values is left out, since that may be hidden, and so is one with the
    name of a hidden column, such as the tenant's. Unless the owner has registered a policy, and so asked for the key to
    be shown, so is every column that is not an id.
    """
    keys = [each.key_column for each in table.references if each.key_column]
    copies = {*table.columns, *hidden}.difference(keys, found["collisions"]["generated_keys"])
    ids = {*keys, *found["foreign_ids"], *found["collisions"]["generated_keys"]}
    has_policy = found["collisions"]["keep"]
    return [
        name for name in found["primary_key"] or table.columns if name not in copies and (has_policy or name in ids)
    ]


def forget_dropped_tables(tx: Tx) -> None:
    """A dropped table's registrations keep its oid, which after a restore could come to mean another table."""
    for registrations in "registered_columns", "collision_policies":
        tx.run(f"DELETE FROM onefold.{registrations} WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = table_id)")
