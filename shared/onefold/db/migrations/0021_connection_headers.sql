-- The fixed headers of a webhook, such as a token. A connection with none has no row.
CREATE TABLE onefold.connection_headers (
    connection_id text COLLATE "C" PRIMARY KEY REFERENCES onefold.connections,
    names         text[] NOT NULL,  -- so that they can be listed without the vault's key
    sealed        text NOT NULL     -- the names with their values, as encrypted JSON
);
