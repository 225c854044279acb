-- Autovacuum would otherwise take a processor from every large import, for statistics that no plan depends on.

ALTER TABLE onefold.contacts ALTER search SET STATISTICS 0, ALTER emails SET STATISTICS 0, ALTER phones SET STATISTICS 0;
ALTER TABLE onefold.events ALTER body SET STATISTICS 0;

-- These are looked at again once they have doubled. Their dead rows are cleared as soon as any other table's.
DO $$
DECLARE
    growing text;
BEGIN
    FOREACH growing IN ARRAY '{audit, contacts, events, imported_rows, lookups, memberships}'::text[] LOOP
        EXECUTE format(
            'ALTER TABLE onefold.%I SET (autovacuum_analyze_scale_factor = 1, autovacuum_vacuum_insert_scale_factor = 1)',
            growing);
    END LOOP;
END $$;
