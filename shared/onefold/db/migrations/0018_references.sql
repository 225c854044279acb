-- What points at records: foreign keys, which are found in the catalog, and the columns that the owner has registered.

ALTER TABLE onefold.registered_columns
    ADD only_where text,  -- SQL, for a column that points at this kind in some rows only
    ADD only_where_columns text[] NOT NULL DEFAULT '{}',  -- the columns that it names
    DROP CONSTRAINT registered_columns_kind_check,
    DROP CONSTRAINT registered_columns_pkey, ADD PRIMARY KEY (table_id, column_name, kind);

-- A foreign key on one partition counts for the whole table, since the other partitions' rows mean the same.
CREATE VIEW onefold.foreign_keys AS
SELECT DISTINCT k.kind, coalesce(pg_partition_root(conrelid), conrelid::regclass) AS table_id,
       onefold.column_names(conrelid, conkey) AS columns, onefold.column_names(confrelid, confkey) AS targets,
       confrelid <> 'onefold.memberships'::regclass AS points_at_records, confupdtype <> 'a' AS acts_on_update
FROM onefold.kinds k,
     unnest(CASE WHEN k.is_adopted THEN onefold.with_partitions(k.table_id)
                 ELSE ARRAY[k.table_id, 'onefold.memberships'::regclass] END) AS target (id),
     LATERAL (
         -- By way of pg_depend, since pg_constraint has no index on what is referenced, and may be large.
         SELECT * FROM pg_constraint WHERE confrelid = target.id AND conparentid = 0 AND oid = ANY(ARRAY(
             SELECT objid FROM pg_depend
             WHERE (classid, refclassid, refobjid) = ('pg_constraint'::regclass, 'pg_class'::regclass, target.id)
         )) OFFSET 0
     ) fk
-- Merges and deletions deal with each of these tables by name.
WHERE conrelid NOT IN ('onefold.holds'::regclass, 'onefold.memberships'::regclass, 'onefold.notes'::regclass,
                       'onefold.organizations'::regclass, 'onefold.tasks'::regclass);

CREATE FUNCTION onefold.alias_trigger_name(column_name text, kind text, only_where text) RETURNS name STABLE
RETURN concat_ws('_', 'onefold', coalesce(
    (SELECT number::text FROM onefold.adopted_tables a WHERE a.kind = alias_trigger_name.kind),
    CASE WHEN only_where IS NOT NULL THEN kind END
), column_name);

-- Whether the column, or each of its elements, can hold the key of a record of this kind.
CREATE FUNCTION onefold.can_hold_keys(table_id oid, column_name text, kind text) RETURNS boolean STABLE
RETURN EXISTS (
    SELECT FROM onefold.table_columns own, onefold.kinds k, onefold.table_columns key
    WHERE (own.table_id, own.name) = (can_hold_keys.table_id, column_name) AND k.kind = can_hold_keys.kind
      AND (key.table_id, key.name) = (k.table_id::oid, k.key_column) AND own.family IN ('text', key.family)
);

-- Every reference to a kind of record, as JSON objects with the fields of `records.references.Reference`.
CREATE FUNCTION onefold.references_to(kind text) RETURNS TABLE (table_id regclass, reference jsonb)
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT table_id, to_jsonb(f) - 'kind' - 'table_id' FROM onefold.foreign_keys f WHERE kind = $1 COLLATE "C";
    -- This test is quicker than starting the query, and contacts with nothing registered ask at every merge.
    IF EXISTS (SELECT FROM onefold.registered_columns WHERE kind = $1) THEN
        RETURN QUERY
        SELECT r.table_id, jsonb_build_object(
            'columns', ARRAY[column_name], 'targets', ARRAY[k.key_column], 'only_where', only_where,
            'is_array', c.is_array IS TRUE,
            'own_type', CASE WHEN c.is_array OR c.family = 'text' THEN c.element_type END,
            'is_registered', true,
            'lost_column', CASE WHEN NOT onefold.can_hold_keys(r.table_id, column_name, r.kind) THEN column_name ELSE (
                SELECT min(name) FROM unnest(only_where_columns) name
                WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (r.table_id, name::name))
            ) END)
        FROM onefold.registered_columns r JOIN onefold.kinds k ON k.kind = r.kind COLLATE "C"
        LEFT JOIN onefold.table_columns c ON (c.table_id, c.name) = (r.table_id::oid, column_name)
        WHERE r.kind = $1 AND onefold.table_name(r.table_id) IS NOT NULL;
    END IF;
END $$;

-- For people to read. `column_name` is null where merges cannot follow the reference.
CREATE OR REPLACE VIEW onefold.record_references AS
SELECT k.kind COLLATE "default", r.table_id, CASE
    WHEN reference ->> 'lost_column' IS NULL AND reference ->> 'points_at_records' IS DISTINCT FROM 'false'
     AND (k.is_adopted OR reference -> 'targets' ? 'id')
    THEN (SELECT string_agg(name, ', ') FROM jsonb_array_elements_text(reference -> 'columns') name)
END COLLATE "C" AS column_name
FROM onefold.kinds k, onefold.references_to(k.kind) r;

-- Changes whenever anything does that a merge of the table goes by, since a changed row has a new transaction id.
-- With `for_merging` it first takes the lock under which the table gains no column and no foreign key.
-- Either way it raises if a migration has the table locked.
CREATE FUNCTION onefold.catalog_stamp(kind text, for_merging boolean) RETURNS text
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
    adopted onefold.adopted_tables;
    tables oid[];
BEGIN
    SELECT * INTO adopted FROM onefold.adopted_tables WHERE kind = $1 COLLATE "C";
    IF adopted.unadopted_at IS NOT NULL AND for_merging THEN
        RETURN NULL;
    ELSIF for_merging THEN
        PERFORM onefold.lock_tables(ARRAY[adopted.table_id], for_writing => true);
    ELSE
        PERFORM onefold.require_unlocked(adopted.table_id);
    END IF;
    tables := onefold.with_partitions(adopted.table_id)::oid[];
    -- Each foreign key to the table has triggers on it, which name the table that it comes from.
    tables := tables || to_regclass(adopted.match_view)::oid || ARRAY(
        SELECT coalesce(pg_partition_root(tgconstrrelid), tgconstrrelid)::oid FROM pg_trigger WHERE tgrelid = ANY (tables)
        UNION ALL SELECT table_id::oid FROM onefold.registered_columns WHERE kind = adopted.kind);
    RETURN md5(concat(
        (SELECT xmin FROM onefold.adopted_tables WHERE kind = adopted.kind), adopted,
        ARRAY(SELECT (xmin, relnamespace::regnamespace, has_schema_privilege(relnamespace, 'USAGE'), row_security_active(oid),
                      has_table_privilege(oid, 'SELECT'), has_table_privilege(oid, 'UPDATE'), has_table_privilege(oid, 'DELETE'))
              FROM pg_class WHERE oid = ANY (tables)),
        ARRAY(SELECT (xmin, atttypid::regtype) FROM pg_attribute WHERE attrelid = ANY (tables) AND attnum > 0),
        ARRAY(SELECT (xmin, indexrelid::regclass) FROM pg_index WHERE indrelid = ANY (tables)),
        ARRAY(SELECT xmin FROM pg_inherits WHERE inhparent = adopted.table_id),
        ARRAY(SELECT xmin FROM pg_attrdef WHERE adrelid = ANY (tables)),
        ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = ANY (tables)),
        ARRAY(SELECT xmin FROM onefold.collision_policies WHERE table_id = ANY (tables::regclass[])),
        ARRAY(SELECT r FROM onefold.registered_columns r WHERE kind = adopted.kind),
        (SELECT rules FROM onefold.survivorship_rules WHERE (workspace_id, kind) = (adopted.workspace_id, adopted.kind)),
        ARRAY(SELECT function_name FROM onefold.merge_checks)
    ));
END $$;


-- Waits for any merge of the record, and returns the id that it then leads to. No merge can absorb that one until the
-- transaction ends.
CREATE FUNCTION onefold.lock_survivor(kind text, id text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    adopted onefold.adopted_tables;
    survivor text := id;
    previous text;
BEGIN
    SELECT * INTO adopted FROM onefold.adopted_tables a WHERE a.kind = $1 COLLATE "C";
    WHILE survivor IS DISTINCT FROM previous LOOP
        previous := survivor;
        IF adopted.kind IS NULL THEN
            PERFORM FROM onefold.contacts c WHERE c.id = survivor FOR KEY SHARE;
            PERFORM FROM onefold.organizations o WHERE o.id = survivor FOR KEY SHARE;
            survivor := onefold.resolve(survivor);
        ELSIF NOT onefold.has_row(adopted, survivor, 'FOR KEY SHARE') THEN
            survivor := onefold.resolve(kind, survivor);
        END IF;
    END LOOP;
    RETURN survivor;
END $$;

-- Makes a write that races a merge, or that brings an absorbed id later, land on the survivor. It takes the column,
-- the kind and any `only_where`.
--
-- The trigger names no column in `UPDATE OF`, which would keep the user from dropping that column or changing its type.
CREATE OR REPLACE FUNCTION onefold.follow_alias() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given jsonb;
    earlier jsonb;
    target jsonb;
BEGIN
    IF current_setting('onefold.merged_rows', true) <> '' THEN  -- a merge's own writes
        RETURN NEW;
    END IF;
    BEGIN
        -- This is planned anew for each row, and with no condition there is much less to plan.
        EXECUTE format(CASE WHEN TG_ARGV[2] IS NULL THEN 'SELECT to_jsonb(($1).%1$I), to_jsonb(($2).%1$I)'
                            ELSE 'SELECT (SELECT to_jsonb(t.%1$I) FROM (SELECT ($1).*) t WHERE (%2$s)),
                                         (SELECT to_jsonb(t.%1$I) FROM (SELECT ($2).*) t WHERE (%2$s))' END,
                       TG_ARGV[0], TG_ARGV[2])
        INTO given, earlier USING NEW, OLD;
    EXCEPTION WHEN data_exception OR syntax_error_or_access_rule_violation THEN
        RETURN NEW;  -- A migration has changed a column. That blocks merges, and must not stop the application.
    END;
    IF given IS NULL OR given = earlier THEN
        RETURN NEW;
    ELSIF jsonb_typeof(given) = 'array' THEN
        SELECT jsonb_agg(onefold.lock_survivor(TG_ARGV[1], id)), jsonb_agg(id) INTO target, given
        FROM jsonb_array_elements_text(given) id;
    ELSE
        given := to_jsonb(given #>> '{}');
        target := to_jsonb(onefold.lock_survivor(TG_ARGV[1], given #>> '{}'));
    END IF;
    IF target <> given THEN
        NEW := jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], target));
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION onefold.add_alias_trigger(table_id regclass, column_name text, kind text, only_where text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE TRIGGER %I BEFORE INSERT OR UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION onefold.follow_alias(%s)',
        onefold.alias_trigger_name(column_name, kind, only_where), table_id,
        concat_ws(', ', quote_literal(column_name), quote_literal(kind), quote_literal(only_where)));
END $$;

CREATE FUNCTION onefold.unregister_column(table_id regclass, column_name text, kind text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    trigger_name name;
BEGIN
    DELETE FROM onefold.registered_columns r WHERE (r.table_id, r.column_name, r.kind) = ($1, $2, $3)
    RETURNING onefold.alias_trigger_name(r.column_name, r.kind, r.only_where) INTO trigger_name;
    IF EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (table_id, trigger_name)) THEN
        EXECUTE format('DROP TRIGGER %I ON %s', trigger_name, table_id);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION onefold.unregister_column(table_id regclass, column_name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM onefold.unregister_column($1, $2, r.kind) FROM onefold.registered_columns r
    WHERE (r.table_id, r.column_name) = ($1, $2);
END $$;

CREATE FUNCTION onefold.register_column(table_id regclass, column_name text, kind text, only_where text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target regclass := (SELECT k.table_id FROM onefold.kinds k WHERE k.kind = $3 COLLATE "C");
    registered onefold.table_columns;
    condition text := coalesce(only_where, 'true');
BEGIN
    IF target IS NULL THEN
        RAISE check_violation USING MESSAGE = format('There is no kind of record called %s.', kind);
    END IF;
    EXECUTE format('SELECT t.%I FROM %s t WHERE (%s) LIMIT 0', column_name, table_id, condition);
    SELECT * INTO registered FROM onefold.table_columns c WHERE (c.table_id, c.name) = ($1::oid, $2);
    IF NOT onefold.can_hold_keys(table_id, column_name, kind) THEN
        RAISE datatype_mismatch USING MESSAGE = format(
            'The column %I of %s has the type %s, which cannot hold the id of a %s.', column_name, table_id, registered.type, kind);
    END IF;
    -- Without a condition, a column points at one kind alone.
    PERFORM onefold.unregister_column($1, $2, r.kind) FROM onefold.registered_columns r
    WHERE (r.table_id, r.column_name) = ($1, $2)
      AND (r.kind, r.only_where) IS DISTINCT FROM ($3, $4) AND (r.kind = $3 OR r.only_where IS NULL OR $4 IS NULL);
    INSERT INTO onefold.registered_columns (table_id, column_name, kind, only_where, only_where_columns)
    VALUES ($1, $2, $3, $4, ARRAY(
        SELECT c.name FROM onefold.table_columns c, regexp_replace($4, '''[^'']*''', '', 'g') AS without_literals
        WHERE c.table_id = $1 AND (strpos(without_literals, '"' || c.name || '"') > 0
                                   OR c.name = ANY (regexp_split_to_array(lower(without_literals), '\W+')))
    )) ON CONFLICT DO NOTHING;
    -- As adding a foreign key does, this waits for the merges under way, which have not seen the column.
    EXECUTE format('LOCK %s IN SHARE ROW EXCLUSIVE MODE', target);
    PERFORM onefold.add_alias_trigger(table_id, column_name, kind, only_where);

    -- Rows may already point at records that were absorbed before today.
    IF EXISTS (SELECT FROM onefold.aliases WHERE starts_with(
        id, CASE kind WHEN 'contact' THEN 'contact_' WHEN 'organization' THEN 'org_' ELSE kind || ':' END COLLATE "C")) THEN
        EXECUTE format(
            'UPDATE %1$s t SET %2$I = %3$s::%4$s WHERE (%5$s) AND t.%2$I::text COLLATE "C" <> %3$s::%4$s::text',
            table_id, column_name, format(
                CASE WHEN registered.is_array THEN 'ARRAY(SELECT onefold.resolve(%L, id) FROM unnest(t.%I::text[]) id)'
                     ELSE 'onefold.resolve(%L, t.%I::text)' END, kind, column_name),
            registered.type, condition);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION onefold.register_column(table_id regclass, column_name text, kind text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM onefold.register_column(table_id, column_name, kind, NULL);
END $$;

REVOKE EXECUTE ON FUNCTION onefold.register_column(regclass, text, text, text), onefold.add_alias_trigger,
    onefold.unregister_column(regclass, text, text), onefold.lock_survivor, onefold.follow_alias FROM PUBLIC;

-- The triggers of release 0.1 name their column in `UPDATE OF`.
SELECT onefold.add_alias_trigger(table_id, column_name, kind)
FROM onefold.registered_columns
JOIN pg_trigger ON (tgrelid, tgname) = (table_id, ('onefold_' || column_name)::name)
JOIN pg_class ON pg_class.oid = tgrelid
WHERE tgenabled = 'O' AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(tgrelid, 'TRIGGER');
