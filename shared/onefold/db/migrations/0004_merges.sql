CREATE TABLE onefold.survivorship_rules (
    workspace_id text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind         text NOT NULL,
    rules        json NOT NULL,
    PRIMARY KEY (workspace_id, kind)
);

CREATE TABLE onefold.merge_batches (
    id             text COLLATE "C" PRIMARY KEY,
    workspace_id   text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind           text NOT NULL,
    status         text NOT NULL CHECK (status IN ('draft', 'running', 'finished', 'cancelled')),
    approved_by    text,
    correlation_id text NOT NULL DEFAULT '',
    run            integer NOT NULL DEFAULT 0,  -- each run is one workflow, named <id>-<run>
    run_started_at timestamptz,
    created_at     timestamptz NOT NULL,
    CONSTRAINT running_is_approved CHECK (status <> 'running' OR num_nonnulls(approved_by, run_started_at) = 2)
);
CREATE INDEX ON onefold.merge_batches (workspace_id, id);
CREATE INDEX ON onefold.merge_batches (id) WHERE status = 'running';

-- Domains, because Postgres compiles a table's own checks afresh for each statement, and a domain's once.
CREATE DOMAIN onefold.plan_status AS text CHECK (VALUE IN ('draft', 'approved', 'executing', 'executed', 'discarded'));
CREATE DOMAIN onefold.open_plan_status AS text CHECK (VALUE IN ('draft', 'approved'));
CREATE DOMAIN onefold.merge_status AS text CHECK (VALUE IN ('queued', 'running', 'succeeded', 'failed'));

CREATE TABLE onefold.merge_plans (
    id             text COLLATE "C" PRIMARY KEY,
    workspace_id   text COLLATE "C" NOT NULL,
    kind           text NOT NULL,
    status         onefold.plan_status NOT NULL,
    survivor_id    text COLLATE "C" NOT NULL,
    absorbed_ids   text[] NOT NULL,
    choices        json NOT NULL,
    fingerprint    text NOT NULL,
    basis          json NOT NULL,  -- a digest of each thing in the fingerprint, to say which one changed
    preview        json NOT NULL,
    conflict_count integer NOT NULL,
    blocker_count  integer NOT NULL,
    moved_count    bigint NOT NULL,
    approved_by    text,
    merge_id       text COLLATE "C",  -- the latest attempt since the plan was made or refreshed
    batch_id       text COLLATE "C" REFERENCES onefold.merge_batches,
    awaits_batch   boolean NOT NULL DEFAULT false,  -- the batch's approval binds this fingerprint
    created_at     timestamptz NOT NULL,
    CONSTRAINT approval_has_an_approver CHECK (status IN ('draft', 'discarded') OR approved_by IS NOT NULL),
    CONSTRAINT execution_has_an_attempt CHECK (status NOT IN ('executing', 'executed') OR merge_id IS NOT NULL),
    CONSTRAINT only_approved_plans_wait CHECK (NOT awaits_batch OR status = 'approved')
);
CREATE INDEX ON onefold.merge_plans (workspace_id, id);
CREATE INDEX ON onefold.merge_plans (batch_id, id) WHERE batch_id IS NOT NULL;
CREATE INDEX ON onefold.merge_plans (batch_id, id) WHERE awaits_batch;
CREATE INDEX ON onefold.merge_plans (workspace_id, status, id) WHERE status <> 'executed';
CREATE INDEX ON onefold.merge_plans (workspace_id, id) WHERE blocker_count > 0;
CREATE INDEX reopened_plans ON onefold.merge_plans (workspace_id, id)
    WHERE status IN ('draft', 'approved') AND merge_id IS NOT NULL;

CREATE TABLE onefold.merge_participants (
    record_id text COLLATE "C" NOT NULL,
    plan_id   text COLLATE "C" NOT NULL,
    batch_id  text COLLATE "C",
    PRIMARY KEY (record_id, plan_id)
);
CREATE UNIQUE INDEX groups_of_a_batch_are_disjoint ON onefold.merge_participants (batch_id, record_id)
    WHERE batch_id IS NOT NULL;

CREATE TABLE onefold.merges (
    id             text COLLATE "C" PRIMARY KEY,
    workspace_id   text COLLATE "C" NOT NULL,
    plan_id        text COLLATE "C" NOT NULL REFERENCES onefold.merge_plans,
    status         onefold.merge_status NOT NULL,
    workflow       text COLLATE "C" NOT NULL,
    reopen_as      onefold.open_plan_status NOT NULL,
    executed_by    text NOT NULL,
    correlation_id text NOT NULL,
    failure        json,
    outcome        json,
    created_at     timestamptz NOT NULL,
    finished_at    timestamptz,
    CONSTRAINT success_has_an_outcome CHECK ((status = 'succeeded') = (outcome IS NOT NULL)),
    CONSTRAINT failure_has_a_reason CHECK ((status = 'failed') = (failure IS NOT NULL)),
    CONSTRAINT the_end_has_a_time CHECK ((status IN ('succeeded', 'failed')) = (finished_at IS NOT NULL))
);
CREATE INDEX ON onefold.merges (workspace_id, id);
-- No index names the status, so a successful attempt's two changes of it touch none.
CREATE INDEX ON onefold.merges (workspace_id, id) WHERE failure IS NOT NULL;
CREATE INDEX ON onefold.merges (plan_id, id);

CREATE FUNCTION onefold.refuse_merge_transition() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.status <> NEW.status AND (OLD.status, NEW.status) NOT IN (
        ('queued', 'running'), ('queued', 'failed'), ('running', 'succeeded'), ('running', 'failed')
    ) THEN
        RAISE check_violation USING MESSAGE = format('a merge cannot go from %s to %s', OLD.status, NEW.status);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER only_forward BEFORE UPDATE ON onefold.merges FOR EACH ROW EXECUTE FUNCTION onefold.refuse_merge_transition();

-- A row of its own, because the merge's row is locked for as long as its transaction runs.
CREATE TABLE onefold.merge_jobs (
    merge_id    text COLLATE "C" PRIMARY KEY REFERENCES onefold.merges,
    started_at  timestamptz,
    reported_at timestamptz
);
CREATE INDEX open_jobs ON onefold.merge_jobs (merge_id) WHERE reported_at IS NULL;


-- What the database's owner registers, so that their own tables take part in merges.

CREATE TABLE onefold.registered_columns (
    table_id    regclass NOT NULL,
    column_name text NOT NULL,
    kind        text NOT NULL CHECK (kind IN ('contact', 'organization')),
    PRIMARY KEY (table_id, column_name)
);

CREATE TABLE onefold.collision_policies (
    table_id  regclass PRIMARY KEY,
    keep      text NOT NULL CONSTRAINT keep_is_survivor_absorbed_highest_or_lowest
              CHECK (keep IN ('survivor', 'absorbed', 'highest', 'lowest')),
    by_column text,
    CONSTRAINT highest_and_lowest_need_a_column CHECK ((keep IN ('highest', 'lowest')) = (by_column IS NOT NULL))
);

CREATE TABLE onefold.merge_checks (
    function_name text PRIMARY KEY  -- quoted and with its schema
);

-- Does for a column with no foreign key what the key would: the write waits for a merge of the record. It then lands
-- on the survivor.
CREATE FUNCTION onefold.follow_alias() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog AS $$
DECLARE
    given text := to_jsonb(NEW) ->> TG_ARGV[0];
    target text := given;
BEGIN
    LOOP
        PERFORM FROM onefold.contacts WHERE id = target FOR KEY SHARE;
        PERFORM FROM onefold.organizations WHERE id = target FOR KEY SHARE;
        EXIT WHEN onefold.resolve(target) IS NOT DISTINCT FROM target;
        target := onefold.resolve(target);
    END LOOP;
    IF target <> given THEN
        NEW := jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], target));
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION onefold.register_column(table_id regclass, column_name text, kind text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO onefold.registered_columns VALUES (table_id, column_name, kind)
    ON CONFLICT ON CONSTRAINT registered_columns_pkey DO UPDATE SET kind = excluded.kind;
    -- As adding a foreign key does, this waits for the merges under way, which have not seen the column.
    EXECUTE format('LOCK onefold.%I IN SHARE ROW EXCLUSIVE MODE', kind || 's');
    EXECUTE format(
        'CREATE OR REPLACE TRIGGER %1$I BEFORE INSERT OR UPDATE OF %2$I ON %3$s
         FOR EACH ROW EXECUTE FUNCTION onefold.follow_alias(%2$L)', 'onefold_' || column_name, column_name, table_id);
    -- Rows may already point at records that were absorbed before today.
    EXECUTE format(
        'UPDATE %2$s SET %1$I = %1$I WHERE %1$I COLLATE "C" IN (SELECT a.id FROM onefold.aliases a)', column_name, table_id);
END $$;

CREATE FUNCTION onefold.unregister_column(table_id regclass, column_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM onefold.registered_columns r WHERE (r.table_id, r.column_name) = ($1, $2);
    EXECUTE format('DROP TRIGGER IF EXISTS %I ON %s', 'onefold_' || column_name, table_id);
END $$;

CREATE FUNCTION onefold.register_policy(table_id regclass, keep text, by_column text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF by_column IS NOT NULL THEN
        EXECUTE format('SELECT FROM %s ORDER BY %I LIMIT 0', table_id, by_column);
    END IF;
    INSERT INTO onefold.collision_policies VALUES (table_id, keep, by_column)
    ON CONFLICT ON CONSTRAINT collision_policies_pkey DO UPDATE SET keep = excluded.keep, by_column = excluded.by_column;
END $$;

CREATE FUNCTION onefold.register_check(function_id regproc) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    qualified text;
BEGIN
    SELECT format('%s.%I', pronamespace::regnamespace, proname) INTO qualified FROM pg_proc
    WHERE oid = function_id AND oidvectortypes(proargtypes) = 'text, text, text[]'
      AND prorettype = 'text'::regtype AND NOT proretset;
    IF NOT FOUND THEN
        RAISE '% must take (kind text, survivor_id text, absorbed_ids text[]) and return text', function_id;
    END IF;
    INSERT INTO onefold.merge_checks VALUES (qualified) ON CONFLICT DO NOTHING;
END $$;

REVOKE EXECUTE ON FUNCTION onefold.register_column, onefold.unregister_column, onefold.register_policy,
    onefold.register_check FROM PUBLIC;

-- Every column that points at records. `column_name` is null where merges cannot follow the reference: a foreign key to
-- anything but a record's id, or a registered column that is no longer there.
CREATE VIEW onefold.record_references AS
SELECT target.kind, fk.conrelid::regclass AS table_id, (
    SELECT own.attname::text FROM pg_attribute id, pg_attribute own
    WHERE (id.attrelid, id.attname) = (fk.confrelid, 'id')
      AND (own.attrelid, own.attnum) = (fk.conrelid, fk.conkey[array_position(fk.confkey, id.attnum)])
) AS column_name
FROM (VALUES
    ('contact', 'onefold.contacts'::regclass), ('contact', 'onefold.memberships'::regclass),
    ('organization', 'onefold.organizations'::regclass), ('organization', 'onefold.memberships'::regclass)
) AS target (kind, table_id), LATERAL (
    -- By way of pg_depend, since pg_constraint has no index on what is referenced, and may be large.
    SELECT * FROM pg_constraint WHERE confrelid = target.table_id AND conparentid = 0 AND oid = ANY(ARRAY(
        SELECT objid FROM pg_depend
        WHERE (classid, refclassid, refobjid) = ('pg_constraint'::regclass, 'pg_class'::regclass, target.table_id)
    )) OFFSET 0
) fk
UNION ALL
SELECT kind, table_id, (
    SELECT attname::text FROM pg_attribute WHERE (attrelid, attname) = (table_id, column_name::name)
)
FROM onefold.registered_columns WHERE EXISTS (SELECT FROM pg_class WHERE oid = table_id);
