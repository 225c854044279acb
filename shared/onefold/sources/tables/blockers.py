"""The reasons why a merge's result cannot be written to an adopted table. No message quotes a value."""

from collections.abc import Iterator
from typing import cast

from onefold.db.identifiers import quoted
from onefold.records import store
from onefold.records.references import Reference
from onefold.records.unique_keys import with_generated
from onefold.runtime import Tx
from onefold.sources.base import Blocker, Result
from onefold.sources.tables import writing
from onefold.sources.tables.definition import Definition
from onefold.sources.tables.rows import TableRow


def find(tx: Tx, table: Definition, result: Result) -> Iterator[Blocker]:
    rows = cast(list[TableRow], result.records)
    if table.lost_column:
        yield Blocker(code="column_missing", message=table.lost_column, table=table.name)
        return
    if not table.is_writable:
        message = f"Onefold has no grant to change or delete the rows of {table.name}."
        yield Blocker(code="table_inaccessible", message=message, table=table.name)
    if table.is_inherited_from:
        message = f"Other tables inherit from {table.name}, and a merge would lose their own columns."
        yield Blocker(code="table_inaccessible", message=message, table=table.name)
    if table.within_column and len({row.digests[table.within_column] for row in rows}) > 1:
        message = f"These rows differ in {table.within_column}, and only rows that are the same in it may be merged."
        yield Blocker(code="different_tenants", message=message, table=table.name)
    visible = {column.field: result.fields.get(column.field) for column in table.visible_columns}
    if problem := store.size_problem(visible):
        yield Blocker(code="over_limit", message=f"The visible part of the result {problem}.")
    yield from _ungranted_triggers(tx, table)
    yield from _loops(tx, table, result)
    yield from _mixed_links(tx, table, result)
    yield from _collisions(tx, table, result)
    yield from _stranded_rows(tx, table, result)


def _ungranted_triggers(tx: Tx, table: Definition) -> Iterator[Blocker]:
    """A foreign key accepts a marked row. So without its trigger, a table's new rows would stay on that row."""
    if not (table.marks_absorbed and table.lacks_triggers):
        return
    for name in tx.column(
        """SELECT DISTINCT onefold.table_name(referencing) FROM onefold.adopted_tables a, onefold.missing_triggers(a)
           WHERE kind = %(kind)s AND NOT has_table_privilege(referencing, 'TRIGGER') ORDER BY 1""",
        kind=table.kind,
    ):
        message = f"Onefold needs the TRIGGER grant on {name}, to keep its new rows from pointing at a marked row."
        yield Blocker(code="table_inaccessible", message=message, table=name)


def _loops(tx: Tx, table: Definition, result: Result) -> Iterator[Blocker]:
    """Climbs from the result's parent to the first participant above it.

    If that is the row which the parent came from, the loop was there before, as between two spouses.
    """
    rows = {row["id"]: row for row in cast(list[TableRow], result.records)}
    for field, position in table.parent_fields.items():
        child = result.taken_from.get(field, result.ids[0])
        parent = rows[child].parents[position]
        if parent is None or parent in rows:
            continue
        above = tx.value(
            f"""WITH RECURSIVE above (id) AS (
                    SELECT %(parent)s::text COLLATE "C"
                    UNION SELECT (
                        SELECT {table.parent_references[position].key_pointed_at()} COLLATE "C" FROM {table.table} t
                        WHERE {table.key} = above.id::{table.target.key_type}
                    ) FROM above WHERE id <> ALL(%(ids)s::text[])
                )
                SELECT id FROM above WHERE id = ANY(%(ids)s::text[])""",
            parent=parent,
            ids=result.ids,
        )
        if above not in (None, child):
            message = f"The result would be above itself, through its {field}. Choose another row's {field}."
            yield Blocker(code="hierarchy_loop", message=message, table=table.name)


def _mixed_links(tx: Tx, table: Definition, result: Result) -> Iterator[Blocker]:
    """A polymorphic link with one row's id and another's type would point at something that neither did."""
    for field, position in table.parent_fields.items():
        reference, parent = table.parent_references[position], writing.donor_of(result, field).parents[position]
        is_emptied = parent in result.ids and field not in writing.links_to_itself(table, result)
        if reference.only_where and result.taken_from and not is_emptied:
            row, donors = _resulting_row(table, result)
            if parent != tx.value(f"SELECT {reference.key_pointed_at()} FROM ({row}) t", **result.parameters, **donors):
                message = f"The result has one row's {field} and another's type for it. Choose both from one row."
                yield Blocker(code="table_inaccessible", message=message, table=table.name)


def _collisions(tx: Tx, table: Definition, result: Result) -> Iterator[Blocker]:
    """The survivor may take a unique value from a row that goes, but not one that another row would still hold."""
    if not (table.keys and (result.taken_from or table.marks_absorbed)):
        return
    survivor, donors = _resulting_row(table, result)
    others = [_rows(table, f"({table.target.has_key_in('ids')}) IS NOT TRUE", {})]
    if table.marks_absorbed and table.mark_column:
        others.append(_rows(table, table.target.has_key_in("absorbed"), {table.mark_column: writing.mark(table)}))
    tests = [" OR ".join(f"EXISTS ({key.clashes_between(survivor, each)})" for each in others) for key in table.keys]
    clashes = tx.value(f"SELECT ARRAY[{', '.join(tests)}]", **result.parameters, **donors)
    for key in (key for key, clashes in zip(table.keys, clashes, strict=True) if clashes):
        holder = "a marked row, or another," if table.mark_column else "another row"
        on = f"{key} of {table.name}, on {', '.join(key.expressions)}"
        message = f"The result would break {on}: {holder} holds the same value. Choose the survivor's own."
        yield Blocker(code="unique_collision", message=message, table=table.name, key=key.name)


def _stranded_rows(tx: Tx, table: Definition, result: Result) -> Iterator[Blocker]:
    """Rows that point at a unique value other than the key, such as an email, can only move if the result has one."""
    survivor = cast(TableRow, result.records[0])

    def problem_with(reference: Reference) -> str | None:
        fields = [table.columns[name].field for name in reference.targets]
        digests = [writing.new_digest(table, result, name) for name in reference.targets]
        if None in digests:
            return f"the result has no {', '.join(fields)}. Choose a row's that has."
        if reference.acts_on_update and any(survivor.digests[name] is None for name in reference.targets):
            return (
                "their ON UPDATE rule would empty it as the survivor takes it. Make the row that has it the survivor."
            )
        return None

    for other in table.referencing:
        for reference in other.references:
            if not (other.problem or reference.key_column) and (problem := problem_with(reference)):
                any_row = f"SELECT true FROM {other.table} t WHERE {reference.points_at('ids')} LIMIT 1"
                if tx.value(any_row, **result.parameters):
                    message = f"Rows of {other.name} point at {', '.join(reference.targets)}, and {problem}"
                    yield Blocker(code="table_inaccessible", message=message, table=other.name)


def _resulting_row(table: Definition, result: Result) -> tuple[str, dict[str, str]]:
    """SQL for the survivor with the values that it takes, and the parameters that this needs besides the result's."""
    donors = {f"donor_{number}": id for number, id in enumerate(result.taken_from.values())}
    taken = [table.merged_columns[field].name for field in result.taken_from]
    new_values = {
        name: table.target.select([name], table.target.has_key(donor, "r"))
        for name, donor in zip(taken, donors, strict=True)
    }
    return _rows(table, table.target.has_key("survivor"), new_values), donors


def _rows(table: Definition, where: str, changes: dict[str, str]) -> str:
    """SQL for rows as they would be, with SQL for the new value of each column in `changes`."""
    select = f"SELECT {table.key}::text AS onefold_location, "
    if not changes:
        return f"{select}t.* FROM {table.table} t WHERE {where}"
    columns = (f"{changes.get(name, f't.{quoted(name)}')} AS {quoted(name)}" for name in table.plain_columns)
    return with_generated(table.generated_columns, f"{select}{', '.join(columns)} FROM {table.table} t WHERE {where}")
