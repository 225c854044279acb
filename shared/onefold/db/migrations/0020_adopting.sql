-- `onefold.adopt` and `onefold.unadopt`. The command and the admin function call these too.

-- The importer's table of column names, which is copied here after each migration.
CREATE TABLE onefold.known_names (
    matched_as text NOT NULL,
    field      text NOT NULL,
    rank       integer NOT NULL,  -- where several columns fit a field, the lowest is preferred
    pattern    text NOT NULL,  -- for a name's letters and digits, in lower case
    families   text[] NOT NULL  -- the sorts of column that can hold the field
);

-- An application's database may publish all its tables for replication. Postgres then refuses to delete from one that
-- has no primary key, unless it is told to identify the rows by their values.
ALTER TABLE onefold.known_names REPLICA IDENTITY FULL;
ALTER TABLE onefold.common_values REPLICA IDENTITY FULL;
ALTER TABLE onefold.delivery_attempts REPLICA IDENTITY FULL;
ALTER TABLE onefold.dropped_rows REPLICA IDENTITY FULL;

CREATE FUNCTION onefold.refuse(message text, VARIADIC details text[] DEFAULT '{}') RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = format(message, VARIADIC details);
END $$;

CREATE FUNCTION onefold.column_of(table_id regclass, name text) RETURNS onefold.table_columns LANGUAGE plpgsql AS $$
DECLARE
    result onefold.table_columns;
BEGIN
    SELECT * INTO result FROM onefold.table_columns c WHERE (c.table_id, c.name) = ($1::oid, $2);
    IF NOT FOUND THEN
        PERFORM onefold.refuse('%s has no column %I.', onefold.table_name(table_id), name);
    END IF;
    RETURN result;
END $$;

CREATE FUNCTION onefold.choose_key(table_id regclass, wanted text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    usable text[] := ARRAY(
        SELECT c.name FROM pg_index JOIN onefold.table_columns c ON (c.table_id, c.position) = (indrelid, indkey[0])
        WHERE indrelid = $1 AND indisunique AND indisvalid AND indnkeyatts = 1 AND indpred IS NULL
          AND c.family IN ('integer', 'uuid', 'text') AND NOT c.is_array
        ORDER BY indisprimary DESC, c.position);
    has_primary_key boolean := EXISTS (
        SELECT FROM pg_index WHERE indrelid = $1 AND indisprimary AND onefold.column_names($1, indkey) = usable[1:1]);
BEGIN
    IF wanted IS NOT NULL AND (onefold.column_of(table_id, wanted)).name <> ALL (usable) THEN
        PERFORM onefold.refuse('%I cannot be the key: it needs a unique index of its own, and to be an integer, a uuid or text.', wanted);
    ELSIF usable = '{}' THEN
        PERFORM onefold.refuse('%s has no unique key of one column that is an integer, a uuid or text.', onefold.table_name(table_id));
    ELSIF wanted IS NULL AND NOT has_primary_key AND (cardinality(usable) > 1 OR (onefold.column_of(table_id, usable[1])).family = 'text') THEN
        -- The key is visible, and a unique text may be a token.
        PERFORM onefold.refuse('Say with --key which column identifies a row: %s.', array_to_string(usable, ' or '));
    END IF;
    RETURN coalesce(wanted, usable[1]);
END $$;

-- The field of each column, by its name and type. `chosen` overrides that. Most fields take one column only.
CREATE FUNCTION onefold.choose_mapping(source regclass, matched_as text, chosen jsonb) RETURNS jsonb STABLE
RETURN chosen || (
    SELECT coalesce(jsonb_object_agg(name, field), '{}') FROM (
        SELECT *, row_number() OVER (PARTITION BY field ORDER BY rank, position) AS preference FROM (
            SELECT DISTINCT ON (c.name) c.name, c.position, known.field, known.rank
            FROM onefold.table_columns c JOIN onefold.known_names known
              ON c.plain_name ~ known.pattern AND c.family = ANY (known.families)
            WHERE c.table_id = source AND known.matched_as = choose_mapping.matched_as AND NOT chosen ? c.name
            ORDER BY c.name, known.rank
        ) recognised
    ) ranked
    WHERE field IN ('emails', 'phones', 'domains', 'email_opt_out', 'email_opt_in')
       OR preference = 1 AND field NOT IN (SELECT value FROM jsonb_each_text(chosen))
);

CREATE FUNCTION onefold.choose_matched_as(table_id regclass, source regclass, chosen jsonb) RETURNS text STABLE
RETURN (
    SELECT CASE WHEN as_contact && '{first_name, last_name, birth_date}' OR 'name' <> ALL (as_organization) THEN 'contact'
                WHEN relname ~* 'compan(y|ies)|organi[sz]ation|(^|_)orgs?$|vendor|supplier|business|firm' THEN 'organization'
                WHEN 'emails' <> ALL (as_contact) AND 'domains' = ANY (as_organization) THEN 'organization'
                WHEN 'name' IN (SELECT value FROM jsonb_each_text(chosen)) THEN 'organization'
                ELSE 'contact' END
    FROM pg_class, LATERAL (
        SELECT ARRAY(SELECT value FROM jsonb_each_text(onefold.choose_mapping(source, 'contact', chosen))),
               ARRAY(SELECT value FROM jsonb_each_text(onefold.choose_mapping(source, 'organization', chosen)))
    ) fields (as_contact, as_organization)
    WHERE oid = table_id
);

CREATE FUNCTION onefold.check_mapping(source regclass, matched_as text, mapping jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    fields text[] := ARRAY(SELECT DISTINCT field FROM onefold.known_names k WHERE k.matched_as = $2 ORDER BY 1);
BEGIN
    PERFORM onefold.column_of(source, key) FROM jsonb_each_text(mapping);
    PERFORM onefold.refuse('%I cannot be mapped to %s. The fields of a table of %ss are %s, and ignore.',
                           key, value, matched_as, array_to_string(fields, ', '))
    FROM jsonb_each_text(mapping) WHERE (value = ANY (fields || '{ignore}')) IS NOT TRUE;
    IF NOT ARRAY(SELECT value FROM jsonb_each_text(mapping)) && '{first_name, last_name, full_name, emails, phones, name, domains}' THEN
        PERFORM onefold.refuse(
            'No column of %s holds a name, an email, a phone or a domain by which to find duplicates. '
            'Say which does, as in --map COLUMN=%s, or name a view that has them with --match-view.',
            onefold.table_name(source), CASE matched_as WHEN 'contact' THEN 'last_name' ELSE 'name' END);
    END IF;
END $$;

-- Why the table looks as if it held the rows of several tenants, if it does.
CREATE FUNCTION onefold.sign_of_tenants(table_id regclass, key_column text) RETURNS text STABLE
RETURN coalesce(
    (SELECT format('it has the column %I', min(name)) FROM onefold.table_columns c
     WHERE c.table_id = sign_of_tenants.table_id AND name <> key_column
       AND plain_name ~ '^tenant|^(account|org|organi[sz]ation|workspace|team|site|shop|realm)(id|uuid)$' HAVING count(*) > 0),
    (SELECT format('%I leads a unique key', min(attname::text))
     FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
     WHERE indrelid = table_id AND indisunique AND indnkeyatts > 1 AND attname <> key_column HAVING count(*) > 0),
    (SELECT 'it has row security' FROM pg_class WHERE oid = table_id AND relrowsecurity)
);

-- Whether each partition has an index that finds the rows which point at a record.
CREATE FUNCTION onefold.is_indexed(table_id regclass, reference jsonb) RETURNS boolean STABLE
RETURN (
    SELECT bool_and(EXISTS (
        SELECT FROM pg_index, onefold.column_names(indrelid, indkey) AS indexed
        WHERE indrelid = part.oid AND indisvalid AND (
            reference -> 'columns' ? indexed[1] AND (cardinality(indexed) > 1 OR jsonb_array_length(reference -> 'columns') = 1)
            OR indexed[1] = reference -> 'columns' ->> -1
            OR reference -> 'columns' ? indexed[2] AND strpos(reference ->> 'only_where', indexed[1]) > 0)
    )) IS NOT FALSE
    FROM pg_class part WHERE oid = ANY (onefold.with_partitions(table_id)::oid[]) AND relkind = 'r'
);

-- The columns in the table's schema that are named as if they pointed at it, as customer_id is for customers, but that
-- have no foreign key and are not registered. A merge would leave their rows behind.
CREATE FUNCTION onefold.unregistered_columns(adopted onefold.adopted_tables) RETURNS TABLE (table_id regclass, name text) STABLE
BEGIN ATOMIC
    SELECT other.oid, attname FROM pg_class own
    CROSS JOIN lower(replace(own.relname, '_', '')) AS plural
    JOIN pg_class other ON other.relnamespace = own.relnamespace AND other.relkind IN ('r', 'p') AND NOT other.relispartition
    JOIN pg_attribute ON attrelid = other.oid AND attnum > 0 AND NOT attisdropped
    WHERE own.oid = adopted.table_id AND (other.oid, attname) <> (own.oid, adopted.key_column) AND CASE
        WHEN attname = adopted.key_column AND lower(attname) NOT IN ('id', 'uuid', 'guid', 'pk', 'key', 'code', 'name', 'slug')
          OR substring(lower(replace(attname, '_', '')) FROM '^(.+)ids?$') IN (
              plural, regexp_replace(plural, 's$', ''), regexp_replace(plural, 'es$', ''),
              regexp_replace(plural, 'ies$', 'y'), replace(plural, 'people', 'person'))
        THEN onefold.can_hold_keys(other.oid, attname, adopted.kind)
         AND NOT EXISTS (SELECT FROM onefold.registered_columns r WHERE (r.table_id, r.column_name) = (other.oid, attname))
         AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = ANY (onefold.with_partitions(other.oid)::oid[])
                           AND contype = 'f' AND attname = ANY (onefold.column_names(conrelid, conkey)))
    END;
END;

CREATE FUNCTION onefold.describe_adoption(kind text) RETURNS json STABLE
RETURN (
    SELECT json_build_object(
        'kind', a.kind, 'table', onefold.table_name(table_id), 'workspace_id', workspace_id, 'as', matched_as,
        'key', key_column, 'match_view', match_view,
        'mapping', (SELECT json_object_agg(key, value) FROM jsonb_each_text(mapping) WHERE value <> 'ignore'),
        'visible', visible,
        'hidden', ARRAY(SELECT name FROM onefold.table_columns c WHERE c.table_id = a.table_id AND name <> ALL (visible) ORDER BY position),
        'within', within_column, 'deleted_when', mark_column, 'mark', CASE WHEN marks_absorbed THEN mark_column END,
        'events', events,
        'references', ARRAY(
            SELECT json_build_object('table', onefold.table_name(r.table_id), 'columns', reference -> 'columns',
                                     'only_where', reference -> 'only_where', 'indexed', onefold.is_indexed(r.table_id, reference))
            FROM onefold.references_to(a.kind) r ORDER BY onefold.table_name(r.table_id), reference -> 'columns'),
        'unregistered', ARRAY(
            SELECT json_build_object('table', onefold.table_name(u.table_id), 'column', name)
            FROM onefold.unregistered_columns(a) u ORDER BY onefold.table_name(u.table_id), name))
    FROM onefold.adopted_tables a WHERE a.kind = describe_adoption.kind
);


-- The triggers that the table needs and lacks, with the statements that add them. A sweep runs these too, for the
-- partitions and foreign keys that came later. `referencing` is the table that lacks a trigger to follow aliases.
CREATE FUNCTION onefold.missing_triggers(adopted onefold.adopted_tables) RETURNS TABLE (statement text, referencing regclass) STABLE
BEGIN ATOMIC
    SELECT format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s %s', name, operation, onefold.table_name(part), CASE
        WHEN operation = 'TRUNCATE' THEN 'EXECUTE FUNCTION onefold.note_truncate()'
        ELSE format('REFERENCING %s FOR EACH STATEMENT WHEN (onefold.is_switched_on(%L)) EXECUTE FUNCTION onefold.write_events_%s(%s)',
                    transition_tables, 'onefold.events_switch_' || adopted.number, adopted.number,
                    CASE WHEN part <> adopted.table_id THEN 'partition' END) END), NULL::regclass
    FROM unnest(onefold.with_partitions(adopted.table_id)) part JOIN pg_class ON pg_class.oid = part AND relkind <> 'f', (VALUES
        ('INSERT', 'NEW TABLE AS new_rows'), ('UPDATE', 'OLD TABLE AS old_rows NEW TABLE AS new_rows'),
        ('DELETE', 'OLD TABLE AS old_rows'), ('TRUNCATE', NULL)
    ) AS wanted (operation, transition_tables), format('onefold_%s_on_%s', adopted.number, lower(operation)) AS name
    WHERE adopted.events AND NOT EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (part, name::name))
    UNION
    -- A marked row still satisfies a foreign key, so a trigger must send new rows on to its survivor.
    SELECT format('SELECT onefold.add_alias_trigger(%L, %L, %L)', onefold.table_name(table_id), name, kind), table_id
    FROM onefold.foreign_keys, LATERAL (SELECT columns[array_position(targets, adopted.key_column)]) pointing (name)
    WHERE adopted.marks_absorbed AND kind = adopted.kind AND name IS NOT NULL AND NOT EXISTS (
        SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (table_id, onefold.alias_trigger_name(name, kind, NULL)));
END;

-- The row for the kind that the table has or is to have, with what was decided when it was last adopted.
CREATE FUNCTION onefold.choose_kind(table_id regclass, name text, workspace text) RETURNS onefold.adopted_tables
LANGUAGE plpgsql AS $$
DECLARE
    earlier onefold.adopted_tables;
    chosen text := coalesce(name, (SELECT kind FROM onefold.adopted_tables a WHERE a.table_id = $1),
                            (SELECT relname FROM pg_class WHERE oid = $1));
BEGIN
    PERFORM onefold.refuse('%s is already adopted, as %s.', onefold.table_name($1), kind)
    FROM onefold.adopted_tables a WHERE a.table_id = $1 AND kind <> chosen COLLATE "C" AND unadopted_at IS NULL;
    IF chosen !~ '^[^:/[:cntrl:]]{1,63}$' THEN
        PERFORM onefold.refuse('A kind''s name has up to 63 characters, and no colon or slash. Give one with --name.');
    END IF;
    SELECT * INTO earlier FROM onefold.adopted_tables WHERE kind = chosen COLLATE "C";
    IF chosen IN ('contact', 'organization')
       OR EXISTS (SELECT FROM onefold.event_types WHERE workspace_id = $3 COLLATE "C" AND type IN (
           chosen COLLATE "C", chosen || '.created', chosen || '.updated', chosen || '.deleted', chosen || '.merged'))
       OR earlier.unadopted_at IS NULL AND earlier.table_id <> table_id AND onefold.table_name(earlier.table_id) IS NOT NULL THEN
        PERFORM onefold.refuse('The name %s is taken. Give this kind another with --name.', chosen);
    END IF;
    UPDATE onefold.adopted_tables a SET table_id = NULL WHERE a.table_id = $1;
    earlier.kind := chosen;
    RETURN earlier;
END $$;

-- Adopting a table again keeps each option that is not given, and reads the columns afresh. So does adopting the table
-- that a migration has put in the place of a dropped one.
CREATE FUNCTION onefold.adopt(
    table_id regclass, name text DEFAULT NULL, matched_as text DEFAULT NULL, key text DEFAULT NULL, map jsonb DEFAULT '{}',
    match_view regclass DEFAULT NULL, show text[] DEFAULT '{}', within text DEFAULT NULL, mark text DEFAULT NULL,
    events boolean DEFAULT false, workspace_id text DEFAULT NULL, dry_run boolean DEFAULT false
) RETURNS json LANGUAGE plpgsql SET lock_timeout = '2s' SET client_min_messages = warning AS $$
DECLARE
    earlier onefold.adopted_tables;
    kept onefold.adopted_tables;
    new onefold.adopted_tables;
    columns text[] := ARRAY(SELECT c.name FROM onefold.table_columns c WHERE c.table_id = $1 ORDER BY position);
    source regclass;
    sign text;
    statement text;
    description json;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('onefold/adopting', 0));
    PERFORM onefold.refuse(problem, onefold.table_name(oid)) FROM pg_class, LATERAL (SELECT CASE
        WHEN relkind NOT IN ('r', 'p') OR relpersistence = 't' THEN '%s is not a table that can be adopted.'
        WHEN relnamespace::regnamespace::text IN ('onefold', 'pg_catalog') THEN '%s is not one of your own tables.'
        WHEN relispartition THEN '%s is a partition. Adopt the table that it is part of.'
        WHEN relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = pg_class.oid)
            THEN 'Other tables inherit from %s. Its key is not unique among their rows, and a merge would lose their own columns.'
        WHEN NOT onefold.is_readable(oid) THEN 'Onefold cannot read every row of %s, because of its grants or its row security.'
    END) AS checked (problem) WHERE oid = table_id AND problem IS NOT NULL;

    earlier := onefold.choose_kind(table_id, name, coalesce(workspace_id, (SELECT min(id) FROM onefold.workspaces)));
    IF earlier.unadopted_at IS NULL THEN
        kept := earlier;
    END IF;
    new.kind := earlier.kind;
    new.table_id := table_id;
    new.workspace_id := coalesce(workspace_id, kept.workspace_id, (SELECT min(id) FROM onefold.workspaces));
    IF NOT EXISTS (SELECT FROM onefold.workspaces WHERE id = new.workspace_id) THEN
        PERFORM onefold.refuse('There is no workspace for the table to belong to.');
    ELSIF new.workspace_id <> earlier.workspace_id THEN
        PERFORM onefold.refuse('The kind %s belongs to another workspace. Unadopt it, and choose another --name.', new.kind);
    END IF;
    new.key_column := onefold.choose_key(table_id, coalesce(key, CASE WHEN kept.key_column = ANY (columns) THEN kept.key_column END));
    IF new.key_column <> kept.key_column AND kept.key_column = ANY (columns) THEN
        PERFORM onefold.refuse('The key of %s is %I. Unadopt it first to choose another.', new.kind, kept.key_column);
    END IF;

    source := coalesce(match_view, to_regclass(kept.match_view), table_id);
    new.match_view := onefold.table_name(nullif(source, table_id));
    IF NOT onefold.is_readable(source) THEN
        PERFORM onefold.refuse('Onefold cannot read the view %s. Grant SELECT on it to %I.', new.match_view, current_user);
    END IF;
    PERFORM onefold.column_of(source, new.key_column);
    map := (SELECT coalesce(jsonb_object_agg(c.name, kept.mapping -> c.name), '{}') FROM onefold.table_columns c
            WHERE c.table_id = source AND kept.mapping ? c.name AND coalesce($3, kept.matched_as) = kept.matched_as)
        || (SELECT coalesce(jsonb_object_agg(m.key, regexp_replace(replace(value, 'address.', ''), '^(email|phone|domain)$', '\1s')), '{}')
            FROM jsonb_each_text(map) m);
    new.matched_as := coalesce(matched_as, kept.matched_as, onefold.choose_matched_as(table_id, source, map));
    IF new.matched_as NOT IN ('contact', 'organization') THEN
        PERFORM onefold.refuse('A table is adopted as contact or as organization, not as %s.', new.matched_as);
    END IF;
    new.mapping := onefold.choose_mapping(source, new.matched_as, map);
    PERFORM onefold.check_mapping(source, new.matched_as, new.mapping);

    show := CASE WHEN 'all' = ANY (show) THEN columns ELSE show END;
    PERFORM onefold.column_of(table_id, c) FROM unnest(show) c;
    new.shown := ARRAY(SELECT c FROM unnest(columns) c WHERE c = ANY (show || kept.shown));
    new.visible := ARRAY(SELECT c FROM unnest(columns) c WHERE c = ANY (new.shown || new.key_column) OR new.mapping ->> c <> 'ignore');

    sign := onefold.sign_of_tenants(table_id, new.key_column);
    IF within IS NULL AND kept.number IS NULL AND sign IS NOT NULL THEN
        PERFORM onefold.refuse(
            '%s looks shared by tenants: %s. Pass --within COLUMN, so that rows which differ in it are never merged, or --within none.',
            onefold.table_name(table_id), sign);
    END IF;
    new.within_column := nullif(coalesce(within, kept.within_column), 'none');
    PERFORM onefold.column_of(table_id, new.within_column) WHERE new.within_column IS NOT NULL;

    -- Even if merges are not to mark rows, a row that the application has marked must not take part in one.
    new.marks_absorbed := mark IS NOT NULL OR kept.marks_absorbed IS TRUE;
    new.mark_column := coalesce(mark, CASE WHEN kept.marks_absorbed THEN kept.mark_column END, (
        SELECT min(c.name) FROM onefold.table_columns c
        WHERE c.table_id = $1 AND plain_name ~ '^(is)?(soft)?(deleted|discarded|removed)(at|on|date)?$' AND NOT is_array
          AND (family = 'boolean' OR family = 'time' AND NOT required)));
    PERFORM onefold.refuse('%I cannot mark a row: it must be a boolean, or a time that may be null.', c.name)
    FROM onefold.column_of(table_id, coalesce(new.mark_column, new.key_column)) c
    WHERE new.marks_absorbed AND (is_array OR computed OR NOT (family = 'boolean' OR family = 'time' AND NOT required));
    new.events := events OR kept.events IS TRUE;

    IF earlier.unadopted_at IS NOT NULL AND (earlier.table_id, earlier.key_column) IS DISTINCT FROM (table_id, new.key_column) THEN
        -- The kind's old keys meant other rows.
        PERFORM onefold.release_keys(ARRAY(SELECT id FROM onefold.aliases WHERE starts_with(id, new.kind || ':')));
        DELETE FROM onefold.not_duplicates WHERE kind = new.kind;
        DELETE FROM onefold.holds WHERE starts_with(row_id, new.kind || ':');
    END IF;
    new.number := coalesce(earlier.number, nextval(pg_get_serial_sequence('onefold.adopted_tables', 'number')));
    new.unrecorded_writers := coalesce(kept.unrecorded_writers, '{}');
    new.adopted_at := coalesce(kept.adopted_at, now());
    new.hidden_until := CASE WHEN earlier.visible <@ new.visible THEN earlier.hidden_until ELSE greatest(
        earlier.hidden_until, (SELECT max(a.id) FROM onefold.audit a WHERE a.workspace_id = earlier.workspace_id)) END;
    DELETE FROM onefold.adopted_tables WHERE kind = new.kind;
    INSERT INTO onefold.adopted_tables (
        kind, number, workspace_id, table_id, key_column, matched_as, match_view, mapping, shown, visible, within_column,
        mark_column, marks_absorbed, events, unrecorded_writers, hidden_until, adopted_at
    ) OVERRIDING SYSTEM VALUE VALUES (
        new.kind, new.number, new.workspace_id, new.table_id, new.key_column, new.matched_as, new.match_view, new.mapping,
        new.shown, new.visible, new.within_column, new.mark_column, new.marks_absorbed, new.events, new.unrecorded_writers,
        new.hidden_until, new.adopted_at);

    description := onefold.describe_adoption(new.kind);
    IF dry_run THEN
        RAISE SQLSTATE 'OF002';  -- Catching this undoes the writes above.
    END IF;
    PERFORM onefold.write_events_function(new) WHERE new.events;
    BEGIN
        FOR statement IN SELECT missing.statement FROM onefold.missing_triggers(new) missing LOOP
            EXECUTE statement;
        END LOOP;
    EXCEPTION WHEN insufficient_privilege THEN
        PERFORM onefold.refuse('A trigger cannot be added: %s. Grant TRIGGER on it to %I.', SQLERRM, current_user);
    END;
    PERFORM onefold.set_events_switch(new.kind);
    RETURN description;
EXCEPTION WHEN SQLSTATE 'OF002' THEN
    RETURN description;
END $$;

-- Leaves the user's schemas as they were. Aliases, holds, decisions and history stay, in case the table is adopted again.
CREATE FUNCTION onefold.unadopt(kind text) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '2s' SET client_min_messages = warning AS $$
DECLARE
    old onefold.adopted_tables;
    statement text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('onefold/adopting', 0));
    UPDATE onefold.adopted_tables a SET unadopted_at = now() WHERE a.kind = $1 COLLATE "C" AND unadopted_at IS NULL RETURNING * INTO old;
    IF NOT FOUND THEN
        PERFORM onefold.refuse('No table is adopted as %s.', kind);
    END IF;
    FOR statement IN
        SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
        WHERE pronamespace = 'onefold'::regnamespace AND starts_with(tgname, format('onefold_%s_', old.number)) AND tgparentid = 0
    LOOP
        EXECUTE statement;
    END LOOP;
    EXECUTE format('DROP FUNCTION IF EXISTS onefold.write_events_%1$s; DROP SEQUENCE IF EXISTS onefold.events_switch_%1$s', old.number);
    DELETE FROM onefold.registered_columns r WHERE r.kind = $1;
    DELETE FROM onefold.table_gaps gap WHERE gap.kind = old.kind;
    DELETE FROM onefold.duplicate_groups g WHERE g.workspace_id = old.workspace_id AND g.kind = $1;
EXCEPTION WHEN insufficient_privilege THEN
    PERFORM onefold.refuse(
        'Onefold''s triggers cannot be dropped: %s. Unadopt as a role that has the rights of both Onefold and the table''s owner.',
        SQLERRM);
END $$;

REVOKE EXECUTE ON FUNCTION onefold.adopt, onefold.unadopt, onefold.choose_kind FROM PUBLIC;
