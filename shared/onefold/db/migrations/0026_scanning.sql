-- Members of a group that belong together more surely than all of it does. Parts nest: cutting the groups at a score
-- gives those that reach it, and the parts that reach it while the next larger one does not.
CREATE TABLE onefold.duplicate_parts (
    id           text COLLATE "C" PRIMARY KEY,
    group_id     text COLLATE "C" NOT NULL REFERENCES onefold.duplicate_groups ON DELETE CASCADE,
    workspace_id text COLLATE "C" NOT NULL,
    kind         text NOT NULL,
    positions    smallint[] NOT NULL,  -- in the group's record_ids, from 0
    group_size   smallint NOT NULL,    -- the positions mean nothing once a key that was used again has left the group
    score        double precision NOT NULL,
    joins_at     double precision NOT NULL,  -- the score of the next larger part, or of the group
    reasons      text[] NOT NULL,
    CONSTRAINT surer_than_the_whole CHECK (score > joins_at)
);
CREATE INDEX ON onefold.duplicate_parts (group_id);
CREATE INDEX ON onefold.duplicate_parts (workspace_id, kind, (-score), id);

-- A scan of the changes adds groups among the others, so their ids no longer give their order.
CREATE INDEX ON onefold.duplicate_groups (workspace_id, kind, (-score), id);

-- The scans that check only the records written since the last one.
CREATE TABLE onefold.scans_of_changes (
    scan_id text COLLATE "C" PRIMARY KEY REFERENCES onefold.duplicate_scans ON DELETE CASCADE
);

-- How far the scans of each kind have come.
CREATE TABLE onefold.scan_checkpoints (
    workspace_id text COLLATE "C" NOT NULL,
    kind         text NOT NULL,
    full_scan_id text COLLATE "C" NOT NULL,
    listing_id   text COLLATE "C" NOT NULL,  -- the last scan that changed any group
    changes      integer NOT NULL,           -- the records checked since the full scan
    taken_at     timestamptz NOT NULL,
    horizon      bigint NOT NULL,            -- the writes of all earlier transactions have been scanned
    -- Transaction ids mean nothing in another cluster. After a restore, this differs from the row's own xmin.
    written_by   bigint NOT NULL,
    PRIMARY KEY (workspace_id, kind)
);

CREATE TABLE onefold.scan_schedules (
    workspace_id  text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind          text NOT NULL,
    every_minutes integer NOT NULL CHECK (every_minutes > 0),
    due_at        timestamptz NOT NULL,
    PRIMARY KEY (workspace_id, kind)
);
CREATE INDEX ON onefold.scan_schedules (due_at);

CREATE TABLE onefold.matching_rules (
    workspace_id text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind         text NOT NULL,
    must_agree   text[] NOT NULL,
    identifiers  text[] NOT NULL,
    PRIMARY KEY (workspace_id, kind)
);

-- Finds a record by its identifiers, and an adopted table's row by all its keys, as the last scan read them.
CREATE TABLE onefold.scanned_records (
    workspace_id text COLLATE "C" NOT NULL,
    kind         text NOT NULL,
    record_id    text COLLATE "C" NOT NULL,
    scan_id      text COLLATE "C" NOT NULL,
    keys         integer[] NOT NULL,  -- digests
    fingerprint  bigint,              -- of all that is compared, where a view supplies it
    PRIMARY KEY (workspace_id, kind, record_id)
);
CREATE INDEX ON onefold.scanned_records USING gin (keys);

CREATE FUNCTION onefold.stop_scanning() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM onefold.scan_schedules WHERE (workspace_id, kind) = (old.workspace_id, old.kind);
    DELETE FROM onefold.scanned_records WHERE (workspace_id, kind) = (old.workspace_id, old.kind);
    DELETE FROM onefold.scan_checkpoints WHERE (workspace_id, kind) = (old.workspace_id, old.kind);
    RETURN NULL;
END $$;

CREATE TRIGGER stop_scanning AFTER UPDATE OF unadopted_at ON onefold.adopted_tables
FOR EACH ROW WHEN (new.unadopted_at IS NOT NULL) EXECUTE FUNCTION onefold.stop_scanning();
