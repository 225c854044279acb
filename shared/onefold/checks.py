"""`onefold check`: audits the invariants that no constraint can hold, across every workspace."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from onefold.events import commit_order
from onefold.merges.workflow.tasks import WORKFLOW_LIMIT
from onefold.records import references
from onefold.records.kinds import KINDS
from onefold.runtime import Runtime

EXAMPLES = 5
RECONCILER_GRACE = timedelta(minutes=5)

_RECORDS = "(SELECT id FROM onefold.contacts UNION ALL SELECT id FROM onefold.organizations)"

KEPT_AS_IT_WAS = {
    "absorbed_lookups": "imports follow it through the aliases",
    "aliases": "merges keep it flat",
    "dropped_rows": "history",
    "duplicate_groups": "readers follow the aliases",
    "events": "history",
    "field_times": "the write path rewrites it",
    "imported_rows": "imports follow it through the aliases",
    "lookups": "the write path rewrites it",
    "merge_mentions": "history",
    "merge_participants": "history",
    "merge_plans": "history",
    "not_duplicates": "readers follow the aliases",
    "saved_responses": "history",
}
"""Our tables that hold record ids which no application moves, each with the reason that this is right."""

INVARIANTS = {
    "a row points at a record that is gone": f"""
        SELECT row.id FROM (
            SELECT id, coalesce(contact_id, organization_id) FROM onefold.notes
            UNION ALL SELECT id, coalesce(contact_id, organization_id) FROM onefold.tasks
            UNION ALL SELECT id, coalesce(contact_id, organization_id) FROM onefold.holds
            UNION ALL SELECT id, parent_id FROM onefold.organizations WHERE parent_id IS NOT NULL
            UNION ALL SELECT contact_id, unnest(ARRAY[contact_id, organization_id]) FROM onefold.memberships
            UNION ALL SELECT record_id, record_id FROM onefold.lookups
            UNION ALL SELECT id, id FROM onefold.field_times
        ) AS row (id, target) WHERE NOT EXISTS (SELECT FROM {_RECORDS} record WHERE record.id = row.target)
    """,
    "an absorbed record still exists": f"SELECT id FROM onefold.aliases JOIN {_RECORDS} record USING (id)",
    "an alias leads to another alias": """
        SELECT a.id FROM onefold.aliases a JOIN onefold.aliases b ON b.id = a.record_id
    """,
    "an organization is in or below a loop": """
        WITH RECURSIVE rooted AS (
            SELECT id FROM onefold.organizations o
            WHERE NOT EXISTS (SELECT FROM onefold.organizations parent WHERE parent.id = o.parent_id)
            UNION ALL SELECT child.id FROM onefold.organizations child JOIN rooted ON child.parent_id = rooted.id
        )
        SELECT id FROM onefold.organizations EXCEPT SELECT id FROM rooted
    """,
    "a plan is stuck executing": """
        SELECT id FROM onefold.merge_plans p WHERE status = 'executing' AND NOT EXISTS (
            SELECT FROM onefold.merges WHERE id = p.merge_id AND finished_at IS NULL AND created_at > %(overdue)s
        )
    """,
    "a succeeded merge lacks its executed plan or an alias": """
        SELECT m.id FROM onefold.merges m JOIN onefold.merge_plans p ON p.id = m.plan_id
        WHERE m.status = 'succeeded' AND (
            p.status <> 'executed'
            OR cardinality(p.absorbed_ids) <> (
                SELECT count(*) FROM onefold.aliases WHERE id = ANY(p.absorbed_ids) AND merge_id = m.id
            )
        )
    """,
    "a succeeded merge lacks its audit entry": """
        SELECT id FROM onefold.merges m WHERE status = 'succeeded' AND NOT EXISTS (
            SELECT FROM onefold.audit WHERE (workspace_id, id) = (m.workspace_id, m.outcome ->> 'audit_id')
        )
    """,
    "a succeeded merge lacks an event": """
        SELECT DISTINCT m.id FROM onefold.merges m JOIN onefold.merge_plans p ON p.id = m.plan_id, LATERAL (
            SELECT p.survivor_id, '.merged' UNION ALL SELECT unnest(p.absorbed_ids), '.deleted'
        ) AS due (record_id, verb)
        WHERE m.status = 'succeeded' AND m.finished_at > %(retained)s AND NOT EXISTS (
            SELECT FROM onefold.events
            WHERE record_id = due.record_id AND type = p.kind || due.verb AND strpos(body, m.id) > 0
        )
    """,
    "a routed event lacks a delivery": f"""
        SELECT DISTINCT e.id FROM onefold.events e
        JOIN onefold.subscriptions s ON (s.workspace_id, s.event_type) = (e.workspace_id, e.type)
        WHERE NOT e.snapshot AND e.occurred_at > %(retained)s AND s.live @> {commit_order.commit_seq("e.seq")}
          AND NOT EXISTS (SELECT FROM onefold.outbox WHERE seq = e.seq)
          AND NOT EXISTS (SELECT FROM onefold.unroutable_events WHERE seq = e.seq)
          AND NOT EXISTS (SELECT FROM onefold.deliveries WHERE (subscription_key, event_seq) = (s.key, e.seq))
    """,
    "a subscription has a delivery waiting with nothing scheduled": """
        SELECT DISTINCT s.id FROM onefold.deliveries d
        JOIN onefold.subscriptions s ON s.key = d.subscription_key
        JOIN onefold.lines line USING (connection_id) JOIN onefold.leases lease USING (connection_id)
        WHERE d.status IN ('pending', 'retrying') AND CASE
            WHEN d.place <= s.cut_off_place THEN NOT s.cutting_off OR line.due_at IS NULL
            WHEN NOT s.flowing THEN false
            WHEN d.place <= (SELECT max(old_end) FROM onefold.returns WHERE s.key = ANY(keys)) THEN line.due_at IS NULL
            WHEN NOT line.pushed THEN d.place <= line.cursor
            ELSE line.due_at IS NULL
                OR (d.status = 'pending' AND d.place <= (lease.sent_through ->> s.key::text)::bigint)
        END
    """,
    "a table of ours points at records, and no application handles it": r"""
        SELECT DISTINCT c.relname::text FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace = 'onefold'::regnamespace AND c.relkind IN ('r', 'p') AND c.relname <> ALL(%(handled)s)
          AND c.oid NOT IN (SELECT table_id FROM onefold.record_references)
          AND a.attname ~ '(record|contact|organization|survivor|absorbed|parent)_ids?$'
    """,
}
"""For each way to be broken, a query for the ids of what is."""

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
        tx.run("SET LOCAL enable_seqscan = on")
        parameters = {
            "overdue": tx.now - WORKFLOW_LIMIT - RECONCILER_GRACE,
            "retained": tx.now - timedelta(days=runtime.settings.retention_days) + timedelta(hours=1),
            "handled": [*references.OUR_TABLES, *KEPT_AS_IT_WAS],
        }
        tables = [table for kind in KINDS.values() for table in references.find(tx, kind)]
        findings = []
        if unreadable := sorted({table.name for table in tables if table.problem}):
            findings.append(Finding(UNREADABLE, len(unreadable), unreadable[:EXAMPLES]))
        for name, query in (*INVARIANTS.items(), *_in_users_tables(tables)):
            counted = f"SELECT id, count(*) OVER () FROM ({query}) AS broken (id) ORDER BY id LIMIT {EXAMPLES}"
            if rows := tx.rows(counted, **parameters):
                findings.append(Finding(name, rows[0]["count"], [row["id"] for row in rows]))
        return findings


def _in_users_tables(tables: list[references.Reference]) -> Iterator[tuple[str, str]]:
    for table in (table for table in tables if not table.problem):
        for column in table.columns:
            pointed_at = f't.{references.escaped(column)} COLLATE "C"'
            yield (
                f"{table.name}.{column} points at an absorbed record",
                f"SELECT a.id FROM {table.table} t JOIN onefold.aliases a ON a.id = {pointed_at}",
            )
