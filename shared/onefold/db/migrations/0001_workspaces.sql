-- Ids compare bytewise (COLLATE "C"): that is fast, and it sorts them by time of creation in any locale.

CREATE TABLE onefold.workspaces (
    id              text COLLATE "C" PRIMARY KEY,
    name            text NOT NULL,
    default_country text,
    created_at      timestamptz NOT NULL
);

CREATE TABLE onefold.api_keys (
    id            text COLLATE "C" PRIMARY KEY,
    workspace_id  text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    name          text,
    role          text NOT NULL CHECK (role IN ('admin', 'operator', 'editor', 'reader', 'pull')),
    connection_id text COLLATE "C",
    hash          text NOT NULL UNIQUE,
    created_at    timestamptz NOT NULL,
    revoked_at    timestamptz,
    CONSTRAINT only_pull_keys_have_a_connection CHECK ((role = 'pull') = (connection_id IS NOT NULL))
);
CREATE INDEX ON onefold.api_keys (workspace_id, id);

CREATE TABLE onefold.saved_responses (
    workspace_id text COLLATE "C" NOT NULL,
    request_key  text COLLATE "C" NOT NULL,  -- a hash of the credential, the path and the Idempotency-Key
    body_hash    text NOT NULL,
    sealed_body  text,  -- null once a contact in it was erased
    contact_ids  text[] NOT NULL,
    created_at   timestamptz NOT NULL,
    PRIMARY KEY (workspace_id, request_key)
);
CREATE INDEX ON onefold.saved_responses (created_at);
CREATE INDEX ON onefold.saved_responses USING gin (contact_ids);  -- for erasure

CREATE TABLE onefold.notices (
    id           text COLLATE "C" PRIMARY KEY,
    workspace_id text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind         text NOT NULL,
    subject_id   text COLLATE "C" NOT NULL,
    message      text NOT NULL,
    created_at   timestamptz NOT NULL,
    sent_at      timestamptz
);
CREATE INDEX ON onefold.notices (workspace_id, id);
CREATE INDEX ON onefold.notices (id) WHERE sent_at IS NULL;

CREATE TABLE onefold.audit (
    id           text COLLATE "C" NOT NULL,
    workspace_id text COLLATE "C" NOT NULL,
    action       text COLLATE "C" NOT NULL,
    subject_id   text COLLATE "C" NOT NULL,
    actor        text NOT NULL,
    details      json NOT NULL,
    created_at   timestamptz NOT NULL,
    PRIMARY KEY (workspace_id, id)
);
CREATE INDEX ON onefold.audit (subject_id, id);
CREATE INDEX ON onefold.audit (workspace_id, action, id);
