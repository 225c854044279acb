"""The name of the column that each source's ids came in. It outlasts the import, which may be deleted."""

from onefold.db.conditions import in_workspace
from onefold.imports.models import Layout
from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows.preparing import Prepared
from onefold.runtime import Tx


def remember(tx: Tx, layout: Layout, source: str | None, first_rows: Prepared) -> None:
    name = next((column.name for column in layout.columns if column.field == "id"), "")
    has_ids = any(parsed.id and not parsed.from_own_export for parsed in first_rows.parsed_rows)
    # In a file with no header, the name may be a person's number or email.
    if has_ids and any(map(str.isalpha, name)) and "@" not in name:
        tx.run(
            """INSERT INTO onefold.id_columns (workspace_id, kind, source, name)
               VALUES (%(workspace)s, %(kind)s, %(source)s, %(name)s)
               ON CONFLICT (workspace_id, kind, source) DO UPDATE SET name = excluded.name""",
            kind=layout.kind,
            source=(source or DEFAULT_SOURCE).lower(),
            name=name,
        )


def by_source(tx: Tx, kind: str) -> dict[str, str]:
    """The sources are in lower case."""
    rows = tx.rows(f"SELECT source, name FROM onefold.id_columns WHERE {in_workspace()} AND kind = %(kind)s", kind=kind)
    return {row["source"]: row["name"] for row in rows}
