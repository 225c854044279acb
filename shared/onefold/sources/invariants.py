"""What `onefold check` audits of the user's tables that point at records."""

from onefold.db.identifiers import escaped, quoted
from onefold.records import references
from onefold.records.kinds import KINDS
from onefold.records.references import Reference, ReferencingTable
from onefold.runtime import Tx
from onefold.sources.tables import definition


def of_users_tables(tx: Tx) -> tuple[dict[str, str], list[str]]:
    """An invariant for each column of the user's that holds records' ids, and the tables that cannot be audited."""
    tables = [table for kind in KINDS.values() for table in references.find(tx, references.target_of(kind))]
    unreadable = {table.name for table in tables if table.problem}
    marked_rows = {}
    for kind in tx.column("SELECT kind FROM onefold.kinds WHERE is_adopted"):
        adopted = definition.read(tx, kind)
        unreadable |= {table.name for table in adopted.referencing if table.problem}
        if adopted.problem or adopted.lost_column:
            unreadable.add(adopted.name or kind)
        else:
            tables += adopted.referencing
            marked_rows[adopted.oid, kind] = adopted.is_live  # An absorbed row that was only marked keeps its links.
    invariants = {
        f"{table.name}.{each.key_column} points at an absorbed {each.target.kind if each.only_where else 'record'}": (
            _absorbed_ids(table, each, marked_rows.get((table.oid, each.target.kind), "true"))
        )
        for table in tables
        if not table.problem
        for each in table.references
        if each.key_column
    }
    return invariants, sorted(unreadable)


def _absorbed_ids(table: ReferencingTable, reference: Reference, counts: str) -> str:
    column, kind = f"t.{quoted(reference.key_column or '')}", reference.target.kind
    literal = escaped("E'" + kind.replace("\\", "\\\\").replace("'", "''") + "'")
    prefix = "''" if kind in KINDS else f"{literal} || ':'"
    return f"""SELECT a.id FROM (
                   SELECT {f"unnest({column})" if reference.is_array else column}::text COLLATE "C" AS id
                   FROM {table.table} t WHERE ({escaped(reference.only_where or "true")}) AND {counts}
               ) held JOIN onefold.aliases a ON a.id = {prefix} || held.id
               WHERE onefold.resolve({literal}, substr(a.id, length({prefix}) + 1)) <> held.id"""
