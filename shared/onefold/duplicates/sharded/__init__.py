"""A scan of more records than one process can hold. It calls the engine's functions on a shard at a time.

`stages` lists the steps in order: `reading` sketches the records, `counting` counts their keys, `pairing` picks the
candidates, `judging` scores and groups them, and `storing` replaces the groups. A `step` leaves arrays for later ones
in the `scratch` table, and ends by `erasing` from them the records that were erased. Records are numbered in the order
of their ids, and are read again whenever they are compared.
"""
