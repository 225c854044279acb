ALTER TABLE onefold.connections
    ADD ordered boolean NOT NULL DEFAULT false,
    ADD batch_size integer NOT NULL DEFAULT 1 CHECK (batch_size BETWEEN 1 AND 1000);

ALTER TABLE onefold.deliveries
    ADD subject_key bigint,  -- on an ordered connection, a hash of the connection and the event's subject
    ADD turn bigint,         -- where it stands among its subject's: its place, except that a retry by hand keeps it
    -- A pending delivery that waited for its turn gets a timer when that comes. Every row has passed the stricter rule,
    -- so the table need not be read again.
    DROP CONSTRAINT only_retries_have_a_timer,
    ADD CONSTRAINT only_waiting_deliveries_have_a_timer
        CHECK (status = 'pending' OR (status = 'retrying') = (next_attempt_at IS NOT NULL)) NOT VALID;

CREATE INDEX deliveries_by_turn ON onefold.deliveries (subject_key, turn)
    WHERE subject_key IS NOT NULL AND status IN ('pending', 'retrying');
