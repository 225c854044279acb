"""What `onefold check` audits of records and their aliases."""

_RECORDS = "(SELECT id FROM onefold.contacts UNION ALL SELECT id FROM onefold.organizations)"

INVARIANTS = {
    "a row points at a record that is gone": f"""
        SELECT row.id FROM (
            SELECT id, coalesce(contact_id, organization_id) FROM onefold.notes
            UNION ALL SELECT id, coalesce(contact_id, organization_id) FROM onefold.tasks
            UNION ALL SELECT id, coalesce(contact_id, organization_id) FROM onefold.holds WHERE row_id IS NULL
            UNION ALL SELECT id, parent_id FROM onefold.organizations WHERE parent_id IS NOT NULL
            UNION ALL SELECT contact_id, unnest(ARRAY[contact_id, organization_id]) FROM onefold.memberships
            UNION ALL SELECT record_id, record_id FROM onefold.lookups
            UNION ALL SELECT id, id FROM onefold.field_times
        ) AS row (id, target) WHERE NOT EXISTS (SELECT FROM {_RECORDS} record WHERE record.id = row.target)
    """,
    "an absorbed record still exists": f"SELECT id FROM onefold.aliases JOIN {_RECORDS} record USING (id)",
    "an alias leads to another alias": """
        SELECT a.id FROM onefold.aliases a JOIN onefold.aliases b ON b.id = a.record_id
    """,
    "an organization is in or below a loop": """
        WITH RECURSIVE rooted AS (
            SELECT id FROM onefold.organizations o
            WHERE NOT EXISTS (SELECT FROM onefold.organizations parent WHERE parent.id = o.parent_id)
            UNION ALL SELECT child.id FROM onefold.organizations child JOIN rooted ON child.parent_id = rooted.id
        )
        SELECT id FROM onefold.organizations EXCEPT SELECT id FROM rooted
    """,
}
