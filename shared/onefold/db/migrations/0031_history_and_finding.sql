-- An edit's old and new values, and the name of a record that the search of live records would not find. They are
-- beside `details`, which holds nothing personal, so that an erasure only has to set them to null.
ALTER TABLE onefold.audit ADD changes json, ADD kept_name text, ADD kept_words tsvector;
CREATE INDEX ON onefold.audit USING gin (kept_words) WHERE kept_words IS NOT NULL;

-- This index, and those for sorting below, start with an expression so that no other statement can use them. While a
-- new workspace fills, reading all of it through one of them would look as cheap as looking up an id.
CREATE INDEX audit_by_actor ON onefold.audit ((workspace_id || actor), id);

-- The entries that changed each field, in order.
CREATE TABLE onefold.audit_fields (
    workspace_id text COLLATE "C" NOT NULL,
    field        text COLLATE "C" NOT NULL,
    id           text COLLATE "C" NOT NULL,  -- the entry's
    PRIMARY KEY (workspace_id, field, id)
);
INSERT INTO onefold.audit_fields (workspace_id, field, id)
SELECT DISTINCT workspace_id, field, id FROM onefold.audit, json_array_elements_text(details -> 'changed_fields') field
WHERE action LIKE '%.updated';

-- The sources of a workspace's external ids. `lookups` has only a hash of the source and the id together, so a search
-- for an id alone tries each of these. Rows may repeat: with a unique key, writers would wait for each other.
CREATE TABLE onefold.id_sources (
    workspace_id text COLLATE "C" NOT NULL,
    source       text COLLATE "C" NOT NULL
);
CREATE INDEX ON onefold.id_sources (workspace_id, source);
ALTER TABLE onefold.id_sources REPLICA IDENTITY FULL;  -- It has no key, and the database may publish all its tables.
INSERT INTO onefold.id_sources (workspace_id, source)
SELECT workspace_id, id_of ->> 'source' FROM onefold.contacts, json_array_elements(external_ids) id_of
UNION SELECT workspace_id, id_of ->> 'source' FROM onefold.organizations, json_array_elements(external_ids) id_of;

-- Lower case, and no accents. Unicode does not take apart the letters that are listed here.
CREATE FUNCTION onefold.folded(name text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT pg_catalog.lower(CASE WHEN pg_catalog.octet_length(name) = pg_catalog.length(name) THEN name
        ELSE pg_catalog.translate(pg_catalog.regexp_replace(normalize(name, NFD), '[\u0300-\u036f]', '', 'g'),
                                  'ØøŁłĐđÐðÆæŒœßı', 'oollddddaaoosi') END)
$$;

-- Release 0.1 indexed O'Dwyer only as "odwyer".
CREATE FUNCTION onefold.after_apostrophes(name text) RETURNS tsvector LANGUAGE sql AS $$
    SELECT array_to_tsvector(ARRAY(
        SELECT found[1] FROM regexp_matches(onefold.folded(name), '[''’‘ʼ]([a-z0-9]{2,40})', 'g') found
    ))
$$;
UPDATE onefold.contacts SET search = search || onefold.after_apostrophes(concat_ws(' ', first_name, last_name))
WHERE concat(first_name, last_name) ~ '[''’‘ʼ]';
UPDATE onefold.organizations SET search = search || onefold.after_apostrophes(name) WHERE name ~ '[''’‘ʼ]';
DROP FUNCTION onefold.after_apostrophes;
SET CONSTRAINTS ALL IMMEDIATE;  -- A table with a deferred check outstanding cannot be given an index.

-- The orders in which records can be listed. `records/sorting.py` has the same expressions.
CREATE INDEX contacts_by_update ON onefold.contacts ((workspace_id || ''), updated_at, id);
CREATE INDEX organizations_by_update ON onefold.organizations ((workspace_id || ''), updated_at, id);
CREATE INDEX contacts_by_name ON onefold.contacts ((workspace_id || ''), (
    left(onefold.folded(coalesce(first_name || ' ' || last_name, first_name, last_name, emails[1], id)), 30) COLLATE "C"
), id);
CREATE INDEX organizations_by_name ON onefold.organizations ((workspace_id || ''), (
    left(onefold.folded(coalesce(name, domains[1], id)), 30) COLLATE "C"
), id);
