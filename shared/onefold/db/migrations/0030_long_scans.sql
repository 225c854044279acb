-- What long scans keep between their steps. It is not logged: after a crash it is empty, and they start over.
CREATE UNLOGGED TABLE onefold.long_scans (
    scan_id     text COLLATE "C" PRIMARY KEY,
    state       json NOT NULL,
    waits_since timestamptz NOT NULL
);

-- The ids of a sharded scan's records, which its arrays know by number.
CREATE UNLOGGED TABLE onefold.scan_numbers (
    scan_id   text COLLATE "C" NOT NULL,
    number    integer NOT NULL,
    record_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (scan_id, number)
);

CREATE UNLOGGED TABLE onefold.scan_scratch (
    scan_id text COLLATE "C" NOT NULL,
    name    text COLLATE "C" NOT NULL,
    shard   integer NOT NULL,
    piece   integer NOT NULL,
    content bytea NOT NULL,  -- NumPy arrays
    PRIMARY KEY (scan_id, name, shard, piece)
);
ALTER TABLE onefold.scan_scratch ALTER content SET STORAGE EXTERNAL;  -- Digests do not compress.

-- The records that were erased while a scan was unfinished, and which it may have read.
CREATE TABLE onefold.scan_erasures (
    scan_id    text COLLATE "C" NOT NULL,
    record_id  text COLLATE "C" NOT NULL,
    in_scratch boolean NOT NULL DEFAULT true,
    PRIMARY KEY (scan_id, record_id)
);
