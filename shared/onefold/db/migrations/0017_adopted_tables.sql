-- An adopted table is one of the user's own, whose rows are a kind of record. Wherever a table of ours holds the ids of
-- records of every kind, such a row's id is its kind, a colon and its key: customer:57.

CREATE TABLE onefold.adopted_tables (
    kind               text COLLATE "C" PRIMARY KEY,
    number             integer GENERATED ALWAYS AS IDENTITY,  -- goes into the names of its triggers and functions
    workspace_id       text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    table_id           regclass UNIQUE,  -- follows a rename, and becomes null some time after the table is dropped
    key_column         text NOT NULL,
    matched_as         text NOT NULL CHECK (matched_as IN ('contact', 'organization')),
    match_view         text,  -- by name, because migrations drop views and make them again
    mapping            jsonb NOT NULL,  -- a field, or "ignore", for columns of the view or else of the table
    shown              text[] NOT NULL,  -- the columns that were named with --show
    visible            text[] NOT NULL,  -- those, the key and the mapped ones
    within_column      text,
    mark_column        text,  -- a row in which it is true, or holds a time, counts as deleted
    marks_absorbed     boolean NOT NULL,  -- a merge sets that column, instead of deleting the row
    events             boolean NOT NULL,
    unrecorded_writers text[] NOT NULL DEFAULT '{}',  -- the transactions that were writing when events were switched on
    hidden_until       text COLLATE "C",  -- audit entries up to this one may hold values of columns that are now hidden
    adopted_at         timestamptz NOT NULL,
    unadopted_at       timestamptz  -- the row stays, because aliases and history still name the kind
);

CREATE VIEW onefold.kinds AS
SELECT kind, table_id, key_column, true AS is_adopted FROM onefold.adopted_tables WHERE unadopted_at IS NULL
UNION ALL VALUES
    ('contact', 'onefold.contacts'::regclass, 'id', false), ('organization', 'onefold.organizations'::regclass, 'id', false);

ALTER TABLE onefold.holds ADD row_id text COLLATE "C", DROP CONSTRAINT belongs_to_one_record,
    ADD CONSTRAINT belongs_to_one_record CHECK (num_nonnulls(contact_id, organization_id, row_id) = 1);
CREATE INDEX ON onefold.holds (row_id, id) WHERE row_id IS NOT NULL;

ALTER TABLE onefold.duplicate_scans DROP CONSTRAINT duplicate_scans_kind_check;


-- Reading the catalog.

-- The type itself or, for a domain, the type that it restricts.
CREATE FUNCTION onefold.base_type(type_id oid) RETURNS oid LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    RETURN coalesce(onefold.base_type((SELECT typbasetype FROM pg_type WHERE oid = type_id AND typtype = 'd')), type_id);
END $$;

-- A column's name in records and events, in which these names already have a meaning.
CREATE FUNCTION onefold.field_of(name text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN name || CASE WHEN name ~ '^(id|version|changed_fields|merge_id|absorbed_ids|merged_into|erased)_*$' THEN '_' ELSE '' END;

-- Each column of every table. `family` describes its values or, if it is an array, its elements.
CREATE VIEW onefold.table_columns AS
SELECT attrelid AS table_id, attname::text AS name, attnum AS position,
       onefold.field_of(attname::text) AS field,
       lower(regexp_replace(replace(normalize(attname::text, NFKD), 'ß', 'ss'), '[^A-Za-z0-9]', '', 'g')) AS plain_name,
       format_type(atttypid, atttypmod) AS type,
       format_type(element.oid, -1) AS element_type,
       own.typcategory = 'A' AS is_array,
       CASE WHEN element.typname IN ('int2', 'int4', 'int8') THEN 'integer'
            WHEN element.typname IN ('json', 'jsonb') THEN 'json'
            WHEN element.typname IN ('date', 'timestamp', 'timestamptz') THEN 'time'
            WHEN element.typname = 'uuid' THEN 'uuid'
            WHEN element.typcategory = 'S' THEN 'text'
            WHEN element.typcategory = 'B' THEN 'boolean'
            ELSE 'other' END AS family,
       attnotnull AS required,
       attgenerated <> '' OR attidentity = 'a' AS computed
FROM pg_attribute,
     LATERAL (SELECT oid, typcategory, typelem FROM pg_type WHERE oid = onefold.base_type(atttypid) OFFSET 0) own,
     LATERAL (
         SELECT oid, typname, typcategory FROM pg_type
         WHERE oid = CASE WHEN own.typcategory = 'A' THEN onefold.base_type(own.typelem) ELSE own.oid END OFFSET 0
     ) element
WHERE attnum > 0 AND NOT attisdropped;

-- Quoted, and with its schema. Null if there is no such table.
CREATE FUNCTION onefold.table_name(table_id oid) RETURNS text STABLE
RETURN (pg_identify_object('pg_class'::regclass, table_id, 0)).identity;

-- Whether the caller sees every row of the table.
CREATE FUNCTION onefold.is_readable(table_id oid) RETURNS boolean STABLE
RETURN (SELECT has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT') AND NOT row_security_active(oid)
        FROM pg_class WHERE oid = table_id);

-- Unlike pg_partition_tree it takes no lock, and so never waits for a migration.
CREATE FUNCTION onefold.with_partitions(table_id regclass) RETURNS regclass[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pg_partition_root(table_id) IS NULL THEN  -- This is much quicker to learn, and every merge asks.
        RETURN ARRAY[table_id];
    END IF;
    RETURN ARRAY(
        WITH RECURSIVE tree (id) AS (
            SELECT table_id::oid
            UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id AND NOT inhdetachpending
        ) SELECT id::regclass FROM tree);
END $$;

-- Takes the lock that reading or writing each table would, but waits only briefly, and then names the table in its error.
-- A reader waits least, since it keeps a place in the API meanwhile. A shorter lock_timeout of the caller's holds too.
CREATE FUNCTION onefold.lock_tables(tables regclass[], for_writing boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    callers_limit text := current_setting('lock_timeout');
    wait interval := least(CASE WHEN for_writing THEN interval '800ms' ELSE '200ms' END, nullif(callers_limit::interval, '0'));
    table_id regclass;
BEGIN
    PERFORM set_config('lock_timeout', ceil(1000 * extract(epoch FROM wait))::text, true);
    FOREACH table_id IN ARRAY tables LOOP
        BEGIN
            EXECUTE format('LOCK %s IN %s MODE', table_id, CASE
                WHEN for_writing AND has_table_privilege(table_id, 'UPDATE, DELETE') THEN 'ROW EXCLUSIVE' ELSE 'ACCESS SHARE' END);
        EXCEPTION
            WHEN lock_not_available THEN
                RAISE lock_not_available USING TABLE = onefold.table_name(table_id), MESSAGE = format(
                    'The table %s is locked, perhaps by a migration. Try again once that has ended.', onefold.table_name(table_id));
            WHEN syntax_error_or_access_rule_violation OR invalid_schema_name THEN
                NULL;  -- It is a foreign table, was renamed or dropped, or may not be read. Its reader says so.
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', callers_limit, true);
END $$;

-- Raises as lock_tables does, but keeps no lock. So the caller may go on for long without holding up a migration.
CREATE FUNCTION onefold.require_unlocked(table_id regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM onefold.lock_tables(ARRAY[table_id], for_writing => false);
    RAISE SQLSTATE 'OF002';  -- Catching this releases the lock.
EXCEPTION WHEN SQLSTATE 'OF002' THEN
    NULL;
END $$;

-- Whether a write to the table may run a function of the user's.
CREATE FUNCTION onefold.has_triggers(table_id regclass) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = ANY (onefold.with_partitions(table_id)::oid[]) AND NOT tgisinternal
           AND NOT starts_with(tgname, 'onefold_'));
END $$;

CREATE FUNCTION onefold.column_names(table_id oid, positions smallint[]) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT attname::text FROM unnest(positions) WITH ORDINALITY AS wanted (position, n)
        JOIN pg_attribute ON (attrelid, attnum) = (table_id, wanted.position) ORDER BY n);
END $$;

-- SQL that is true for a row `t` unless it is marked as deleted. It holds whichever type a migration gives the column.
CREATE FUNCTION onefold.is_unmarked(mark_column text) RETURNS text IMMUTABLE
RETURN coalesce('coalesce(t.' || quote_ident(mark_column) || '::text, ''false'') = ''false''', 'true');


-- Following aliases.

-- Whether the table has an unmarked row with this key. It never raises, since the application's writes call it.
CREATE FUNCTION onefold.has_row(adopted onefold.adopted_tables, key text, lock text DEFAULT '') RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    query text;
    is_live boolean;
BEGIN
    -- Only this part may fail. It takes no lock, because a lock inside such a block uses up a transaction id.
    BEGIN
        SELECT format('SELECT %s FROM %s t WHERE t.%I = %L::%s', onefold.is_unmarked(adopted.mark_column),
                      adopted.table_id, adopted.key_column, key, format_type(onefold.base_type(atttypid), -1))
        INTO STRICT query FROM pg_attribute WHERE (attrelid, attname) = (adopted.table_id, adopted.key_column::name);
        EXECUTE query INTO is_live;
    EXCEPTION WHEN data_exception OR syntax_error_or_access_rule_violation OR no_data_found THEN
        RETURN false;
    END;
    IF is_live AND lock <> '' AND has_any_column_privilege(adopted.table_id, 'UPDATE') THEN
        EXECUTE query || ' ' || lock INTO is_live;
    END IF;
    RETURN coalesce(is_live, false);
END $$;

CREATE FUNCTION onefold.resolve(kind text, key text) RETURNS text LANGUAGE plpgsql STABLE STRICT
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    adopted onefold.adopted_tables;
    survivor text;
BEGIN
    IF kind IN ('contact', 'organization') THEN
        RETURN onefold.resolve(key);
    END IF;
    SELECT * INTO adopted FROM onefold.adopted_tables a WHERE a.kind = $1 COLLATE "C";
    IF NOT FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('There is no kind of record called %s.', kind);
    END IF;
    SELECT substr(record_id, length(kind) + 2) INTO survivor FROM onefold.aliases WHERE id = kind || ':' || key COLLATE "C";
    RETURN CASE WHEN survivor IS NULL THEN key WHEN onefold.has_row(adopted, key) THEN key ELSE survivor END;
END $$;
COMMENT ON FUNCTION onefold.resolve(text, text) IS
    'The key of the survivor that an absorbed row''s key leads to. Any other key, or one in use again, leads to itself.';

-- For keys that were absorbed and that new rows now have. What we keep about each old row is filed under another id,
-- which still leads to its survivor. So the new row inherits no history and no decision, and is not erased with the old.
CREATE FUNCTION onefold.release_keys(ids text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    old record;
BEGIN
    FOR old IN
        SELECT id, workspace_id, merge_id, format('%s (absorbed in %s)', id, merge_id) AS new_id,
               split_part(id, ':', 1) AS kind, substr(id, strpos(id, ':') + 1) AS key
        FROM onefold.aliases WHERE id = ANY (ids) ORDER BY id FOR UPDATE
    LOOP
        UPDATE onefold.aliases SET id = old.new_id WHERE id = old.id;
        UPDATE onefold.audit SET subject_id = old.new_id WHERE subject_id = old.id;
        UPDATE onefold.dropped_rows SET subject_id = old.new_id WHERE subject_id = old.id;
        UPDATE onefold.merge_participants SET record_id = old.new_id WHERE record_id = old.id;
        UPDATE onefold.events SET record_id = old.new_id WHERE record_id = old.id AND (workspace_id = old.workspace_id) IS TRUE AND seq <= (
            SELECT max(seq + 0) FROM onefold.events WHERE record_id = old.id AND NOT own AND strpos(body, old.merge_id) > 0);
        UPDATE onefold.not_duplicates
        SET record_id = least(old.new_id, coalesce(nullif(record_id, old.id), other_record_id)),
            other_record_id = greatest(old.new_id, coalesce(nullif(record_id, old.id), other_record_id))
        WHERE record_id = old.id OR other_record_id = old.id;
        UPDATE onefold.duplicate_groups SET record_ids = array_remove(record_ids, old.key)
        WHERE (workspace_id, kind) = (old.workspace_id, old.kind) AND record_ids @> ARRAY[old.key];
    END LOOP;
END $$;


-- What a merge runs, without waiting for the answer, where it may have to give up. The code says how the merge fails.
CREATE FUNCTION onefold.fail_merge(code text, reason text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE SQLSTATE 'OF001' USING MESSAGE = reason, DETAIL = code;
END $$;

-- Fails the merge if another transaction is waiting to write one of these rows, which it has locked and is about to
-- remove. That write would change no row, and the application might never notice. A transaction that only waits to
-- point at one of the rows counts if `or_point_at`.
CREATE FUNCTION onefold.yield_to_writers(locations text[], or_point_at boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Deferred triggers run now, since they may be slow, and writers would go unseen meanwhile. What they write is not
    -- the merge's own, and so makes its usual events.
    PERFORM set_config('onefold.merged_rows', '', true);
    SET CONSTRAINTS ALL IMMEDIATE;
    IF EXISTS (
        SELECT FROM pg_locks
        WHERE locktype = 'tuple' AND format('%s (%s,%s)', relation, page, tuple) = ANY (locations)
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND (or_point_at OR mode <> 'AccessShareLock')
    ) THEN
        PERFORM onefold.fail_merge('stale', 'The application was writing to a row that the merge would remove. Refresh the plan.');
    END IF;
END $$;

REVOKE EXECUTE ON FUNCTION onefold.has_row, onefold.release_keys FROM PUBLIC;
