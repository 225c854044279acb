-- What several servers on one database must share.

-- Uploads, where there is no bucket. They are kept only until their import has run, so they are not compressed.
CREATE TABLE onefold.files (
    name    text COLLATE "C" PRIMARY KEY,
    content bytea NOT NULL
);
ALTER TABLE onefold.files ALTER content SET STORAGE EXTERNAL;

-- A text that was encrypted with the first server's secret key. A server whose key cannot open it does not start.
CREATE TABLE onefold.key_check (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    sealed text NOT NULL
);
