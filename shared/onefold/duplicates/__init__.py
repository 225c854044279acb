"""Finding duplicates.

`scans` or `schedules` queues a scan and `worker` runs it: `subjects` reads the records, `engine` groups them as
`matching` and the workspace's `rules` say, and `saved_groups`, `saved_model`, `key_index` and `checkpoints` store the
result, which `groups` reads. `long_scans` take turns, and the largest are `sharded`. `changes` scans only what was
written since, and `check` a single record; both compare with a record's `neighbours`. All respect `exclusions`, the
records that must never be grouped. `thresholds` counts what merging at a score would remove.
"""
