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
