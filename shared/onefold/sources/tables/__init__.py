"""The source of an adopted table: one of the user's own, whose rows are records where they stand.

`adopted` is the source itself, and `finding` makes it from the table's `definition` in the catalog. `rows` reads rows
for plans and events, and `matching` for scans. A merge is checked by `blockers`, takes its `locks`, and ends in
`writing`. `schemas` describes the table's events. `upkeep` keeps its triggers in step with the user's migrations, and
`gaps` lists the changes that they missed.

Adopting itself, and the triggers, are SQL functions: see the migrations from `adopted_tables` on.
"""
