"""`onefold check`: audits, across every workspace, the invariants that no constraint can hold.

Each domain supplies its own as `INVARIANTS`: for each way to be broken, a query for the ids of what is. A query may use
%(retained)s, the time since which no event has been removed.
"""

from dataclasses import dataclass
from datetime import timedelta

from onefold.deliveries import invariants as deliveries
from onefold.merges import invariants as merges
from onefold.records import invariants as records
from onefold.runtime import Runtime
from onefold.sources import invariants as sources

EXAMPLES = 5
UNREADABLE = "a table points at records in a way that cannot be read or followed, which blocks their merges"


@dataclass(frozen=True)
class Finding:
    name: str
    count: int
    examples: list[str]


def run(runtime: Runtime) -> list[Finding]:
    """Reads one snapshot and takes no row locks, so it can run beside live traffic. Empty when all is sound."""
    with runtime.transaction() as tx:
        tx.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        retained = tx.now - timedelta(days=runtime.settings.retention_days) + timedelta(hours=1)
        of_users_tables, unreadable = sources.of_users_tables(tx)
        findings = [Finding(UNREADABLE, len(unreadable), unreadable[:EXAMPLES])] if unreadable else []
        for name, query in (records.INVARIANTS | merges.INVARIANTS | deliveries.INVARIANTS | of_users_tables).items():
            counted = f"SELECT id, count(*) OVER () FROM ({query}) AS broken (id) ORDER BY id LIMIT {EXAMPLES}"
            if rows := tx.rows(counted, retained=retained):
                findings.append(Finding(name, rows[0]["count"], [row["id"] for row in rows]))
        return findings
