-- The contacts that a plan's dropped rows name without being its participants, such as the members of two organizations
-- that merge. An erasure finds the plan, and its merge's snapshot, through this table.
CREATE TABLE onefold.merge_mentions (
    subject_id text COLLATE "C" NOT NULL,
    plan_id    text COLLATE "C" NOT NULL,
    PRIMARY KEY (subject_id, plan_id)
);

INSERT INTO onefold.merge_mentions (subject_id, plan_id)
SELECT DISTINCT named.id[1], p.id
FROM (
    SELECT id, preview ->> 'moves' FROM onefold.merge_plans
    UNION ALL
    SELECT m.plan_id, a.details ->> 'dropped_rows'
    FROM onefold.audit a JOIN onefold.merges m ON m.id = a.details ->> 'merge_id'
    WHERE a.action IN ('merge.succeeded', 'merge.snapshot_continued')
) AS kept (plan_id, dropped)
JOIN onefold.merge_plans p ON p.id = kept.plan_id,
regexp_matches(kept.dropped, '"(contact_[0-9a-z]{26})"', 'g') AS named (id)
WHERE named.id[1] <> ALL (p.absorbed_ids || p.survivor_id);


-- The rows of the user's own tables that a policy has dropped, with each value as text. Plans and the audit log show
-- only their keys.
CREATE TABLE onefold.dropped_rows (
    merge_id   text COLLATE "C" NOT NULL,
    subject_id text COLLATE "C" NOT NULL,  -- the survivor, as in the merge's audit entry
    table_name text NOT NULL,
    contents   json NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON onefold.dropped_rows (subject_id);

-- A role that was granted SELECT on all of Onefold's tables, say for reports, may have no right to these values.
ALTER TABLE onefold.dropped_rows ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_for_writers ON onefold.dropped_rows USING (has_table_privilege('onefold.dropped_rows', 'INSERT'));

-- Goes into a fingerprint that covers hidden values, which could otherwise be found by trying guesses against it.
DO $$
BEGIN
    EXECUTE format('CREATE FUNCTION onefold.fingerprint_secret() RETURNS text STABLE RETURN %L', gen_random_uuid());
END $$;

-- Release 0.1 kept whole rows in plans and in the audit log. The rest of this part moves them, and rebuilds the JSON
-- around them as text, because jsonb would rewrite the numbers in the participants' custom fields.
CREATE VIEW onefold.primary_keys AS
SELECT relnamespace::regnamespace || '.' || quote_ident(relname) AS table_name,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns
FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid WHERE contype = 'p';

CREATE FUNCTION onefold.key_of(contents json, primary_key text[]) RETURNS json RETURN (
    SELECT coalesce(json_object_agg(key, value), '{}') FROM json_each_text(contents)
    WHERE coalesce(key = ANY (primary_key), value ~ '^(contact|org)_[0-9a-z]{26}$')
);

CREATE FUNCTION onefold.replaced(document json, name text, new_value json) RETURNS json RETURN (
    SELECT json_object_agg(key, CASE WHEN key = name THEN new_value ELSE value END) FROM json_each(document)
);

-- Only the names of the user's tables have a dot.
INSERT INTO onefold.dropped_rows (merge_id, subject_id, table_name, contents, created_at)
SELECT details ->> 'merge_id', subject_id, dropped ->> 'table', dropped -> 'row', created_at
FROM onefold.audit, json_array_elements(details -> 'dropped_rows') dropped
WHERE action IN ('merge.succeeded', 'merge.snapshot_continued') AND dropped ->> 'table' LIKE '%.%';

WITH keys AS MATERIALIZED (SELECT table_name, columns FROM onefold.primary_keys)
UPDATE onefold.audit SET details = onefold.replaced(details, 'dropped_rows', (
    SELECT json_agg(
        CASE WHEN dropped ->> 'table' NOT LIKE '%.%' THEN dropped
             ELSE onefold.replaced(dropped, 'row', onefold.key_of(dropped -> 'row', keys.columns)) END
        ORDER BY position)
    FROM json_array_elements(details -> 'dropped_rows') WITH ORDINALITY AS listed (dropped, position)
    LEFT JOIN keys ON keys.table_name = dropped ->> 'table'
))
WHERE subject_id IN (SELECT subject_id FROM onefold.dropped_rows)
  AND action IN ('merge.succeeded', 'merge.snapshot_continued') AND json_array_length(details -> 'dropped_rows') > 0;

-- A fingerprint that covers a dropped row, or the rows of a table with no primary key, is replaced wherever it is kept.
-- Such a plan that is still open fails as stale until it is refreshed.
WITH keys AS MATERIALIZED (SELECT table_name, columns FROM onefold.primary_keys), plans AS (
    UPDATE onefold.merge_plans SET
        fingerprint = md5(gen_random_uuid()::text),
        basis = (SELECT coalesce(json_object_agg(key, value), '{}') FROM json_each(basis) WHERE key NOT LIKE '%.%'),
        preview = onefold.replaced(preview, 'moves', (
            SELECT coalesce(json_agg(
                CASE WHEN move ->> 'table' NOT LIKE '%.%' THEN move
                     ELSE onefold.replaced(move, 'collapsed_examples', to_json(ARRAY(
                         SELECT onefold.key_of(example, keys.columns)
                         FROM json_array_elements(move -> 'collapsed_examples') example
                     ))) END
                ORDER BY position), '[]')
            FROM json_array_elements(preview -> 'moves') WITH ORDINALITY AS listed (move, position)
            LEFT JOIN keys ON keys.table_name = move ->> 'table'
        ))
    WHERE EXISTS (
        SELECT FROM json_array_elements(preview -> 'moves') move
        WHERE move ->> 'table' LIKE '%.%' AND move ->> 'collapsed' <> '0'
    ) OR EXISTS (
        SELECT FROM json_object_keys(basis) name WHERE name LIKE '%.%' AND name NOT IN (SELECT table_name FROM keys)
    )
    RETURNING id, batch_id
)
UPDATE onefold.audit SET details = onefold.replaced(details, 'fingerprint', 'null')
WHERE action IN ('merge.succeeded', 'merge.submitted', 'merge_plan.approved', 'merge_batch.approved')
  AND coalesce(details ->> 'plan_id', subject_id) IN (SELECT unnest(ARRAY[id, batch_id]) FROM plans);

DROP FUNCTION onefold.key_of, onefold.replaced;
DROP VIEW onefold.primary_keys;

-- The answer that is saved for an Idempotency-Key may be such a plan. It is encrypted, so every answer that could be one
-- is blanked, as by an erasure: those that name a planned contact, and all in a workspace with a plan of organizations.
-- A policy that has been removed is known by the plans in which it dropped rows.
UPDATE onefold.saved_responses SET sealed_body = NULL
WHERE (
    EXISTS (SELECT FROM onefold.collision_policies) OR EXISTS (
        SELECT FROM onefold.merge_plans, json_array_elements(preview -> 'moves') move
        WHERE move ->> 'table' LIKE '%.%' AND move ->> 'collapsed' <> '0'
    )
) AND (
    EXISTS (SELECT FROM onefold.merge_participants WHERE record_id = ANY (contact_ids))
    OR workspace_id IN (SELECT workspace_id FROM onefold.merge_plans WHERE kind = 'organization')
);

-- An erasure in release 0.1 emptied a plan's basis but left its choices, which name the contact's custom fields.
UPDATE onefold.merge_plans SET choices = '{}' WHERE basis::text = '{}' AND choices::text <> '{}';
UPDATE onefold.audit SET details = (details::jsonb - 'choices')::json
WHERE action = 'merge.succeeded' AND details ->> 'erased' = 'true';


-- When each of a record's single values was set. One that is not listed dates from the record's creation, so a record
-- that was never changed has no row.
CREATE TABLE onefold.field_times (
    id     text COLLATE "C" PRIMARY KEY,  -- the record's
    set_at jsonb NOT NULL  -- by field, such as {"job_title": "2026-03-14T09:00:00Z", "custom.tier": ...}
);

-- Release 0.1 kept no such times, but its audit log says when each field changed. A value that a merge brought is traced
-- to the snapshots that hold it. The log says only that `custom` changed, so that counts for each of its keys, unless
-- the events before and after are still kept and show that the key stayed the same.
INSERT INTO onefold.field_times (id, set_at)
SELECT live.id, times.set_at
FROM (
    SELECT id, to_jsonb(c) FROM onefold.contacts c WHERE version > 1
    UNION ALL SELECT id, to_jsonb(o) FROM onefold.organizations o WHERE version > 1
    OFFSET 0
) AS live (id, record), LATERAL (
    SELECT jsonb_object_agg(name, set_at) AS set_at FROM (
        SELECT origin.name, max(origin.set_at) AS set_at
        FROM (
            SELECT live.record, '~'
            UNION ALL
            SELECT jsonb_array_elements(details::jsonb -> 'participants'), id FROM onefold.audit
            WHERE subject_id = ANY (live.id || ARRAY(SELECT id FROM onefold.aliases WHERE record_id = live.id))
              AND action || '' = 'merge.succeeded'
        ) AS copy (record, before_entry), LATERAL (
            SELECT DISTINCT ON (field.name) field.name, edit.merge_id,
                   coalesce(edit.created_at, (copy.record ->> 'created_at')::timestamptz) AS set_at
            FROM (
                SELECT key, key, NULL FROM jsonb_each(copy.record)
                WHERE key IN ('first_name', 'last_name', 'job_title', 'birth_date', 'address', 'name', 'parent_id')
                  AND value = live.record -> key AND value <> 'null'
                UNION ALL
                SELECT 'custom.' || key, 'custom', key FROM jsonb_each(copy.record -> 'custom')
                WHERE value = live.record -> 'custom' -> key
            ) AS field (name, logged_as, custom_key)
            LEFT JOIN (
                SELECT a.id, a.created_at, a.details ->> 'merge_id' AS merge_id,
                       (a.details -> 'changed_fields')::jsonb AS changed, step.before, step.after
                FROM onefold.audit a LEFT JOIN (
                    SELECT occurred_at, data -> 'custom' AS after,
                           CASE WHEN lag((data ->> 'version')::int) OVER in_order = (data ->> 'version')::int - 1
                                THEN lag(data -> 'custom') OVER in_order END AS before
                    FROM onefold.events, LATERAL (SELECT body::jsonb -> 'data' AS data OFFSET 0) parsed
                    WHERE copy.record -> 'custom' <> '{}' AND record_id = copy.record ->> 'id'
                      AND NOT snapshot AND type NOT LIKE '%.merged'
                    WINDOW in_order AS (ORDER BY seq)
                ) step ON step.occurred_at = a.created_at
                WHERE a.subject_id = copy.record ->> 'id' AND a.id < copy.before_entry AND a.action LIKE '%.updated'
                OFFSET 0
            ) edit ON edit.changed ? field.logged_as
                  AND (edit.before -> field.custom_key = edit.after -> field.custom_key) IS NOT TRUE
            ORDER BY field.name, edit.id DESC
        ) origin
        WHERE origin.merge_id IS NULL GROUP BY origin.name
    ) traced
    WHERE set_at <> (live.record ->> 'created_at')::timestamptz
) times
WHERE times.set_at IS NOT NULL;
