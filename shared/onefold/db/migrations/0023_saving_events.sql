-- The one way in which an event is written, whether it comes from Python, a table's trigger or `onefold.publish`.

ALTER TABLE onefold.events
    ADD own boolean NOT NULL DEFAULT false,  -- the application published it, and `record_id` is its subject
    ADD changed_paths json;                  -- what changed inside the changed objects, as in ["address.city"]

-- Each workspace's events are routed by themselves, so that none waits behind another's.
ALTER TABLE onefold.outbox ADD workspace_id text COLLATE "C";
UPDATE onefold.outbox o SET workspace_id = coalesce((SELECT workspace_id FROM onefold.events WHERE seq = o.seq), '');
ALTER TABLE onefold.outbox ALTER workspace_id SET NOT NULL;
-- The condition is always true. It keeps Postgres from reading all of this index to find one `seq`, as it would if the
-- outbox was empty when last analyzed.
CREATE INDEX ON onefold.outbox (workspace_id, seq) WHERE workspace_id >= '';

-- On AWS the release before goes on writing for some minutes after this migration, and it gives only the number.
CREATE FUNCTION onefold.fill_in_workspace() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.workspace_id := (SELECT workspace_id FROM onefold.events WHERE seq = NEW.seq);
    RETURN NEW;
END $$;
CREATE TRIGGER fill_in_workspace BEFORE INSERT ON onefold.outbox
    FOR EACH ROW WHEN (NEW.workspace_id IS NULL) EXECUTE FUNCTION onefold.fill_in_workspace();

CREATE TYPE onefold.new_event AS (type text, record_id text, data text, changed_paths json, id text);

-- The time in microseconds and then random digits, so that ids sort by time of creation.
CREATE FUNCTION onefold.new_event_id() RETURNS text
RETURN 'evt_' || lpad(to_hex((date_part('epoch', clock_timestamp()) * 1e6)::bigint), 14, '0')
              || right(gen_random_uuid()::text, 12);

-- The JSON that receivers get. It is made once, so every attempt signs and sends the same bytes.
CREATE FUNCTION onefold.event_body(type text, occurred_at timestamptz, subject text, data text) RETURNS text STABLE
RETURN '{"type":' || to_json(type)::text
    || ',"timestamp":"' || replace(to_char(occurred_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), '.000000', '') || '"'
    || coalesce(',"subject":' || to_json(subject)::text, '')
    || ',"data":' || data || '}';

-- Returns the events' numbers. A snapshot's events describe no change, so they are not routed.
-- It keeps one plan, because Postgres would otherwise plan the statement afresh for each short array.
CREATE FUNCTION onefold.save_events(
    workspace_id text, occurred_at timestamptz, events onefold.new_event[],
    correlation_id text DEFAULT '', snapshot boolean DEFAULT false, own boolean DEFAULT false
) RETURNS SETOF bigint LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY WITH saved AS (
        INSERT INTO onefold.events (id, workspace_id, type, record_id, occurred_at, correlation_id, snapshot, own, changed_paths, body)
        SELECT coalesce(e.id, onefold.new_event_id()), workspace_id, e.type, e.record_id, occurred_at, correlation_id, snapshot, own,
               e.changed_paths, onefold.event_body(e.type, occurred_at, CASE WHEN own THEN e.record_id END, e.data)
        FROM unnest(events) e
        RETURNING seq
    ), unrouted AS (
        INSERT INTO onefold.outbox (seq, workspace_id) SELECT seq, save_events.workspace_id FROM saved WHERE NOT snapshot
    )
    SELECT seq FROM saved;
END $$;
