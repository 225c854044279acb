"""A table whose rows move by having a column rewritten: our notes and tasks, and each of the user's own."""

from dataclasses import dataclass

from psycopg.types.json import Json

from onefold.db import Row
from onefold.merges.group import Group
from onefold.merges.models import Blocker
from onefold.merges.relations.base import Relation, Survey
from onefold.merges.relations.collisions import COLLISIONS, Collisions, collisions_from, survivors_value
from onefold.records.kinds import RecordKind
from onefold.records.references import Reference, escaped
from onefold.runtime import Tx


@dataclass
class Table(Relation):
    name: str
    reference: Reference
    primary_key: tuple[str, ...]
    writable: bool = True
    collisions: Collisions | None = None
    fingerprint_secret: str = ""

    def query(self, kind: RecordKind) -> str | None:
        """The rows' identities are summed as hashes, so a plan is the same size for ten rows or a million."""
        if self.reference.problem:
            return None
        return f"""SELECT sum(hashtextextended(ROW({self._identity()})::text, 0))::text AS identity,
                          count(*) FILTER (WHERE {self.reference.points_at("absorbed")}) AS moved
                   FROM {self.reference.table} t WHERE {self.reference.points_at("ids")}"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        if self.reference.problem:
            return Survey(blockers=[self._inaccessible(self.reference.problem)])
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
        """Its primary key or, without one, the columns that point at records. The rest may be a password's hash."""
        return {name: dropped_row[name] for name in map(_unquoted, self.primary_key or self.reference.columns)}

    def apply(self, tx: Tx, group: Group, survey: Survey, merge_id: str) -> None:
        if self.collisions and survey.dropped:
            self.collisions.drop(tx, survey)
            tx.run(
                """INSERT INTO onefold.dropped_rows (merge_id, subject_id, table_name, contents, created_at)
                   SELECT %(merge_id)s, %(survivor)s, %(table)s, json_array_elements(%(rows)s), %(now)s""",
                merge_id=merge_id,
                survivor=group.survivor_id,
                table=self.name,
                rows=Json(list(survey.dropped.values())),
            )

    def update(self, survey: Survey) -> str | None:
        if not survey.moved:
            return None
        assignments = ", ".join(f"{escaped(column)} = {survivors_value(column)}" for column in self.reference.columns)
        return f"UPDATE {self.reference.table} t SET {assignments} WHERE {self.reference.points_at('absorbed')}"

    def _identity(self) -> str:
        """SQL for a row's key and the participants that it points at.

        Its links to other records are left out, so that merging those does not make this plan stale.
        """
        if not self.primary_key:
            return "t.*"
        ends = (f"array_position(%(ids)s::text[], t.{escaped(each)}::text)" for each in self.reference.columns)
        return ", ".join((*(f"t.{escaped(each)}" for each in self.primary_key), *ends))

    def _inaccessible(self, message: str) -> Blocker:
        return Blocker(code="table_inaccessible", message=message, table=self.name)


def user_tables(tx: Tx, references: list[Reference]) -> list[Table]:
    """Reads their keys, grants and policies in one statement."""
    if not references:
        return []
    rows = tx.rows(
        f"""SELECT ARRAY(
                       SELECT quote_ident(attname) FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid
                       WHERE conrelid = own.id AND contype = 'p' AND attnum = ANY(conkey) ORDER BY attnum
                   ) AS primary_key,
                   coalesce((
                       SELECT bool_and(has_column_privilege(attrelid, attnum, 'UPDATE')) FROM pg_attribute
                       WHERE attrelid = own.id AND quote_ident(attname) = ANY(own.columns)
                   ), false) AS writable,
                   ({COLLISIONS}) AS collisions, onefold.fingerprint_secret() AS secret
            FROM json_to_recordset(%(tables)s) AS own (number int, id oid, columns text[]) ORDER BY number""",
        tables=Json([{"number": n, "id": each.oid, "columns": each.columns} for n, each in enumerate(references)]),
    )
    return [
        Table(
            each.name,
            each,
            tuple(row["primary_key"]),
            row["writable"],
            collisions_from(each, row["collisions"]),
            row["secret"],
        )
        for each, row in zip(references, rows, strict=True)
    ]


def forget_dropped_tables(tx: Tx) -> None:
    """A dropped table's registrations keep its oid, which after a restore could come to mean another table."""
    for registrations in "registered_columns", "collision_policies":
        tx.run(f"DELETE FROM onefold.{registrations} WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = table_id)")


def _unquoted(column: str) -> str:
    return column[1:-1].replace('""', '"') if column.startswith('"') else column
