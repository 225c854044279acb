-- A change happens when it commits, but its event is numbered when it is written. These two tables record the
-- order of commits. They hold no transaction ids, which would mean nothing after a restore into another cluster.

-- A moment in event_seq, with the unrouted events that had committed by then. Any other unrouted event came after it.
CREATE TABLE onefold.watermarks (
    seq      bigint PRIMARY KEY,
    made_at  timestamptz NOT NULL,
    unrouted int8multirange NOT NULL
);
CREATE INDEX ON onefold.watermarks (made_at);

-- The events whose transaction was open at a watermark.
CREATE TABLE onefold.late_events (
    seq          bigint PRIMARY KEY,
    commit_seq   bigint NOT NULL,       -- where in event_seq the change counts as having happened
    committed_by timestamptz NOT NULL,  -- when it was first seen to have committed
    workspace_id text COLLATE "C" NOT NULL,
    type         text COLLATE "C" NOT NULL,
    occurred_at  timestamptz NOT NULL
);
CREATE INDEX ON onefold.late_events (workspace_id, type, occurred_at, seq);

-- Filters that were replaced, kept until the changes from before then are routed.
CREATE TABLE onefold.past_filters (
    subscription_key bigint NOT NULL REFERENCES onefold.subscriptions (key),
    until_seq        bigint NOT NULL,  -- the watermark at which it was replaced
    filter           json,
    PRIMARY KEY (subscription_key, until_seq)
);

-- A removed subscription loses its filter. If changes from before the removal are still unrouted, routing purges it.
UPDATE onefold.subscriptions s SET filter = NULL
WHERE removed_at IS NOT NULL AND filter IS NOT NULL AND NOT EXISTS (SELECT FROM onefold.outbox WHERE seq < s.cut_off_seq);
CREATE INDEX subscriptions_with_a_filter_to_purge ON onefold.subscriptions (key)
    WHERE removed_at IS NOT NULL AND filter IS NOT NULL;
