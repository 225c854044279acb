-- When each key expires, for those that do. It is not a column of api_keys, because release 0.1 reads all of those in a
-- prepared statement, which would fail while it still serves during a deploy.
CREATE TABLE onefold.key_expiries (
    key_id     text COLLATE "C" PRIMARY KEY REFERENCES onefold.api_keys,
    expires_at timestamptz NOT NULL,
    notified   boolean NOT NULL DEFAULT false  -- that no admin key of its workspace outlasts it
);
CREATE INDEX ON onefold.key_expiries (expires_at);

-- The row that /health writes.
CREATE TABLE onefold.health_checks (
    single     boolean PRIMARY KEY DEFAULT true CHECK (single),
    written_at timestamptz NOT NULL
);

-- The reconciler's rounds in which no sweep failed, on any server.
CREATE TABLE onefold.reconciler_rounds (
    single  boolean PRIMARY KEY DEFAULT true CHECK (single),
    count   bigint NOT NULL,
    last_at timestamptz NOT NULL
);

-- A merge that succeeded outlives its plan.
ALTER TABLE onefold.merges DROP CONSTRAINT merges_plan_id_fkey;
CREATE INDEX ON onefold.merge_mentions (plan_id);

-- How far the current pass over old plans has come.
CREATE TABLE onefold.plan_retention (
    single   boolean PRIMARY KEY DEFAULT true CHECK (single),
    after_id text COLLATE "C" NOT NULL,
    due_at   timestamptz NOT NULL
);

-- What a batch's executed plans added to its totals, once they have expired.
CREATE TABLE onefold.expired_plan_totals (
    batch_id   text COLLATE "C" PRIMARY KEY REFERENCES onefold.merge_batches ON DELETE CASCADE,
    plans      bigint NOT NULL,
    absorbed   bigint NOT NULL,
    conflicts  bigint NOT NULL,
    moved_rows bigint NOT NULL
);
