-- What an import's latest pass has found besides the counts of its rows.
CREATE TABLE onefold.import_findings (
    import_id     text COLLATE "C" PRIMARY KEY REFERENCES onefold.imports ON DELETE CASCADE,
    findings      json NOT NULL,
    -- A sync first goes through the records in order, for ids that are gone. Null once it has, and in any other import.
    checked_up_to text COLLATE "C"
);

-- The name of the column that each source's ids were last imported from, which a flat export gives them again.
CREATE TABLE onefold.id_columns (
    workspace_id text COLLATE "C" NOT NULL REFERENCES onefold.workspaces,
    kind         text NOT NULL,
    source       text NOT NULL,  -- in lower case
    name         text NOT NULL,
    PRIMARY KEY (workspace_id, kind, source)
);
INSERT INTO onefold.id_columns (workspace_id, kind, source, name)
SELECT DISTINCT ON (1, 2, 3)
       workspace_id, layout ->> 'kind', lower(coalesce(options ->> 'source', 'import')), col ->> 'name'
FROM onefold.imports, json_array_elements(layout -> 'columns') col
WHERE status = 'succeeded' AND col ->> 'field' = 'id' AND col ->> 'name' <> 'id'
ORDER BY 1, 2, 3, id DESC;

CREATE INDEX ON onefold.notes (workspace_id, id);  -- for exports
CREATE INDEX ON onefold.tasks (workspace_id, id);

-- The row that each imported note or task came from, so that importing the file again doubles none.
CREATE TABLE onefold.imported_attachments (
    key     uuid PRIMARY KEY,  -- a hash of the workspace and what identifies the row
    note_id text COLLATE "C" REFERENCES onefold.notes ON DELETE CASCADE,
    task_id text COLLATE "C" REFERENCES onefold.tasks ON DELETE CASCADE,
    given   bigint[] NOT NULL,  -- as in imported_rows
    CONSTRAINT is_of_one_attachment CHECK (num_nonnulls(note_id, task_id) = 1)
);
CREATE INDEX ON onefold.imported_attachments (note_id) WHERE note_id IS NOT NULL;
CREATE INDEX ON onefold.imported_attachments (task_id) WHERE task_id IS NOT NULL;

-- A row with no id, email or domain has its values for a key, which change when it is mended or mapped anew. These are
-- the hashes of what it can still be found by: its cells and, if one of them was invalid, its name.
CREATE TABLE onefold.mendable_rows (
    workspace_id text COLLATE "C" NOT NULL,
    key          uuid NOT NULL,
    row_key      uuid NOT NULL,  -- in imported_rows
    record_id    text COLLATE "C" NOT NULL,
    PRIMARY KEY (workspace_id, key, row_key)
);
CREATE INDEX ON onefold.mendable_rows (record_id);  -- for erasure
-- Release 0.1 kept nothing of a row's cells, so its rows are listed under their contact's name and phone.
-- imports/rows/first_release.py computes the same hashes.
INSERT INTO onefold.mendable_rows (workspace_id, key, row_key, record_id)
SELECT DISTINCT contact.workspace_id, md5(contact.workspace_id || ' ' || term)::uuid, past.key, past.record_id
FROM onefold.imported_rows past
LEFT JOIN onefold.aliases absorbed ON absorbed.id = past.record_id
JOIN onefold.contacts contact ON contact.id = coalesce(absorbed.record_id, past.record_id),
     unnest(ARRAY[concat_ws(' ', first_name, last_name), right(regexp_replace(phones[1], '[^0-9]', '', 'g'), 7)]) term
WHERE term <> '' AND (absorbed.id IS NOT NULL OR (emails = '{}' AND json_array_length(external_ids) = 0));


-- With these, a sync passes over the records whose one id is another source's. The result is '' where Python has to
-- look: for several ids, and for a name that is not ASCII, whose letter case Postgres may fold in another way.
CREATE FUNCTION onefold.only_source(ids json) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE json_array_length(ids)
    WHEN 0 THEN NULL
    WHEN 1 THEN coalesce(lower(substring(ids -> 0 ->> 'source' FROM '^[ -~]*$') COLLATE "C"), '')
    ELSE ''
END;
CREATE INDEX ON onefold.contacts (workspace_id, onefold.only_source(external_ids), id)
    WHERE onefold.only_source(external_ids) IS NOT NULL;
CREATE INDEX ON onefold.organizations (workspace_id, onefold.only_source(external_ids), id)
    WHERE onefold.only_source(external_ids) IS NOT NULL;
