"""Rows of a user's table that would break a unique key or an exclusion constraint once they point at the survivor."""

from collections import defaultdict
from dataclasses import dataclass

from onefold.db import Row
from onefold.merges.group import Group
from onefold.merges.models import Blocker
from onefold.merges.relations.base import Survey
from onefold.records.references import Reference, escaped, is_readable
from onefold.runtime import Tx

# A row's physical location identifies it even in a table with no primary key, and stays the same while it is locked.
LOCATION = "t.tableoid || ' ' || t.ctid"
AT_LOCATIONS = f"t.ctid = ANY(%(ctids)s::tid[]) AND {LOCATION} IN (SELECT unnest(%(locations)s::text[]))"


def survivors_value(column: str) -> str:
    """SQL for what a column of the row `t` holds after the merge."""
    value = f"t.{escaped(column)}"
    return f"CASE WHEN {value} = ANY(%(absorbed)s::text[]) THEN %(survivor)s ELSE {value} END"


@dataclass
class Key:
    name: str
    expressions: list[str]
    operators: list[str]
    """An exclusion constraint has one for each expression, and a unique key has none."""
    applies: str
    """SQL for the rows that the key constrains: those in a partial index, and as a rule those with no null in it."""

    def __str__(self) -> str:
        return f"the {'exclusion constraint' if self.operators else 'unique key'} {self.name}"

    def clashes_among(self, rows: str) -> str:
        """SQL for the clashes among these rows. A clash is the locations of some rows, of which only one can stay."""
        constrained, values = f"({rows}) merged WHERE {escaped(self.applies)}", escaped(", ".join(self.expressions))
        if not self.operators:
            return f"SELECT array_agg(onefold_location) FROM {constrained} GROUP BY {values} HAVING count(*) > 1"
        names = [f"onefold_{number}" for number, _ in enumerate(self.expressions)]
        tests = " AND ".join(map("({}) {} one.{}".format, self.expressions, self.operators, names))
        # OFFSET 0 makes each row look up its clashes in the constraint's index. A plain join compares every pair.
        return f"""SELECT ARRAY[one.location, other.onefold_location]
                   FROM (SELECT onefold_location, {values} FROM {constrained}) one (location, {", ".join(names)}),
                   LATERAL (
                       SELECT onefold_location FROM {constrained} AND {escaped(tests)} OFFSET 0
                   ) other WHERE one.location < other.onefold_location"""


@dataclass
class Collisions:
    """One table's keys, and its policy: `keep` and `by_column` are as they were given to `register_policy`."""

    reference: Reference
    keys: list[Key]
    plain_columns: list[str]
    generated_columns: list[str]
    """For each generated column, SQL that computes it from the plain ones."""
    keep: str | None
    by_column: str | None
    has_by_column: bool
    may_delete: bool

    def resolve(self, tx: Tx, group: Group, survey: Survey) -> None:
        """Adds to the survey the rows that the table's policy drops or, where that cannot be done, blockers."""
        if self.keep and group.locked:  # A row that will be dropped must stay the very row that was approved.
            rows = f"SELECT FROM {self.reference.table} t WHERE {self.reference.points_at('ids')} FOR UPDATE"
            tx.run(f"SELECT count(*) FROM ({rows}) locked", **group.parameters)
        clashes = [(key, found) for key in self.keys if (found := self._clashes(tx, group, key))]
        if not clashes:
            return
        obstacle = "No policy is registered to say which row stays."
        if excluded := [(key, found) for key, found in clashes if key.operators]:
            # A policy chooses between duplicates. Rows that only overlap, like two bookings, are not duplicates.
            clashes, obstacle = excluded, "Change or remove one of them."
        elif self.by_column and not self.has_by_column:
            obstacle = f"Its policy goes by the column {self.by_column}, which is gone. Register the policy again."
        elif self.keep:
            losers = self._losers(tx, group, [locations for _, found in clashes for locations in found])
            if not (obstacle := self._cannot_drop(tx, [row["location"] for row in losers])):
                survey.dropped = {row["location"]: row["contents"] for row in losers}
                survey.moved -= sum(row["moves"] for row in losers)
                return
        for key, _ in clashes:
            message = f"Rows of {self.reference.name} would collide on {key}. {obstacle}"
            survey.blockers.append(
                Blocker(code="unique_collision", message=message, table=self.reference.name, key=key.name)
            )

    def drop(self, tx: Tx, survey: Survey) -> None:
        tx.run(f"DELETE FROM {self.reference.table} t WHERE {AT_LOCATIONS}", **_locations(list(survey.dropped)))

    def _clashes(self, tx: Tx, group: Group, key: Key) -> list[list[str]]:
        columns = ", ".join(
            f"{survivors_value(each)} AS {escaped(each)}" if each in self.reference.columns else escaped(each)
            for each in self.plain_columns
        )
        merged = f"""SELECT {escaped(", ".join(("*", *self.generated_columns)))} FROM (
                         SELECT {LOCATION} AS onefold_location, t.tableoid, {columns}
                         FROM {self.reference.table} t WHERE {self.reference.points_at("ids")}
                     ) moved"""
        return tx.column(key.clashes_among(merged), **group.parameters)

    def _losers(self, tx: Tx, group: Group, clashes: list[list[str]]) -> list[Row]:
        """Goes through the rows from the most preferred, and keeps each that clashes with none already kept."""
        clashes_of = defaultdict(set)
        for number, locations in enumerate(clashes):
            for location in locations:
                clashes_of[location].add(number)
        losers, decided = [], set[int]()
        for row in self._by_preference(tx, group, list(clashes_of)):
            if decided.isdisjoint(clashes_of[row["location"]]):
                decided |= clashes_of[row["location"]]
            else:
                losers.append(row)
        return losers

    def _by_preference(self, tx: Tx, group: Group, locations: list[str]) -> list[Row]:
        """Each value is read as text, which keeps every digit of a number."""
        moves = f"{self.reference.points_at('absorbed')} IS TRUE"
        column = f"t.{escaped(self.by_column or '')}"
        first = {"survivor": moves, "absorbed": f"{moves} DESC", "highest": f"{column} DESC", "lowest": column}
        return tx.rows(
            f"""SELECT {LOCATION} AS location, {moves} AS moves,
                       (SELECT json_object_agg(key, value) FROM json_each_text(to_json(t.*))) AS contents
                FROM {self.reference.table} t WHERE {AT_LOCATIONS}
                ORDER BY {first[self.keep or ""]} NULLS LAST, {moves}, ROW(t.*)::text""",
            **group.parameters,
            **_locations(locations),
        )

    def _cannot_drop(self, tx: Tx, locations: list[str]) -> str:
        """A dropped row must take no others with it, as it would through ON DELETE CASCADE."""
        if not self.may_delete:
            return "Onefold has no grant to delete from the table."
        for child in tx.rows(CHILD_TABLES, oid=self.reference.oid):
            joined = f"{escaped(child['name'])} c JOIN {self.reference.table} t ON {escaped(child['joins_on'])}"
            if not child["readable"] or tx.value(
                f"SELECT true FROM {joined} WHERE {AT_LOCATIONS} LIMIT 1", **_locations(locations)
            ):
                return f"Rows of {child['name']} may depend on a row that the policy would drop."
        return ""


def collisions_from(reference: Reference, found: Row) -> Collisions | None:
    """Takes what `COLLISIONS` found. None for a table with no key that a merge could break."""
    keys = [Key(**key) for key in found.pop("keys")]
    return Collisions(reference, keys, **found) if keys else None


def _locations(locations: list[str]) -> dict[str, list[str]]:
    return {"locations": locations, "ctids": [location.split()[1] for location in locations]}


_KEYS = """
    SELECT relname::text AS name, expressions,
           ARRAY(
               SELECT 'OPERATOR(' || oprnamespace::regnamespace || '.' || oprname || ')'
               FROM pg_constraint, unnest(conexclop) WITH ORDINALITY AS op (id, n), pg_operator
               WHERE (conrelid, conindid) = (indrelid, indexrelid) AND pg_operator.oid = op.id ORDER BY n
           ) AS operators,
           concat_ws(' AND ', 'true', pg_get_expr(indpred, indrelid), CASE WHEN NOT indnullsnotdistinct
                     THEN 'num_nulls(' || array_to_string(expressions, ', ') || ') = 0' END) AS applies
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid, LATERAL (
        SELECT array_agg(pg_get_indexdef(indexrelid, n, false) ORDER BY n) AS expressions
        FROM generate_series(1, indnkeyatts) n
    ) parts
    WHERE indrelid = own.id AND (indisunique OR indisexclusion) AND (indexprs IS NOT NULL OR EXISTS (
        SELECT FROM pg_attribute
        WHERE attrelid = indrelid AND attnum = ANY(indkey)
          AND (quote_ident(attname) = ANY(own.columns) OR attgenerated <> '')
    ))
    ORDER BY 1
"""

COLLISIONS = f"""
    SELECT json_build_object(
        'keys', ARRAY(SELECT key FROM ({_KEYS}) key),
        'keep', keep, 'by_column', quote_ident(by_column), 'may_delete', has_table_privilege(own.id, 'DELETE'),
        'has_by_column', EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (own.id, by_column::name)),
        'plain_columns', ARRAY(
            SELECT quote_ident(attname) FROM pg_attribute
            WHERE attrelid = own.id AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        ),
        'generated_columns', ARRAY(
            SELECT '(' || pg_get_expr(adbin, adrelid) || ')::' || format_type(atttypid, atttypmod)
                   || ' AS ' || quote_ident(attname)
            FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = own.id AND attgenerated <> ''
        )
    )
    FROM (SELECT) one LEFT JOIN onefold.collision_policies ON table_id = own.id
"""
"""A subquery about the table `own.id`, whose columns `own.columns` point at records."""

CHILD_TABLES = f"""
    SELECT c.relnamespace::regnamespace || '.' || quote_ident(c.relname) AS name, {is_readable("c")} AS readable, (
        SELECT string_agg('c.' || quote_ident(theirs.attname) || ' = t.' || quote_ident(own.attname), ' AND ')
        FROM unnest(conkey, confkey) AS pair (their_number, own_number)
        JOIN pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (conrelid, their_number)
        JOIN pg_attribute own ON (own.attrelid, own.attnum) = (confrelid, own_number)
    ) AS joins_on
    FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
    WHERE confrelid IN (SELECT %(oid)s::oid UNION SELECT relid FROM pg_partition_tree(%(oid)s::oid))
"""
