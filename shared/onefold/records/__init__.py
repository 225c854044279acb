"""Contacts and organizations, with their notes, tasks, holds, memberships and aliases.

`models` and `values` validate a record's fields, and `kinds` lets one piece of code serve both kinds. `writes` and
`deletion` take the `locks`, follow `aliases`, check `links` to organizations and `references` from the user's tables,
and hand their changes to the `store`. It writes the rows, their `indexing` and `field_times`, and the events in the
`event_catalog`. `reads` finds records again, with `searching`, `id_sources` and `sorting`, and `source_ids` does so by
another system's id. `attachments` and `not_duplicates` are what else is kept about them.
"""
