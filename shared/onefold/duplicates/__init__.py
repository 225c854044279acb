"""Finding duplicates.

`scans` queues a scan and `worker` runs it: `subjects` reads the records, `engine` groups them by the rules in
`matching`, and `groups` and `saved_model` store the result. `check` looks for the duplicates of a single record. Both
respect `exclusions`, the records that must never be grouped.
"""
