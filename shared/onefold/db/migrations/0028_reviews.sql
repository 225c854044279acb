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
