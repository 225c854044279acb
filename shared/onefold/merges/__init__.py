"""Merges: a plan says what merging some records would do, and an attempt does exactly that, or nothing.

`planning` makes the plan for a `group` of records, asking each of the `relations` what it would move. Once the plan is
approved, a `workflow` hands an attempt to `execution`, which plans again under locks and writes the result. `batches`
does the same for many plans under one approval. `models` has what the API shows, `erasure` removes a contact's
data from plans and snapshots, and `retention` removes old plans.
"""
