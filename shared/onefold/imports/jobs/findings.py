"""Stores what a pass finds besides the counts of its rows, and how far a sync has looked for ids that are gone."""

from onefold.imports.models import Findings, Import
from onefold.runtime import Tx

SELECT = """(SELECT findings FROM onefold.import_findings WHERE import_id = imports.id AND imports.layout IS NOT NULL)
            AS findings"""


def save(tx: Tx, upload: Import, checked_up_to: str | None = None) -> None:
    """The caller holds the import's row."""
    tx.run(
        """INSERT INTO onefold.import_findings (import_id, findings, checked_up_to)
           VALUES (%(id)s, %(findings)s, %(checked_up_to)s)
           ON CONFLICT (import_id)
           DO UPDATE SET findings = excluded.findings, checked_up_to = excluded.checked_up_to""",
        id=upload.id,
        findings=upload.model_dump(include=set(Findings.model_fields)),
        checked_up_to=checked_up_to,
    )


def load(tx: Tx, id: str) -> tuple[Findings, str | None]:
    row = tx.row("SELECT findings, checked_up_to FROM onefold.import_findings WHERE import_id = %(id)s", id=id)
    return (Findings.model_validate(row["findings"]), row["checked_up_to"]) if row else (Findings(), None)


def forget(tx: Tx, id: str) -> None:
    tx.run("DELETE FROM onefold.import_findings WHERE import_id = %(id)s", id=id)
