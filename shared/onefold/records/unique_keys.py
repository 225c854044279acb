"""The unique keys and exclusion constraints of one of the user's tables, which a merge must not break."""

from dataclasses import dataclass

from onefold.db.identifiers import escaped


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
        if self.operators:
            return f"{self.clashes_between(rows, rows)} WHERE one.location < other.onefold_location"
        return f"""SELECT array_agg(onefold_location) FROM {self._constrained(rows)}
                   GROUP BY {escaped(", ".join(self.expressions))} HAVING count(*) > 1"""

    def clashes_between(self, rows: str, others: str) -> str:
        """SQL for the locations of each of the rows together with each of the others that it clashes with."""
        names = [f"onefold_{number}" for number, _ in enumerate(self.expressions)]
        operators = self.operators or ["="] * len(names)
        tests = " AND ".join(map("({}) {} one.{}".format, self.expressions, operators, names))
        # OFFSET 0 makes each row look up its clashes in the key's index. A plain join compares every pair.
        return f"""SELECT ARRAY[one.location, other.onefold_location] FROM (
                       SELECT onefold_location, {escaped(", ".join(self.expressions))} FROM {self._constrained(rows)}
                   ) one (location, {", ".join(names)}), LATERAL (
                       SELECT onefold_location FROM {self._constrained(others)} AND {escaped(tests)} OFFSET 0
                   ) other"""

    def _constrained(self, rows: str) -> str:
        return f"({rows}) merged WHERE {escaped(self.applies)}"


KEYS = """ARRAY(SELECT key FROM (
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
    WHERE indrelid = own.id AND (indisunique OR indisexclusion)
      AND (indexprs IS NOT NULL OR indpred IS NOT NULL OR EXISTS (
          SELECT FROM pg_attribute
          WHERE attrelid = indrelid AND attnum = ANY(indkey)
            AND (attname::text = ANY(own.columns) OR attgenerated <> '')
      ))
    ORDER BY 1
) key)"""
"""A subquery for the `Key`s of the table `own.id` that a change of its `own.columns` could break."""

GENERATED_COLUMNS = """ARRAY(
    SELECT '(' || pg_get_expr(adbin, adrelid) || ')::' || format_type(atttypid, atttypmod)
           || ' AS ' || quote_ident(attname)
    FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = own.id AND attgenerated <> ''
)"""
"""A subquery that gives, for each generated column of the table `own.id`, SQL that computes it from the others."""

PLAIN_COLUMNS = """ARRAY(
    SELECT attname FROM pg_attribute WHERE attrelid = own.id AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
)"""


def with_generated(generated_columns: list[str], rows: str) -> str:
    """SQL for rows that do not exist yet, with the columns that Postgres would compute for them."""
    return f"SELECT {escaped(', '.join(('*', *generated_columns)))} FROM ({rows}) changed"
