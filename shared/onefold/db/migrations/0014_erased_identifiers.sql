-- What erased contacts could be recognised by, so that an import does not bring them back: their ids, their emails
-- and the rows that they were imported from. The key of the hashes is outside the database, so a guess cannot be
-- confirmed from this table.
CREATE TABLE onefold.erased_identifiers (
    workspace_id text COLLATE "C" NOT NULL,
    hash         uuid NOT NULL,
    erasure_id   text COLLATE "C" NOT NULL,  -- ids sort by time, so this tells which contacts were created afterwards
    PRIMARY KEY (workspace_id, hash)
);
