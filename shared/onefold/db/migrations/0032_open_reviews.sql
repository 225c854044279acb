ALTER TABLE onefold.duplicate_groups
    ADD taken_out  text[] COLLATE "C",  -- the members that someone has said do not belong with the rest
    ADD former_ids text[] COLLATE "C";  -- of the earlier scans' groups that this one took the place of
CREATE INDEX ON onefold.duplicate_groups USING gin (former_ids) WHERE former_ids IS NOT NULL;

-- The group that one of the two was taken out of. If the other is taken out of it too, the pair is withdrawn.
ALTER TABLE onefold.not_duplicates ADD taken_out_of text COLLATE "C";
