-- The application's own events: their types, who may publish them, and `onefold.publish`.
--
-- Publishing runs in the application's transaction. It only inserts, and locks no row that others need. So the
-- transaction can stay open for as long as it likes, and holds up only a second publisher of the same `key`.

CREATE TABLE onefold.event_types (
    workspace_id  text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    type          text COLLATE "C" NOT NULL,
    description   text NOT NULL,
    schema        json NOT NULL,
    -- What the schema declares, in a form that SQL can check: the fields of the data, and for each object inside it
    -- {"path": a JSON path, "prefix": the same path in dots, "fields": [...]}.
    fields        text[] NOT NULL,
    inner_objects jsonb,
    PRIMARY KEY (workspace_id, type)
);

CREATE TABLE onefold.publishers (
    workspace_id text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    role         text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace_id, role)
);

-- The `key` of each kept event that has one. Only a hash is stored, because a key may be personal data.
CREATE TABLE onefold.event_keys (
    hash     bytea PRIMARY KEY,
    event_id text COLLATE "C" NOT NULL UNIQUE
);

-- Events that broke their schema. They are moved here from `events`, so that nothing can deliver them.
CREATE TABLE onefold.invalid_events (
    id           text COLLATE "C" PRIMARY KEY,
    workspace_id text COLLATE "C" NOT NULL,
    type         text COLLATE "C" NOT NULL,
    subject      text COLLATE "C" NOT NULL,
    occurred_at  timestamptz NOT NULL,
    body         text NOT NULL,
    problem      text NOT NULL
);
CREATE INDEX ON onefold.invalid_events (workspace_id, id);
CREATE INDEX ON onefold.invalid_events (subject);
CREATE INDEX ON onefold.invalid_events (occurred_at);

-- Why an event is refused, as "field: reason", or null. SQL cannot check the rest of a schema, so routing does that.
CREATE FUNCTION onefold.event_refusal(workspace_id text, type text, subject text, data jsonb, bytes integer, key text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    declared record;
    undeclared text;
BEGIN
    SELECT t.fields, t.inner_objects INTO declared FROM onefold.event_types t
    WHERE t.workspace_id = $1 COLLATE "C" AND t.type = $2 COLLATE "C";
    IF NOT FOUND THEN
        RETURN format('type: %L is not an event type that this workspace has registered', left(type, 80));
    ELSIF (length(subject) BETWEEN 1 AND 500) IS NOT TRUE THEN
        RETURN 'subject: must have 1 to 500 characters';
    ELSIF length(key) NOT BETWEEN 1 AND 500 THEN
        RETURN 'key: must have 1 to 500 characters, or be null';
    ELSIF jsonb_typeof(data) IS DISTINCT FROM 'object' THEN
        RETURN 'data: must be a JSON object';
    ELSIF bytes > 128 * 1024 THEN
        RETURN format('data: is %s bytes, over the limit of 128 KB', to_char(bytes, 'FM9,999,999,999'));
    ELSIF data @? 'strict $.**{17}' THEN
        RETURN 'data: is nested deeper than the limit of 16';
    ELSIF data - declared.fields <> '{}' THEN
        undeclared := (SELECT min(name) FROM jsonb_object_keys(data - declared.fields) name);
    ELSIF declared.inner_objects IS NOT NULL THEN
        SELECT min(o.prefix || name) INTO undeclared
        FROM jsonb_to_recordset(declared.inner_objects) o (path jsonpath, prefix text, fields text[]),
             jsonb_path_query(data, o.path) object, jsonb_object_keys(object - o.fields) name;
    END IF;
    RETURN 'data.' || left(undeclared, 200) || ': is not a field of ' || type;
END $$;

-- Returns the event's id or, if a kept event of this type has the same key, that event's.
CREATE FUNCTION onefold.save_own_event(
    workspace_id text, type text, subject text, data text, key text, occurred_at timestamptz, correlation_id text
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    id text := onefold.new_event_id();
    key_hash bytea := sha256(convert_to(workspace_id || ' ' || type || ' ' || key, 'UTF8'));
    first_id text;
BEGIN
    WHILE key IS NOT NULL LOOP  -- It goes round again only if retention removes the first event just now.
        INSERT INTO onefold.event_keys (hash, event_id) VALUES (key_hash, id) ON CONFLICT (hash) DO NOTHING;
        EXIT WHEN FOUND;
        SELECT event_id INTO first_id FROM onefold.event_keys WHERE hash = key_hash;
        IF FOUND THEN
            RETURN first_id;
        END IF;
    END LOOP;
    PERFORM onefold.save_events(workspace_id, occurred_at, ARRAY[(type, subject, data, NULL, id)::onefold.new_event],
                                correlation_id, own => true);
    RETURN id;
END $$;

-- In a function that runs with Onefold's rights, `current_user` is Onefold. This is the role that the caller's session
-- logged in as, or took with SET ROLE.
CREATE FUNCTION onefold.calling_role() RETURNS name STABLE
RETURN coalesce(nullif(current_setting('role'), 'none')::name, session_user);

CREATE FUNCTION onefold.is_called_by_owner() RETURNS boolean STABLE
RETURN pg_has_role(onefold.calling_role(), current_user, 'USAGE') OR pg_has_role(onefold.calling_role(), 'pg_database_owner', 'USAGE');

CREATE FUNCTION onefold.publish(workspace_id text, type text, subject text, data jsonb, key text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    data_text text := data::text;
    refusal text;
BEGIN
    IF NOT onefold.is_called_by_owner() THEN
        PERFORM FROM onefold.publishers p
        WHERE p.workspace_id = $1 COLLATE "C" AND pg_has_role(onefold.calling_role(), to_regrole(quote_ident(p.role)), 'USAGE');
        IF NOT FOUND THEN
            RAISE insufficient_privilege USING HINT = 'The database''s owner can call onefold.grant_publish.',
                MESSAGE = format('The role %I may not publish to the workspace %L.', onefold.calling_role(), left(workspace_id, 80));
        END IF;
    END IF;
    refusal := onefold.event_refusal(workspace_id, type, subject, data, octet_length(data_text), key);
    IF refusal IS NOT NULL THEN
        PERFORM onefold.require_workspace(workspace_id);
        PERFORM onefold.refuse('%s', refusal);
    END IF;
    -- The notification starts routing at once. Transactions that notify commit one at a time, so only one at a time
    -- sends it, and the others' events are routed with its own or found by polling. A transaction that has notified
    -- cannot be prepared for a two-phase commit, so where those are allowed, all are found by polling.
    IF current_setting('max_prepared_transactions') = '0' AND pg_try_advisory_xact_lock(hashtextextended('onefold/notifying', 0)) THEN
        PERFORM pg_notify('onefold', 'route');
    END IF;
    RETURN onefold.save_own_event(workspace_id, type, subject, data_text, key, statement_timestamp(), '');
END $$;

CREATE FUNCTION onefold.require_workspace(id text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM onefold.workspaces w WHERE w.id = $1 COLLATE "C") THEN
        PERFORM onefold.refuse('workspace_id: there is no workspace %L', left(id, 80));
    END IF;
END $$;

-- A restore without grants lets every role call every function, so the two functions below check their caller themselves.
CREATE FUNCTION onefold.require_owner() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT onefold.is_called_by_owner() THEN
        RAISE insufficient_privilege USING MESSAGE = 'Only the database''s owner and Onefold''s own role can say who may publish.';
    END IF;
END $$;

CREATE FUNCTION onefold.grant_publish(role text, workspace_id text) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM onefold.require_owner(), onefold.require_workspace(workspace_id);
    IF to_regrole(quote_ident(role)) IS NULL THEN
        PERFORM onefold.refuse('role: there is no role %L', role);
    ELSIF NOT has_function_privilege(role, 'onefold.publish(text, text, text, jsonb, text)', 'EXECUTE') THEN
        DELETE FROM onefold.publishers p WHERE p.role = $1 COLLATE "C";  -- They were granted to an earlier role of this name.
    END IF;
    EXECUTE format('GRANT USAGE ON SCHEMA onefold TO %1$I; GRANT EXECUTE ON FUNCTION onefold.publish TO %1$I', role);
    INSERT INTO onefold.publishers (workspace_id, role) VALUES ($2, $1) ON CONFLICT DO NOTHING;
END $$;

-- The role keeps its use of the schema, which it may need for `onefold.resolve`.
CREATE FUNCTION onefold.revoke_publish(role text, workspace_id text) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM onefold.require_owner();
    DELETE FROM onefold.publishers p WHERE p.role = $1 COLLATE "C" AND p.workspace_id = $2 COLLATE "C";
    IF NOT FOUND THEN
        PERFORM onefold.refuse('The role %L was not granted the workspace %L.', role, workspace_id);
    END IF;
END $$;

REVOKE EXECUTE ON FUNCTION onefold.publish, onefold.grant_publish, onefold.revoke_publish FROM PUBLIC;
GRANT USAGE ON SCHEMA onefold TO pg_database_owner;
GRANT EXECUTE ON FUNCTION onefold.publish, onefold.grant_publish, onefold.revoke_publish TO pg_database_owner;
