"""Writes a merge to an adopted table.

The absorbed rows go before the survivor is written, so that it can take their unique values. Each value is carried over
as the text that its own type writes and reads, which is exact for every type.
"""

from typing import cast

from onefold.db.identifiers import escaped, quoted
from onefold.errors import Invalid
from onefold.records import store, values
from onefold.records.kinds import stored_id
from onefold.records.models import Record
from onefold.records.references import Reference, ReferencingTable
from onefold.records.store import Change
from onefold.runtime import Tx
from onefold.sources.base import Result
from onefold.sources.tables import matching
from onefold.sources.tables.definition import Column, Definition
from onefold.sources.tables.locks import LIMIT_WAITS
from onefold.sources.tables.rows import NEW_VERSION, Rows, TableRow


def mark(table: Definition) -> str:
    """SQL for the value that marks an absorbed row."""
    column = table.columns[table.mark_column or ""]
    now = "(now() AT TIME ZONE 'UTC')" if "without" in column.element_type else "now()"
    return f"{'true' if column.family == 'boolean' else now}::{escaped(column.type)}"


def donor_of(result: Result, field: str) -> TableRow:
    """The row whose value of the field the survivor will have."""
    return cast(TableRow, result.records[result.ids.index(result.taken_from.get(field, result.ids[0]))])


def new_digest(table: Definition, result: Result, column: str) -> str | None:
    """The digest of the value that the survivor will have in a column. None for a null."""
    return donor_of(result, table.columns[column].field).digests[column]


def links_to_itself(table: Definition, result: Result) -> dict[str, Column]:
    """The fields by which the survivor will point at itself, each with the column whose value it then holds.

    A link between participants is emptied, unless it cannot be, or the survivor pointed at itself already.
    """
    links = {}
    for field, position in table.parent_fields.items():
        column, donor = table.merged_columns[field], donor_of(result, field)
        parent = donor.parents[position]
        if parent in result.ids and (column.required or parent == donor["id"] == result.ids[0]):
            links[field] = table.columns[table.parent_references[position].target_of(column.name)]
    return links


class Writer:
    def __init__(self, tx: Tx, rows: Rows, result: Result, merge_id: str) -> None:
        self.tx, self.rows, self.result, self.merge_id = tx, rows, result, merge_id
        self.table, self.target = rows.table, rows.table.target
        self.survivor = cast(TableRow, result.records[0])
        self.taken = [self.table.merged_columns[field] for field in result.taken_from]
        self.children: list[Record] = []
        """The other rows of the table whose visible columns point at an absorbed row, as they were."""

    def prepare(self) -> None:
        """Runs before the related rows move, since the application's triggers may then change the participants."""
        self._find_children()
        self._save_snapshot()
        self._let_go_of_absorbed()
        self._hand_over_unique_values()

    def write(self) -> list[Change]:
        self.tx.run(f"SELECT {LIMIT_WAITS}")
        self._remove_absorbed()
        self._update_survivor()
        ids, table = self.result.ids, self.table
        # Read again, because a trigger or a generation expression may have had the last word.
        after = {
            row["id"]: row
            for row in self.rows.as_events(self.tx, [*ids, *(child["id"] for child in self.children)], NEW_VERSION)
        }
        if ids[0] not in after or not after.keys().isdisjoint(ids[1:]):
            raise Invalid(table.name or "", "a trigger or a rule kept an absorbed row, or removed the survivor")

        if self.children:
            store.announce(
                self.tx,
                table.kind,
                [self._change(each, after[each["id"]]) for each in self.children if each["id"] in after],
            )
        version = after[ids[0]]["version"] - 1  # A deletion's event has the next one.
        gone = [
            store.deletion({"id": id, "version": version}, merged_into=ids[0], merge_id=self.merge_id) for id in ids[1:]
        ]
        for change, record in zip(gone, self.result.records[1:], strict=True):
            change.row_name = self._name_of(record)
        return [*gone, self._change(self.survivor, after[ids[0]])]

    def _change(self, before: Record, after: Record) -> Change:
        fields = (column.field for column in self.table.visible_columns)
        changed = [field for field in fields if not values.same(before[field], after[field])]
        facts = {"changed_fields": changed, "merge_id": self.merge_id}
        return Change(after["id"], before, after, facts, row_name=self._name_of(after))

    def _name_of(self, record: Record) -> str | None:
        """For the audit log. A view would have to be read, and no longer has the absorbed rows."""
        return None if self.table.match_view else matching.name_of(self.tx, self.rows, record)

    def _find_children(self) -> None:
        table = self.table
        if visible := [each for each in table.self_references if not set(each.columns).isdisjoint(table.visible)]:
            points_at = ReferencingTable(table.oid, table.name or "", visible).points_at("absorbed")
            select = f"SELECT {table.key}::text FROM {table.table} t WHERE {points_at} AND {table.is_live}"
            self.children = self.rows.as_events(
                self.tx, self.tx.column(f"{select} FOR NO KEY UPDATE", **self.result.parameters), "0"
            )

    def _save_snapshot(self) -> None:
        """Keeps each participant whole, where only the database's owner can read it.

        The same statement tells the table's triggers to make no events for the rows whose events the merge makes.
        """
        table, ids = self.table, self.result.ids
        self.tx.run(
            f"""WITH snapshot AS (
                    INSERT INTO onefold.dropped_rows (merge_id, subject_id, table_name, contents, created_at)
                    SELECT %(merge_id)s, %(subject_id)s, %(name)s, json_object(%(columns)s::text[], {self.rows.texts}),
                           %(now)s {self.rows.with_ids}
                )
                SELECT set_config('onefold.merged_rows', %(announced)s::text[]::text, true), {LIMIT_WAITS}""",
            merge_id=self.merge_id,
            subject_id=stored_id(table.kind, ids[0]),
            name=table.name,
            columns=list(table.columns),
            ids=ids,
            announced=[stored_id(table.kind, id) for id in (*ids, *(child["id"] for child in self.children))],
        )

    def _new_values(self, columns: list[Column]) -> tuple[str, dict[str, str | None]]:
        """SQL that gives the survivor these of the columns that it takes, and its parameters."""
        new, parameters = {}, {}
        for column in columns:
            name, donor = f"value_{self.taken.index(column)}", donor_of(self.result, column.field)
            position = self.table.parent_fields.get(column.field)
            # A link to another participant counts as blank, and stays so if it is chosen.
            is_dropped = position is not None and donor.parents[position] in self.result.ids
            parameters[name] = None if is_dropped else donor.texts[column.name]
            new[column] = f"%({name})s::text::{escaped(column.type)}"
        for field, target in links_to_itself(self.table, self.result).items():
            link = self.table.merged_columns[field]
            if link in new or target in new:
                new[link] = f"{new.get(target, target.sql)}::{escaped(link.type)}"
        return ", ".join(f"{quoted(column.name)} = {value}" for column, value in new.items()), parameters

    def _let_go_of_absorbed(self) -> None:
        """If the survivor pointed at an absorbed row, removing that row could cascade to it."""
        assignments = []
        for field, position in self.table.parent_fields.items():
            if self.survivor.parents[position] in self.result.ids[1:]:
                column = self.table.merged_columns[field]
                itself = self.table.parent_references[position].survivors_value(column.name)
                assignments.append(f"{quoted(column.name)} = {itself if column.required else 'NULL'}")
        self._update(", ".join(assignments))

    def _hand_over_unique_values(self) -> None:
        """For the rows that point at a unique value, such as an email, where the survivor has none to point at yet.

        The value goes to the survivor in one statement, so that those rows are never without their parent.
        """
        for other, reference in self._references_that_change():
            lacking = [
                column
                for column in self.taken
                if column.name in reference.targets and self.survivor.digests[column.name] is None
            ]
            any_row = f"SELECT true FROM {other.table} t WHERE {reference.points_at('absorbed')} LIMIT 1"
            if lacking and not reference.key_column and self.tx.value(any_row, **self.result.parameters):
                assignments, texts = self._new_values([each for each in self.taken if each.name in reference.targets])
                donor = self.result.taken_from[lacking[0].field]
                self.tx.run(
                    f"""WITH emptied AS (
                            UPDATE {self.table.table} t SET {quoted(lacking[0].name)} = NULL
                            WHERE {self.target.has_key("donor")} RETURNING true
                        )
                        UPDATE {self.table.table} t SET {assignments}
                        WHERE {self.target.has_key("survivor")} AND (SELECT count(*) FROM emptied) > 0""",
                    donor=donor,
                    **self.result.parameters | texts,
                )

    def _remove_absorbed(self) -> None:
        table = self.table
        if table.marks_absorbed and table.mark_column:
            statement = f"UPDATE {table.table} t SET {quoted(table.mark_column)} = {mark(table)}"
        else:
            statement = f"DELETE FROM {table.table} t"
        self.tx.run(f"{statement} WHERE {self.target.has_key_in('absorbed')}", absorbed=self.result.ids[1:])

    def _update_survivor(self) -> None:
        """Rows that point at a value which changes follow it in the same statement, so their foreign key holds."""
        if self.taken:
            assignments, texts = self._new_values(self.taken)
            update = f"UPDATE {self.table.table} t SET {assignments} WHERE {self.target.has_key('survivor')}"
            steps = [f"survivor AS ({update} RETURNING t.*)"]
            for other in self.table.referencing:
                if changing := [each for table, each in self._references_that_change() if table is other]:
                    steps.append(f"moved_{len(steps)} AS ({_follow_survivor(other, changing)})")
            self.tx.run(f"WITH {', '.join(steps)} SELECT", **self.result.parameters | texts)
        if arrays := [each for each in self.table.self_references if each.is_array]:
            self._update(ReferencingTable(0, "", arrays).assignments())

    def _update(self, assignments: str) -> None:
        if assignments:
            survivor = self.target.has_key("survivor")
            self.tx.run(f"UPDATE {self.table.table} t SET {assignments} WHERE {survivor}", **self.result.parameters)

    def _references_that_change(self) -> list[tuple[ReferencingTable, Reference]]:
        taken = {column.name for column in self.taken}
        return [
            (other, each)
            for other in self.table.referencing
            for each in other.references
            if not taken.isdisjoint(each.targets)
        ]


def _follow_survivor(other: ReferencingTable, references: list[Reference]) -> str:
    """SQL that gives the rows which point at the survivor its values from the WITH query `survivor`."""
    changing = ReferencingTable(other.oid, other.name, references)
    assignments = []
    for column in changing.columns:
        cases = " ".join(
            f"WHEN {each.points_at('ids')} THEN (SELECT {quoted(each.target_of(column))} FROM survivor)"
            for each in references
            if column in each.columns
        )
        assignments.append(f"{quoted(column)} = CASE {cases} ELSE t.{quoted(column)} END")
    return f"UPDATE {other.table} t SET {', '.join(assignments)} WHERE {changing.points_at('ids')}"
