-- The events that the application's own writes to an adopted table make, in its own transaction.
--
-- The triggers only insert, and read no row that others write. So they cannot deadlock with the application, or make a
-- serializable transaction fail.

-- Each event of a row draws its version here while the row is locked, so a row's versions grow, with gaps.
CREATE SEQUENCE onefold.row_versions START 2;

-- A row's version is the highest of its events'. Retention notes it here when it removes that event.
CREATE TABLE onefold.expired_versions (
    id      text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL
);

CREATE FUNCTION onefold.version_in(body text) RETURNS bigint IMMUTABLE RETURN substring(body FROM '"version":(\d+)')::bigint;

-- Changes to a table for which no events could be made. Each is in attention until someone dismisses it.
CREATE TABLE onefold.table_gaps (
    id           text COLLATE "C" PRIMARY KEY DEFAULT 'gap_0' || left(replace(gen_random_uuid()::text, '-', ''), 25),
    workspace_id text COLLATE "C" NOT NULL,
    kind         text COLLATE "C" NOT NULL,
    cause        text NOT NULL CHECK (cause IN ('truncated', 'unreadable', 'restored')),
    created_at   timestamptz NOT NULL DEFAULT now()
);

CREATE FUNCTION onefold.note_gap(number integer, cause text) RETURNS void
BEGIN ATOMIC
    INSERT INTO onefold.table_gaps (workspace_id, kind, cause)
    SELECT workspace_id, kind, note_gap.cause FROM onefold.adopted_tables a
    WHERE a.number = note_gap.number
      AND NOT EXISTS (SELECT FROM onefold.table_gaps gap WHERE (gap.kind, gap.cause) = (a.kind, note_gap.cause));
END;

CREATE FUNCTION onefold.note_truncate() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM onefold.note_gap(number, 'truncated') FROM onefold.adopted_tables
    WHERE table_id = coalesce(pg_partition_root(TG_RELID), TG_RELID);
    RETURN NULL;
END $$;

-- The one statement that turns a trigger's `old_rows` and `new_rows` into events. It goes by the table's columns as they
-- are now, and leaves out a visible one that is gone.
--
-- A row that appears or loses its mark is created, and one that goes or is marked is deleted. With `reread`, the rows
-- are taken as the table now has them, because other triggers may have changed them since.
CREATE FUNCTION onefold.events_statement(adopted onefold.adopted_tables, operation text, reread boolean) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    selected text;
    changed text;
    fields text;
    old_rows text := CASE operation WHEN 'INSERT' THEN '(SELECT * FROM new_rows WHERE false)' ELSE 'old_rows' END;
    new_rows text := CASE operation WHEN 'DELETE' THEN '(SELECT * FROM old_rows WHERE false)' ELSE 'new_rows' END;
BEGIN
    SELECT string_agg(format(', t.%I AS c%s', name, position), '' ORDER BY position),
           string_agg(format('CASE WHEN o.c%1$s::text COLLATE "C" IS DISTINCT FROM n.c%1$s::text COLLATE "C" THEN %2$L END',
                             position, field), ', ' ORDER BY position),
           string_agg(format(' || %L || coalesce(to_json(n.c%s)::text, ''null'')', ',' || to_json(field) || ':', position),
                      '' ORDER BY position)
    INTO selected, changed, fields FROM onefold.table_columns
    WHERE table_id = adopted.table_id AND name = ANY (adopted.visible) AND (name, adopted.key_column) <> ('id', 'id');
    IF reread AND onefold.is_readable(adopted.table_id) THEN
        new_rows := format('(SELECT * FROM %1$s WHERE %2$I IN (SELECT o.%2$I FROM %3$s o UNION ALL SELECT n.%2$I FROM %4$s n))',
                           onefold.table_name(adopted.table_id), adopted.key_column, old_rows, new_rows);
    END IF;
    RETURN format($statement$
        SELECT count(*) FROM (
            SELECT array_agg(event) AS events FROM (
                SELECT row_number() OVER () AS number, (
                           %2$L || '.' || verb, %2$L || ':' || id,
                           '{"id":' || to_json(id)::text || ',"version":' || nextval('onefold.row_versions')
                           || CASE WHEN verb = 'deleted' THEN '' ELSE fields END
                           || CASE WHEN verb = 'updated' THEN ',"changed_fields":' || to_json(changed)::text ELSE '' END || '}',
                           NULL, NULL
                       )::onefold.new_event AS event
                FROM (
                    SELECT id, CASE WHEN o.id IS NULL THEN 'created' WHEN n.id IS NULL THEN 'deleted' ELSE 'updated' END AS verb,
                           array_remove(ARRAY[%6$s]::text[], NULL) AS changed, ''%7$s AS fields
                    FROM (SELECT t.%3$I::text COLLATE "C" AS id%5$s FROM %8$s t WHERE %4$s) o
                    FULL JOIN (SELECT t.%3$I::text COLLATE "C" AS id%5$s FROM %9$s t WHERE %4$s) n USING (id)
                ) change
                WHERE id IS NOT NULL AND (verb <> 'updated' OR changed <> '{}')
                  -- A merge publishes these rows' events itself.
                  AND (%2$L || ':' || id = ANY (nullif(current_setting('onefold.merged_rows', true), '')::text[])) IS NOT TRUE
            ) numbered
            GROUP BY number / 200  -- An array holds 1 GB at most, and a statement may write any number of rows.
        ) part, onefold.save_events(%1$L, statement_timestamp(), part.events)
    $statement$, adopted.workspace_id, adopted.kind, adopted.key_column, onefold.is_unmarked(adopted.mark_column),
        selected, changed, fields, old_rows, new_rows);
END $$;

-- Writes the table's own trigger function. It has the statements spelled out, so that each connection plans them once.
-- Postgres records no dependency on what a function's body names, so the user can still rename or drop any column.
CREATE FUNCTION onefold.write_events_function(adopted onefold.adopted_tables) RETURNS void LANGUAGE plpgsql AS $outer$
DECLARE
    columns text := (SELECT string_agg('t.' || quote_ident(name), ', ') FROM unnest(adopted.visible || adopted.mark_column) name);
    body text := format($body$
        #variable_conflict use_column
        DECLARE
            is_usual boolean := TG_NARGS = 0;  -- the triggers on partitions have an argument
        BEGIN
            BEGIN
                IF TG_OP = 'DELETE' THEN
                    PERFORM %2$s FROM old_rows t LIMIT 1;
                ELSE
                    PERFORM %2$s FROM new_rows t LIMIT 1;
                END IF;
                IF NOT FOUND THEN
                    RETURN NULL;
                END IF;
            EXCEPTION WHEN undefined_column THEN
                is_usual := false;
            END;
            -- When one statement writes to the table twice, as through a trigger, the later write may be reported first.
            is_usual := is_usual AND current_setting('onefold.last_write_%1$s', true)
                                     IS DISTINCT FROM extract(epoch FROM statement_timestamp())::text;
            PERFORM set_config('onefold.last_write_%1$s', extract(epoch FROM statement_timestamp())::text, true);

            IF is_usual AND TG_OP = 'INSERT' THEN PERFORM (%3$s);
            ELSIF is_usual AND TG_OP = 'UPDATE' THEN PERFORM (%4$s);
            ELSIF is_usual THEN PERFORM (%5$s);
            ELSE
                BEGIN
                    EXECUTE coalesce((
                        SELECT onefold.events_statement(a, TG_OP, reread => true) FROM onefold.adopted_tables a
                        WHERE number = %1$s AND table_id = coalesce(pg_partition_root(TG_RELID), TG_RELID)
                    ), 'SELECT');  -- a partition that has been detached
                EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
                    PERFORM onefold.note_gap(%1$s, 'unreadable');
                END;
            END IF;
            RETURN NULL;
        END
    $body$, adopted.number, columns, onefold.events_statement(adopted, 'INSERT', false),
        onefold.events_statement(adopted, 'UPDATE', false), onefold.events_statement(adopted, 'DELETE', false));
BEGIN
    -- A plan is kept for writes of any size. Sorting suits them all, and a hash table or compiled code would not.
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION onefold.write_events_%s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
         SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET enable_hashjoin = off SET enable_hashagg = off
         SET jit = off AS %L',
        adopted.number, body);
    -- The switch is 1 while the kind has a subscription. It is a sequence because that is quick to read, and because
    -- even a transaction that began earlier sees it change.
    EXECUTE format(
        'CREATE SEQUENCE IF NOT EXISTS onefold.events_switch_%1$s MINVALUE 0;
         REVOKE EXECUTE ON FUNCTION onefold.write_events_%1$s FROM PUBLIC;
         ALTER SEQUENCE onefold.events_switch_%1$s OWNER TO %2$s; ALTER FUNCTION onefold.write_events_%1$s OWNER TO %2$s',
        adopted.number, (SELECT relowner::regrole FROM pg_class WHERE oid = 'onefold.adopted_tables'::regclass));
END $outer$;

-- Every write of the application's calls this, so it needs no grant that a restore could lose. Setting the search path
-- would slow it, so each name in it has its schema instead.
CREATE FUNCTION onefold.is_switched_on(switch regclass) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    RETURN pg_catalog.pg_sequence_last_value(switch) OPERATOR(pg_catalog.=) 1;
END $$;
GRANT EXECUTE ON FUNCTION onefold.is_switched_on TO PUBLIC;

-- Sets the switch by whether the kind has a subscription. A paused one counts, since a backfill needs the events.
CREATE FUNCTION onefold.set_events_switch(kind text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    adopted onefold.adopted_tables;
    switch regclass;
    is_on boolean;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('onefold/events switch/' || kind, 0));
    SELECT * INTO adopted FROM onefold.adopted_tables a WHERE a.kind = $1 COLLATE "C" AND events AND unadopted_at IS NULL;
    IF FOUND THEN
        switch := 'onefold.events_switch_' || adopted.number;
        is_on := EXISTS (
            SELECT FROM onefold.subscriptions WHERE workspace_id = adopted.workspace_id AND removed_at IS NULL
               AND event_type IN (kind || '.created', kind || '.updated', kind || '.deleted'));
        IF is_on::integer <> coalesce(pg_sequence_last_value(switch), 0) THEN
            PERFORM setval(switch, is_on::integer);
            UPDATE onefold.adopted_tables a SET unrecorded_writers = onefold.writers_of(a.table_id) WHERE a.kind = adopted.kind;
        END IF;
    END IF;
END $$;

-- The open transactions that have written to the table.
CREATE FUNCTION onefold.writers_of(table_id regclass) RETURNS text[]
RETURN ARRAY(
    SELECT DISTINCT virtualtransaction FROM pg_locks
    WHERE relation = ANY (onefold.with_partitions(table_id)::oid[]) AND mode = 'RowExclusiveLock' AND granted
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()));

REVOKE EXECUTE ON FUNCTION onefold.note_gap, onefold.note_truncate, onefold.write_events_function,
    onefold.set_events_switch FROM PUBLIC;
