"""What `onefold check` audits of routing and of the queue."""

from onefold.deliveries.queue import turns
from onefold.events import commit_order

INVARIANTS = {
    "a routed event lacks a delivery": f"""
        SELECT DISTINCT e.id FROM onefold.events e
        JOIN onefold.subscriptions s ON (s.workspace_id, s.event_type) = (e.workspace_id, e.type)
        WHERE NOT e.snapshot AND e.occurred_at > %(retained)s AND s.live @> {commit_order.commit_seq("e.seq")}
          AND NOT EXISTS (SELECT FROM onefold.outbox WHERE seq = e.seq)
          AND NOT EXISTS (SELECT FROM onefold.unroutable_events WHERE seq = e.seq)
          AND NOT EXISTS (SELECT FROM onefold.deliveries WHERE (subscription_key, event_seq) = (s.key, e.seq))
          -- An update of fields that were not granted makes none.
          AND NOT (e.type LIKE '%%.updated'
                   AND EXISTS (SELECT FROM onefold.field_grants WHERE installation_id = s.installation_id))
    """,
    "a subscription has a delivery waiting with nothing scheduled": f"""
        SELECT DISTINCT s.id FROM onefold.deliveries d
        JOIN onefold.subscriptions s ON s.key = d.subscription_key
        JOIN onefold.lines queue USING (connection_id) JOIN onefold.leases lease USING (connection_id)
        WHERE d.status IN ('pending', 'retrying') AND CASE
            WHEN d.place <= s.cut_off_place THEN NOT s.cutting_off OR queue.due_at IS NULL
            WHEN NOT s.flowing THEN false
            WHEN d.place <= (SELECT max(old_end) FROM onefold.returns WHERE s.key = ANY(keys)) THEN queue.due_at IS NULL
            WHEN NOT queue.pushed THEN d.place <= queue.cursor
            WHEN {turns.IS_BLOCKED} THEN false
            ELSE queue.due_at IS NULL
                OR (d.next_attempt_at IS NULL AND d.place <= (lease.sent_through ->> s.key::text)::bigint)
        END
    """,
}
