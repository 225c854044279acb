-- Subscriptions draw from this sequence too, to mark where among the changes they started and stopped.
CREATE SEQUENCE onefold.event_seq;

CREATE TABLE onefold.events (
    seq            bigint PRIMARY KEY DEFAULT nextval('onefold.event_seq'),
    id             text COLLATE "C" NOT NULL,
    workspace_id   text COLLATE "C" NOT NULL,
    type           text COLLATE "C" NOT NULL,
    record_id      text COLLATE "C" NOT NULL,
    occurred_at    timestamptz NOT NULL,
    correlation_id text NOT NULL DEFAULT '',
    snapshot       boolean NOT NULL DEFAULT false,  -- no change, but a record as it stood, for one subscription
    body           text NOT NULL  -- the exact JSON that is signed and sent; jsonb would rewrite it
);
CREATE INDEX ON onefold.events (workspace_id, type, occurred_at, seq);
CREATE INDEX ON onefold.events (record_id);

-- The events that are not routed yet.
CREATE TABLE onefold.outbox (
    seq bigint PRIMARY KEY
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);
