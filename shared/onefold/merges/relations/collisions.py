"""Rows of a user's table that would break a unique key or an exclusion constraint once they point at the survivor."""

from collections import defaultdict
from dataclasses import dataclass

from onefold.db import Row
from onefold.db.identifiers import as_text, escaped, quoted
from onefold.merges.group import Group
from onefold.merges.relations.base import Survey
from onefold.records import unique_keys
from onefold.records.references import ReferencingTable
from onefold.records.unique_keys import Key
from onefold.runtime import Tx
from onefold.sources.base import Blocker

# A row's physical location identifies it even in a table with no primary key, and stays the same while it is locked.
LOCATION = "t.tableoid || ' ' || t.ctid"
AT_LOCATIONS = f"t.ctid = ANY(%(ctids)s::tid[]) AND {LOCATION} IN (SELECT unnest(%(locations)s::text[]))"


@dataclass
class Collisions:
    """One table's keys, and its policy: `keep` and `by_column` are as they were given to `register_policy`."""

    referencing: ReferencingTable
    keys: list[Key]
    columns: list[str]
    plain_columns: list[str]
    generated_columns: list[str]
    """For each generated column, SQL that computes it from the plain ones."""
    generated_keys: list[str]
    """The columns that only number the rows, by a sequence or at random."""
    keep: str | None
    by_column: str | None
    has_by_column: bool
    may_delete: bool

    def resolve(self, tx: Tx, group: Group, survey: Survey) -> None:
        """Adds to the survey the rows that must be dropped or, where that cannot be done, blockers."""
        clashes = self._all_clashes(tx, group)
        if clashes and group.locked:  # A row that will be dropped must stay the very row that was approved.
            rows = f"SELECT FROM {self.referencing.table} t WHERE {self.referencing.points_at('ids')} FOR UPDATE"
            tx.run(f"SELECT count(*) FROM ({rows}) locked", **group.parameters)
            clashes = self._all_clashes(tx, group)
        if not clashes:
            return
        if excluded := [(key, found) for key, found in clashes if key.operators]:
            # A policy chooses between duplicates. Rows that only overlap, like two bookings, are not duplicates.
            clashes, obstacle = excluded, "Change or remove one of them."
        elif self.referencing.holds_the_records:
            obstacle = "They are records themselves, so change one of them, or merge them first."
        elif self.by_column and not self.has_by_column:
            obstacle = f"Its policy goes by the column {self.by_column}, which is gone. Register the policy again."
        else:
            obstacle = self._drop_losers(tx, group, [locations for _, found in clashes for locations in found], survey)
        for key, _ in clashes if obstacle else ():
            message = f"Rows of {self.referencing.name} would collide on {key}. {obstacle}"
            survey.blockers.append(
                Blocker(code="unique_collision", message=message, table=self.referencing.name, key=key.name)
            )

    def drop(self, tx: Tx, survey: Survey) -> None:
        tx.run(f"DELETE FROM {self.referencing.table} t WHERE {AT_LOCATIONS}", **_locations(list(survey.dropped)))

    def _all_clashes(self, tx: Tx, group: Group) -> list[tuple[Key, list[list[str]]]]:
        table = self.referencing
        columns = ", ".join(f"{table.merged_value(each)} AS {quoted(each)}" for each in self.plain_columns)
        moved = f"""SELECT {LOCATION} AS onefold_location, t.tableoid, {columns}
                    FROM {table.table} t WHERE {table.points_at("ids")}"""
        merged = unique_keys.with_generated(self.generated_columns, moved)
        return [
            (key, found) for key in self.keys if (found := tx.column(key.clashes_among(merged), **group.parameters))
        ]

    def _drop_losers(self, tx: Tx, group: Group, clashes: list[list[str]], survey: Survey) -> str:
        """Returns the reason if it cannot. With no policy, a row may go only if the one that stays says the same."""
        rows = {
            row["location"]: row
            for row in self._by_preference(tx, group, [each for clash in clashes for each in clash])
        }
        if not self.keep and any(
            len({rows[each]["substance"] for each in clash if each in rows}) > 1 for clash in clashes
        ):
            return "No policy is registered to say which row stays. Add one with onefold.register_policy."
        losers = _losers(rows, clashes)
        if not (obstacle := self._cannot_drop(tx, [row["location"] for row in losers])):
            survey.dropped = {row["location"]: row["contents"] for row in losers}
            survey.moved -= sum(row["moves"] for row in losers)
        return obstacle

    def _by_preference(self, tx: Tx, group: Group, locations: list[str]) -> list[Row]:
        """Each value is read as its type's own text, from which the owner can restore it exactly."""
        moves = f"{self.referencing.points_at('absorbed')} IS TRUE"
        column = f"t.{quoted(self.by_column or '')}"
        first = {"survivor": moves, "absorbed": f"{moves} DESC", "highest": f"{column} DESC", "lowest": column}
        compared = (
            self.referencing.merged_value(each)
            for each in self.plain_columns
            if each not in self.generated_keys or each in self.referencing.columns
        )
        texts = ", ".join(f'{as_text(f"t.{quoted(each)}")} COLLATE "C"' for each in self.columns)
        return tx.rows(
            f"""SELECT {LOCATION} AS location, {moves} AS moves, ROW({", ".join(compared)})::text AS substance,
                       json_object(%(columns)s::text[], ARRAY[{texts}]) AS contents
                FROM {self.referencing.table} t WHERE {AT_LOCATIONS}
                ORDER BY {first[self.keep or "survivor"]} NULLS LAST, {moves}, ROW(t.*)::text""",
            columns=self.columns,
            **group.parameters,
            **_locations(locations),
        )

    def _cannot_drop(self, tx: Tx, locations: list[str]) -> str:
        """A dropped row must take no others with it, as it would through ON DELETE CASCADE."""
        if not self.may_delete:
            return "Onefold has no grant to delete from the table."
        for child in tx.rows(CHILD_TABLES, oid=self.referencing.oid):
            joined = f"{escaped(child['name'])} c JOIN {self.referencing.table} t ON {escaped(child['joins_on'])}"
            if not child["readable"] or tx.value(
                f"SELECT true FROM {joined} WHERE {AT_LOCATIONS} LIMIT 1", **_locations(locations)
            ):
                return f"Rows of {child['name']} may depend on a row that would be dropped."
        return ""


def collisions_from(referencing: ReferencingTable, found: Row) -> Collisions | None:
    """Takes what `COLLISIONS` found. None for a table with no key that a merge could break."""
    keys = [Key(**key) for key in found.pop("keys")]
    return Collisions(referencing, keys, **found) if keys else None


def _losers(rows: dict[str, Row], clashes: list[list[str]]) -> list[Row]:
    """Goes through the rows from the most preferred, and keeps each that clashes with none already kept."""
    clashes_of = defaultdict(set)
    for number, locations in enumerate(clashes):
        for location in locations:
            clashes_of[location].add(number)
    losers, decided = [], set[int]()
    for location, row in rows.items():
        if decided.isdisjoint(clashes_of[location]):
            decided |= clashes_of[location]
        else:
            losers.append(row)
    return losers


def _locations(locations: list[str]) -> dict[str, list[str]]:
    return {"locations": locations, "ctids": [location.split()[1] for location in locations]}


_GENERATED_KEYS = """ARRAY(
    SELECT attname FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = own.id AND (attidentity <> '' OR pg_get_expr(adbin, adrelid) ~* 'nextval|uuid|ulid')
      AND EXISTS (SELECT FROM pg_index WHERE indrelid = own.id AND indisunique AND attnum = ANY(indkey))
)"""

COLLISIONS = f"""
    SELECT json_build_object(
        'keys', {unique_keys.KEYS}, 'plain_columns', {unique_keys.PLAIN_COLUMNS},
        'generated_columns', {unique_keys.GENERATED_COLUMNS}, 'generated_keys', {_GENERATED_KEYS},
        'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = own.id AND attnum > 0 AND NOT attisdropped
                         ORDER BY attnum),
        'keep', keep, 'by_column', by_column, 'may_delete', has_table_privilege(own.id, 'DELETE'),
        'has_by_column', EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (own.id, by_column::name))
    )
    FROM (SELECT) one LEFT JOIN onefold.collision_policies ON table_id = own.id
"""
"""A subquery about the table `own.id`, whose columns `own.columns` point at records."""

CHILD_TABLES = """
    SELECT onefold.table_name(conrelid) AS name, onefold.is_readable(conrelid) AS readable, (
        SELECT string_agg('c.' || quote_ident(theirs.attname) || ' = t.' || quote_ident(own.attname), ' AND ')
        FROM unnest(conkey, confkey) AS pair (their_number, own_number)
        JOIN pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (conrelid, their_number)
        JOIN pg_attribute own ON (own.attrelid, own.attnum) = (confrelid, own_number)
    ) AS joins_on
    FROM pg_constraint
    WHERE confrelid IN (SELECT %(oid)s::oid UNION SELECT relid FROM pg_partition_tree(%(oid)s::oid))
"""
