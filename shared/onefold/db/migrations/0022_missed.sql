-- What a subscription has missed: its dead and failed deliveries, and the changes that committed while it was stopped.

-- A dead or failed delivery has left its queue, so its place is free to say that it was waived, with -1. Whatever queues
-- it again gives it a new place, and so ends the waiver.
CREATE INDEX deliveries_missed ON onefold.deliveries (subscription_key, event_seq)
    WHERE status IN ('dead', 'failed') AND place >= 0;

-- The changes that made no delivery because the subscription was stopped. A row goes when its change gets a delivery,
-- is waived, or expires.
CREATE TABLE onefold.missed_changes (
    subscription_key bigint NOT NULL,
    event_seq        bigint NOT NULL,
    PRIMARY KEY (subscription_key, event_seq)
);

-- How much of either kind retention has removed unsent. Each batch adds a row, so that it never waits for a waiver.
CREATE TABLE onefold.expired_misses (
    subscription_key bigint NOT NULL,
    count            bigint NOT NULL,
    since            timestamptz NOT NULL  -- when the oldest of them was made
);
CREATE INDEX ON onefold.expired_misses (subscription_key);
ALTER TABLE onefold.expired_misses REPLICA IDENTITY FULL;  -- It has no key, and the database may publish all its tables.

-- The pauses so far. Routing will note the events that it has not seen yet.
WITH stopped AS MATERIALIZED (
    SELECT key, workspace_id, event_type, int8multirange(int8range(lower(live), NULL)) - live AS gaps
    FROM onefold.subscriptions s
    WHERE removed_at IS NULL AND NOT live @> int8range(lower(live), NULL)
      AND (SELECT status FROM onefold.connections WHERE id = s.connection_id) = 'connected'
)
INSERT INTO onefold.missed_changes (subscription_key, event_seq)
SELECT s.key, e.seq FROM stopped s
JOIN onefold.events e ON (e.workspace_id, e.type) = (s.workspace_id, s.event_type)
LEFT JOIN onefold.late_events late ON late.seq = e.seq
WHERE NOT e.snapshot AND s.gaps @> coalesce(late.commit_seq, e.seq)
  AND NOT EXISTS (SELECT FROM onefold.deliveries WHERE (subscription_key, event_seq) = (s.key, e.seq))
  AND NOT EXISTS (SELECT FROM onefold.outbox WHERE seq = e.seq)
  AND NOT EXISTS (SELECT FROM onefold.unroutable_events WHERE seq = e.seq);
