-- These tables hold ids and no personal values, and have no foreign keys to records: readers follow onefold.aliases.

CREATE TABLE onefold.duplicate_scans (
    id             text COLLATE "C" PRIMARY KEY,
    workspace_id   text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind           text NOT NULL CHECK (kind IN ('contact', 'organization')),
    status         text NOT NULL CHECK (status IN ('queued', 'running', 'succeeded', 'failed')),
    progress       double precision NOT NULL DEFAULT 0,
    attempts       integer NOT NULL DEFAULT 0,
    records        integer,
    groups         integer,
    failure        text,
    correlation_id text NOT NULL,
    created_by     text NOT NULL,
    created_at     timestamptz NOT NULL,
    finished_at    timestamptz,
    CONSTRAINT finished_when_over CHECK ((finished_at IS NOT NULL) = (status IN ('succeeded', 'failed'))),
    CONSTRAINT failure_when_failed CHECK ((failure IS NOT NULL) = (status = 'failed'))
);
CREATE INDEX ON onefold.duplicate_scans (workspace_id, id);
CREATE INDEX ON onefold.duplicate_scans (id) WHERE finished_at IS NULL;
CREATE INDEX ON onefold.duplicate_scans (finished_at) WHERE finished_at IS NOT NULL;
CREATE UNIQUE INDEX one_scan_waits ON onefold.duplicate_scans (workspace_id, kind) WHERE status = 'queued';

-- What the latest scan of each kind found. Ids are made in order of score, so they sort likeliest first.
CREATE TABLE onefold.duplicate_groups (
    id           text COLLATE "C" PRIMARY KEY,
    workspace_id text COLLATE "C" NOT NULL,
    kind         text NOT NULL,
    scan_id      text COLLATE "C" NOT NULL,
    record_ids   text[] COLLATE "C" NOT NULL,  -- the suggested survivor first
    score        double precision NOT NULL CHECK (score BETWEEN 0 AND 1),
    reasons      text[] NOT NULL
);
CREATE INDEX ON onefold.duplicate_groups (workspace_id, kind, id);
CREATE INDEX ON onefold.duplicate_groups USING gin (record_ids);  -- for erasure

-- What the latest scan of each kind learned, for checking one record.
CREATE TABLE onefold.duplicate_models (
    workspace_id text COLLATE "C" NOT NULL,
    kind         text NOT NULL,
    scan_id      text COLLATE "C" NOT NULL,
    model        json NOT NULL,
    PRIMARY KEY (workspace_id, kind)
);

CREATE TABLE onefold.common_values (
    scan_id text COLLATE "C" NOT NULL,
    hash    bigint NOT NULL,  -- of a field and a value that three or more people or organizations hold
    holders integer NOT NULL
);
CREATE INDEX ON onefold.common_values (scan_id, hash);

CREATE TABLE onefold.not_duplicates (
    id              text COLLATE "C" PRIMARY KEY,
    workspace_id    text COLLATE "C" NOT NULL,
    kind            text NOT NULL,
    record_id       text COLLATE "C" NOT NULL,
    other_record_id text COLLATE "C" NOT NULL,
    created_by      text NOT NULL,
    created_at      timestamptz NOT NULL,
    UNIQUE (record_id, other_record_id),
    CONSTRAINT pair_in_order CHECK (record_id < other_record_id)
);
CREATE INDEX ON onefold.not_duplicates (workspace_id, id);
CREATE INDEX ON onefold.not_duplicates (other_record_id);

-- Checking one record finds its candidates by name, email, domain and phone through the records' own indexes, and by
-- birth date and street through these.
CREATE FUNCTION onefold.street_start(address json) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN lower(left(address ->> 'street', 8));

CREATE INDEX ON onefold.contacts (birth_date, workspace_id) WHERE birth_date IS NOT NULL;
CREATE INDEX ON onefold.contacts (onefold.street_start(address), workspace_id) WHERE address IS NOT NULL;
CREATE INDEX ON onefold.organizations (onefold.street_start(address), workspace_id) WHERE address IS NOT NULL;
