-- What an import's latest pass has found besides the counts of its rows.
CREATE TABLE onefold.import_findings (
    import_id     text COLLATE "C" PRIMARY KEY REFERENCES onefold.imports ON DELETE CASCADE,
    findings      json NOT NULL,
    -- A sync first goes through the records in order, for ids that are gone. Null once it has, and in any other import.
    checked_up_to text COLLATE "C"
);
