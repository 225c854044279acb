"""An adopted table as the catalog has it now, with what was decided when it was adopted."""

import re
from dataclasses import dataclass
from functools import cached_property

from onefold.db.identifiers import as_text, escaped, quoted
from onefold.records import references, unique_keys
from onefold.records.kinds import KindName
from onefold.records.references import Reference, ReferencingTable, Target
from onefold.records.unique_keys import Key
from onefold.runtime import Tx

_TIME_OF_CHANGE = (
    r"(?:last|date)?(?:updated?|modified|changed|write)(?:at|on|date)?",
    r"(?:created?|inserted)(?:at|on|date)?",
)


@dataclass(frozen=True)
class Column:
    name: str
    field: str
    """Its name in records and events."""
    plain_name: str
    """Only its letters and digits, in lower case."""
    type: str
    element_type: str
    is_array: bool
    family: str
    required: bool
    computed: bool

    @property
    def sql(self) -> str:
        return f"t.{quoted(self.name)}"

    @property
    def as_text(self) -> str:
        return as_text(self.sql)


@dataclass
class Definition:
    kind: str
    oid: int
    name: str | None
    """The table's, with its schema. None if it was dropped."""
    is_readable: bool
    is_writable: bool
    key_column: str
    matched_as: KindName
    match_view: str | None
    view_columns: list[str]
    mapping: dict[str, str]
    visible: list[str]
    within_column: str | None
    mark_column: str | None
    marks_absorbed: bool
    is_unmarked: str
    events: bool
    columns: dict[str, Column]
    primary_key: list[str]
    keys: list[Key]
    plain_columns: list[str]
    generated_columns: list[str]
    is_inherited_from: bool
    has_triggers: bool
    """Of the user's own."""
    lacks_triggers: bool
    """Of Onefold's, as when a foreign key was added since the last sweep."""
    referencing: list[ReferencingTable]

    @cached_property
    def problem(self) -> str | None:
        """Why no row can be read, if that is so."""
        if not self.name:
            return f"The table that was adopted as {self.kind} has been dropped."
        if not self.is_readable:
            return f"Onefold cannot read every row of {self.name}, because of its grants or its row security."
        key = self.columns.get(self.key_column)
        if not key or key.family not in ("integer", "uuid", "text"):
            return self._lost(self.key_column, self.name)
        return None

    @cached_property
    def lost_column(self) -> str | None:
        """Says which column that was named at adoption is gone, if one is. Rows can then be read, but not merged."""
        if self.match_view and not self.view_columns:
            return f"The view {self.match_view} is gone, or cannot be read. Make it again, or adopt the table again."
        for name in self.mapped if self.match_view else ():
            if name not in self.view_columns:
                return self._lost(name, self.match_view)
        mark = self.columns.get(self.mark_column or "")
        if mark and self.marks_absorbed and (mark.is_array or mark.family not in ("boolean", "time")):
            return self._lost(mark.name, self.name)
        named = (*(() if self.match_view else self.mapped), self.within_column, self.mark_column)
        return next((self._lost(name, self.name) for name in named if name and name not in self.columns), None)

    @cached_property
    def mapped(self) -> dict[str, str]:
        return {column: field for column, field in self.mapping.items() if field != "ignore"}

    @cached_property
    def target(self) -> Target:
        """Integers of every size are compared as bigints, which uses their indexes and cannot overflow."""
        key = self.columns.get(self.key_column)
        key_type = "text" if not key else "bigint" if key.family == "integer" else escaped(key.element_type)
        return Target(self.kind, self.oid, escaped(self.name or ""), self.key_column, key_type)

    @property
    def table(self) -> str:
        return self.target.table

    @property
    def key(self) -> str:
        return f"t.{quoted(self.key_column)}"

    @cached_property
    def is_live(self) -> str:
        """SQL that is true for a row `t` that is a record."""
        unmarked = escaped(self.is_unmarked) if self.mark_column in self.columns else "true"
        return f"{self.key} IS NOT NULL AND {unmarked}"

    @cached_property
    def visible_columns(self) -> list[Column]:
        """A key that is called `id` is left out, since every record has its key as text under that name."""
        shown = (column for name, column in self.columns.items() if name in self.visible)
        return [column for column in shown if not column.name == self.key_column == "id"]

    @cached_property
    def merged_columns(self) -> dict[str, Column]:
        """By field. The others say which row this is and whose, or are computed, so the survivor keeps its own."""
        fixed = (self.key_column, *self.primary_key, self.within_column, self.mark_column)
        return {each.field: each for each in self.columns.values() if not each.computed and each.name not in fixed}

    @cached_property
    def self_references(self) -> list[Reference]:
        return [
            each
            for table in self.referencing
            if table.holds_the_records and not table.problem
            for each in table.references
        ]

    @cached_property
    def parent_references(self) -> list[Reference]:
        """Those by which a row points at one other row of this table."""
        return [each for each in self.self_references if not each.is_array]

    @cached_property
    def parent_fields(self) -> dict[str, int]:
        """The fields that say which row that is, each with its reference's position in `parent_references`."""
        return {
            self.columns[name].field: position
            for position, reference in enumerate(self.parent_references)
            for name in ([reference.key_column] if reference.key_column else reference.columns)
            if self.columns[name].field in self.merged_columns
        }

    @cached_property
    def time_column(self) -> Column | None:
        """The column that says when a row last changed or, failing that, when it was made."""
        times = [each for each in self.columns.values() if each.family == "time" and not each.is_array]
        return next((each for name in _TIME_OF_CHANGE for each in times if re.fullmatch(name, each.plain_name)), None)

    def _lost(self, column: str, table: str | None) -> str:
        return f"The column {column} of {table} was renamed or dropped, or changed its type. Adopt the table again."


def read(tx: Tx, kind: str) -> Definition:
    (row,) = tx.rows(
        f"""SELECT kind, coalesce(own.id, 0)::bigint AS oid, onefold.table_name(own.id) AS name,
                   onefold.is_readable(own.id) IS TRUE AS is_readable,
                   (has_table_privilege(own.id, 'UPDATE')
                    AND (marks_absorbed OR has_table_privilege(own.id, 'DELETE'))) IS TRUE AS is_writable,
                   key_column, matched_as, match_view, mapping, visible, within_column, mark_column, marks_absorbed,
                   onefold.is_unmarked(mark_column) AS is_unmarked, events,
                   ARRAY(SELECT name FROM onefold.table_columns
                         WHERE table_id = to_regclass(match_view) AND onefold.is_readable(table_id)) AS view_columns,
                   (SELECT json_agg(to_jsonb(c) - 'table_id' - 'position' ORDER BY position)
                    FROM onefold.table_columns c WHERE c.table_id = own.id) AS columns,
                   coalesce((SELECT onefold.column_names(own.id, conkey) FROM pg_constraint
                             WHERE conrelid = own.id AND contype = 'p'), '{{}}') AS primary_key,
                   to_json({unique_keys.KEYS}) AS keys, {unique_keys.PLAIN_COLUMNS} AS plain_columns,
                   {unique_keys.GENERATED_COLUMNS} AS generated_columns,
                   EXISTS (SELECT FROM onefold.missing_triggers(a)) AS lacks_triggers,
                   onefold.has_triggers(own.id) AS has_triggers,
                   EXISTS (SELECT FROM pg_inherits JOIN pg_class ON oid = inhrelid
                           WHERE inhparent = own.id AND NOT relispartition) AS is_inherited_from
            FROM onefold.adopted_tables a, LATERAL (
                SELECT a.table_id::oid, ARRAY(SELECT name FROM onefold.table_columns c WHERE c.table_id = a.table_id
                                              AND name <> key_column)
            ) AS own (id, columns)
            WHERE kind = %(kind)s""",
        kind=kind,
    )
    row["columns"] = {each["name"]: Column(**each) for each in row["columns"] or ()}
    row["keys"] = [Key(**key) for key in row["keys"]]
    definition = Definition(**row, referencing=[])
    definition.referencing = references.find(tx, definition.target)
    return definition
