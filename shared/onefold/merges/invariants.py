"""What `onefold check` audits of plans and merges."""

from datetime import timedelta

from onefold.merges.workflow.tasks import WORKFLOW_LIMIT

RECONCILER_GRACE = timedelta(minutes=5)

MOVED = ("holds", "memberships", "notes", "organizations", "tasks")
NOT_MOVED = {
    "absorbed_lookups": "imports follow it through the aliases",
    "aliases": "merges keep it flat",
    "dropped_rows": "history",
    "duplicate_groups": "readers follow the aliases",
    "events": "history",
    "field_times": "the write path rewrites it",
    "imported_rows": "imports follow it through the aliases",
    "mendable_rows": "erasure finds it by the aliases",
    "lookups": "the write path rewrites it",
    "merge_mentions": "history",
    "merge_participants": "history",
    "merge_plans": "history",
    "not_duplicates": "readers follow the aliases",
    "recreations": "history",
    "saved_responses": "history",
    "scan_erasures": "its records are gone",
    "scan_numbers": "a scan reads each record again before it groups it",
    "scanned_records": "the next scan rewrites it",
}
"""Our tables that hold record ids which no merge moves, each with the reason that this is right."""

_HANDLED = (*MOVED, *NOT_MOVED)
_OVERDUE = f"%(now)s - interval '{(WORKFLOW_LIMIT + RECONCILER_GRACE).total_seconds()} seconds'"

INVARIANTS = {
    "a plan is stuck executing": f"""
        SELECT id FROM onefold.merge_plans p WHERE status = 'executing' AND NOT EXISTS (
            SELECT FROM onefold.merges WHERE id = p.merge_id AND finished_at IS NULL AND created_at > {_OVERDUE}
        )
    """,
    "a succeeded merge lacks its executed plan or an alias": """
        SELECT m.id FROM onefold.merges m LEFT JOIN onefold.merge_plans p ON p.id = m.plan_id  -- It may have expired.
        LEFT JOIN (SELECT merge_id, count(*) FROM onefold.aliases GROUP BY 1) made ON made.merge_id = m.id
        WHERE m.status = 'succeeded'
          AND (p.status <> 'executed' OR json_array_length(m.outcome -> 'absorbed_ids') IS DISTINCT FROM count)
    """,
    "a succeeded merge lacks its audit entry": """
        SELECT id FROM onefold.merges m WHERE status = 'succeeded' AND NOT EXISTS (
            SELECT FROM onefold.audit WHERE (workspace_id, id) = (m.workspace_id, m.outcome ->> 'audit_id')
        )
    """,
    "a succeeded merge lacks an event": """
        SELECT DISTINCT m.id FROM onefold.merges m JOIN onefold.merge_plans p ON p.id = m.plan_id, LATERAL (
            SELECT p.survivor_id, '.merged' UNION ALL SELECT unnest(p.absorbed_ids), '.deleted'
        ) AS due (id, verb), LATERAL (
            SELECT CASE WHEN p.kind IN ('contact', 'organization') THEN '' ELSE p.kind || ':' END
                   || due.id COLLATE "C"
        ) AS stored (id)
        WHERE m.status = 'succeeded' AND m.finished_at > %(retained)s AND NOT EXISTS (
            SELECT FROM onefold.events
            -- Once a key is used again, the old row has "(absorbed in ...)" after its id.
            WHERE record_id BETWEEN stored.id AND stored.id || ' )'
              AND type = p.kind || due.verb AND strpos(body, m.id) > 0
        )
    """,
    "a table of ours points at records, and merges do not handle it": rf"""
        SELECT DISTINCT c.relname::text FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace = 'onefold'::regnamespace AND c.relkind IN ('r', 'p') AND c.relname NOT IN {_HANDLED}
          AND c.oid NOT IN (SELECT table_id FROM onefold.record_references)
          AND a.attname ~ '(record|contact|organization|survivor|absorbed|parent)_ids?$'
    """,
}
