-- While a connection backs off, no worker sends anything for it. The row outlives the wait, so that the next wait can
-- be longer, and is deleted when a request gets through.
CREATE TABLE onefold.backoffs (
    connection_id      text COLLATE "C" PRIMARY KEY REFERENCES onefold.connections,
    connection_version integer NOT NULL,  -- an edit may have removed the cause, so other versions ignore the row
    reason             text NOT NULL CHECK (reason IN ('throttled', 'internal')),
    detail             text NOT NULL,
    waits              integer NOT NULL,  -- how many there have been in a row
    since              timestamptz NOT NULL,
    until              timestamptz NOT NULL
);

-- A worker that sees this count change reads again the events that it holds in memory.
CREATE TABLE onefold.reread_counts (
    workspace_id text COLLATE "C" PRIMARY KEY REFERENCES onefold.workspaces,
    count        bigint NOT NULL
);
