-- The pairs that a review sheet says are not duplicates. They take effect with their batch's approval.
CREATE TABLE onefold.batch_dismissals (
    batch_id text COLLATE "C" NOT NULL REFERENCES onefold.merge_batches ON DELETE CASCADE,
    one      text COLLATE "C" NOT NULL,
    other    text COLLATE "C" NOT NULL,
    done     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (batch_id, one, other)
);

-- Which record of a group is suggested as the survivor: a list of fields, "oldest" and "newest".
CREATE TABLE onefold.survivor_rules (
    workspace_id text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind         text NOT NULL,
    criteria     text[] NOT NULL,
    PRIMARY KEY (workspace_id, kind)
);

-- In the survivorship rules, "survivor" stands beside the names of the kinds.
CREATE FUNCTION onefold.refuse_reserved_kind() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM onefold.refuse('The name %s is taken. Give this kind another with --name.', NEW.kind);
    RETURN NEW;
END $$;
CREATE TRIGGER reserved_kind BEFORE INSERT ON onefold.adopted_tables
FOR EACH ROW WHEN (NEW.kind = 'survivor') EXECUTE FUNCTION onefold.refuse_reserved_kind();

-- Each absorbed record from whose snapshot a new one was made. It holds ids and the names of fields, and no values.
CREATE TABLE onefold.recreations (
    id               text COLLATE "C" PRIMARY KEY,  -- the absorbed record's
    new_id           text COLLATE "C" NOT NULL UNIQUE,
    -- For erasing the new record: since when, and in which fields of which records, its values were kept.
    merged_at        timestamptz NOT NULL,
    fields           text[] NOT NULL,
    survivor_ids     text[] COLLATE "C" NOT NULL,
    survivor_version integer NOT NULL  -- of the last of those, once the values had left it
);
