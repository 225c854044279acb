"""From parsed rows to records: which record each row is about, and what it changes there.

1. `preparing` gives each row its key, by which the next import recognises it, and the `checksums` of its values.
2. `batches` takes a few thousand rows through the steps below, in one transaction. The `batch_cache` reads what they
   need in a few statements, and holds their changes until they are saved.
3. `matching` finds the row's record. For a row without an id, `differences` says whether the two could be one.
   Before that, `mending` recognises a row whose key has changed because it was corrected, and
   `first_release` one that is read better than when it was imported.
4. `erased_people` rejects a row that would bring back an erased contact, helped by `erased_rows`.
5. `combining` applies the row's new values, and `linking` finds or creates the organization that it mentions.
6. `opt_outs` passes the row's opt-out on to every contact who has the same email.

A sync first removes the `gone_ids`. In place of `combining`, its `syncing` and `replacing` go by the `origins` of each
of the record's values.

`lookalikes` counts the new records that seem to exist already.
`accents` picks the names that a preview shows, so that a person can check the file's encoding.
"""
