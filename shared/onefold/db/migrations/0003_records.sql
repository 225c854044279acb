-- `custom` is json, not jsonb, so that numbers and the order of keys come back as they were written.

CREATE TABLE onefold.organizations (
    id           text COLLATE "C" PRIMARY KEY,
    workspace_id text COLLATE "C" NOT NULL,
    version      integer NOT NULL,
    name         text,
    domains      text[] NOT NULL,
    phones       text[] NOT NULL,
    address      json,
    -- Checked at commit, so that a merge may delete a parent before it has rewritten the children.
    parent_id    text COLLATE "C" REFERENCES onefold.organizations DEFERRABLE INITIALLY DEFERRED,
    tags         text[] NOT NULL,
    external_ids json NOT NULL,
    custom       json NOT NULL,
    search       tsvector NOT NULL,
    created_at   timestamptz NOT NULL,
    updated_at   timestamptz NOT NULL
);
CREATE INDEX ON onefold.organizations (workspace_id, id);
CREATE INDEX ON onefold.organizations (parent_id, id) WHERE parent_id IS NOT NULL;
CREATE INDEX ON onefold.organizations USING gin (search);

CREATE TABLE onefold.contacts (
    id            text COLLATE "C" PRIMARY KEY,
    workspace_id  text COLLATE "C" NOT NULL,
    version       integer NOT NULL,
    first_name    text,
    last_name     text,
    emails        text[] NOT NULL,
    phones        text[] NOT NULL,
    job_title     text,
    birth_date    text,  -- YYYY-MM-DD, or --MM-DD when the year is not known
    address       json,
    tags          text[] NOT NULL,
    external_ids  json NOT NULL,
    email_opt_out boolean NOT NULL,
    custom        json NOT NULL,
    search        tsvector NOT NULL,
    created_at    timestamptz NOT NULL,
    updated_at    timestamptz NOT NULL
);
CREATE INDEX ON onefold.contacts (workspace_id, id);
CREATE INDEX ON onefold.contacts USING gin (search);

CREATE TABLE onefold.memberships (
    contact_id      text COLLATE "C" NOT NULL REFERENCES onefold.contacts,
    organization_id text COLLATE "C" NOT NULL REFERENCES onefold.organizations,
    role            text,
    PRIMARY KEY (contact_id, organization_id)
);
CREATE INDEX ON onefold.memberships (organization_id, contact_id);

-- Finds records by an exact value: an email, a domain, an external id, an organization's name.
CREATE TABLE onefold.lookups (
    key       uuid NOT NULL,  -- a hash of the workspace, the kind of record and the value
    record_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (key, record_id)
);

-- The id of every absorbed record, with the record that it leads to today. No alias leads to another.
CREATE TABLE onefold.aliases (
    id           text COLLATE "C" PRIMARY KEY,
    workspace_id text COLLATE "C" NOT NULL,
    record_id    text COLLATE "C" NOT NULL,
    merge_id     text COLLATE "C" NOT NULL,
    created_at   timestamptz NOT NULL
);
CREATE INDEX ON onefold.aliases (record_id, id);

CREATE FUNCTION onefold.resolve(id text) RETURNS text LANGUAGE sql STABLE STRICT PARALLEL SAFE
SECURITY DEFINER SET search_path = pg_catalog AS $$
    SELECT coalesce((SELECT a.record_id FROM onefold.aliases a WHERE a.id = $1 COLLATE "C"), $1 COLLATE "C")
$$;
COMMENT ON FUNCTION onefold.resolve IS 'The survivor that an absorbed id leads to. Any other id leads to itself.';

CREATE TABLE onefold.notes (
    id              text COLLATE "C" PRIMARY KEY,
    workspace_id    text COLLATE "C" NOT NULL,
    contact_id      text COLLATE "C" REFERENCES onefold.contacts,
    organization_id text COLLATE "C" REFERENCES onefold.organizations,
    text            text NOT NULL,
    created_by      text NOT NULL,
    created_at      timestamptz NOT NULL,
    CONSTRAINT belongs_to_one_record CHECK (num_nonnulls(contact_id, organization_id) = 1)
);
CREATE INDEX ON onefold.notes (contact_id, id) WHERE contact_id IS NOT NULL;
CREATE INDEX ON onefold.notes (organization_id, id) WHERE organization_id IS NOT NULL;

CREATE TABLE onefold.tasks (
    id              text COLLATE "C" PRIMARY KEY,
    workspace_id    text COLLATE "C" NOT NULL,
    contact_id      text COLLATE "C" REFERENCES onefold.contacts,
    organization_id text COLLATE "C" REFERENCES onefold.organizations,
    title           text NOT NULL,
    due_on          date,
    done            boolean NOT NULL,
    created_by      text NOT NULL,
    created_at      timestamptz NOT NULL,
    CONSTRAINT belongs_to_one_record CHECK (num_nonnulls(contact_id, organization_id) = 1)
);
CREATE INDEX ON onefold.tasks (contact_id, id) WHERE contact_id IS NOT NULL;
CREATE INDEX ON onefold.tasks (organization_id, id) WHERE organization_id IS NOT NULL;

CREATE TABLE onefold.holds (
    id              text COLLATE "C" PRIMARY KEY,
    workspace_id    text COLLATE "C" NOT NULL,
    contact_id      text COLLATE "C" REFERENCES onefold.contacts,
    organization_id text COLLATE "C" REFERENCES onefold.organizations,
    reason          text NOT NULL,
    created_by      text NOT NULL,
    created_at      timestamptz NOT NULL,
    CONSTRAINT belongs_to_one_record CHECK (num_nonnulls(contact_id, organization_id) = 1)
);
CREATE INDEX ON onefold.holds (contact_id, id) WHERE contact_id IS NOT NULL;
CREATE INDEX ON onefold.holds (organization_id, id) WHERE organization_id IS NOT NULL;
