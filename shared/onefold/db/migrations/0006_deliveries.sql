-- A connection's deliveries stand in one line. Places are handed out under this row's lock, so they commit in order.
CREATE TABLE onefold.lines (
    connection_id text COLLATE "C" PRIMARY KEY REFERENCES onefold.connections,
    pushed        boolean NOT NULL,
    last_place    bigint NOT NULL DEFAULT 0,
    cursor        bigint NOT NULL DEFAULT 0,  -- how far a puller has acknowledged
    due_at        timestamptz,                -- when a worker should next look
    CONSTRAINT the_cursor_is_within_the_line CHECK (cursor BETWEEN 0 AND last_place)
) WITH (fillfactor = 50);
CREATE INDEX ON onefold.lines (due_at) WHERE due_at IS NOT NULL;

-- The backlog of resumed pull subscriptions, on its way to the places that were reserved for it after `old_end`.
CREATE TABLE onefold.returns (
    connection_id text COLLATE "C" NOT NULL REFERENCES onefold.lines,
    old_end       bigint NOT NULL,    -- the line's last place at the resume
    keys          bigint[] NOT NULL,  -- of the subscriptions
    emptied       bigint NOT NULL DEFAULT 0,  -- the last old place that a row has left
    filled        bigint NOT NULL,            -- the last new place that a row has taken
    PRIMARY KEY (connection_id, old_end)
);

-- One worker at a time sends for a connection. It has a row of its own so that routing never holds up sending.
CREATE TABLE onefold.leases (
    connection_id text COLLATE "C" PRIMARY KEY REFERENCES onefold.connections,
    token         text,
    expires_at    timestamptz,
    next_send_at  timestamptz,                 -- keeps the rate limit from one holder to the next
    sent_through  json NOT NULL DEFAULT '{}',  -- by subscription key, a place at or before which nothing is pending
    CONSTRAINT a_lease_expires CHECK ((token IS NULL) = (expires_at IS NULL))
) WITH (fillfactor = 50);

CREATE TYPE onefold.delivery_status AS ENUM ('pending', 'retrying', 'delivered', 'dead', 'failed', 'skipped_filter');

-- The busiest table, so it has no foreign keys and no id column: a delivery's id is its primary key, spelt out.
CREATE TABLE onefold.deliveries (
    subscription_key bigint NOT NULL,
    event_seq        bigint NOT NULL,
    place            bigint NOT NULL,  -- a new one each time that the delivery comes back
    created_at       timestamptz NOT NULL,
    updated_at       timestamptz NOT NULL,
    next_attempt_at  timestamptz,
    status           onefold.delivery_status NOT NULL,
    attempts         smallint NOT NULL DEFAULT 0,
    response_status  smallint,
    error            text,
    PRIMARY KEY (subscription_key, event_seq),
    CONSTRAINT only_retries_have_a_timer CHECK ((status = 'retrying') = (next_attempt_at IS NOT NULL))
) WITH (autovacuum_vacuum_scale_factor = 0.02);
-- Each query can use just one of these, so no plan depends on statistics, which a queue's table outruns.
CREATE INDEX deliveries_in_line ON onefold.deliveries (subscription_key, place) WHERE status = 'pending';
CREATE INDEX deliveries_by_timer ON onefold.deliveries (subscription_key, next_attempt_at)
    WHERE next_attempt_at IS NOT NULL;
CREATE INDEX deliveries_by_status ON onefold.deliveries (subscription_key, status, event_seq) WHERE status <> 'pending';

CREATE TABLE onefold.delivery_attempts (
    subscription_key bigint NOT NULL,
    event_seq        bigint NOT NULL,
    place            bigint NOT NULL,
    started_at       timestamptz NOT NULL,
    duration_ms      integer NOT NULL,
    number           smallint NOT NULL,
    status           smallint,
    error            text,
    response         text NOT NULL
);
CREATE INDEX ON onefold.delivery_attempts (subscription_key, event_seq);

CREATE TABLE onefold.unroutable_events (
    seq          bigint PRIMARY KEY,
    workspace_id text COLLATE "C" NOT NULL,
    error        text NOT NULL,
    created_at   timestamptz NOT NULL
);
CREATE INDEX ON onefold.unroutable_events (workspace_id, seq);

-- How far the removal of old events and deliveries has come. It has at most one row.
CREATE TABLE onefold.retention (
    single     boolean PRIMARY KEY DEFAULT true CHECK (single),
    after_seq  bigint,  -- null between rounds
    worked_at  timestamptz NOT NULL
);
